"""Logic on truth values and on bits."""

from oarlock import ops
from oarlock.core.dtype import bool_
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import promote, require_dtype
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, INPUT_OTHER, public, stored

__all__ = [
    "bitwise_and", "bitwise_and_", "bitwise_invert", "bitwise_invert_", "bitwise_left_shift",
    "bitwise_left_shift_", "bitwise_not", "bitwise_not_", "bitwise_or", "bitwise_or_",
    "bitwise_right_shift", "bitwise_right_shift_", "bitwise_xor", "bitwise_xor_", "logical_and",
    "logical_and_", "logical_not", "logical_not_", "logical_or", "logical_or_", "logical_xor",
    "logical_xor_",
]  # fmt: skip


def _promotable(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    if args.tensor(x, "x").spec.dtype is not args.tensor(y, "y").spec.dtype:
        promote([x.spec, y.spec])
    return x, y


def of_one_dtype(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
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


@public(method=True, twin="without out")
def bitwise_and(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x & y`, for each element."""
    return stored(out, ops.bitwise_and(*of_one_dtype(x, y)))


@public(method=True, twin="without out", aliases=INPUT_OTHER)
def bitwise_or(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x | y`, for each element."""
    return stored(out, ops.bitwise_or(*of_one_dtype(x, y)))


@public(method=True, twin="without out")
def bitwise_xor(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x ^ y`, for each element."""
    return stored(out, ops.bitwise_xor(*of_one_dtype(x, y)))


@public(method=True, twin="without out", synonyms=("bitwise_invert",))
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`~x`, for each element."""
    every_bit = True if args.tensor(x, "x").spec.dtype is bool_ else -1
    return stored(out, ops.bitwise_xor(x, every_bit))


@public(method=True, twin=True)
def bitwise_left_shift(
    x: Tensor,
    y: Tensor,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x << y`, for each element. An arithmetic shift to the left is the same as a logical one."""
    return stored(out, ops.shift_left(*of_one_dtype(x, y)))


@public(method=True, twin=True)
def bitwise_right_shift(
    x: Tensor,
    y: Tensor,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x >> y`, for each element, which shifts in the sign if `is_arithmetic`, or else zeros."""
    shift = ops.shift_right if is_arithmetic else ops.shift_right_logical
    return stored(out, shift(*of_one_dtype(x, y)))
