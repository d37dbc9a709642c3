"""Tensors made from a shape and a rule."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, known_less, minimum
from oarlock.core.dtype import DType, bool_, complex128
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._public import INPUT, public, spread_sizes
from oarlock.paddle.device.places import device_named, refuse_pinning
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = [
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

takes_sizes = public(out=True, aliases={"size": "shape"}, respell=spread_sizes(0))


def placed(made: Tensor, device: Any, requires_grad: bool, pin_memory: bool = False) -> Tensor:
    """Apply the options that every function which makes a tensor has."""
    if device is not None:
        made = ops.transfer(made, device_named(device, "device"))
    if pin_memory:
        refuse_pinning()
    set_needs_grad(made, bool(requires_grad))
    return made


def _filled(shape: IntsLike, value: Number, dtype: DTypeLike | None) -> Tensor:
    if isinstance(shape, list | tuple) and not {*map(type, shape)} <= {int}:
        # As in Paddle, an empty tensor stands for no axis.
        shape = [each for each in shape if not (isinstance(each, Tensor) and each.spec.size == 0)]
    return ops.full(args.integers(shape, "shape"), value, dtype_or_default(dtype))


def like(x: Tensor, dtype: DTypeLike | None, name: str = "x") -> tuple[tuple[Dim, ...], DType]:
    """The shape of `x`, and `dtype` or else that of `x`."""
    spec = args.tensor(x, name).spec
    return spec.shape, spec.dtype if dtype is None else args.dtype(dtype)


def _filled_like(x: Tensor, value: Number, dtype: DTypeLike | None) -> Tensor:
    shape, chosen = like(x, dtype)
    return ops.full(shape, value, chosen)


def _fill_value(value: Any) -> Number:
    return float(value) if isinstance(value, str) else args.number(value, "fill_value")


@takes_sizes
def zeros(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of zeros."""
    return placed(_filled(shape, 0, dtype), device, requires_grad, pin_memory)


@takes_sizes
def ones(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of ones."""
    return placed(_filled(shape, 1, dtype), device, requires_grad, pin_memory)


@takes_sizes
def empty(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor to be overwritten. It holds zeros, so that a run is repeatable."""
    return placed(_filled(shape, 0, dtype), device, requires_grad, pin_memory)


@public(out=True, aliases={"size": "shape"})
def full(
    shape: IntsLike,
    fill_value: Number | str | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor whose elements are all `fill_value`."""
    if dtype is None and isinstance(fill_value, bool | complex):
        dtype = bool_ if isinstance(fill_value, bool) else complex128
    made = _filled(shape, _fill_value(fill_value), dtype)
    return placed(made, device, requires_grad, pin_memory)


@public(aliases=INPUT)
def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Zeros in the shape, and by default the dtype, of `x`."""
    return placed(_filled_like(x, 0, dtype), device, requires_grad, pin_memory)


@public(aliases=INPUT)
def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones in the shape, and by default the dtype, of `x`."""
    return placed(_filled_like(x, 1, dtype), device, requires_grad, pin_memory)


@public(aliases=INPUT)
def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor to be overwritten, in the shape, and by default the dtype, of `x`."""
    return placed(_filled_like(x, 0, dtype), device, requires_grad, pin_memory)


@public(aliases=INPUT)
def full_like(
    x: Tensor,
    fill_value: Number | str | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`fill_value` in the shape, and by default the dtype, of `x`."""
    made = _filled_like(x, _fill_value(fill_value), dtype)
    return placed(made, device, requires_grad, pin_memory)


@public(out=True, aliases={"n": "num_rows", "m": "num_columns"})
def eye(
    num_rows: int,
    num_columns: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    rows = args.integer(num_rows, "num_rows")
    columns = rows if num_columns is None else args.integer(num_columns, "num_columns")
    if known_less(rows, 0) or known_less(columns, 0):
        raise TypeError(blame(f"the sizes must be 0 or more, but got {rows} and {columns}"))
    zero, one = (_filled((), value, dtype) for value in (0, 1))
    diagonal = ops.broadcast_to(one, (minimum(rows, columns),))
    made = ops.set_diagonal(ops.broadcast_to(zero, (rows, columns)), diagonal, 0, 0, 1)
    return placed(made, device, requires_grad, pin_memory)
