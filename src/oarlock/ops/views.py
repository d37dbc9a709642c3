"""Ops that give another layout of the same memory."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less, may_equal, product
from oarlock.core.errors import blame
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, View
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec, dense_strides
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import require_broadcast_to

__all__ = ["Cut", "broadcast_to", "narrow", "reshape", "select", "swap_last", "transpose", "viewed"]

Cut: TypeAlias = Dim | tuple[Dim, Dim, int] | None
"""For one axis: an index that removes it, (start, count, step), or None for all of it."""


class Reshape(View):
    shape: Shape

    def can_view(self, x: Spec) -> bool:
        return reshaped_strides(x, self.shape) is not None

    def infer(self, x: Spec) -> Spec:
        if not may_equal(product(self.shape), x.size):
            wanted = f"hold the {x.size} elements of shape {list(x.shape)}"
            raise ValueError(blame(f"`shape` must {wanted}, but got {list(self.shape)}"))
        strides = reshaped_strides(x, self.shape)
        if strides is None:
            raise ValueError(blame(f"strides {list(x.strides)} allow no view of this shape"))
        return x.strided(self.shape, strides)

    def reference(self, x: Any) -> Array:
        return x.reshape(self.shape, copy=False)  # type: ignore[no-any-return]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (reshape(grad, call.specs[0].shape),)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return reshape(value, x.spec.shape)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 6), shape=(2, 2, 1, 3, 2))
        yield Sample(draw(2, 3, 4), shape=(6, 4))
        yield Sample(draw(1, 1), shape=())


def reshaped_strides(x: Spec, shape: Shape) -> Shape | None:
    """The strides that show `x`'s elements in `shape`, if there are any."""
    if x.is_dense:
        return dense_strides(shape)
    # Join the axes into evenly spaced runs, innermost first. A new axis must stay in one run.
    runs: list[tuple[Dim, Dim]] = []
    for size, stride in zip(reversed(x.shape), reversed(x.strides), strict=True):
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = runs[-1][0] * size, runs[-1][1]
        elif size != 1:
            runs.append((size, stride))
    strides: list[Dim] = []
    covered: Dim = 1
    for size in reversed(shape):
        if covered == runs[0][0] and len(runs) > 1:
            runs, covered = runs[1:], 1
        strides.append(runs[0][1] * covered)
        covered = covered * size
    return tuple(reversed(strides)) if len(runs) == 1 and covered == runs[0][0] else None


class Transpose(View):
    perm: tuple[int, ...]

    def infer(self, x: Spec) -> Spec:
        if sorted(self.perm) != list(range(x.rank)):
            wanted = f"name each of the {x.rank} axes once"
            raise ValueError(blame(f"`perm` must {wanted}, but got {list(self.perm)}"))
        shape, strides = (tuple(each[axis] for axis in self.perm) for each in (x.shape, x.strides))
        return x.strided(shape, strides)

    def reference(self, x: Array) -> Array:
        return x.transpose(self.perm)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (self._undo(grad),)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return self._undo(value)

    def _undo(self, value: Tensor) -> Tensor:
        return transpose(value, tuple(map(self.perm.index, range(len(self.perm)))))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 4), perm=(2, 0, 1))


class Slice(View):
    cuts: tuple[Cut, ...]

    def infer(self, x: Spec) -> Spec:
        if len(self.cuts) != x.rank:
            raise IndexError(blame(f"shape {list(x.shape)} takes {x.rank} indices"))
        shape, strides = [], []
        for axis, (cut, size, stride) in enumerate(zip(self.cuts, x.shape, x.strides, strict=True)):
            start, count, step = span_of(cut, size)
            ends = [] if count == 0 else [start, start + (count - 1) * step]
            if cut is not None and any(known_less(e, 0) or known_less(size - 1, e) for e in ends):
                wanted = f"stay inside axis {axis}, of size {size}"
                raise IndexError(blame(f"an index must {wanted}, but got {ends[-1]}"))
            if not isinstance(cut, Dim):
                shape.append(count)
                strides.append(stride * step)
        return x.strided(tuple(shape), tuple(strides))

    def offset(self, x: Spec) -> Dim:
        parts = zip(self.cuts, x.shape, x.strides, strict=True)
        return sum(span_of(cut, size)[0] * stride for cut, size, stride in parts)

    def reference(self, x: Array) -> Array:
        index: Any = map(_numpy_index, self.cuts)
        return x[*index, ...]  # the ellipsis keeps a 0-D result a view

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        if self.is_whole(call.specs[0]):  # a flip undoes itself
            return (select(grad, self.cuts),)
        return (self.put(ops.zeros(call.specs[0]), grad),)

    def is_whole(self, x: Spec) -> bool:
        """Whether it keeps every element and axis of a tensor of known sizes."""
        return not x.is_symbolic and self.infer(x).shape == x.shape

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return ops.set_slice(x, value, self.cuts)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 4, 7), cuts=(1, None, (6, 4, -2)))
        yield Sample(draw(5), cuts=(4,))
        yield Sample(draw(2, 37), cuts=(None, (36, 37, -1)))
        yield Sample(draw(5), cuts=((2, 0, 1),))


def span_of(cut: Cut, size: Dim) -> tuple[Dim, Dim, int]:
    if cut is None:
        return 0, size, 1
    return cut if isinstance(cut, tuple) else (cut, 1, 1)


def _numpy_index(cut: Cut) -> Dim | slice:
    if not isinstance(cut, tuple):
        return slice(None) if cut is None else cut
    start, count, step = cut
    if count == 0:
        return slice(0, 0)
    stop = start + count * step
    return slice(start, None if stop < 0 else stop, step)


class BroadcastTo(View):
    """Repeats by strides of 0. Users get a copy of it, since it cannot be written to."""

    shape: Shape

    def infer(self, x: Spec) -> Spec:
        require_broadcast_to(x, self.shape, "x")
        kept = [0 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True)]
        return x.strided(self.shape, (0,) * (len(self.shape) - x.rank) + tuple(kept))

    def reference(self, x: Array) -> Array:
        shape: Any = self.shape
        if not (x.flags.c_contiguous and x.size):
            return np.broadcast_to(x, shape)
        # Five times faster than np.broadcast_to, and every sum's gradient comes through here.
        kept = [0 if size == 1 else step for size, step in zip(x.shape, x.strides, strict=True)]
        return np.ndarray(shape, x.dtype, x, 0, [0] * (len(shape) - x.ndim) + kept)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (grad,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 1), shape=(2, 3, 4))


def viewed(op: View, x: Tensor) -> Tensor:
    """A view of `x` where its strides allow one, and otherwise of a copy."""
    result: Tensor = run(op, x if op.can_view(x.spec) else ops.copy(x))
    return result


def reshape(x: Tensor, shape: Shape) -> Tensor:
    if x.spec.is_dense:
        return mode()[Reshape, x.spec, shape](x)
    return viewed(Reshape(shape), x)


def transpose(x: Tensor, perm: tuple[int, ...]) -> Tensor:
    return mode()[Transpose, x.spec, perm](x)


def swap_last(x: Tensor) -> Tensor:
    rank = x.spec.rank
    return transpose(x, (*range(rank - 2), rank - 1, rank - 2))


def select(x: Tensor, cuts: tuple[Cut, ...]) -> Tensor:
    return mode()[Slice, x.spec, cuts](x)


def narrow(x: Tensor, axis: int, start: Dim, count: Dim, step: int = 1) -> Tensor:
    return select(x, (None,) * axis + ((start, count, step),) + (None,) * (x.spec.rank - axis - 1))


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    return x if x.spec.shape == shape else mode()[BroadcastTo, x.spec, shape](x)
