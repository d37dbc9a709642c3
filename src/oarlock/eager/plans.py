"""The functions that an eager call runs once it is planned."""

import functools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import ref

from oarlock import ops
from oarlock.backends.api import Backend, Buffer, Launch
from oarlock.core.mode import Plan, mode, using
from oarlock.core.op import Op, View
from oarlock.core.placement import devices_of
from oarlock.core.source import plan_factory
from oarlock.core.spec import Spec
from oarlock.core.tensor import UNSHARED, Tensor, wrap
from oarlock.core.timeline import timed, watch
from oarlock.eager.host import explain_failure


def launching(
    device: Backend, op: Op, launch: Launch, specs: Sequence[Spec], results: Sequence[Spec]
) -> Plan:
    """Allocate the results, launch, and wrap them."""
    explain = functools.partial(explain_failure, device, op)
    watched, arity = functools.partial(timed, launch, op, specs, results), len(specs)
    goals = [op.updates.get(position, spec) for position, spec in enumerate(results)]
    is_local = devices_of(specs) <= {device.device}  # as all are but a transfer
    if is_local and (native := device.plan(launch, arity, goals, explain, watched)):
        return native
    constants: list[Any] = [launch, watched, explain]
    for position, spec in enumerate(results):
        if position not in op.updates:
            constants += device.allocator(spec), spec
    updates = tuple(op.updates.get(position) for position in range(len(results)))
    return _launcher(arity, updates)(*constants)


@functools.cache
def _launcher(arity: int, updates: tuple[int | None, ...]) -> Callable[..., Plan]:
    operands = [f"x{at}" for at in range(arity)]
    results = [f"y{at}" if into is None else f"x{into}" for at, into in enumerate(updates)]
    constants, body = ["launch", "watched", "explain"], []
    for at, into in enumerate(updates):
        if into is None:
            constants += f"allocate{at}", f"spec{at}"
            body += [
                f"y{at} = new(Tensor)",
                f"y{at}.buffer = allocate{at}()",
                f"y{at}.spec = spec{at}",
                f"y{at}.node = None",
                f"y{at}.aliases = UNSHARED",
            ]
    body += [
        "start = launch if watch.timeline is None else watched",
        f"if start({', '.join(f'{tensor}.buffer' for tensor in operands + results)}):",
        f"    explain({', '.join(operands)})",
        f"return {', '.join(results)}",
    ]
    names = {"new": object.__new__, "Tensor": Tensor, "UNSHARED": UNSHARED, "watch": watch}
    return plan_factory(constants, arity, body, names)


def viewing(op: View, view_of: Callable[[Buffer], Buffer], spec: Spec, tracks: bool) -> Plan:
    """Share the operand's memory. With `tracks`, gradients can follow a later write to it."""

    def plan(x: Tensor) -> Tensor:
        view = wrap(view_of(x.buffer), spec)
        aliases = view.aliases = x.shared_aliases()
        if tracks:
            view.origin = x, op
            if aliases.views is None:
                aliases.views = {}
            aliases.views[ref(view, aliases.views.pop)] = None
        return view

    return plan


def expanding(op: Op, results: Sequence[Spec]) -> Plan:
    """Compute through other ops, off the tape, since the op's own `vjp` covers the call."""

    def plan(*operands: Tensor) -> Any:
        with using(mode().recording(False)):
            values = op.expand(*operands)
            parts = values if isinstance(values, tuple) else (values,)
            fresh = [
                wrap(ops.copy(v, r.dtype).buffer, r) for v, r in zip(parts, results, strict=True)
            ]
        return tuple(fresh) if len(fresh) > 1 else fresh[0]

    return plan
