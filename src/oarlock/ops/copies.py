"""Ops that fill memory with values that already exist."""

import math
from collections.abc import Iterator
from typing import cast as assume

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less
from oarlock.core.dtype import DType, bfloat16, bool_, float32, float64, int32, int64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.placement import current_device
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Array, Number, Tensor, number
from oarlock.core.tracing import Tracer, tracer
from oarlock.loops import Axes, Expr, Operand
from oarlock.ops.rules import require_broadcast_to

__all__ = [
    "cast", "contiguous", "copy", "full", "numbering", "size_of", "steps", "stored", "transfer",
    "zeros", "zeros_like",
]  # fmt: skip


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


class Transfer(Op):
    """A row-major copy on a device, which may be another."""

    device: str

    def infer(self, x: Spec) -> Spec:
        return Spec(x.shape, x.dtype, self.device)

    def reference(self, x: Array) -> Array:
        return x

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (transfer(grad, call.specs[0].device),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 5), device=CPU)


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


class Steps(Op):
    """`start + step * position`, computed in the widest dtype of its kind."""

    count: Dim
    dtype: DType
    device: str

    differentiable = 0

    def infer(self, start: Spec, step: Spec) -> Spec:
        for name, spec in {"start": start, "step": step}.items():
            require_broadcast_to(spec, (), name)
        return Spec((self.count,), self.dtype, self.device)

    def expand(self, start: Tensor, step: Tensor) -> Tensor:
        wide = float64 if self.dtype.is_inexact else int64
        places = cast(numbering((self.count,), self.device), wide)
        return cast(places * step + start, self.dtype)

    def loop(self, at: Axes, start: Operand, step: Operand) -> Expr:
        place: Expr = at[0]
        if not self.dtype.is_inexact:
            return step[()].cast(int64) * place + start[()].cast(int64)
        if known_less(self.count, 2**31):
            place = place.cast(int32)  # few processors convert vectors of int64
        return place.cast(float64) * step[()].cast(float64) + start[()].cast(float64)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(0.5, -0.1, count=37, dtype=float32, device=CPU)
        yield Sample(-7, 3, count=37, dtype=int32, device=CPU)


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


def stored(x: Tensor, dtype: DType, device: str | None = None) -> Tensor:
    """A copy that lies on a device, by default the current one, even if `x` is a Python number."""
    device = device or current_device()
    if x.spec.is_number and device != CPU:
        return mode()[Full, x.spec, (), dtype, device](x)
    return transfer(copy(x, dtype), device)


def transfer(x: Tensor, device: str) -> Tensor:
    """`x` itself if it is already on this device, or is a Python number."""
    if x.spec.device == device or x.spec.is_number:
        return x
    return mode()[Transfer, x.spec, device](x)


def full(shape: Shape, value: Number, dtype: DType, device: str | None = None) -> Tensor:
    fill = number(value)
    return mode()[Full, fill.spec, shape, dtype, device or current_device()](fill)


def numbering(shape: Shape, device: str | None = None) -> Tensor:
    return mode()[Numbering, shape, device or current_device()]()


def steps(start: Number, step: Number, count: Dim, dtype: DType) -> Tensor:
    first, gap = number(start), number(step)
    return mode()[Steps, first.spec, gap.spec, count, dtype, current_device()](first, gap)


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
