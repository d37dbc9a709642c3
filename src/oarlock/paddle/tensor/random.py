"""New tensors of uniform, normal and integer draws."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import known_less
from oarlock.core.dtype import INEXACT, DType, complex64, convert, float32, float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, from_array
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.tensor.creation import like, placed, takes_sizes
from oarlock.paddle.tensor.dtypes import default_dtype, dtype_or_default
from oarlock.paddle.tensor.generators import generator, on_each_run, seed_from, seeded

__all__ = [
    "log_normal", "normal", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "randperm", "standard_normal", "uniform",
]  # fmt: skip

_LEAST_BULK = 16384


class _NegativeSize(RuntimeError, ValueError):
    """Paddle raises RuntimeError for this in a draw, and ValueError everywhere else."""


def require_drawable(dtype: DType, allowed: tuple[DType, ...]) -> None:
    if dtype not in allowed:
        wanted = ", ".join(each.label for each in allowed)
        raise RuntimeError(blame(f"the dtype must be one of {wanted}, but got {dtype.label}"))


def _checked(shape: Any, dtype: DType, allowed: tuple[DType, ...]) -> Spec:
    require_drawable(dtype, allowed)
    sizes = args.integers(shape, "shape")
    if any(known_less(size, 0) for size in sizes):
        raise _NegativeSize(blame(f"sizes cannot be negative, but got shape {list(sizes)}"))
    return Spec(sizes, dtype)


def _is_bulk(shape: Any, dtype: DType) -> bool:
    """Whether a kernel draws the values, from one seed, rather than the generator itself."""
    return dtype in (float32, float64) and math.prod(shape) >= _LEAST_BULK


def _drawn(draw: Callable[..., Array], shape: Any, dtype: DType) -> Array:
    """Values of `draw`, as float32 or float64; a complex dtype gets one for each part."""
    return draw((*shape, 2) if dtype.is_complex else shape, dtype.real.widened.numpy)


def _as_tensor(parts: Array, dtype: DType) -> Tensor:
    return from_array(
        parts.view(dtype.numpy)[..., 0] if dtype.is_complex else convert(parts, dtype)
    )


def draw_uniform(shape: Any, dtype: DType, low: Any = 0, high: Any = 1, seed: int = 0) -> Tensor:
    low, high, seed = args.real(low, "min"), args.real(high, "max"), args.integer(seed, "seed")
    return on_each_run("uniform", _uniform, _checked(shape, dtype, INEXACT), low, high, seed)


def _uniform(shape: Any, dtype: DType, low: float, high: float, seed: int) -> Tensor:
    source = seeded(seed % 2**64) if seed else generator()
    if _is_bulk(shape, dtype):
        return ops.random_uniform(shape, dtype, low, high, seed_from(source))
    if (low, high) == (0, 1) and dtype in (float32, float64):
        return from_array(source.random(shape, dtype.numpy))
    values = _drawn(source.random, shape, dtype)
    values *= high - low
    values += low
    values = convert(values, dtype.real)
    values[values == convert(high, dtype.real)] = low  # rounding can reach the open end
    return _as_tensor(values, dtype)


def draw_normal(shape: Any, dtype: DType, mean: Any = 0, std: Any = 1) -> Tensor:
    result, spread = _checked(shape, dtype, INEXACT), args.real(std, "std")
    centre = args.number(mean, "mean") if dtype.is_complex else args.real(mean, "mean")
    return on_each_run("gaussian", _normal, result, centre, spread)


def _normal(shape: Any, dtype: DType, centre: complex, spread: float) -> Tensor:
    if _is_bulk(shape, dtype):
        return ops.random_normal(shape, dtype, centre.real, spread, seed_from(generator()))
    values = _drawn(generator().standard_normal, shape, dtype)
    values *= spread * (0.5**0.5 if dtype.is_complex else 1)
    values += (centre.real, centre.imag) if isinstance(centre, complex) else centre
    return _as_tensor(values, dtype)


@takes_sizes
def rand(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Values drawn evenly from [0, 1)."""
    return placed(draw_uniform(shape, dtype_or_default(dtype)), device, requires_grad, pin_memory)


@takes_sizes
def randn(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Values drawn from the normal distribution of mean 0 and variance 1."""
    return placed(draw_normal(shape, dtype_or_default(dtype)), device, requires_grad, pin_memory)


@public(out=True)
def standard_normal(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The same as `randn`."""
    return placed(draw_normal(shape, dtype_or_default(dtype)), device, requires_grad)


@public()
def rand_like(
    input: Tensor,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`rand` in the shape, and by default the dtype, of `input`."""
    return placed(draw_uniform(*like(input, dtype, "input")), device, requires_grad)


@public(aliases=INPUT)
def randn_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randn` in the shape, and by default the dtype, of `x`."""
    return placed(draw_normal(*like(x, dtype)), device, requires_grad)


@public(out=True)
def uniform(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    min: float = 0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Values drawn evenly from [min, max). A `seed` other than 0 fixes this one draw."""
    return placed(
        draw_uniform(shape, dtype_or_default(dtype), min, max, seed), device, requires_grad
    )


@public(out=True, aliases={"size": "shape"})
def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    shape: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Values drawn from a normal distribution. A tensor `mean` or `std` decides the shape."""
    leader = mean if isinstance(mean, Tensor) else std
    is_complex = isinstance(mean, complex)
    if not isinstance(leader, Tensor):
        return draw_normal(shape, complex64 if is_complex else default_dtype(), mean, std)
    sizes, dtype = leader.spec.shape, leader.spec.dtype.complex if is_complex else leader.spec.dtype
    if isinstance(std, Tensor):
        std = ops.cast(ops.reshape(std, sizes), dtype)
    return draw_normal(sizes, dtype) * std + mean


@public()
def log_normal(
    mean: float | Tensor = 1.0,
    std: float | Tensor = 2.0,
    shape: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Values whose logarithms are drawn as by `normal`."""
    return ops.exp(normal(mean, std, shape))


def draw_integers(shape: Any, first: int, end: int, dtype: DType) -> Tensor:
    """Values of an integer dtype, drawn evenly from [first, end)."""
    if first >= end:
        raise ValueError(blame(f"the range must not be empty, but got [{first}, {end})"))
    limits = np.iinfo(dtype.numpy)
    if first < limits.min or end - 1 > limits.max:
        raise IndexError(blame(f"the range must fit in {dtype.label}, but got [{first}, {end})"))
    return on_each_run("randint", _integers, Spec(shape, dtype), first, end)


def _integers(shape: Any, dtype: DType, first: int, end: int) -> Tensor:
    return from_array(generator().integers(first, end, shape, dtype.numpy))


@public()
def randint(
    low: int = 0,
    high: int | None = None,
    shape: IntsLike = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Integers drawn evenly from [low, high), or from [0, low) without `high`."""
    first = 0 if high is None else args.integer(low, "low")
    end = args.integer(low if high is None else high, "high")
    chosen = int64 if dtype is None else args.dtype(dtype)
    return draw_integers(_checked(shape, chosen, (int32, int64)).shape, first, end, chosen)


@public()
def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`randint` in the shape, and by default the dtype, of `x`."""
    shape, chosen = like(x, dtype)
    return ops.cast(randint(low, high, args.integers(shape, "shape")), chosen)


@public(out=True)
def randperm(
    n: int,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """The integers from 0 to `n` - 1, in random order."""
    count = args.integer(n, "n")
    if count < 0:
        raise RuntimeError(blame(f"`n` must be 0 or more, but got {count}"))
    made = from_host(convert(generator().permutation(count), args.dtype(dtype)))
    return placed(made, device, requires_grad, pin_memory)
