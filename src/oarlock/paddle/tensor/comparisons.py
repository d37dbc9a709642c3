"""Comparisons, and tests of values."""

import math

from oarlock import ops
from oarlock.core import dim
from oarlock.core.dim import shapes_are_equal
from oarlock.core.dtype import bool_, float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor, detached
from oarlock.ops.rules import promote
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, INPUT_OTHER, public
from oarlock.paddle.tensor.logic import of_one_dtype

__all__ = [
    "allclose", "eq", "equal", "equal_", "equal_all", "ge", "greater", "greater_equal",
    "greater_equal_", "greater_than", "greater_than_", "gt", "is_empty", "isclose", "isfinite",
    "isin", "isinf", "isnan", "isneginf", "isposinf", "isreal", "le", "less", "less_", "less_equal",
    "less_equal_", "less_than", "less_than_", "lt", "ne", "not_equal", "not_equal_", "signbit",
]  # fmt: skip


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("eq",))
def equal(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """`x == y`, for each element."""
    return ops.equal(args.tensor(x, "x"), y if isinstance(y, Tensor) else args.number(y, "y"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("ne",))
def not_equal(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x != y`, for each element."""
    return ops.not_equal(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("less", "lt"))
def less_than(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x < y`, for each element."""
    return ops.less_than(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("le",))
def less_equal(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x <= y`, for each element."""
    return ops.less_equal(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("greater", "gt"))
def greater_than(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x > y`, for each element."""
    return args.tensor(x, "x") > args.tensor(y, "y")


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("ge",))
def greater_equal(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x >= y`, for each element."""
    return args.tensor(x, "x") >= args.tensor(y, "y")


@public(method=True, out=True, aliases=INPUT)
def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is NaN."""
    return ops.isnan(args.tensor(x, "x"))


@public(method=True, out=True, aliases=INPUT)
def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return ops.isfinite(args.tensor(x, "x"))


@public(method=True, out=True, aliases=INPUT)
def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is infinite."""
    return ops.isinf(args.tensor(x, "x"))


@public(method=True)
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is positive infinity."""
    return ops.equal(ops.widened(args.tensor(x, "x", TypeError)), math.inf)


@public(method=True)
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is negative infinity."""
    return ops.equal(ops.widened(args.tensor(x, "x", TypeError)), -math.inf)


@public(method=True)
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element has no imaginary part."""
    return ops.isreal(args.tensor(x, "x", TypeError))


@public(method=True)
def signbit(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element has a minus sign, as -0.0 does."""
    return ops.signbit(args.tensor(x, "x", TypeError))


@public(method=True)
def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` has no elements, as a 0-D tensor."""
    spec = args.tensor(x, "x").spec
    return ops.transfer(ops.equal(ops.size_of(spec.size), 0), spec.device)


@public(method=True, aliases={"elements": "x", "test_elements": "test_x"})
def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether each element of `x` is in `test_x`. `assume_unique` is a hint, and does nothing."""
    pair = args.tensor(x, "x", TypeError), args.tensor(test_x, "test_x", TypeError)
    dtype = promote([each.spec for each in pair])
    found = ops.isin(*[ops.cast(each, dtype) for each in pair])
    return ops.logical_not(found) if invert else found


def _as_measured(x: Tensor) -> Tensor:
    """`x` off the tape, in a dtype that has infinities and exact differences."""
    dtype = x.spec.dtype
    return ops.cast(detached(x), dtype.widened if dtype.is_inexact else float64)


def _everywhere(holds: Tensor) -> Tensor:
    return ops.reduce_all(holds, args.axes(None, holds.spec.rank))


@public(method=True, out=True, aliases=INPUT_OTHER)
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `|x - y| <= atol + rtol * |y|`, for each element."""
    if not dim.shapes_may_equal(args.tensor(x, "x").spec.shape, args.tensor(y, "y").spec.shape):
        raise RuntimeError(blame(f"`x` and `y` must have one shape, but got {x.spec} and {y.spec}"))
    x, y = map(_as_measured, of_one_dtype(x, y))
    gap = ops.absolute(x - y)
    near = gap <= ops.absolute(y) * args.real(rtol, "rtol") + args.real(atol, "atol")
    close = ops.logical_or(ops.equal(x, y), ops.logical_and(near, gap < math.inf))
    return ops.logical_or(close, ops.logical_and(isnan(x), isnan(y))) if equal_nan else close


@public(method=True, aliases=INPUT_OTHER)
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `isclose` holds for every element, as a 0-D tensor."""
    return _everywhere(isclose(x, y, rtol, atol, equal_nan))


@public(method=True)
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether the shapes and all the elements are equal, as a 0-D tensor."""
    x, y = of_one_dtype(x, y)
    if not shapes_are_equal(x.spec.shape, y.spec.shape):
        return ops.full((), False, bool_, x.spec.device)
    return _everywhere(ops.equal(x, y))
