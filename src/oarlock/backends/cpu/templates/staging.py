"""Gives a template the layouts and dtypes that it handles, by copying the others."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.templates.copies import copier
from oarlock.core.spec import Spec
from oarlock.ops.views import BroadcastTo


def copied(stages: Stages, position: int, source: Spec, goal: Spec) -> int:
    """Where a buffer's values are in the layout `goal`, a permutation of dense."""
    if (source.shape, source.strides, source.dtype) == (goal.shape, goal.strides, goal.dtype):
        return position
    copy = stages.temporary(goal)
    stages.add(copier(BroadcastTo(goal.shape).infer(source), goal), position, copy)
    return copy


def staged(
    template: Callable[[Any, Sequence[Spec], Spec], Launch],
    op: Any,
    specs: Sequence[Spec],
    wanted: Sequence[Spec],
    result: Spec,
) -> Launch:
    """Run `template` on operands of the `wanted` layouts, and with narrow floats widened."""
    stages, dtype = new_stages(), result.dtype.widened
    usable = [spec if spec.dtype is dtype else spec.dense(dtype=dtype) for spec in wanted]
    operands = [
        copied(stages, at, *pair) for at, pair in enumerate(zip(specs, usable, strict=True))
    ]
    if dtype is result.dtype:
        stages.add(template(op, usable, result), *operands, len(specs))
    else:
        wide = Spec(result.shape, dtype, strides=result.strides)
        product = stages.temporary(wide)
        stages.add(template(op, usable, wide), *operands, product)
        stages.add(copier(wide, result), product, len(specs))
    return stages.simplest()
