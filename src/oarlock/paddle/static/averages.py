"""Running averages of a program's parameters."""

import contextlib
import functools
from collections.abc import Iterator

from oarlock import ops
from oarlock.core.dtype import float64
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks, names
from oarlock.paddle.optimizer.optimizer import updating
from oarlock.paddle.static.defaults import require_static
from oarlock.paddle.static.executor import Executor
from oarlock.paddle.static.program import Program

__all__ = ["ExponentialMovingAverage"]


@public("paddle.static")
class ExponentialMovingAverage:
    """average = decay * average + (1 - decay) * parameter, corrected for its start at 0.

    With `thres_steps`, the decay is at most (1 + thres_steps) / (10 + thres_steps).
    """

    def __init__(
        self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None
    ) -> None:
        program = require_static()
        self._decay, self._thres_steps = checks.fraction(decay, "decay"), thres_steps

        def variable(key: str, like: Tensor) -> Tensor:
            first = functools.partial(
                ops.full, like.spec.shape, 0, like.spec.dtype, like.spec.device
            )
            return program.declare(names.generate(f"{name or ''}{like.name}{key}"), first)

        averaged = [x for x in program.all_parameters() if x.do_model_average]
        with program.in_role("optimize"):
            self._states = [(x, variable("_ema", x), variable(".ema_tmp", x)) for x in averaged]
            first = functools.partial(ops.full, (), 0, float64)
            self._weight = program.declare(names.generate("ema_weight"), first)
        self.apply_program, self.restore_program = Program(), Program()
        with self.apply_program.trace.active(), updating():
            weight = ops.where(self._weight > 0, self._weight, 1)
            for x, average, kept in self._states:
                ops.write(kept, x)
                ops.write(x, average / ops.cast(weight, x.spec.dtype))
        with self.restore_program.trace.active(), updating():
            for x, _, kept in self._states:
                ops.write(x, kept)

    def update(self) -> None:
        """Add the operations that move the averages. Call it after `minimize`."""
        with require_static().in_role("optimize"), updating():
            decay = ops.full((), self._decay, float64)
            if self._thres_steps is not None:
                steps = ops.reshape(ops.copy(ops.as_operand(self._thres_steps), float64), ())
                decay = ops.minimum(decay, (steps + 1) / (steps + 10))
            ops.write(self._weight, self._weight * decay + (1 - decay))
            for x, average, _ in self._states:
                share = ops.cast(decay, x.spec.dtype)
                ops.write(average, average * share + x * ops.cast(1 - decay, x.spec.dtype))

    @contextlib.contextmanager
    def apply(self, executor: Executor, need_restore: bool = True) -> Iterator[None]:
        """Let the parameters be their averages for a `with` block, or until `restore`."""
        executor.run(self.apply_program)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Executor) -> None:
        """Give the parameters back the values that they had before `apply`."""
        executor.run(self.restore_program)
