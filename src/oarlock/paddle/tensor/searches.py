"""Choosing elements by a condition."""

from typing import Any

from oarlock import ops
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, INPUT_OTHER, public
from oarlock.paddle.tensor.dtypes import default_dtype
from oarlock.paddle.tensor.indexing import columns

__all__ = ["argwhere", "masked_fill", "masked_fill_", "nonzero", "where", "where_"]


@public(method=True, out=True, aliases=INPUT)
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """The indices of the elements that are not zero: a row each, or a vector for each axis."""
    rows = ops.nonzero(args.tensor(x, "x"))
    return tuple(map(ops.copy, columns(rows))) if as_tuple else rows


@public(method=True)
def argwhere(input: Tensor) -> Tensor:
    """A row of indices for each element that is not zero."""
    return ops.nonzero(args.tensor(input, "input"))


@public(method=True, out=True, aliases=INPUT_OTHER)
def where(
    condition: Tensor,
    x: Tensor | Number | None = None,
    y: Tensor | Number | None = None,
    name: str | None = None,
) -> Any:
    """`x` where `condition` holds and `y` elsewhere; without them, where it holds."""
    condition = args.tensor(condition, "condition")
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError(blame("give both `x` and `y`, or neither"))
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        return ops.where(condition, x, y)
    x = x if isinstance(x, Tensor) else args.number(x, "x")
    y = y if isinstance(y, Tensor) else args.number(y, "y")
    return ops.where(condition, _beside(x, y), _beside(y, x))


def _beside(choice: Tensor | Number, other: Tensor | Number) -> Tensor | Number:
    """In `where`, Paddle counts a Python float as a tensor of the default dtype."""
    dtype = default_dtype()
    if not isinstance(other, float) or isinstance(choice, complex):
        return choice
    if not isinstance(choice, Tensor):
        return ops.full((), choice, dtype)
    own = choice.spec.dtype
    is_wide_enough = own.is_complex or (own.is_float and own.itemsize >= dtype.itemsize)
    return choice if is_wide_enough else ops.cast(choice, dtype)


@public(method=True)
def where_(
    condition: Tensor, x: Tensor | None = None, y: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`where`, written into `x`."""
    x, y = args.tensor(x, "x"), args.tensor(y, "y")
    args.require_like(y.spec, x.spec.dtype, "y")
    result = ops.where(args.tensor(condition, "condition"), x, y)
    require_shape(x.spec, result.spec.shape, "x")
    return ops.write(x, result)


@public(method=True, twin=True)
def masked_fill(x: Tensor, mask: Tensor, value: Tensor | Number, name: str | None = None) -> Tensor:
    """`x` with `value` wherever `mask` is not zero."""
    dtype = args.tensor(x, "x").spec.dtype
    if not isinstance(value, Tensor):
        value = ops.full((), args.number(value, "value"), dtype)
    args.require_like(value.spec, dtype, "value")
    return ops.where(ops.cast(args.tensor(mask, "mask"), bool_), value, x)
