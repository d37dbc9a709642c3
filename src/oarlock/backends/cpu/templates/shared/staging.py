"""Gives a template the layouts and dtypes that it handles, by copying the others."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.templates.shared.copies import copier
from oarlock.backends.cpu.templates.shared.finishing import PLAIN, Finishing
from oarlock.core.spec import Spec
from oarlock.ops.views import BroadcastTo


def same_layout(one: Spec, other: Spec) -> bool:
    """Whether two Specs put each element in the same place. Axes of size 1 may have any stride."""
    return (one.shape, one.dtype) == (other.shape, other.dtype) and all(
        size == 1 or a == b
        for size, a, b in zip(one.shape, one.strides, other.strides, strict=True)
    )


def copied(stages: Stages, position: int, source: Spec, goal: Spec) -> int:
    """Where a buffer's values are in the layout `goal`, a permutation of dense."""
    if same_layout(source, goal):
        return position
    return stages.derived(
        copier(BroadcastTo(goal.shape).infer(source), goal), position, goal, source
    )


def laid_out_as(
    launch: Launch, goal: int, made: Spec, result: Spec, finishing: Finishing = PLAIN
) -> Launch:
    """A launch that gives its buffer `goal` in the layout `made`, as one that gives `result`."""
    if same_layout(made, result):
        return launch
    stages = new_stages()
    product = stages.temporary(made)
    stages.add(launch, *range(goal), product, *finishing.buffers(goal)[1:])
    stages.add(copier(made, result), product, goal)
    return stages


def staged(
    template: Callable[[Any, Sequence[Spec], Spec], Launch],
    op: Any,
    specs: Sequence[Spec],
    wanted: Sequence[Spec],
    result: Spec,
    finishing: Finishing = PLAIN,
) -> Launch:
    """Run `template` on operands of the `wanted` layouts, and with narrow floats widened."""
    stages, dtype = new_stages(), result.dtype.widened
    usable = [spec if spec.dtype is dtype else spec.dense(dtype=dtype) for spec in wanted]
    operands = [
        copied(stages, at, *pair) for at, pair in enumerate(zip(specs, usable, strict=True))
    ]
    if dtype is result.dtype:
        stages.add(template(op, usable, result), *operands, *finishing.buffers(len(specs)))
    else:
        wide = Spec(result.shape, dtype, strides=result.strides)
        product = stages.temporary(wide)
        stages.add(template(op, usable, wide), *operands, product)
        stages.add(copier(wide, result), product, len(specs))
    return stages.simplest()
