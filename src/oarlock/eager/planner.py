"""Decides, once for each signature, how a call runs."""

from oarlock.autograd.recording import is_recorded, recorded, with_grads
from oarlock.backends.api import Backend, Launch, Stages, backend
from oarlock.core.mode import Mode, Plan
from oarlock.core.op import Op, View
from oarlock.core.placement import common_device, devices_of
from oarlock.core.spec import Spec
from oarlock.eager import crossing, host, plans
from oarlock.loops import kernels_of
from oarlock.ops.copies import Transfer


def plan_call(mode: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
    if gathered := crossing.gathering(op, specs):
        return gathered
    results = op.results(*specs)
    device = backend(op.device if isinstance(op, Transfer) else common_device([*specs, *results]))
    records = mode.records and is_recorded(op, specs, results)
    if records and not op.has("vjp"):
        return op.expand
    if records:
        results = with_grads(op, results)
    compute = _computation(mode, device, op, specs, results)
    return recorded(compute, op, specs, results) if records else compute


def plan_node(mode: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
    """A recorded call whose results stay uninitialised."""
    results = op.results(*specs)
    if len(devices_of(specs)) > 1 or not is_recorded(op, specs, results):
        return plan_call(mode, op, specs)
    results, device = with_grads(op, results), backend(results[0].device)
    idle = plans.launching(device, op, lambda *buffers: False, specs, results)
    return recorded(idle, op, specs, results)


def _computation(
    mode: Mode, device: Backend, op: Op, specs: tuple[Spec, ...], results: tuple[Spec, ...]
) -> Plan:
    if isinstance(op, View):
        plain = plans.viewing(op, device.viewer(op, specs[0], results[0]), results[0], mode.records)
        return device.view_plan(op, specs[0], results[0], mode.records, plain)
    if not all(isinstance(result.size, int) for result in results):
        return host.sized_by_data(device, op, specs, results[0])
    launch = launch_for(device, op, specs, results)
    if launch is None:
        return plans.expanding(op, results)
    return plans.launching(device, op, launch, specs, results)


def launch_for(
    device: Backend, op: Op, specs: tuple[Spec, ...], results: tuple[Spec, ...]
) -> Launch | None:
    """How `device` computes `op`, or None if the op must be expanded."""
    if all(result.size == 0 for result in results):
        return lambda *buffers: False
    if isinstance(op, Transfer):
        return crossing.transfer_launch(specs[0], results[0])
    buffers = [*specs, *results]
    is_regular = all(spec.size != 0 for spec in buffers) and not any(map(Spec.may_overlap, results))
    if is_regular and (tuned := device.override(op, specs, results)):
        return tuned
    has_kernels = is_regular and op.has("loop") and device.supports(buffers)
    if has_kernels and (kernels := kernels_of(op, specs, results)):
        stages = Stages(device.allocator)
        for kernel in kernels:
            stages.add(device.compile(kernel), *range(len(buffers)))
        return stages.simplest()
    return host.reference_launch(device, op, specs, results) if op.has("reference") else None
