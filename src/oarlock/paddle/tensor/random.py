"""Random tensors, and the generator behind them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import FLOATS, INEXACT, DType, convert, int32, int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, from_array
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._public import public
from oarlock.paddle.tensor.creation import placed, takes_sizes
from oarlock.paddle.tensor.dtypes import default_dtype, dtype_or_default

if TYPE_CHECKING:
    import numpy.random

__all__ = [
    "bernoulli", "normal", "normal_", "rand", "randint", "randn", "randperm", "seed", "uniform",
]  # fmt: skip


class Generator:
    """The process's source of random numbers."""

    def __init__(self) -> None:
        self.draws: numpy.random.Generator | None = None
        self._seed = 0

    def manual_seed(self, seed: int) -> "Generator":
        """Restart the draws from `seed`."""
        self._seed, self.draws = seed, _seeded(seed)
        return self

    def initial_seed(self) -> int:
        """The last seed."""
        return self._seed


_source = Generator()


def _seeded(seed: int | None) -> "numpy.random.Generator":
    from numpy.random import default_rng  # a tenth of the whole start-up, so it loads late

    if seed is not None and seed < 0:
        raise TypeError(blame(f"`seed` must be 0 or more, but got {seed}"))
    return default_rng(seed)


def generator() -> "numpy.random.Generator":
    """The source of every random draw. `paddle.seed` replaces it."""
    if _source.draws is None:
        _source.draws = _seeded(None)
    return _source.draws


def next_seed() -> int:
    """A random int64 that is not negative."""
    return generator().bit_generator.random_raw() >> 1


@public()
def seed(seed: int) -> Generator:
    """Restart the random draws from `seed`. They repeat from run to run, but are not Paddle's."""
    return _source.manual_seed(int(seed))


def _checked_shape(shape: Any, dtype: DType, allowed: tuple[DType, ...]) -> tuple[int, ...]:
    if dtype not in allowed:
        wanted = ", ".join(each.label for each in allowed)
        raise RuntimeError(blame(f"the dtype must be one of {wanted}, but got {dtype.label}"))
    sizes = args.integers(shape, "shape")
    Spec(sizes, dtype)  # refuses an impossible shape
    return sizes


def _drawn(draw: Callable[..., Array], shape: Any, dtype: DType) -> Array:
    """Values of `draw`, as float32 or float64; a complex dtype gets one for each part."""
    sizes = _checked_shape(shape, dtype, INEXACT)
    return draw((*sizes, 2) if dtype.is_complex else sizes, dtype.real.widened.numpy)


def _as_tensor(parts: Array, dtype: DType) -> Tensor:
    return from_array(
        parts.view(dtype.numpy)[..., 0] if dtype.is_complex else convert(parts, dtype)
    )


def _uniform(shape: Any, dtype: DType, low: Any = 0, high: Any = 1, seed: int = 0) -> Tensor:
    low, high, seed = args.real(low, "min"), args.real(high, "max"), args.integer(seed, "seed")
    values = _drawn((_seeded(seed) if seed else generator()).random, shape, dtype)
    values *= high - low
    values += low
    values = convert(values, dtype.real)
    values[values == convert(high, dtype.real)] = low  # rounding can reach the open end
    return _as_tensor(values, dtype)


def _normal(shape: Any, dtype: DType, mean: Any = 0, std: Any = 1) -> Tensor:
    values = _drawn(generator().standard_normal, shape, dtype)
    values *= args.real(std, "std") * (0.5**0.5 if dtype.is_complex else 1)
    values += args.real(mean, "mean")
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
    return placed(_uniform(shape, dtype_or_default(dtype)), device, requires_grad, pin_memory)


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
    return placed(_normal(shape, dtype_or_default(dtype)), device, requires_grad, pin_memory)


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
    return placed(_uniform(shape, dtype_or_default(dtype), min, max, seed), device, requires_grad)


@public(out=True, aliases={"size": "shape"})
def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    shape: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Values drawn from a normal distribution. A tensor `mean` or `std` decides the shape."""
    if isinstance(mean, complex):
        raise NotImplementedError(blame("a complex `mean` is not supported yet"))
    leader = mean if isinstance(mean, Tensor) else std
    if not isinstance(leader, Tensor):
        return _normal(shape, default_dtype(), mean, std)
    sizes, dtype = leader.spec.shape, leader.spec.dtype
    if isinstance(std, Tensor):
        std = ops.cast(ops.reshape(std, sizes), dtype)
    return _normal(sizes, dtype) * std + mean


@public(method=True, aliases={"from": "min", "to": "max"})
def uniform_(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill `x` with values drawn evenly from [min, max)."""
    x[...] = _uniform(args.tensor(x, "x").spec.shape, x.spec.dtype, min, max, seed)
    return x


@public(method=True)
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with values drawn from a normal distribution."""
    x[...] = _normal(args.tensor(x, "x").spec.shape, x.spec.dtype, mean, std)
    return x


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
    sizes = _checked_shape(shape, chosen, (int32, int64))
    if first >= end:
        raise ValueError(blame(f"`low` must be below `high`, but got {first} and {end}"))
    limits = np.iinfo(chosen.numpy)
    if first < limits.min or end - 1 > limits.max:
        raise IndexError(blame(f"the range must fit in {chosen.label}, but got [{first}, {end})"))
    return from_array(generator().integers(first, end, sizes, chosen.numpy))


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
    made = from_array(convert(generator().permutation(count), args.dtype(dtype)))
    return placed(made, device, requires_grad, pin_memory)


@public()
def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    """For each element of `x`, 1 with that probability, or with `p`, and otherwise 0."""
    dtype = args.tensor(x, "x").spec.dtype
    shape = _checked_shape(x.spec.shape, dtype, FLOATS)
    chance = detached(x) if p is None else ops.full((), args.real(p, "p"), dtype.widened)
    chance = ops.cast(chance, dtype.widened)
    if ops.logical_not(ops.logical_and(chance >= 0, chance <= 1)).any():
        got = f"values from {chance.min().item()} to {chance.max().item()}"
        raise IndexError(blame(f"a probability must lie in [0, 1], but got {got}"))
    return ops.cast(_uniform(shape, dtype.widened) < chance, dtype)
