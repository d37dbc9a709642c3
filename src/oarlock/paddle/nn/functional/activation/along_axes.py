"""Activation functions that combine the elements along an axis."""

import sys

from oarlock import ops
from oarlock.core.dim import is_equal, may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import INPUT_DIM, public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor.random import rand

__all__ = ["glu", "gumbel_softmax", "log_softmax", "maxout", "softmax", "softmax_", "swiglu"]

_PACKAGE = "paddle.nn.functional"


def _logits(x: Tensor, axis: int, dtype: args.DTypeLike | None) -> tuple[Tensor, int]:
    """`x` in `dtype`, with at least one axis, and `axis` counted from the front."""
    rank = args.tensor(x, "x").spec.rank
    x = x if dtype is None else ops.cast(x, args.dtype(dtype))
    return x if rank else ops.reshape(x, (1,)), args.axis(axis, rank)


@public(_PACKAGE, twin=True, out=True, aliases=INPUT_DIM)
def softmax(
    x: Tensor, axis: int = -1, dtype: args.DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """exp(x), scaled to sum to 1 along `axis`. `dtype` is applied first."""
    if isinstance(x, Tensor) and type(axis) is int and dtype is None:
        rank = x.spec.rank
        if -rank <= axis < rank:
            return ops.softmax(x, axis % rank)
    result = ops.softmax(*_logits(x, axis, dtype))
    return result if x.spec.rank else ops.reshape(result, ())


@public(_PACKAGE)
def log_softmax(
    x: Tensor, axis: int = -1, dtype: args.DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    result = ops.log_softmax(*_logits(x, axis, dtype))
    return result if x.spec.rank else ops.reshape(result, ())


@public(_PACKAGE)
@through_float32
def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """A draw from the classes whose logits are `x`, blurred by `temperature`.

    With `hard`, the result is one-hot, and its gradient is still that of the blurred one.
    """
    temperature = checks.positive(temperature, "temperature")
    logits, axis = _logits(x, axis, None)
    draws = ops.maximum(rand(logits.spec.shape, x.spec.dtype), sys.float_info.epsilon)
    result = ops.softmax((logits - ops.log(-ops.log(draws))) / temperature, axis)
    if hard and result.spec.size != 0 and not is_equal(result.spec.shape[axis], 0):
        winners = ops.argmax(result, (axis,), True)
        ones = ops.full(winners.spec.shape, 1, x.spec.dtype, x.spec.device)
        one_hot = ops.put_along(ops.zeros_like(result), winners, ones, axis)
        result = one_hot + (result - detached(result))
    return ops.reshape(result, x.spec.shape)


def _grouped(x: Tensor, axis: int, count: int, outermost: bool) -> Tensor:
    """`x` with `axis` split in two, of which the outer or the inner one has `count` positions."""
    shape = x.spec.shape
    rest = shape[axis] // count
    if not may_equal(rest * count, shape[axis]):
        wanted = f"have a multiple of {count} elements along axis {axis}"
        raise ValueError(blame(f"`x` must {wanted}, but got shape {list(shape)}"))
    sizes = (count, rest) if outermost else (rest, count)
    return ops.reshape(x, (*shape[:axis], *sizes, *shape[axis + 1 :]))


def halves(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    axis = args.axis_of(checks.floats(x), axis)
    pair, before, after = _grouped(x, axis, 2, True), (None,) * axis, (None,) * (x.spec.rank - axis)
    return ops.select(pair, (*before, 0, *after)), ops.select(pair, (*before, 1, *after))


@public(_PACKAGE, aliases=INPUT_DIM)
@through_float32
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The first half of `x` along `axis`, times the sigmoid of the second."""
    values, gates = halves(x, axis)
    return values * ops.sigmoid(gates)


@public(_PACKAGE)
@through_float32
def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """silu(x) * y. Without `y`, the two are the halves of the last axis of `x`."""
    if y is None:
        x, y = halves(x, -1)
    require_shape(args.tensor(y, "y").spec, checks.floats(x).spec.shape, "y")
    return ops.silu(x) * y


@public(_PACKAGE)
def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of each run of `groups` channels of a batch of images. The first wins ties."""
    if checks.floats(x).spec.rank != 4 or args.integer(axis, "axis") not in (1, 3, -1):
        got = f"shape {list(x.spec.shape)} and axis {axis}"
        raise ValueError(blame(f"`x` must have 4 axes, with channels on 1 or 3, but got {got}"))
    axis %= 4
    runs = _grouped(x, axis, checks.at_least(groups, "groups", 2), False)
    largest = ops.take_along(runs, ops.argmax(runs, (axis + 1,), True), axis + 1)
    return ops.reshape(largest, runs.spec.shape[: axis + 1] + x.spec.shape[axis + 1 :])
