"""Clipping gradients in place, between `backward` and an optimizer's `step`."""

import math
from collections.abc import Iterable
from typing import Any

from oarlock import ops
from oarlock.autograd.leaves import grad_of
from oarlock.core.dtype import float32
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(parameters: Iterable[Tensor] | Tensor) -> list[Tensor]:
    listed: Any = [parameters] if isinstance(parameters, Tensor) else parameters
    grads = [grad_of(args.tensor(each, "parameters")) for each in listed]
    return [grad for grad in grads if grad is not None]


def _norm(values: Tensor, order: float) -> Tensor:
    values, axes = ops.cast(values, values.spec.dtype.widened), tuple(range(values.spec.rank))
    if order == 2:
        return ops.euclidean_norm(values, axes)
    if order == 0:
        return ops.reduce_sum(ops.cast(ops.not_equal(values, 0), values.spec.dtype), axes)
    return (ops.reduce_sum if order == 1 else ops.reduce_max)(ops.absolute(values), axes)


@public("paddle.nn.utils")
def clip_grad_norm_(
    parameters: Iterable[Tensor] | Tensor,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Shrink all gradients alike to a joint norm of at most `max_norm`, and give the old norm."""
    if norm_type not in (0, 1, 2, math.inf):
        raise ValueError(blame(f"`norm_type` must be 0, 1, 2 or inf, but got {norm_type!r}"))
    limit = checks.real(max_norm, "max_norm")
    grads = [grad for grad in _gradients(parameters) if grad.spec.size != 0]
    if not grads:
        return ops.full((), 0, float32)
    with using(mode().recording(False)):
        norms = [ops.reshape(_norm(grad, norm_type), (1,)) for grad in grads]
        dtype = max((norm.spec.dtype for norm in norms), key=lambda each: each.itemsize)
        total = _norm(ops.concat([ops.cast(norm, dtype) for norm in norms], 0), norm_type)
        if error_if_nonfinite and not math.isfinite(found := checks.real(total, "the norm")):
            raise RuntimeError(blame(f"the gradients' norm must be finite, but got {found}"))
        factor = ops.where(total + 1e-6 <= limit, 1, limit / (total + 1e-6))
        for grad in grads:
            ops.write(grad, grad * factor)
    return total


@public("paddle.nn.utils")
def clip_grad_value_(parameters: Iterable[Tensor] | Tensor, clip_value: float) -> None:
    """Keep each element of each gradient between -clip_value and `clip_value`."""
    limit = checks.real(clip_value, "clip_value")
    if not limit >= 0:
        raise ValueError(blame(f"`clip_value` must be 0 or more, but got {limit}"))
    with using(mode().recording(False)):
        for grad in _gradients(parameters):
            ops.write(grad, ops.clip(grad, -limit, limit))
