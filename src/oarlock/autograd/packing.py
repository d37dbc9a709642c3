"""Hooks that stand between a node and the tensors that it saves.

They run in a mode of their own, so that calls outside it pay nothing.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.autograd.node import Edge, Node, new_node, owner_of
from oarlock.core.errors import blame
from oarlock.core.mode import Mode, Plan, Planner, current_mode, mode, using
from oarlock.core.op import Grads, Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, detached


class Hooks(NamedTuple):
    pack: Callable[[Tensor], Any]
    unpack: Callable[[Any], Tensor]


active_hooks: ContextVar[Hooks | None] = ContextVar("oarlock_saving_hooks", default=None)


class Packed:
    """What `pack` made of a saved tensor, and all else that is needed to bring it back."""

    def __init__(self, value: Tensor, edge: Edge | None, hooks: Hooks) -> None:
        self._spec, self._edge, self._unpack = value.spec, edge, hooks.unpack
        self._aliases = value.shared_aliases()
        self._version = self._aliases.version
        with using(mode().recording(False)):
            self._payload = hooks.pack(value)

    def unpacked(self) -> Tensor:
        with using(mode().recording(False)):
            value = self._unpack(self._payload)
            if not isinstance(value, Tensor) or value.spec.shape != self._spec.shape:
                got = value.spec if isinstance(value, Tensor) else type(value).__name__
                raise ValueError(blame(f"`unpack_hook` must give a {self._spec}, but gave {got}"))
            value = detached(ops.cast(value, self._spec.dtype))
        value.spec = value.spec.with_grad(self._spec.needs_grad)
        if self._edge is not None:
            value.node = new_node(lambda _, grad: (grad,), (self._edge,))
        return value

    def expected_version(self, value: Tensor) -> int:
        """A write to the original matters only if the hooks kept its memory."""
        return self._version if value.aliases is self._aliases else value.aliases.version


@contextmanager
def packing(hooks: Hooks) -> Iterator[None]:
    outer, is_nested = mode(), active_hooks.get() is not None
    token = active_hooks.set(hooks)
    if not is_nested:
        current_mode.set(_packing_mode(outer.planner).recording(outer.records))
    try:
        yield
    finally:
        active_hooks.reset(token)
        current_mode.set(outer.recording(mode().records))


@functools.cache
def _packing_mode(planner: Planner) -> Mode:
    def plan_call(chosen: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
        compute = planner(chosen, op, specs)
        if not (chosen.records and op.differentiable and op.has("vjp")):
            return compute

        def plan(*operands: Tensor) -> Any:
            results = compute(*operands)
            node = (results[0] if isinstance(results, tuple) else results).node
            if node is not None and (hooks := active_hooks.get()):
                _pack(owner_of(node), hooks)
            return results

        return plan

    made = Mode(records=True)
    made.planner = plan_call
    return made


def _pack(node: Node, hooks: Hooks) -> None:
    saved, rule = node.saved, node.rule
    if not saved:
        return

    def edge_of(value: Tensor) -> Edge | None:
        # A saved result is no edge: the rule gives it its history back.
        return next((edge for edge in node.edges if edge is (value.node or value)), None)

    @functools.wraps(rule)
    def unpacking(node: Node, grad: Any) -> Grads:
        held, values, node.version = node.saved, [], 0
        for each in held or ():
            is_packed = isinstance(each, Packed)
            values.append(value := each.unpacked() if is_packed else each)
            node.version += each.expected_version(value) if is_packed else value.aliases.version
        node.saved = tuple(values)
        try:
            return rule(node, grad)
        finally:
            node.saved = held

    node.saved = tuple([x if x.spec.is_number else Packed(x, edge_of(x), hooks) for x in saved])
    node.rule = unpacking
