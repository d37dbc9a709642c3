"""The zeros around an upstream gradient, which let a kernel for an input's gradient skip guards."""

import functools
from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.fallbacks import plain_loop, with_fallback
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.shared.launching import offsets_over
from oarlock.codegen import jit
from oarlock.codegen.lowered import KernelFunction, Variable
from oarlock.core.dtype import DType, int64
from oarlock.ops.convolution import ConvInputGrad
from oarlock.ops.windows import Phase, Windows


def margins_for(by_axis: Sequence[Sequence[Phase]], steps: Sequence[int]) -> list[tuple[int, int]]:
    """How far the phases reach before and after the steps of each axis."""
    return [
        (
            max([0, *[-shift for phase in phases for shift in phase.shifts]]),
            max([0, *[phase.places + shift - count for phase in phases for shift in phase.shifts]]),
        )
        for phases, count in zip(by_axis, steps, strict=True)
    ]


def add_check_of_margins(
    stages: Stages, op: ConvInputGrad, specs: Sequence[Any], result: Any
) -> None:
    """They stand for no term, but make NaN of a weight that is not finite. Then the loop runs."""
    redo = functools.partial(plain_loop, op, specs, result)
    stages.add(with_fallback(_is_spoilt(op.windows, result), redo, 3), 0, 1, 2)


def _is_spoilt(windows: Windows, result: Any) -> Launch:
    """Such a weight spoils every place of its phase, so the first place of each tells."""
    firsts = [min(w.stride, extent) for w, extent in zip(windows, result.shape[2:], strict=True)]
    places = offsets_over([result.shape[1], *firsts], result.strides[1:])
    return bind(_compiled_search(result.dtype), [2], places, len(places), len(places))


@functools.cache
def _compiled_search(dtype: DType) -> int:
    """A kernel that gives 1 if its buffer is not finite at one of the offsets in its sizes."""
    f = KernelFunction()
    found = Variable(f.constant(0))
    for at in f.range(f.first, f.last):
        value = (f.buffer(0, dtype) + f.size(at)).load()
        found.value |= (value - value).is_nan().convert(int64)
    f.result = found.value
    return jit.load(f)
