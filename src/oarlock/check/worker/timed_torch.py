"""A call of Paddle's API in the form in which torch is timed on it."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch

from . import torch_table
from .adapter import Inexpressible, Tensor
from .torch_idioms import IDIOMS
from .torch_replay import replay
from .wire import Message


def repeatable(adapter: Any, request: Message, tensors: Sequence[Tensor]) -> tuple[Any, int]:
    """The most direct call that gives the table's result, and how many calls it is."""
    api = request["api"]
    named = {name: adapter.decode(value, tensors) for name, value in request["named"].items()}
    try:
        entry = torch_table.lookup(api)
        expected, refusal = entry(named), None
    except torch_table.Random as random:
        expected, refusal = random.like, Inexpressible(str(random))
    except torch_table.NotExpressible as reason:
        raise Inexpressible(str(reason)) from None
    for shortcut in _shortcuts(api, entry, named):
        with contextlib.suppress(Exception):  # its arguments are not the usual ones
            call, count = replay(shortcut)
            pairs = zip(adapter.flatten(call()), adapter.flatten(expected), strict=True)
            if all(_are_alike(*pair, by_value=refusal is None) for pair in pairs):
                break
    else:
        if refusal:
            raise refusal
        call, count = replay(functools.partial(entry, named))
    twin = _in_place(call) if request["writes"] else None
    return (twin, 2) if twin else (call, count)


def _shortcuts(api: str, entry: Any, named: Mapping[str, Any]) -> Iterator[Callable[[], Any]]:
    if named and (idiom := IDIOMS.get(api.rpartition(".")[2])):
        first = next(iter(named.values()))
        yield functools.partial(idiom, SimpleNamespace(**{**named, "x": first}, given=named))
    if entry.family.in_float32:  # which is for accuracy, and no part of the call
        native = replace(entry, family=replace(entry.family, in_float32=False))
        yield functools.partial(native, named)


def _are_alike(found: Any, expected: Any, by_value: bool) -> bool:
    if not isinstance(expected, torch.Tensor):
        return bool(found == expected)
    if (found.numel(), found.dtype) != (expected.numel(), expected.dtype):
        return False
    if not by_value or not found.numel():
        return True
    if not (found.is_floating_point() or found.is_complex()):
        return bool(torch.equal(found.flatten(), expected.flatten()))
    share = max(1e-4, 4 * torch.finfo(found.dtype).eps)
    allowed = share * float(expected.detach().abs().nan_to_num(0, 0).max())
    return bool(torch.allclose(found.flatten(), expected.flatten(), 0, allowed, equal_nan=True))


def _in_place(call: Any) -> Callable[[], Tensor] | None:
    """The table leaves its inputs alone, but Paddle is timed on a copy that it then writes."""
    if not isinstance(call, functools.partial) or not call.args:
        return None
    receiver, rest, keywords = call.args[0], call.args[1:], call.keywords
    method = getattr(torch.Tensor, f"{call.func.__name__}_", None)

    def on_a_copy() -> Tensor:
        return method(receiver.clone(), *rest, **keywords)  # type: ignore[misc]

    with contextlib.suppress(Exception):  # torch has no such method, or not for these arguments
        if _are_alike(on_a_copy(), call(), by_value=True):
            return on_a_copy
    return None


def differentiator(
    adapter: Any, leaves: Sequence[Tensor], cotangents: list[Tensor]
) -> Callable[[list[Tensor]], Any]:
    # Into `grad`, as in Paddle: `autograd.grad` could hand a cotangent back without copying it.
    def differentiate(outputs: list[Tensor]) -> None:
        for leaf in leaves:
            leaf.grad = None
        torch.autograd.backward(outputs, cotangents)

    return differentiate


def gradients(returned: None, leaves: Sequence[Tensor]) -> Sequence[Tensor | None]:
    return [leaf.grad for leaf in leaves]
