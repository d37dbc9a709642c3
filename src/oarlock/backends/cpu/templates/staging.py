"""Gives a template the layouts and dtypes that it handles, by copying the others."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import buffers
from oarlock.backends.cpu.templates.copies import copier
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.ops.views import BroadcastTo

Stage = Callable[[Array], Array]


def copying(source: Spec, goal: Spec) -> Stage:
    """A function from an array of `source` to a new one of `goal`, a permutation of dense."""
    allocate = buffers.allocator_for(goal)
    copy = copier(BroadcastTo(goal.shape).infer(source), goal)

    def stage(array: Array) -> Array:
        copied = allocate()
        copy(array, copied)
        return copied

    return stage


def staged(
    template: Callable[[Any, Sequence[Spec], Spec], Launch],
    op: Any,
    specs: Sequence[Spec],
    wanted: Sequence[Spec],
    result: Spec,
) -> Launch:
    """Run `template` on operands of the `wanted` layouts, and with narrow floats widened."""
    dtype = result.dtype.widened
    usable = [spec if spec.dtype is dtype else spec.dense(dtype=dtype) for spec in wanted]
    stages = {
        at: copying(spec, goal)
        for at, (spec, goal) in enumerate(zip(specs, usable, strict=True))
        if (spec.shape, spec.strides, spec.dtype) != (goal.shape, goal.strides, goal.dtype)
    }
    wide = result.dense(dtype=dtype)
    compute = template(op, usable, wide)
    narrow = None if dtype is result.dtype else copier(wide, result)
    if not stages and narrow is None:
        return compute
    allocate = buffers.allocator_for(wide)

    def launch(*arrays: Array) -> None:
        *operands, out = arrays
        for at, stage in stages.items():
            operands[at] = stage(operands[at])
        goal = out if narrow is None else allocate()
        compute(*operands, goal)
        if narrow is not None:
            narrow(goal, out)

    return launch
