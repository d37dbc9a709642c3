"""The sum or mean of each plane of dense float32 images, as in global average pooling.

Planes are often so small that adding up a vector's lanes costs the most, so several share that.
"""

import operator
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.images.channel_blocks import LINE
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.codegen.lowered import KernelFunction, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, float64
from oarlock.ops.reductions import Mean, Sum

_PLANES = 4
_FEWEST_CHANNELS = 16  # with fewer, the plain loop shares a large plane among the threads


def plane_sums(op: Sum | Mean, x: Any, result: Any) -> Launch | None:
    if x.rank < 4 or op.axes != tuple(range(2, x.rank)) or x.shape[1] < _FEWEST_CHANNELS:
        return None
    if not x.is_dense or not x.dtype is result.dtype is float32:
        return None
    pixels = x.size // result.size
    sizes = [result.size, pixels, pixels if isinstance(op, Mean) else 1]
    return bind(compiled(plane_sums_kernel), [0, 1], sizes, -(-result.size // _PLANES), x.size)


def plane_sums_kernel(target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), target.lanes(float32)
    planes, pixels, divisor = map(f.size, range(3))
    whole = pixels & -lanes
    rest = f.first_lanes(pixels - whole, lanes)
    for item in f.range(f.first, f.last):
        # Planes past the end repeat the last one.
        numbers = [(item * _PLANES + at).minimum(planes - 1) for at in range(_PLANES)]
        sources = [f.buffer(0, float32) + number * pixels for number in numbers]
        totals = [Variable((each + whole).load(lanes, rest).convert(float64)) for each in sources]
        for at in f.range(0, whole, lanes):
            for line in range(0, _PLANES * lanes, LINE):
                (sources[0] + ((2 * pixels + at) * _PLANES + line)).prefetch()
            for total, source in zip(totals, sources, strict=True):
                total.value += (source + at).load(lanes).convert(float64)
        a, b, c, d = (total.value.fold(operator.add, _PLANES) for total in totals)
        sums = _in_pairs(_in_pairs(a, b), _in_pairs(c, d))
        values = (sums / divisor.convert(float64)).convert(float32)
        for lane, number in enumerate(numbers):
            (f.buffer(1, float32) + number).store(values.shuffle([lane]))
    return f


def _in_pairs(x: Value, y: Value) -> Value:
    """The sums of neighbouring lanes."""
    return x.shuffle(range(0, 2 * x.lanes, 2), y) + x.shuffle(range(1, 2 * x.lanes, 2), y)
