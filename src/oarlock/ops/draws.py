"""Random tensors from a counter-based generator: each element depends on its position alone.

The generator is Threefry-2x32 with 13 rounds (Salmon et al., 2011). Its key is the seed.
"""

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from oarlock import loops
from oarlock.core.dim import Shape
from oarlock.core.dtype import DType, float32, float64, int32, int64
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.placement import current_device
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Array, Tensor, number
from oarlock.loops import Axes, Expr, Operand

__all__ = ["random_normal", "random_uniform"]

_ROUNDS = 13
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_SINE_TERMS = {float32: 7, float64: 12}


def threefry(counter: tuple[Any, Any], key: tuple[Any, Any]) -> tuple[Any, Any]:
    """On pairs of 32-bit loop expressions or NumPy arrays."""
    keys = *key, key[0] ^ key[1] ^ _PARITY
    a, b = counter[0] + keys[0], counter[1] + keys[1]
    for turn in range(_ROUNDS):
        a, bits = a + b, _ROTATIONS[turn % 8]
        b = ((b << bits) | (b >> (32 - bits))) ^ a
        if turn % 4 == 3:
            done = turn // 4 + 1
            a, b = a + keys[done % 3], b + (keys[(done + 1) % 3] + done)
    return a, b


class _Drawing(Op):
    """`dtype` is float32 or float64. `first` and `second` are the distribution's parameters."""

    shape: Shape
    dtype: DType
    device: str

    differentiable = 0

    def infer(self, seed: Spec, first: Spec, second: Spec) -> Spec:
        return Spec(self.shape, self.dtype, self.device)

    def array_words(self, seed: Array) -> tuple[Array, Array]:
        shape = cast(tuple[int, ...], self.shape)
        halves: Any = [
            (x.astype(np.uint32), (x >> 32).astype(np.uint32))
            for x in (np.arange(math.prod(shape)).reshape(shape), seed.astype(np.int64))
        ]
        return threefry(*halves)

    def words(self, at: Axes, seed: Operand) -> tuple[Expr, Expr]:
        position = Operand(0, Spec(self.shape, self.dtype)).address(at)
        halves: Any = [
            (x.cast(int32), (x >> 32).cast(int32)) for x in (position, seed[()].cast(int64))
        ]
        return threefry(*halves)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for dtype in (float32, float64):
            yield Sample(0x1234_5678_9ABC_DEF0, -1.5, 2.0, shape=(3, 37), dtype=dtype, device=CPU)


class RandomUniform(_Drawing):
    """Even in [first, second). A value that rounds to the open end becomes `first`."""

    def _fraction(self, high: Any, low: Any) -> Any:
        """From the top 24 bits of one word, and the top 29 of the other."""
        return (high if self.dtype is float32 else high + low * 2.0**-29) * 2.0**-24

    def reference(self, seed: Array, first: Array, second: Array) -> Array:
        (a, b), kind = self.array_words(seed), self.dtype.numpy
        fraction = self._fraction((a >> 8).astype(kind), (b >> 3).astype(kind))
        values = fraction * (second - first).astype(kind) + first.astype(kind)
        return np.where(values == second.astype(kind), first.astype(kind), values)

    def loop(self, at: Axes, seed: Operand, first: Operand, second: Operand) -> Expr:
        (a, b), start, end = self.words(at, seed), first[()], second[()]
        fraction = self._fraction((a >> 8).cast(self.dtype), (b >> 3).cast(self.dtype))
        values = fraction * (end - start).cast(self.dtype) + start.cast(self.dtype)
        return loops.where(values.equals(end.cast(self.dtype)), start.cast(self.dtype), values)


class RandomNormal(_Drawing):
    """Of mean `first` and deviation `second`, by Box and Muller's method, over half a circle."""

    def reference(self, seed: Array, first: Array, second: Array) -> Array:
        a, b = (
            ((word >> 1).astype(self.dtype.numpy) + 0.5) * 2.0**-31
            for word in self.array_words(seed)
        )
        radius = np.sqrt(-2 * np.log(a.astype(np.float64)))
        return np.asarray(radius * np.sin(np.pi * (b.astype(np.float64) - 0.5)) * second + first)

    def loop(self, at: Axes, seed: Operand, first: Operand, second: Operand) -> Expr:
        a, b = (((word >> 1).cast(self.dtype) + 0.5) * 2.0**-31 for word in self.words(at, seed))
        angle: Expr = (b - 0.5) * math.pi
        square, series = angle * angle, angle.like(0)
        for power in reversed(range(_SINE_TERMS[self.dtype])):  # the angle needs no reduction
            series = series * square + (-1) ** power / math.factorial(2 * power + 1)
        unit = loops.call("sqrt", -2 * loops.call("log", a)) * (series * angle)
        return unit * second[()].cast(self.dtype) + first[()].cast(self.dtype)


def random_uniform(shape: Shape, dtype: DType, low: float, high: float, seed: Tensor) -> Tensor:
    """`seed` is a random int64."""
    op = RandomUniform(shape, dtype, current_device())
    values: Tensor = run(op, seed, number(float(low)), number(float(high)))
    return values


def random_normal(shape: Shape, dtype: DType, mean: float, std: float, seed: Tensor) -> Tensor:
    """`seed` is a random int64."""
    op = RandomNormal(shape, dtype, current_device())
    values: Tensor = run(op, seed, number(float(mean)), number(float(std)))
    return values
