"""Terms and random draws that several distributions are made of."""

import math
from collections.abc import Callable

from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution.arguments import Shape
from oarlock.paddle.tensor import arange, finfo, gammainc, gammaincc, rand, standard_gamma
from oarlock.paddle.tensor import where as _where

_STEP = 1e-5  # of a deviation; a central difference in float64 is then good to about 1e-10

# With all three arguments, it gives one tensor.
where: Callable[[Tensor, Tensor | float, Tensor | float], Tensor] = _where


def x_log_y(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(y)`, where 0 * log(0) is 0 and has a finite gradient."""
    return x * where(x.abs() + y.abs() <= 0, 1.0, y).log()


def sum_last(x: Tensor, count: int) -> Tensor:
    return x.sum(list(range(-count, 0))) if count > 0 else x


def impossible_where(condition: Tensor, log_prob: Tensor) -> Tensor:
    return where(condition, -math.inf, log_prob)


def inside_unit(probs: Tensor) -> Tensor:
    """Probabilities kept a rounding step from 0 and 1, so that their logarithms are finite."""
    step = finfo(probs.dtype).eps
    return probs.clip(step, 1 - step)


def counts_up_to(last: Tensor | int, rank: int) -> Tensor:
    """0 to `last` in float64, along an axis in front of `rank` others."""
    return arange(last + 1, dtype="float64").reshape([-1, *[1] * rank])


def log_binomial(count: Tensor, trials: Tensor, probs: Tensor) -> Tensor:
    """The log of the chance of `count` successes, in float64, since its terms nearly cancel."""
    count, trials, probs = (each.astype("float64") for each in (count, trials, probs))
    hits = count.clip(min=0).minimum(trials)
    ways = (trials + 1).lgamma() - (hits + 1).lgamma() - (trials - hits + 1).lgamma()
    chance = x_log_y(hits, probs) + x_log_y(trials - hits, 1 - probs)
    return impossible_where((count < 0).logical_or(count > trials), ways + chance)


def expectation(log_probs: Tensor, terms: Tensor, axis: int) -> Tensor:
    """The mean of `terms` over the outcomes along `axis`, where impossible ones add nothing."""
    return (log_probs.exp() * where(log_probs <= -math.inf, 0.0, terms)).sum(axis)


def open_uniform(shape: Shape, like: Tensor) -> Tensor:
    """Uniform draws that are neither 0 nor 1."""
    return rand(list(shape), like.dtype).clip(min=finfo(like.dtype).eps / 4)


def log_gamma_draws(concentration: Tensor, shape: Shape) -> Tensor:
    """The logs of draws from gamma distributions of rate 1, in float64, with a gradient.

    A draw for `a` is one for `a + 1` times `uniform ** (1 / a)`. Its log survives a tiny `a`.
    """
    alpha = concentration.astype("float64").expand(list(shape))
    raised = alpha.detach() + 1
    drawn = standard_gamma(raised)
    if not alpha.stop_gradient:
        drawn = drawn + (alpha - alpha.detach()) * _gamma_slope(raised, drawn)
    return drawn.log() + open_uniform(shape, alpha).log() / alpha


def _gamma_slope(alpha: Tensor, x: Tensor) -> Tensor:
    """How `x` moves with `alpha` at a fixed quantile: -(d cdf / d alpha) / density."""
    step = _STEP * alpha.sqrt()
    from_below = gammainc(alpha - step, x) - gammainc(alpha + step, x)
    from_above = gammaincc(alpha + step, x) - gammaincc(alpha - step, x)
    density = ((alpha - 1) * x.log() - x - alpha.lgamma()).exp()
    return where(x < alpha, from_below, from_above) / (2 * step * density)
