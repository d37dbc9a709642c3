"""Ops that lay several pieces out in one new tensor."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, known_less
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Operand, Put
from oarlock.ops.rules import (
    replaced,
    require_axes,
    require_broadcast_to,
    require_dtype,
    require_shape,
)
from oarlock.ops.views import Cut, Slice, span_of

__all__ = ["concat", "set_slice", "tile"]

_MOST_STAGES = 32  # each part is a launch that is handed every buffer


class Concat(Op):
    axis: int

    def infer(self, *parts: Spec) -> Spec:
        first = parts[0]
        require_axes([self.axis], first)
        for position, part in enumerate(parts):
            require_dtype(part, first.dtype, f"x[{position}]")
            own = part.shape[self.axis] if part.rank == first.rank else first.shape[self.axis]
            require_shape(part, replaced(first.shape, self.axis, own), f"x[{position}]")
        total = sum(part.shape[self.axis] for part in parts)
        return first.dense(replaced(first.shape, self.axis, total))

    def reference(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def loop(self, at: Axes, *parts: Operand) -> list[Put] | None:
        if len(parts) > _MOST_STAGES:
            return None
        stages = []
        start: Dim = 0
        for part in parts:
            inside = loops.axes(part.shape)
            stages.append(Put(replaced(inside, self.axis, inside[self.axis] + start), part[inside]))
            start += part.shape[self.axis]
        return stages

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        grads = []
        start: Any = 0
        for spec, needed in zip(call.specs, call.needs, strict=True):
            count = spec.shape[self.axis]
            grads.append(ops.narrow(grad, self.axis, start, count) if needed else None)
            start += count
        return grads

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 5), draw(3, 1), draw(3, 20), axis=1)
        yield Sample(draw(2, 3), draw(4, 3), axis=0)


class Tile(Op):
    repeats: Shape

    def infer(self, x: Spec) -> Spec:
        if len(self.repeats) < x.rank or any(known_less(count, 0) for count in self.repeats):
            wanted = f"hold a count, 0 or more, for each of {x.rank} axes"
            raise ValueError(blame(f"`repeat_times` must {wanted}, but got {list(self.repeats)}"))
        return x.dense(tuple([count * size for count, size in self._pairs(x.shape)]))

    def _pairs(self, shape: Shape) -> list[tuple[Dim, Dim]]:
        padded = (1,) * (len(self.repeats) - len(shape)) + shape
        return list(zip(self.repeats, padded, strict=True))

    def reference(self, x: Array) -> Array:
        repeats: Any = self.repeats
        return np.tile(x, repeats)

    def loop(self, at: Axes, x: Operand) -> Put:
        pairs = [(Axis(count), Axis(size)) for count, size in self._pairs(x.shape)]
        position = [repeat * inside.extent + inside for repeat, inside in pairs]
        return Put(position, x[[inside for _, inside in pairs]])

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        shape = call.specs[0].shape
        split = ops.reshape(grad, tuple(size for pair in self._pairs(shape) for size in pair))
        total = ops.reduce_sum(split, tuple(range(0, split.spec.rank, 2)))
        return (ops.reshape(total, shape),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 19), repeats=(2, 1, 3))
        yield Sample(draw(3), repeats=(2, 0))


class SetSlice(Op):
    """A copy of `x` with `value` in the place of a slice."""

    cuts: tuple[Cut, ...]

    def infer(self, x: Spec, value: Spec) -> Spec:
        require_broadcast_to(value, Slice(self.cuts).infer(x).shape, "value")
        require_dtype(value, x.dtype, "value")
        return x.dense()

    def reference(self, x: Array, value: Array) -> Array:
        result = np.array(x)
        Slice(self.cuts).reference(result)[...] = value
        return result

    def loop(self, at: Axes, x: Operand, value: Operand) -> list[Expr | Put]:
        position, kept = [], []
        for cut, size in zip(self.cuts, x.shape, strict=True):
            start, count, step = span_of(cut, size)
            inside = Axis(count)
            position.append(inside * step + start)
            if not isinstance(cut, Dim):
                kept.append(inside)
        return [x[at], Put(position, value[kept])]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        zero = ops.full((), 0, grad.spec.dtype, grad.spec.device)
        for_x = set_slice(grad, zero, self.cuts) if call.needs[0] else None
        return for_x, ops.select(grad, self.cuts) if call.needs[1] else None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 4, 7), draw(2), cuts=(1, None, (5, 2, -2)))


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return mode()[Concat, *[part.spec for part in parts], axis](*parts)


def tile(x: Tensor, repeats: Shape) -> Tensor:
    return mode()[Tile, x.spec, repeats](x)


def set_slice(x: Tensor, value: Tensor, cuts: tuple[Cut, ...]) -> Tensor:
    return mode()[SetSlice, x.spec, value.spec, cuts](x, value)
