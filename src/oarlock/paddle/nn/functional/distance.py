"""Lengths of vectors, and the distances and angles between them."""

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dtype import float64
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import broadcast_shapes
from oarlock.paddle import _args as args
from oarlock.paddle._floats import doubled, not_complex, promoting
from oarlock.paddle._public import INPUT_DIM, public, stored
from oarlock.paddle.framework import checks

__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]

_PACKAGE = "paddle.nn.functional"


@public(_PACKAGE, aliases=INPUT_DIM | {"eps": "epsilon"})
def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` divided by its norm of order `p` along `axis`, or by `epsilon` if that is larger."""
    along = args.axes(args.integer(axis, "axis"), checks.floats(x).spec.rank)
    order, least = checks.real(p, "p"), checks.real(epsilon, "epsilon")
    if not along:
        return stored(out, ops.reshape(ops.unit_length(x[None], 0, order, least), ()))
    return stored(out, ops.unit_length(x, along[0], order, least))


@public(_PACKAGE, aliases={"x1": "x", "x2": "y", "eps": "epsilon"})
@promoting
def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-06,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The norm of order `p` of x - y + epsilon, along the last axis."""
    difference = x - args.tensor(y, "y") + checks.real(epsilon, "epsilon")
    last = args.axes(-1, difference.spec.rank)
    return ops.p_norm(difference, checks.real(p, "p"), last, bool(keepdim))


@public(_PACKAGE, aliases={"dim": "axis"})
@promoting
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle between vectors along `axis`. `eps` is the least denominator."""
    shape = broadcast_shapes(x1.spec.shape, args.tensor(x2, "x2").spec.shape)
    dtype, x1, x2 = x1.spec.dtype, doubled(x1), doubled(x2)  # a float32 product can overflow
    if not dtype.is_complex:
        not_complex(x2, "x2")
    x1, x2 = ops.broadcast_to(x1, shape), ops.broadcast_to(x2, shape)
    along = (args.axis_of(x1, axis, "x1", IndexError),)
    least: Tensor | float = checks.real(eps, "eps")
    if dtype is float64:
        first, second = ops.shrinkage(x1, along), ops.shrinkage(x2, along)
        x1, x2, least = x1 * first, x2 * second, ops.reduce_sum(first * second, along) * least
    lengths = ops.maximum(ops.p_norm(x1, 2, along) * ops.p_norm(x2, 2, along), least)
    return ops.cast(ops.reduce_sum(x1 * x2, along) / lengths, dtype)


@public(_PACKAGE)
@promoting
def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """The distance of order `p` from each row of `x` to each later row, in one vector."""
    count = args.sizes_of(checks.ranked(x, "x", 2, error=AssertionError))[0]
    earlier, later = (from_host(rows[:, None].copy()) for rows in np.triu_indices(count, 1))
    return ops.p_norm(
        ops.gather_nd(x, earlier) - ops.gather_nd(x, later), checks.real(p, "p"), (1,)
    )
