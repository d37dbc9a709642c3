"""Comparisons, logic and tests of values."""

import math

from oarlock import ops
from oarlock.core.dtype import bool_, float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor, detached
from oarlock.ops.rules import promote, require_dtype
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, INPUT_OTHER, public, stored
from oarlock.paddle.tensor.reductions import all as every

__all__ = [
    "allclose", "bitwise_and", "bitwise_and_", "bitwise_invert", "bitwise_invert_", "bitwise_not",
    "bitwise_not_", "bitwise_or", "bitwise_or_", "bitwise_xor", "bitwise_xor_", "eq", "equal",
    "equal_", "equal_all", "ge", "greater", "greater_equal", "greater_equal_", "greater_than",
    "greater_than_", "gt", "isclose", "isfinite", "isinf", "isnan", "le", "less", "less_",
    "less_equal", "less_equal_", "less_than", "less_than_", "logical_and", "logical_and_",
    "logical_not", "logical_not_", "logical_or", "logical_or_", "logical_xor", "logical_xor_", "lt",
    "ne", "not_equal", "not_equal_",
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


def _promotable(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    if args.tensor(x, "x").spec.dtype is not args.tensor(y, "y").spec.dtype:
        promote([x.spec, y.spec])
    return x, y


def _of_one_dtype(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    require_dtype(args.tensor(y, "y").spec, args.tensor(x, "x").spec.dtype, "y")
    return x, y


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER)
def logical_and(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether both elements are other than zero."""
    return ops.logical_and(*_promotable(x, y))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER)
def logical_or(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether either element is other than zero."""
    return ops.logical_or(*_promotable(x, y))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER)
def logical_xor(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether exactly one of the elements is other than zero."""
    return ops.logical_xor(*_promotable(x, y))


@public(method=True, twin=True, out=True, aliases=INPUT)
def logical_not(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is zero."""
    return ops.logical_not(args.tensor(x, "x"))


@public(method=True, twin=True)
def bitwise_and(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x & y`, for each element."""
    return stored(out, ops.bitwise_and(*_of_one_dtype(x, y)))


@public(method=True, twin=True, aliases=INPUT_OTHER)
def bitwise_or(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x | y`, for each element."""
    return stored(out, ops.bitwise_or(*_of_one_dtype(x, y)))


@public(method=True, twin=True)
def bitwise_xor(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x ^ y`, for each element."""
    return stored(out, ops.bitwise_xor(*_of_one_dtype(x, y)))


@public(method=True, twin=True, synonyms=("bitwise_invert",))
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`~x`, for each element."""
    every_bit = True if args.tensor(x, "x").spec.dtype is bool_ else -1
    return stored(out, ops.bitwise_xor(x, every_bit))


def _as_measured(x: Tensor) -> Tensor:
    """`x` off the tape, in a dtype that has infinities and exact differences."""
    dtype = args.tensor(x, "x").spec.dtype
    return ops.cast(detached(x), dtype.widened if dtype.is_inexact else float64)


@public(method=True, aliases=INPUT)
def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is NaN."""
    return ops.not_equal(args.tensor(x, "x"), x)


@public(method=True, aliases=INPUT)
def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    x = _as_measured(x)
    return ops.equal(x - x, 0)


@public(method=True, aliases=INPUT)
def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is infinite."""
    x = _as_measured(x)
    huge = ops.equal(ops.absolute(x), math.inf)
    # The magnitude of a complex number can overflow although its parts are finite.
    return ops.where(isfinite(x), False, huge) if x.spec.dtype.is_complex else huge


@public(method=True, aliases=INPUT_OTHER)
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `|x - y| <= atol + rtol * |y|`, for each element."""
    if args.tensor(x, "x").spec.shape != args.tensor(y, "y").spec.shape:
        raise RuntimeError(blame(f"`x` and `y` must have one shape, but got {x.spec} and {y.spec}"))
    x, y = map(_as_measured, _of_one_dtype(x, y))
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
    return every(isclose(x, y, rtol, atol, equal_nan))


@public(method=True)
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether the shapes and all the elements are equal, as a 0-D tensor."""
    x, y = _of_one_dtype(x, y)
    return every(ops.equal(x, y)) if x.spec.shape == y.spec.shape else ops.full((), False, bool_)
