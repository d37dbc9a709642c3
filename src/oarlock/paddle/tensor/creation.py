"""Tensors made from a shape and a rule."""

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import DType, bool_, complex128, convert, int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Number, Tensor, from_array, set_needs_grad
from oarlock.ops.rules import require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._public import INPUT, public, spread_sizes
from oarlock.paddle.device.places import require_available
from oarlock.paddle.tensor.dtypes import default_dtype, dtype_or_default

__all__ = [
    "arange", "empty", "empty_like", "eye", "full", "full_like", "linspace", "ones", "ones_like",
    "tril", "tril_", "triu", "triu_", "zeros", "zeros_like",
]  # fmt: skip

takes_sizes = public(out=True, aliases={"size": "shape"}, respell=spread_sizes(0))


def placed(made: Tensor, device: Any, requires_grad: bool, pin_memory: bool = False) -> Tensor:
    """Apply the options that every function which makes a tensor has."""
    require_available(device, "device")
    if pin_memory:
        raise RuntimeError(blame("`pin_memory` needs a GPU, but the device is the CPU"))
    set_needs_grad(made, bool(requires_grad))
    return made


def _filled(shape: IntsLike, value: Number, dtype: DTypeLike | None) -> Tensor:
    return ops.full(args.integers(shape, "shape"), value, dtype_or_default(dtype))


def _filled_like(x: Tensor, value: Number, dtype: DTypeLike | None) -> Tensor:
    spec = args.tensor(x, "x").spec
    return ops.full(spec.shape, value, spec.dtype if dtype is None else args.dtype(dtype))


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


@public(out=True)
def arange(
    start: float | Tensor = 0,
    end: float | Tensor | None = None,
    step: float | Tensor = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    name: str | None = None,
) -> Tensor:
    """The values from `start` up to, but without, `end`, `step` apart."""
    given = {"start": 0, "end": start} if end is None else {"start": start, "end": end}
    bounds = [args.real(value, key) for key, value in (given | {"step": step}).items()]
    if not all(map(math.isfinite, bounds)):
        raise ValueError(blame(f"`start`, `end` and `step` must be finite, but got {bounds}"))
    inferred = default_dtype() if any(isinstance(each, float) for each in bounds) else int64
    chosen = inferred if dtype is None else args.dtype(dtype)
    return placed(_steps(bounds, chosen), device, requires_grad, pin_memory)


def _steps(bounds: list[float], dtype: DType) -> Tensor:
    # Paddle rounds the bounds to the dtype first, which decides the length.
    start, end, step = convert(bounds, dtype.widened.real) if dtype.is_inexact else map(int, bounds)
    if step == 0:
        raise ValueError(blame(f"`step` must not be 0 as {dtype.label}, but got {bounds[2]}"))
    count = max(
        0, math.ceil((end - start) / step) if dtype.is_inexact else -((start - end) // step)
    )
    Spec((count,), dtype)  # refuses an impossible length
    return from_array(convert(np.arange(count) * step + start, dtype))


@public(out=True, aliases={"end": "stop", "steps": "num"})
def linspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: int | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, both included."""
    chosen, count = dtype_or_default(dtype), args.integer(num, "num")
    if count < 0:
        raise ValueError(blame(f"`num` must be 0 or more, but got {count}"))
    first, last = convert([args.number(start, "start"), args.number(stop, "stop")], chosen).tolist()
    made = from_array(convert(np.linspace(first, last, count), chosen))
    return placed(made, device, requires_grad)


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
    if rows < 0 or columns < 0:
        raise TypeError(blame(f"the sizes must be 0 or more, but got {rows} and {columns}"))
    made = from_array(np.eye(rows, columns, dtype=dtype_or_default(dtype).numpy))
    return placed(made, device, requires_grad, pin_memory)


def _on_or_below(x: Tensor, diagonal: int) -> Tensor:
    require_rank(args.tensor(x, "x").spec, 2, "x")
    rows, columns = args.sizes_of(x)[-2:]
    return from_array(np.tri(rows, columns, max(-rows, min(diagonal, columns)), bool))


@public(method=True, twin=True, out=True, aliases=INPUT)
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix of `x` with zeros above a diagonal."""
    return ops.where(_on_or_below(x, args.integer(diagonal, "diagonal")), x, False)


@public(method=True, twin=True, out=True, aliases=INPUT)
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix of `x` with zeros below a diagonal."""
    return ops.where(_on_or_below(x, args.integer(diagonal, "diagonal") - 1), False, x)
