"""Random draws. Paddle makes them with its own generator."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.dim import Shape
from oarlock.core.dtype import DType, float64, int32, int64
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import pir, refuse, scalar, sizes, spells, wanted
from oarlock.paddle._spelling.tensors import value_of

_INT32_END = 2**31


@spells("uniform")
def _uniform(shape: Shape, dtype: DType, low: float = 0, high: float = 1, seed: int = 0) -> Tensor:
    if dtype.is_complex:
        return ops.as_complex(_uniform((*shape, 2), dtype.real, low, high, seed))
    operands = sizes(shape), scalar(low, float64), scalar(high, float64)
    return pir("uniform", *operands, like=Spec(shape, dtype), dtype=dtype, seed=seed % _INT32_END)


@spells("gaussian")
def _gaussian(shape: Shape, dtype: DType, centre: Any, spread: float) -> Any:
    if dtype.is_complex:
        return ops.as_complex(_gaussian((*shape, 2), dtype.real, 0, spread * 0.5**0.5)) + centre
    settings = {"mean": centre, "std": spread, "seed": 0, "dtype": dtype}
    return pir("gaussian", sizes(shape), like=Spec(shape, dtype), **settings)


@spells("randint")
def _randint(shape: Shape, dtype: DType, first: int, end: int) -> Tensor:
    if not -_INT32_END <= first < end < _INT32_END:
        refuse("Paddle draws integers only between bounds of 32 bits")
    return pir("randint", sizes(shape), like=Spec(shape, dtype), low=first, high=end, dtype=dtype)


@spells("exponential")
def _exponential(shape: Shape, dtype: DType) -> Tensor:
    return ops.cast(-ops.log(1 - _uniform(shape, float64)), dtype)


@spells("cauchy")
def _cauchy(shape: Shape, dtype: DType) -> Tensor:
    return pir("tan", _uniform(shape, dtype, -math.pi / 2, math.pi / 2), like=Spec(shape, dtype))


@spells("paddle.randperm")
def _randperm(n: Any, **_: Any) -> Tensor | None:
    if isinstance(n, Tensor):
        return None
    return ops.cast(ops.argsort(_uniform((n,), float64), 0, False), wanted().dtype)


@spells("paddle.bernoulli")
def _bernoulli(x: Tensor, p: Any, **_: Any) -> Tensor:
    chances = ops.cast(x, float64) if p is None else p
    return ops.cast(_uniform(x.spec.shape, float64) < chances, wanted().dtype)


@spells("paddle.poisson")
def _poisson(x: Tensor, **_: Any) -> Tensor:
    return pir("poisson", x)


@spells("paddle.standard_gamma")
def _standard_gamma(x: Tensor, **_: Any) -> Tensor:
    return pir("standard_gamma", x)


@spells("paddle.binomial")
def _binomial(count: Tensor, prob: Tensor, **_: Any) -> Tensor:
    operands = [ops.broadcast_to(ops.cast(x, float64), wanted().shape) for x in (count, prob)]
    return ops.cast(pir("binomial", *operands, like=wanted().dense(dtype=int64)), wanted().dtype)


@spells("paddle.multinomial")
def _multinomial(x: Tensor, num_samples: Any, replacement: bool, **_: Any) -> Tensor:
    count = (
        scalar(num_samples, int32) if isinstance(num_samples, int) else value_of(num_samples, int32)
    )
    return pir("multinomial", x, count, replacement=bool(replacement))
