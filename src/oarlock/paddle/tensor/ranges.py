"""Vectors of evenly spaced values."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import is_size, maximum
from oarlock.core.dtype import DType, convert, int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.core.tracing import tracer
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import public
from oarlock.paddle.tensor.creation import placed
from oarlock.paddle.tensor.dtypes import default_dtype, dtype_or_default

__all__ = ["arange", "linspace", "logspace", "range"]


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
    if tracer() is not None and (made := _open_steps(start, end, step, dtype)) is not None:
        return placed(made, device, requires_grad, pin_memory)
    bounds = _bounds(start, end, step)
    inferred = default_dtype() if any(isinstance(each, float) for each in bounds) else int64
    chosen = inferred if dtype is None else args.dtype(dtype)
    return placed(_steps(bounds, chosen, closed=False), device, requires_grad, pin_memory)


@public(out=True)
def range(
    start: float | Tensor = 0,
    end: float | Tensor | None = None,
    step: float | Tensor = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    name: str | None = None,
) -> Tensor:
    """Like `arange`, but with `end` if a step lands on it, and in floats by default."""
    made = _steps(_bounds(start, end, step), dtype_or_default(dtype), closed=True)
    return placed(made, device, requires_grad)


def _open_steps(start: Any, end: Any, step: Any, dtype: DTypeLike | None) -> Tensor | None:
    """`arange`, if it rises between integers of which one is symbolic."""
    try:
        first, last, by = args.integers([0, start, step] if end is None else [start, end, step], "")
    except TypeError:
        return None
    if type(first) is type(last) is int or type(by) is not int or by < 1:
        return None
    span = last - first
    count = ((span if is_size(span) else maximum(span, 0)) + by - 1) // by
    values = ops.numbering((count,)) * by + ops.size_of(first)
    return ops.cast(values, int64 if dtype is None else args.dtype(dtype))


def _bounds(start: Any, end: Any, step: Any) -> list[float]:
    given = {"start": 0, "end": start} if end is None else {"start": start, "end": end}
    bounds = [args.real(value, key) for key, value in (given | {"step": step}).items()]
    if not all(map(math.isfinite, bounds)):
        raise ValueError(blame(f"`start`, `end` and `step` must be finite, but got {bounds}"))
    return bounds


def _steps(bounds: list[float], dtype: DType, closed: bool) -> Tensor:
    # Paddle rounds the bounds to the dtype first, which decides the length.
    start, end, step = convert(bounds, dtype.widened.real) if dtype.is_inexact else map(int, bounds)
    if step == 0:
        raise ValueError(blame(f"`step` must not be 0 as {dtype.label}, but got {bounds[2]}"))
    with np.errstate(all="ignore"):
        steps = (end - start) / step if dtype.is_inexact else Fraction(end - start, step)
    if not math.isfinite(steps):
        raise ValueError(blame(f"the steps must be countable in {dtype.label}, but got {bounds}"))
    count = max(0, math.floor(steps) + 1 if closed else math.ceil(steps))
    return ops.steps(args.number(start, "start"), args.number(step, "step"), count, dtype)


def _spaced(start: Any, stop: Any, count: int, dtype: DType) -> Array:
    Spec((count,), dtype)  # refuses an impossible length
    first, last = convert([args.number(start, "start"), args.number(stop, "stop")], dtype).tolist()
    with np.errstate(all="ignore"):
        if np.isinf([first, last]).any():  # each value between the bounds is their limit
            values = np.full(count, first + last)
            values[-1:], values[:1] = last, first
            return values
        if np.isinf(last - first):  # the span may overflow where no value does
            return np.linspace(first / 2, last / 2, count) * 2
        if not dtype.is_inexact and count > 1:  # a rounded step could fall short of a whole number
            return np.append(first + np.arange(count - 1.0) * (last - first) / (count - 1), last)
        return np.linspace(first, last, count)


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
    made = from_host(convert(_spaced(start, stop, count, chosen), chosen))
    return placed(made, device, requires_grad)


@public()
def logspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: int | Tensor,
    base: float | Tensor = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`base` to the power of `num` evenly spaced exponents, from `start` to `stop`."""
    chosen, count = dtype_or_default(dtype), args.integer(num, "num")
    if count < 1:
        raise ValueError(blame(f"`num` must be 1 or more, but got {count}"))
    rounded = convert(args.number(base, "base"), chosen).item()
    with np.errstate(all="ignore"):
        return from_host(convert(rounded ** _spaced(start, stop, count, chosen), chosen))
