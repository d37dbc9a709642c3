"""Branches and loops on tensors. They are operations in a graph, and otherwise plain Python."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock import ops
from oarlock.capture.trees import flatten, unflatten
from oarlock.capture.variables import as_flag, choose
from oarlock.core.dim import may_equal
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.ir import control_flow
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.autograd.py_layer import PyLayer
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["case", "cond", "static_pylayer", "switch_case", "while_loop"]

_PACKAGE = "paddle.static.nn"
_Branch = Callable[[], Any]


def _function(value: Any, name: str) -> Any:
    if not callable(value):
        raise TypeError(blame(f"`{name}` must be callable, but got {type(value).__name__}"))
    return value


def _flag(value: Any, name: str) -> Any:
    if isinstance(value, Tensor) and not may_equal(value.spec.size, 1):
        raise ValueError(blame(f"`{name}` must have one element, but got {value.spec}"))
    return value


@public(_PACKAGE)
def cond(
    pred: Tensor,
    true_fn: _Branch | None = None,
    false_fn: _Branch | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    """What `true_fn()` gives if `pred` holds, and otherwise what `false_fn()` gives.

    In a graph, both must give the same structure, dtypes and numbers of axes.
    """
    first, second = (
        (lambda: None) if given is None else _function(given, label)
        for label, given in {"true_fn": true_fn, "false_fn": false_fn}.items()
    )
    if isinstance(_flag(pred, "pred"), Tensor) and tracer() is not None:
        return choose(pred, first, second)
    return first() if pred else second()


def _pairs(given: Any, name: str) -> list[tuple[Any, _Branch]]:
    if not isinstance(given, list | tuple) or not given:
        raise TypeError(blame(f"`{name}` must be a list of one or more pairs, but got {given!r}"))
    for pair in given:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(blame(f"`{name}` must hold pairs, but got {pair!r}"))
    return [(key, _function(branch, name)) for key, branch in given]


@public(_PACKAGE)
def case(
    pred_fn_pairs: Sequence[tuple[Tensor, _Branch]],
    default: _Branch | None = None,
    name: str | None = None,
) -> Any:
    """What the first function gives whose condition holds, or else `default`, or else the last."""
    pairs = _pairs(pred_fn_pairs, "pred_fn_pairs")
    chosen = pairs.pop()[1] if default is None else _function(default, "default")
    for pred, branch in reversed(pairs):
        chosen = functools.partial(cond, args.tensor(pred, "pred", TypeError), branch, chosen)
    return chosen()


@public(_PACKAGE)
def switch_case(
    branch_index: Tensor, branch_fns: Any, default: _Branch | None = None, name: str | None = None
) -> Any:
    """What the function of this number gives, or else `default`, or else the highest-numbered.

    `branch_fns` lists functions or (number, function) pairs, or is a dict of them.
    """
    dtype = args.tensor(branch_index, "branch_index", TypeError).spec.dtype
    if dtype.label not in ("uint8", "int32", "int64"):
        raise TypeError(blame(f"`branch_index` must hold an integer, but got {dtype.label}"))
    listed = list(branch_fns.items()) if isinstance(branch_fns, Mapping) else branch_fns
    if isinstance(listed, list | tuple) and all(map(callable, listed)):
        listed = list(enumerate(listed))
    pairs = [(args.integer(key, "a number"), each) for key, each in _pairs(listed, "branch_fns")]
    if len(numbered := dict(pairs)) < len(pairs):
        raise ValueError(blame(f"the numbers must differ, but got {[key for key, _ in pairs]}"))
    return case([(ops.equal(branch_index, n), numbered[n]) for n in sorted(numbered)], default)


@public(_PACKAGE)
def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> Any:
    """While `cond(*loop_vars)` holds, `loop_vars = body(*loop_vars)`. Gives the last ones.

    `is_test` is a hint that changes nothing: only what a gradient needs is kept.
    """
    test, step = _function(cond, "cond"), _function(body, "body")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(blame(f"`loop_vars` must be a list, but got {type(loop_vars).__name__}"))
    if not loop_vars:
        raise ValueError(blame("`loop_vars` must hold one or more values, but got none"))

    def holds(variables: list[Any]) -> Any:
        return _flag(test(*variables), "the result of cond")

    def turn(variables: list[Any]) -> list[Any]:
        given = step(*variables)
        given = list(given) if isinstance(given, list | tuple) else [given]
        if len(given) != len(variables):
            raise ValueError(
                blame(f"`body` must give {len(variables)} values, but gave {len(given)}")
            )
        return given

    if tracer() is not None:
        return _traced_loop(holds, turn, list(loop_vars))
    variables = list(loop_vars)
    while holds(variables):
        variables = turn(variables)
    return variables


def _traced_loop(holds: Any, turn: Any, start: list[Any]) -> Any:
    """Numbers among the variables become tensors."""
    leaves: list[Any] = []
    outline = flatten(start, _is_carried, leaves)
    initial = [x if isinstance(x, Tensor) else to_tensor(x) for x in leaves]

    def body(*tensors: Tensor) -> tuple[Tensor, list[Tensor]]:
        after: list[Any] = []
        if flatten(turn(unflatten(outline, iter(tensors))), _is_carried, after) != outline:
            raise ValueError(blame("`body` must give values that are nested as `loop_vars` are"))
        results = [
            x if isinstance(x, Tensor) else ops.full(was.spec.shape, x, was.spec.dtype)
            for x, was in zip(after, tensors, strict=True)
        ]
        return as_flag(holds(unflatten(outline, iter(results)))), results

    flag = as_flag(holds(unflatten(outline, iter(initial))))
    return unflatten(outline, iter(control_flow.while_loop(flag, body, initial)))


def _is_carried(value: object) -> bool:
    return isinstance(value, Tensor | int | float)


@public(_PACKAGE)
def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: Sequence[Tensor],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """`forward_fn(*inputs)`, whose gradients `backward_fn` gives from those of its results."""
    forward = _function(forward_fn, "forward_fn")
    given = [ops.copy(x) if isinstance(x, Tensor) else x for x in inputs]  # one may come back
    if backward_fn is None:
        with using(mode().recording(False)):
            return forward(*given)

    def backward(_: Any, *grads: Tensor) -> Any:
        found = _function(backward_fn, "backward_fn")(*grads)
        return tuple(found) if isinstance(found, list) else found

    methods = {"forward": lambda _, *operands: forward(*operands), "backward": backward}
    layer: Any = type("static_pylayer", (PyLayer,), methods)
    return layer.apply(*given)
