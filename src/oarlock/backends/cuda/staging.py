"""Builds one launch of a library's calls, and of generated kernels that arrange their operands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oarlock import loops
from oarlock.backends.api import Backend, Launch, Stages
from oarlock.core.spec import Spec
from oarlock.loops import Expr, Operand, Put


class Held(NamedTuple):
    """One of a launch's buffers, or a temporary one, seen in some layout."""

    position: int
    spec: Spec

    def seen_as(self, spec: Spec) -> "Held":
        return Held(self.position, spec)


class Staging:
    def __init__(self, device: Backend) -> None:
        self.device, self.stages = device, Stages(device.allocator)

    def temporary(self, layout: Spec) -> Held:
        """`layout` may order its axes in any way, but has no gaps."""
        return Held(self.stages.temporary(layout.dense()), layout)

    def call(self, launch: Launch, *buffers: Held) -> None:
        self.stages.add(launch, *[each.position for each in buffers])

    def fill(self, goal: Held, loop: Callable[..., Expr | Put], sources: Sequence[Held]) -> None:
        """Store `loop(at, *sources)` into `goal`, which may be one of them, as an op's loop is."""
        buffers = [*dict.fromkeys(each.position for each in (*sources, goal))]
        *operands, result = [Operand(buffers.index(at), spec) for at, spec in (*sources, goal)]
        at = loops.axes(goal.spec.shape)
        kernel = loops.kernel_of(loop(at, *operands), at, [result])
        self.stages.add(self.device.compile(kernel), *buffers)

    def copy(self, source: Held, layout: Spec) -> Held:
        """`source`, broadcast into a temporary. A compiled graph copies a constant only once."""
        at = loops.axes(layout.shape)
        kernel = loops.kernel_of(Operand(0, source.spec)[at], at, [Operand(1, layout)])
        launch, recipe = self.device.compile(kernel), (source.spec, layout)
        return Held(self.stages.derived(launch, source.position, layout.dense(), recipe), layout)
