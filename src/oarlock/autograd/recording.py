"""Wraps a plan so that each call leaves a node on the tape."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

from oarlock import ops
from oarlock.autograd.node import Node, carries_grad, clock, port
from oarlock.autograd.sums import Patch
from oarlock.core.errors import blame
from oarlock.core.mode import ROOT, Plan, mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.routines import Routines
from oarlock.core.source import plan_factory
from oarlock.core.spec import Spec
from oarlock.core.tensor import Aliases, Tensor, wrap
from oarlock.ops.views import Slice


def needs_of(op: Op, specs: Sequence[Spec]) -> tuple[bool, ...]:
    return tuple([carries_grad(s) and at not in op.constants for at, s in enumerate(specs)])


def is_recorded(op: Op, specs: Sequence[Spec], results: Sequence[Spec]) -> bool:
    return op.differentiable > 0 and results[0].dtype.is_inexact and any(needs_of(op, specs))


def with_grads(op: Op, results: Sequence[Spec]) -> tuple[Spec, ...]:
    return tuple([spec.with_grad(at < op.differentiable) for at, spec in enumerate(results)])


def recorded(compute: Plan, op: Op, specs: tuple[Spec, ...], results: Sequence[Spec]) -> Plan:
    call = Call(specs, needs_of(op, specs))
    saves = _saved_positions(type(op).infer, type(op).vjp, op.outputs, len(specs))
    is_complex = any(spec.dtype.is_complex for spec in (*specs, *results))
    factory = _recorder(call.needs, saves, len(results), op.differentiable)
    return factory(compute, _rule(op, call, saves, is_complex))


@functools.cache
def _saved_positions(
    infer: Callable[..., Any], vjp: Callable[..., Any], outputs: tuple[str, ...], arity: int
) -> tuple[int, ...]:
    """Where the values that `vjp` names are, counting the operands and then the results."""

    def parameters(rule: Callable[..., Any]) -> tuple[str, ...]:
        return rule.__code__.co_varnames[1 : rule.__code__.co_argcount]

    operands = parameters(infer)
    return tuple(
        operands.index(name) if name in operands else arity + outputs.index(name)
        for name in parameters(vjp)[2:]
    )


@functools.cache
def _recorder(
    needs: tuple[bool, ...], saves: tuple[int, ...], outputs: int, differentiable: int
) -> Callable[..., Plan]:
    arity = len(needs)
    operands = [f"x{at}" for at in range(arity)]
    results = [f"y{at}" for at in range(outputs)]
    edges = [
        f"{x}.node or {x}" if need else "None" for x, need in zip(operands, needs, strict=True)
    ]
    saved = [operands[at] if at < arity else f"kept({results[at - arity]})" for at in saves]
    versions = [f"{operands[at]}.aliases.version" for at in saves if at < arity]
    nodes = (
        ["node"] if differentiable == 1 else [f"port(node, {at})" for at in range(differentiable)]
    )
    body = [
        f"{', '.join(results)} = result = compute({', '.join(operands)})",
        "node = Node()",
        "node.rule = rule",
        f"node.edges = ({', '.join(edges)},)",
        "node.order = next(clock)",
        f"node.saved = ({''.join(f'{value}, ' for value in saved)})",
        f"node.version = {' + '.join(versions) or 0}",
        "node.hooks = None",
        *(f"y{at}.node = {node}" for at, node in enumerate(nodes)),
        "return result",
    ]
    names = {"Node": Node, "clock": clock, "port": port, "kept": _kept}
    return plan_factory(["compute", "rule"], arity, body, names)


def _kept(result: Tensor) -> Tensor:
    """A twin of a fresh result, without its node: holding the result itself would be a cycle."""
    twin = wrap(result.buffer, result.spec)
    twin.aliases = result.aliases = Aliases()
    return twin


def _rule(
    op: Op, call: Call, saves: tuple[int, ...], is_complex: bool
) -> Callable[[Node, Any], Grads]:
    name, arity = type(op).__name__, len(call.specs)
    wanted = [(at, spec.shape, spec.dtype) for at, spec in enumerate(call.specs) if call.needs[at]]

    def pull_back(grad: Any, *saved: Tensor) -> Grads:
        # Rules are plain derivatives; Paddle's gradient of a complex value is the conjugate.
        if op.differentiable > 1:
            parts = [grad.get(at) for at in range(op.differentiable)]
            grad = [part if part is None else ops.conj(part) for part in parts]
        elif is_complex:
            grad = ops.conj(grad)
        given, grads = op.vjp(grad, call, *saved), cast(list[Tensor | None], [None] * arity)
        for at, shape, dtype in wanted:
            if (part := given[at]) is not None:
                if is_complex:  # summed first, so that the copy is the smaller one
                    part = ops.conj(part if part.spec.shape == shape else ops.sum_to(part, shape))
                fits = part.spec.shape == shape and part.spec.dtype is dtype
                grads[at] = part if fits else ops.cast(ops.sum_to(part, shape), dtype)
        return grads

    def in_any_mode(node: Node, grad: Any, *saved: Tensor) -> Grads:
        if mode().records:
            pairs = zip(saved, saves, strict=True)
            saved = (*[_on_tape(x, node, at - arity, op) if at >= arity else x for x, at in pairs],)
        return pull_back(grad, *saved)

    routine_mode = ROOT.plain if op.differentiable == 1 else None  # a Bundle has no Spec
    routines = Routines(pull_back)
    rule = _checking(len(saves))(name, routine_mode, routines, in_any_mode)
    if isinstance(op, Slice) and not op.is_whole(call.specs[0]):
        rule = _patching(op, call.specs[0], routines, rule)
    rule.__name__ = f"{name}GradNode"
    return rule


def _patching(view: Slice, whole: Spec, routines: Routines, otherwise: Plan) -> Plan:
    def rule(node: Node, grad: Tensor) -> Any:
        if mode() is ROOT.plain and grad.spec.dtype is whole.dtype:
            return (Patch(view, grad, routines),)
        return otherwise(node, grad)

    return rule


@functools.cache
def _checking(count: int) -> Callable[..., Plan]:
    """Makes `rule(node, grad)` for a node with `count` saved tensors."""
    saved = [f"s{at}" for at in range(count)]
    operands = ", ".join(["x1", *saved])
    check = [
        f"{', '.join(saved)}, = x0.saved",
        f"if {' + '.join(f'{each}.aliases.version' for each in saved)} != x0.version:",
        "    raise modified_in_place(name)",
    ]
    body = [
        *(check if saved else ()),
        "if mode() is routine_mode:",
        f"    return routines[{''.join(f'{x}.spec, ' for x in ['x1', *saved])}]({operands})",
        f"return in_any_mode(x0, {operands})",
    ]
    names = {"mode": mode, "modified_in_place": modified_in_place}
    return plan_factory(["name", "routine_mode", "routines", "in_any_mode"], 2, body, names)


def _on_tape(kept: Tensor, node: Node, position: int, op: Op) -> Tensor:
    """A saved result with its history back, for a gradient of the gradient."""
    if position >= op.differentiable:
        return kept
    result = wrap(kept.buffer, kept.spec)
    result.aliases = kept.aliases
    result.node = node if op.differentiable == 1 else port(node, position)
    return result


def modified_in_place(name: str) -> RuntimeError:
    return RuntimeError(
        blame(
            f"a tensor that the gradient of {name} needs has been modified by an inplace operation "
            "since the forward call; change a clone of it, or use the out-of-place operation"
        )
    )
