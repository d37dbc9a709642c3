"""Dropout, whose mask is a hash of each element's position: the gradient recomputes it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import loops
from oarlock.core.dtype import FLOATS, int32
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, number
from oarlock.loops import Axes, Expr, Operand

__all__ = ["dropout"]

_RANDOM_BITS = 24


def random_bits(position: Any, low_seed: Any, high_seed: Any) -> Any:
    """Two keyed rounds of multiply-xorshift, on 32-bit kernel values or NumPy arrays."""
    state = position + low_seed
    for key in (high_seed, low_seed):
        state = (state ^ (state >> 16)) * 0x7FEB352D
        state = (state ^ (state >> 15)) * 0x21F0AAAD
        state = state ^ key
    return (state ^ (state >> 15)) * 0x735A2D97 >> (32 - _RANDOM_BITS)


class Dropout(Op):
    """`x * scale`, but 0 wherever an element's random bits are below `threshold`."""

    dtypes = FLOATS

    def infer(self, x: Spec, seed: Spec, threshold: Spec, scale: Spec) -> Spec:
        return x.dense()

    def reference(self, x: Array, seed: Array, threshold: Array, scale: Array) -> Array:
        position = np.arange(x.size).astype(np.uint32)
        bits = random_bits(position, seed.astype(np.uint32), (seed >> 32).astype(np.uint32))
        return np.where(bits.reshape(x.shape) < threshold, 0, x * scale)

    def span(self) -> tuple[int, ...]:
        return ()

    def loop(self, at: Axes, x: Operand, seed: Operand, threshold: Operand, scale: Operand) -> Expr:
        position = Operand(0, x.spec.dense()).address(at).cast(int32)
        bits = random_bits(position, seed[()].cast(int32), (seed[()] >> 32).cast(int32))
        value = x[at].widened()
        return loops.where(bits < threshold[()].cast(int32), 0, value * scale[()].cast(value.dtype))

    def vjp(
        self, grad: Tensor, call: Call, seed: Tensor, threshold: Tensor, scale: Tensor
    ) -> Grads:
        return _dropout(grad, seed, threshold, scale), None, None, None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), 0x1234_5678_9ABC_DEF0, 1 << (_RANDOM_BITS - 1), 2.0)


def _dropout(x: Tensor, seed: Tensor, threshold: Tensor, scale: Tensor) -> Tensor:
    return mode()[Dropout, x.spec, seed.spec, threshold.spec, scale.spec](x, seed, threshold, scale)


def threshold_of(probability: float) -> Tensor:
    return number(round(probability * (1 << _RANDOM_BITS)))


def probability_of(threshold: int) -> float:
    return threshold / (1 << _RANDOM_BITS)


def dropout(x: Tensor, probability: float, scale: float, seed: Tensor) -> Tensor:
    """Zero each element with `probability` and scale the rest. `seed` is a random int64."""
    return _dropout(x, seed, threshold_of(probability), number(scale))
