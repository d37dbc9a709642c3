"""Draws from distributions whose parameters are tensors."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dtype import FLOATS, bool_, convert, float64, int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, from_array
from oarlock.ops.rules import broadcast_shapes
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.tensor.dtypes import finfo
from oarlock.paddle.tensor.generators import generator, seeded
from oarlock.paddle.tensor.random import draw_uniform, require_drawable

__all__ = ["bernoulli", "binomial", "multinomial", "poisson", "standard_gamma"]

_LARGEST_COUNT = 2.0**62  # NumPy counts in int64


def _parameters(x: Tensor, name: str) -> Array:
    require_drawable(args.tensor(x, name).spec.dtype, FLOATS)
    return convert(args.values_of(x), float64)


@public()
def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    """For each element of `x`, 1 with that probability, or with `p`, and otherwise 0."""
    dtype = args.tensor(x, "x").spec.dtype
    require_drawable(dtype, FLOATS)
    chance = detached(x) if p is None else ops.full((), args.real(p, "p"), dtype.widened)
    chance = ops.cast(chance, dtype.widened)
    if ops.logical_not(ops.logical_and(chance >= 0, chance <= 1)).any():
        got = f"values from {chance.min().item()} to {chance.max().item()}"
        raise IndexError(blame(f"a probability must lie in [0, 1], but got {got}"))
    return ops.cast(draw_uniform(x.spec.shape, dtype.widened) < chance, dtype)


@public()
def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """The successes in `count` trials of probability `prob`. Both are clipped to their ranges."""
    chances = np.fmin(np.fmax(_parameters(prob, "prob"), 0), 1)
    trials = args.values_of(args.tensor(count, "count"))
    if count.spec.dtype.is_inexact:
        trials = np.fmin(np.fmax(convert(trials, float64), 0), _LARGEST_COUNT)
    shape = args.integers(broadcast_shapes(count.spec.shape, prob.spec.shape), "shape")
    return from_host(generator().binomial(np.maximum(convert(trials, int64), 0), chances, shape))


@public()
def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Counts of events whose means are `x`. The gradient is 0."""
    means = _parameters(x, "x")
    is_huge = means > _LARGEST_COUNT  # the deviation is then under a billionth of the mean
    counts = generator().poisson(np.where(is_huge, 0, np.fmax(means, 0)), means.shape)
    drawn = from_host(convert(np.where(is_huge, means, counts), x.spec.dtype))
    return ops.where(ops.full((), False, bool_), x, drawn) if x.spec.needs_grad else drawn


@public()
def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draws from gamma distributions of scale 1 whose shapes are `x`. They are never 0."""
    shapes, dtype = _parameters(x, "x"), x.spec.dtype
    drawn = generator().standard_gamma(np.where(shapes <= 0, 0, shapes), shapes.shape)
    return from_host(convert(np.maximum(drawn, finfo(dtype).tiny), dtype))


def _categories(weights: Array, fractions: Array) -> Array:
    """In each row, the categories at which the running total passes `fractions` of the whole."""
    totals = np.cumsum(weights / weights.max(-1, keepdims=True, initial=0), -1)
    targets = from_array(np.ascontiguousarray(fractions * totals[:, -1:]))
    return args.values_of(ops.searchsorted(from_array(totals), targets, True))


@public(method=True, out=True, aliases=INPUT)
def multinomial(
    x: Tensor, num_samples: int | Tensor = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    """Positions in a vector, or in each row of a matrix, drawn in proportion to their weights."""
    weights, count = np.atleast_2d(_parameters(x, "x")), args.integer(num_samples, "num_samples")
    if x.spec.rank not in (1, 2):
        raise ValueError(blame(f"`x` must have 1 or 2 axes, but got {x.spec}"))
    if count < 1:
        raise ValueError(blame(f"`num_samples` must be at least 1, but got {count}"))
    shape = Spec((*x.spec.shape[:-1], count), int64).shape
    if not len(weights):
        return ops.full(shape, 0, int64)
    if not np.all((weights >= 0) & (weights < np.inf)):
        got = f"values from {weights.min()} to {weights.max()}"
        raise ValueError(blame(f"`x` must hold finite weights of 0 or more, but got {got}"))
    needed, fewest = 1 if replacement else count, np.count_nonzero(weights, -1).min()
    if fewest < needed:
        wanted = f"have {needed} or more weights above 0"
        raise ValueError(blame(f"each row of `x` must {wanted}, but one has {fewest}"))
    if replacement or count == 1:
        chosen = _categories(weights, generator().random((len(weights), count)))
    else:  # Gumbel's trick: the order of noisy log-weights is that of successive draws
        with np.errstate(divide="ignore"):
            keys = np.log(weights) + generator().gumbel(size=weights.shape)
        chosen = np.argsort(-keys, -1)[:, :count]
    return from_host(np.array(chosen, np.int64).reshape(args.integers(shape, "shape")))


@public(method=True)
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """A probability from each row of `x`, and its position, drawn from the row's likeliest.

    Those are the fewest that add up to `ps`, without any below `threshold` but the first. In
    "truncated" mode the last counts only up to `ps`. `return_top` adds the `k` likeliest.
    """
    chances = _parameters(x, "x")
    if x.spec.rank != 2 or not chances.shape[1]:
        raise ValueError(blame(f"`x` must be a matrix with columns, but got {x.spec}"))
    if mode not in ("truncated", "non-truncated"):
        raise ValueError(blame(f"`mode` must be 'truncated' or 'non-truncated', but got {mode!r}"))
    if not np.all((chances >= 0) & (chances < np.inf)) or not chances.any(-1).all():
        raise ValueError(blame("each row of `x` must hold probabilities, and one above 0"))
    if not 0 <= args.integer(k, "k") <= chances.shape[1]:
        raise ValueError(blame(f"`k` must lie in [0, {chances.shape[1]}], but got {k}"))
    order = np.argsort(-chances, -1, kind="stable")
    ranked = np.take_along_axis(chances, order, -1)
    room = _for_each_row(ps, "ps", x) - (np.cumsum(ranked, -1) - ranked)
    weights = np.clip(room, 0, ranked) if mode == "truncated" else ranked * (room > 0)
    if threshold is not None:
        weights *= ranked >= _for_each_row(threshold, "threshold", x)
    weights[~(weights > 0).any(-1)] = np.arange(chances.shape[1]) == 0
    if topp_seed is not None:
        seeds = _for_each_row(topp_seed, "topp_seed", x).ravel().tolist()
        fractions = np.array([seeded(each).random() for each in seeds])
    else:
        fractions = (generator() if seed < 0 else seeded(seed)).random(len(ranked))
    picked = [np.take_along_axis(order, _categories(weights, fractions[:, None]), -1)]
    results: list[Tensor] = []
    for positions in [*picked, order[:, :k].copy()] if return_top else picked:
        results += [ops.take_along(detached(x), from_host(positions), 1), from_host(positions)]
    return tuple(results)


def _for_each_row(value: Any, name: str, x: Tensor) -> Array:
    if args.tensor(value, name).spec.size != x.spec.shape[0]:
        wanted = f"have an element for each row of {x.spec}"
        raise ValueError(blame(f"`{name}` must {wanted}, but got {value.spec}"))
    values = args.values_of(value).reshape(-1, 1)
    return convert(values, float64) if value.spec.dtype.is_float else values
