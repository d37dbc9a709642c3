"""Overwriting a tensor with random draws."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.dtype import FLOATS, NUMBERS, DType, float64, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, detached, from_array
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.tensor.dtypes import finfo, iinfo
from oarlock.paddle.tensor.generators import Generator, generator, on_each_run
from oarlock.paddle.tensor.random import draw_integers, draw_normal, draw_uniform, require_drawable

__all__ = ["bernoulli_", "cauchy_", "geometric_", "log_normal_", "normal_"]


def _float_layout(x: Tensor) -> tuple[tuple[int, ...], DType]:
    """The shape of `x`, which must hold floats, and the dtype to compute its values in."""
    require_drawable(args.tensor(x, "x").spec.dtype, FLOATS)
    return args.sizes_of(x), x.spec.dtype.widened


def _setting(value: Any, name: str) -> Any:
    """A distribution's parameter: a number, or a tensor that gets no gradient."""
    return detached(value) if isinstance(value, Tensor) else args.real(value, name)


def _exponential(x: Tensor) -> Tensor:
    return on_each_run("exponential", _waiting_times, Spec(*_float_layout(x)))


def _waiting_times(shape: Any, dtype: DType) -> Tensor:
    return from_array(generator().standard_exponential(shape, dtype.numpy))


def _cauchy(shape: Any, dtype: DType) -> Tensor:
    return from_array(generator().standard_cauchy(shape))


def _fill(x: Tensor, values: Tensor) -> Tensor:
    x[...] = ops.cast(values, x.spec.dtype)
    return x


@public(method=True, aliases={"from": "min", "to": "max"})
def uniform_(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill `x` with values drawn evenly from [min, max)."""
    return _fill(x, draw_uniform(args.tensor(x, "x").spec.shape, x.spec.dtype, min, max, seed))


@public(method=True)
def normal_(x: Tensor, mean: complex = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with values drawn from a normal distribution."""
    return _fill(x, draw_normal(args.tensor(x, "x").spec.shape, x.spec.dtype, mean, std))


@public(method=True)
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill `x` with values whose logarithms have this mean and deviation."""
    spec = args.tensor(x, "x").spec
    return _fill(x, ops.exp(draw_normal(spec.shape, spec.dtype.widened, mean, std)))


@public(method=True)
def bernoulli_(x: Tensor, p: float | Tensor = 0.5, name: str | None = None) -> Tensor:
    """Make each element of `x` 1 with the probability `p`, and otherwise 0."""
    return _fill(x, draw_uniform(*_float_layout(x)) < _setting(p, "p"))


@public(method=True, aliases={"lambd": "lam"})
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with waiting times at the rate `lam`, whose mean is 1 / `lam`."""
    values = _exponential(x) / args.real(lam, "lam")
    # This is the one fill that Paddle lets a leaf that needs a gradient have.
    with using(mode().recording(mode().records and not ops.is_live_leaf(x))):
        return _fill(x, values)


@public(method=True)
def cauchy_(
    x: Tensor, loc: float | Tensor = 0, scale: float | Tensor = 1, name: str | None = None
) -> Tensor:
    """Fill `x` from the Cauchy distribution that has the median `loc` and half-width `scale`."""
    values = on_each_run("cauchy", _cauchy, Spec(_float_layout(x)[0], float64))
    return _fill(x, values * _setting(scale, "scale") + _setting(loc, "loc"))


@public(method=True)
def geometric_(x: Tensor, probs: float | Tensor, name: str | None = None) -> Tensor:
    """Fill `x` with times until a success of probability `probs`.

    As in Paddle they are not rounded: their ceilings count the trials.
    """
    chance = ops.cast(ops.as_operand(_setting(probs, "probs")), float64)
    return _fill(x, _exponential(x) / -ops.log1p(-chance))


@public(method=True)
def random_(
    x: Tensor, from_: int = 0, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill `x` with integers from [from_, to), from [0, from_), or that its dtype holds exactly."""
    dtype = args.tensor(x, "x").spec.dtype
    require_drawable(dtype, NUMBERS)
    if generator is not None and not isinstance(generator, Generator):  # there is only one
        raise TypeError(blame(f"`generator` must be a Generator, but got {generator!r}"))
    first = args.integer(from_, "from_")
    if to is not None:
        end = args.integer(to, "to")
    elif dtype.is_inexact:
        first, end = 0, first or math.floor(2 / finfo(dtype).eps)
    else:
        first, end = 0, first or iinfo(dtype).max
    drawn = int64 if dtype.is_inexact else dtype
    return _fill(x, draw_integers(x.spec.shape, first, end, drawn))
