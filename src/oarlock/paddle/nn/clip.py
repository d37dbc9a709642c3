"""Limits on gradients, for an optimizer's `grad_clip`."""

import functools
from collections.abc import Iterable
from typing import TypeAlias

from oarlock import ops
from oarlock.backends.api import on_host
from oarlock.core.dtype import FLOATS, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.routines import Routines
from oarlock.core.tensor import Tensor, number
from oarlock.core.tracing import tracer
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]

Pairs: TypeAlias = list[tuple[Tensor, Tensor]]
"""Parameters with their gradients."""


class ClipGradBase:
    """Maps (parameter, gradient) pairs to clipped pairs, but for those with `need_clip` off."""

    def __call__(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> Pairs:
        with using(mode().recording(False)):
            return self._dygraph_clip([(p, grad) for p, grad in params_grads if grad is not None])

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        """What subclasses override, under the name that Paddle's own subclasses use."""
        return [(p, self._clipped(grad) if _needs_clip(p) else grad) for p, grad in params_grads]

    def _clipped(self, grad: Tensor) -> Tensor:
        raise NotImplementedError


def _needs_clip(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


def _norm(grad: Tensor) -> Tensor:
    wide = ops.cast(grad, grad.spec.dtype.widened)
    return ops.euclidean_norm(wide, tuple(range(grad.spec.rank)))


def _scaled(grad: Tensor, factor: Tensor) -> Tensor:
    return ops.cast(grad * factor, grad.spec.dtype)


def _shrinkage(norm: Tensor, limit: float | Tensor) -> Tensor:
    return ops.where(norm <= limit, 1, limit / norm)


@Routines
def _joint_shrinkage(limit: Tensor, *grads: Tensor) -> list[Tensor]:
    squares = [ops.square(ops.cast(_norm(grad), float64)) for grad in grads]
    return [_shrinkage(ops.sqrt(functools.reduce(ops.add, squares)), limit)]


@Routines
def _shrink_in_place(factor: Tensor, *grads: Tensor) -> None:
    for grad in grads:
        ops.scale_state(grad, factor)


@public("paddle.nn")
class ClipGradByValue(ClipGradBase):
    """Keep each element between `min`, by default -max, and `max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max = checks.real(max, "max")
        if min is None and not self.max > 0:
            raise AssertionError(blame(f"`max` must be positive without `min`, but got {max}"))
        self.min = -self.max if min is None else checks.real(min, "min")

    def _clipped(self, grad: Tensor) -> Tensor:
        return ops.clip(grad, self.min, self.max)

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"


@public("paddle.nn")
class ClipGradByNorm(ClipGradBase):
    """Shrink each gradient whose Euclidean norm exceeds `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = checks.real(clip_norm, "clip_norm")

    def _clipped(self, grad: Tensor) -> Tensor:
        return _scaled(grad, _shrinkage(_norm(grad), self.clip_norm))

    def __str__(self) -> str:
        return f"Gradient Clip By Norm, clip_norm={self.clip_norm:f}"


@public("paddle.nn")
class ClipGradByGlobalNorm(ClipGradBase):
    """Shrink all gradients alike, in place, if their joint Euclidean norm exceeds `clip_norm`.

    `group_name` and `auto_skip_clip` change no result.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = checks.real(clip_norm, "clip_norm")
        self.group_name = group_name
        self.auto_skip_clip = auto_skip_clip

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        grads = [grad for parameter, grad in params_grads if _needs_clip(parameter)]
        if not grads:
            return params_grads
        (factor,) = _joint_shrinkage(number(checks.real(self.clip_norm, "clip_norm")), *grads)
        if tracer() is None and all(x.spec.is_dense and x.spec.dtype in FLOATS for x in grads):
            if on_host(factor) != 1:
                _shrink_in_place(factor, *grads)
                for grad in grads:
                    grad.shared_aliases().version += 1
        else:
            narrow = ops.cast(factor, float32)
            for grad in grads:
                ops.rebind(grad, _scaled(grad, factor if grad.spec.dtype is float64 else narrow))
        return params_grads

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"
