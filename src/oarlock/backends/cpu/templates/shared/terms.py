"""A long sum with few results is shared out as a few terms, which are then added in order."""

from collections.abc import Callable
from typing import Any

from oarlock import loops
from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.fallbacks import with_fallback
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.ops.reductions import Sum


def summed(launch: Launch, goal: int, count: int, result: Spec) -> Stages:
    """For a launch that gives `count` dense terms of its last buffer, one after another."""
    stages = new_stages()
    if count == 1:
        stages.add(launch, *range(goal + 1))
        return stages
    partials = result.dense((count, result.size))
    (total,) = loops.kernels_of(Sum((0,), False), [partials], [result.dense((result.size,))])
    parts = stages.temporary(partials)
    stages.add(launch, *range(goal), parts)
    stages.add(compile_kernel(total), parts, goal)
    return stages


def summed_or(quick: Launch, plan: Callable[[], Launch], count: int, result: Any) -> Stages:
    """The same for two operands, where `quick` may leave the whole sum to another launch."""

    def into_first_term() -> Launch:
        whole = plan()

        def launch(x: Array, y: Array, terms: Array) -> bool:
            terms[...] = 0
            return bool(whole(x, y, terms.reshape(count, *result.shape)[0]))

        return launch

    return summed(with_fallback(quick, into_first_term, 3), 2, count, result)
