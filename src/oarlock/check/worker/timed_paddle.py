"""A call of Paddle's API in the form in which it is timed."""

from collections.abc import Callable, Sequence
from typing import Any

from .adapter import Tensor
from .wire import Message


def repeatable(adapter: Any, request: Message, tensors: Sequence[Tensor]) -> tuple[Any, int]:
    """The call, and how many calls it is for a program."""
    call = adapter.prepare(request, tensors)
    if request["written"] is None:
        return call, 1
    # Written over and over, a tensor would drift to infinity or to slow denormal values.
    receiver, function = tensors[request["written"]], call.func
    args, keywords = list(call.args), dict(call.keywords)
    slots: list[tuple[Any, Any]] = [(args, at) for at in range(len(args))]
    slots += [(keywords, name) for name in keywords]
    holder, key = next((each, at) for each, at in slots if each[at] is receiver)

    def on_a_copy() -> Tensor:
        copy = holder[key] = receiver.clone()
        function(*args, **keywords)
        return copy

    return on_a_copy, 2


def differentiator(
    adapter: Any, leaves: Sequence[Tensor], cotangents: list[Tensor]
) -> Callable[[list[Tensor]], Any]:
    backward = adapter.module.autograd.backward

    def differentiate(outputs: list[Tensor]) -> None:
        for leaf in leaves:
            leaf.clear_gradient(False)  # or the time would include adding to the last one
        backward(outputs, cotangents)

    return differentiate


def gradients(returned: None, leaves: Sequence[Tensor]) -> Sequence[Tensor | None]:
    return [leaf.grad for leaf in leaves]
