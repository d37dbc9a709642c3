"""Calls that involve two devices: transfers, and 0-D tensors of the CPU beside a device's."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.backends.api import Launch, backend
from oarlock.core.mode import Plan, run
from oarlock.core.op import Op
from oarlock.core.placement import common_device, devices_of
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Tensor


def transfer_launch(source: Spec, result: Spec) -> Launch:
    read, write = backend(source.device).read, backend(result.device).write
    return lambda origin, goal: write(goal, result, read(origin, source))


def gathering(op: Op, specs: Sequence[Spec]) -> Plan | None:
    """None if the operands share a device. Otherwise the CPU's 0-D ones join the rest."""
    if len(devices_of(specs)) < 2:
        return None
    written = set(op.updates.values())
    strays = [
        spec.device == CPU and not (spec.is_number or spec.rank or at in written)
        for at, spec in enumerate(specs)
    ]
    device = common_device(spec for spec, moves in zip(specs, strays, strict=True) if not moves)

    def plan(*operands: Tensor) -> Any:
        pairs = zip(operands, strays, strict=True)
        return run(op, *[ops.transfer(x, device) if moves else x for x, moves in pairs])

    return plan
