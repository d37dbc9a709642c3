"""Running an op's NumPy `reference`: for host ops, rare dtypes and empty operands."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from oarlock.backends.api import Backend, Buffer, Launch
from oarlock.core.dtype import convert
from oarlock.core.errors import blame
from oarlock.core.mode import Plan
from oarlock.core.op import Op
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.timeline import timed

fallbacks: Counter[str] = Counter()
"""How often each op has brought a device's values to the host."""


def reference_launch(
    device: Backend, op: Op, specs: Sequence[Spec], results: Sequence[Spec]
) -> Launch:
    is_fallback = _is_fallback(device, specs)

    def launch(*buffers: Buffer) -> None:
        if is_fallback:
            fallbacks[type(op).__name__] += 1
        values = _reference(device, op, specs, buffers)
        parts = values if isinstance(values, tuple) else (values,)
        for buffer, spec, part in zip(buffers[len(specs) :], results, parts, strict=True):
            device.write(buffer, spec, convert(part, spec.dtype))

    return launch


def sized_by_data(device: Backend, op: Op, specs: Sequence[Spec], result: Spec) -> Plan:
    """The plan of an op whose result has a size that only the values decide."""
    is_fallback = _is_fallback(device, specs)

    def plan(*operands: Tensor) -> Tensor:
        if is_fallback:
            fallbacks[type(op).__name__] += 1
        found = timed(_reference, op, specs, (), device, op, specs, [x.buffer for x in operands])
        values = convert(found, result.dtype)
        spec = result.dense(values.shape).with_grad(result.needs_grad)
        buffer = device.allocator(spec)()
        device.write(buffer, spec, values)
        return wrap(buffer, spec)

    return plan


def _is_fallback(device: Backend, specs: Sequence[Spec]) -> bool:
    """What empty operands give, such as the zeros of a sum, needs no values from the device."""
    sizes = [spec.size for spec in specs if not spec.is_number]
    return device.device != CPU and (any(sizes) or not sizes)


def explain_failure(device: Backend, op: Op, *operands: Tensor) -> NoReturn:
    """A kernel only reports that a check failed; the reference can say which value it was."""
    if op.has("reference"):
        _reference(device, op, [x.spec for x in operands], [x.buffer for x in operands])
    else:
        op.expand(*operands)
    raise RuntimeError(blame("an operand changed while the operation was reading it"))


def _reference(device: Backend, op: Op, specs: Sequence[Spec], buffers: Sequence[Buffer]) -> Any:
    arrays = [
        buffer if spec.is_number else convert(device.read(buffer, spec), spec.dtype.widened)
        for spec, buffer in zip(specs, buffers, strict=False)
    ]
    with np.errstate(all="ignore"):
        return op.evaluate(specs, arrays)
