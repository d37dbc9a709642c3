"""Losses on predicted quantities."""

import math

from oarlock import ops
from oarlock.core.dim import shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import promoting
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.loss.reduction import alike, reduced

__all__ = [
    "gaussian_nll_loss", "l1_loss", "mse_loss", "poisson_nll_loss", "smooth_l1_loss",
    "square_error_cost",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"


@public(_PACKAGE)
def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """The squared difference of two tensors, which broadcast."""
    return ops.square(args.tensor(input, "input") - args.tensor(label, "label"))


@public(_PACKAGE)
def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The squared difference of two tensors, which broadcast."""
    return reduced(square_error_cost(input, label), reduction)


@public(_PACKAGE)
def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The absolute difference of two tensors, which broadcast."""
    difference = args.tensor(input, "input") - args.tensor(label, "label")
    return reduced(ops.absolute(difference), reduction)


@public(_PACKAGE)
@promoting
def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Half the squared difference up to `delta`, and linear beyond.

    Without `is_huber`, it is divided by `delta`, so that the linear part has a slope of 1.
    """
    if (delta := checks.real(delta, "delta")) < 0:
        raise ValueError(blame(f"`delta` must be 0 or more, but got {delta}"))
    difference = input - alike(label, input)
    slope = ops.clip(difference, -delta, delta)
    losses = slope * (difference - slope * 0.5)
    return reduced(losses if is_huber else losses / delta, reduction)


@public(_PACKAGE)
@promoting
def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-likelihood of counts, given their rates or with `log_input` the rates' logs.

    `full` adds Stirling's approximation of log(label!).
    """
    epsilon, label = checks.positive(epsilon, "epsilon"), alike(label, input)
    if log_input:
        losses = ops.exp(input) - label * input
    else:
        losses = input - label * ops.log(input + epsilon)
    if full:
        count = ops.maximum(label, 1)  # keeps the unused branch's gradient finite
        stirling = count * ops.log(count) - count + 0.5 * ops.log(count * math.tau)
        losses = losses + ops.where(label > 1, stirling, 0)
    return reduced(losses, reduction)


@public(_PACKAGE)
@promoting
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-likelihood of `label` around the mean `input`. `full` adds its constant.

    `variance` counts as at least `epsilon`, and may be shared along the last axis.
    """
    shape, given = input.spec.shape, args.tensor(variance, "variance").spec.shape
    if not shapes_may_equal(given, shape):
        variance = variance[..., None] if len(given) < len(shape) else variance
        require_shape(variance.spec, (*shape[:-1], 1), "variance")
    ops.refuse_any(variance < 0, "`variance` must be 0 or more")
    floored = ops.maximum(detached(variance), checks.real(epsilon, "epsilon"))
    variance = floored + (variance - detached(variance))  # one below the floor can still grow
    losses = (ops.log(variance) + square_error_cost(input, label) / variance) * 0.5
    return reduced(losses + math.log(math.tau) / 2 if full else losses, reduction)
