"""Ops that fill memory with values that already exist."""

import math
from collections.abc import Iterator
from typing import cast as assume

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape
from oarlock.core.dtype import DType, bfloat16, bool_, float32, float64, int32, int64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Array, Number, Tensor, number
from oarlock.core.tracing import Tracer, tracer
from oarlock.loops import Axes, Expr, Operand
from oarlock.ops.rules import require_broadcast_to

__all__ = ["cast", "contiguous", "copy", "full", "numbering", "size_of", "zeros", "zeros_like"]


class Cast(Op):
    """A row-major copy, in any dtype."""

    dtype: DType

    def infer(self, x: Spec) -> Spec:
        return x.dense(dtype=self.dtype)

    def reference(self, x: Array) -> Array:
        return x

    def span(self) -> tuple[int, ...]:
        return ()

    def loop(self, at: Axes, x: Operand) -> Expr:
        return x[at]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (grad,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for dtype in (float64, float32, bfloat16, int32, bool_):
            yield Sample(draw(3, 37), dtype=dtype)


class Full(Op):
    shape: Shape
    dtype: DType
    device: str

    differentiable = 0

    def infer(self, value: Spec) -> Spec:
        require_broadcast_to(value, (), "fill_value")
        return Spec(self.shape, self.dtype, self.device)

    def reference(self, value: Array) -> Array:
        return np.broadcast_to(value, assume(tuple[int, ...], self.shape))

    def span(self) -> tuple[int, ...]:
        return ()

    def loop(self, at: Axes, value: Operand) -> Expr:
        return value[()]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(2.5, shape=(3, 37), dtype=float32, device=CPU)
        yield Sample(draw(), shape=(2, 0), dtype=int32, device=CPU)


class Numbering(Op):
    """Each element's position in row-major order."""

    shape: Shape
    device: str

    def infer(self) -> Spec:
        return Spec(self.shape, int64, self.device)

    def reference(self) -> Array:
        shape = assume(tuple[int, ...], self.shape)
        return np.arange(math.prod(shape)).reshape(shape)

    def loop(self, at: Axes) -> Expr:
        return Operand(0, self.infer()).address(at)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for shape in [(3, 37), (2, 0), ()]:
            yield Sample(shape=shape, device=CPU)


class Assign(Op):
    """Overwrite `x` with `value`, broadcast and cast to fit. Only `write` calls it."""

    differentiable = 0
    updates = {0: 0}

    def infer(self, x: Spec, value: Spec) -> Spec:
        require_broadcast_to(value, x.shape, "value")
        return x

    def reference(self, x: Array, value: Array) -> Array:
        return np.broadcast_to(value, x.shape)

    def loop(self, at: Axes, x: Operand, value: Operand) -> Expr:
        return value[at]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(37))
        yield Sample(draw(5), 1)


def copy(x: Tensor, dtype: DType | None = None) -> Tensor:
    return mode()[Cast, x.spec, dtype or x.spec.dtype](x)


def cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` itself if it already has this dtype."""
    return x if x.spec.dtype is dtype else mode()[Cast, x.spec, dtype](x)


def contiguous(x: Tensor) -> Tensor:
    return x if x.spec.is_dense else copy(x)


def full(shape: Shape, value: Number, dtype: DType, device: str = CPU) -> Tensor:
    fill = number(value)
    return mode()[Full, fill.spec, shape, dtype, device](fill)


def numbering(shape: Shape, device: str = CPU) -> Tensor:
    return mode()[Numbering, shape, device]()


def zeros(like: Spec) -> Tensor:
    """Zeros that take no memory, for reading only."""
    return ops.broadcast_to(full((), 0, like.dtype, like.device), like.shape)


def zeros_like(x: Tensor) -> Tensor:
    return full(x.spec.shape, 0, x.spec.dtype, x.spec.device)


def size_of(size: Dim) -> Tensor:
    """A size as an operand. Rules come through here, since a symbolic one is no Python number."""
    if isinstance(size, int):
        return number(size)
    return assume(Tracer, tracer()).size(size)
