"""Calls that wait for the graph to run, because Python needs their sizes or values."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from oarlock import ops
from oarlock.autograd import engine
from oarlock.autograd.node import Bundle, Node, attach, carries_grad, edge_of, new_node
from oarlock.core.mode import mode, using
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, detached, set_needs_grad
from oarlock.ir.interpreter import apply
from oarlock.ir.structural import PureCall

if TYPE_CHECKING:
    from oarlock.ir.tracer import Trace

Function = Callable[..., Sequence[Tensor]]


def defer(
    trace: "Trace", name: str, function: Function, arguments: Sequence[Any], results: Sequence[Spec]
) -> list[Tensor]:
    """Call the pure `function(*arguments)` eagerly on each run. Gradients flow through it.

    An argument is a tensor, or anything else that holds none.
    """
    given = trace.call(name, function, tuple(arguments), results, PureCall)
    kept = [trace.frozen(each) if isinstance(each, Tensor) else each for each in arguments]
    positions = _needing_grad(arguments)
    if mode().records and positions:

        def deferred(node: Node, bundle: Bundle) -> list[Tensor]:
            return pull_back_later(trace, name, function, kept, bundle)

        node = new_node(deferred, tuple([edge_of(arguments[at]) for at in positions]))
        attach(node, given, [spec.needs_grad for spec in results])
    return given


def pull_back_later(
    trace: "Trace", name: str, function: Function, arguments: Sequence[Any], seeds: Bundle
) -> list[Tensor]:
    """The gradient of each argument that needs one. A run calls `function` again for it."""
    positions = _needing_grad(arguments)
    pull_back = functools.partial(_pull_back, function, positions, tuple(seeds))
    specs = [arguments[at].spec.dense().with_grad(True) for at in positions]
    return defer(trace, f"{name}_grad", pull_back, [*seeds.values(), *arguments], specs)


def call_op(op: Op, *operands: Tensor) -> Sequence[Tensor]:
    return apply(op, operands, {})


def _needing_grad(arguments: Sequence[Any]) -> list[int]:
    return [at for at, x in enumerate(arguments) if isinstance(x, Tensor) and carries_grad(x.spec)]


def _pull_back(
    function: Function, positions: list[int], seeded: tuple[int, ...], *given: Any
) -> list[Tensor]:
    seeds, arguments, is_outer = given[: len(seeded)], list(given[len(seeded) :]), mode().records
    with using(mode().recording(True)):
        for at in positions:
            if is_outer and carries_grad(arguments[at].spec):  # a node for this use of it alone
                arguments[at] = ops.copy(arguments[at])
            else:
                arguments[at] = detached(arguments[at])
                set_needs_grad(arguments[at], True)
        results, leaves = function(*arguments), [arguments[at] for at in positions]
    found = engine.gradients([results[at] for at in seeded], seeds, leaves, is_outer, is_outer)
    return [ops.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)]
