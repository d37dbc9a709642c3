"""Rows for views, copies, joins and padding."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, Symbolic, is_size, product
from oarlock.core.dtype import int32, int64
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import (
    constant,
    counting,
    fill_of,
    filled,
    pir,
    scalar,
    sizes,
    speller,
    spells,
    typed,
    wanted,
)
from oarlock.ops import complexes, copies, joins, padding, strided, views
from oarlock.ops.rules import replaced

_END = 2**31 - 1


def _is_idle(x: Tensor) -> bool:
    """A file leaves out what would change nothing."""
    is_same = (x.spec.shape, x.spec.dtype) == (wanted().shape, wanted().dtype)
    return is_same and (speller().is_for_file or x.spec.is_number)


@spells(copies.Cast)
def _cast(op: copies.Cast, x: Tensor) -> Tensor:
    if (value := constant(x)) is not None:
        return filled(value, op.dtype)
    if _is_idle(x):
        return x
    return pir("assign", x) if x.spec.dtype is op.dtype else pir("cast", x, dtype=op.dtype)


@spells(copies.Transfer)
def _transfer(op: copies.Transfer, x: Tensor) -> Tensor:
    return ops.copy(x)  # a file names no device


@spells(copies.Full)
def _full(op: copies.Full, value: Tensor) -> Tensor:
    if constant(value) is None:
        return ops.broadcast_to(typed(value, op.dtype), op.shape)
    return filled(constant(value), op.dtype, op.shape)


@spells(copies.Numbering)
def _numbering(op: copies.Numbering) -> Tensor:
    count = product(op.shape)
    end = scalar(count, int64) if isinstance(count, int) else sizes([count])
    bounds = scalar(0, int64), end, scalar(1, int64)
    return ops.reshape(pir("arange", *bounds, like=Spec((count,), int64), dtype=int64), op.shape)


@spells(views.Reshape)
def _reshape(op: views.Reshape, x: Tensor) -> Tensor:
    x, shape = typed(x, x.spec.dtype), op.shape
    if _is_idle(x):
        return x
    if 0 in shape:  # which Paddle would take for the operand's size
        return filled(0, x.spec.dtype, shape)
    if sum(isinstance(size, Symbolic) for size in shape) == 1:
        shape = tuple([size if isinstance(size, int) else -1 for size in shape])
    return pir("reshape", x, sizes(shape))


@spells(views.Transpose)
def _transpose(op: views.Transpose, x: Tensor) -> Tensor:
    return ops.copy(x) if op.perm == tuple(sorted(op.perm)) else pir("transpose", x, perm=op.perm)


@spells(views.BroadcastTo)
def _broadcast_to(op: views.BroadcastTo, x: Tensor) -> Tensor:
    if x.spec.shape == op.shape:
        return typed(x, x.spec.dtype)
    if (fill := fill_of(x)) is not None and (x.spec.dtype.is_inexact or abs(fill) < _END):
        return filled(fill, x.spec.dtype, op.shape)
    own = (None,) * (len(op.shape) - x.spec.rank) + x.spec.shape
    pairs = zip(own, op.shape, strict=True)
    shape = sizes([-1 if a == b and isinstance(b, Symbolic) else b for a, b in pairs])
    spread = pir("expand", x, shape)
    spread.buffer.unspread = x
    return spread


@spells(joins.Tile)
def _tile(op: joins.Tile, x: Tensor) -> Tensor:
    return pir("tile", x, sizes(op.repeats)) if op.repeats else ops.copy(x)


@spells(joins.Concat)
def _concat(op: joins.Concat, *parts: Tensor) -> Tensor:
    if speller().is_for_file:  # Paddle's predictor crashes on an empty part
        parts = tuple([x for x in parts if x.spec.shape[op.axis] != 0]) or parts
    return pir("concat", [*parts], scalar(op.axis, int32)) if parts[1:] else ops.copy(parts[0])


class _Bounds:
    """Cuts as Paddle's starts, ends and steps. An axis that is cut backwards is `flipped` too."""

    def __init__(self, cuts: Sequence[views.Cut], x: Spec) -> None:
        self.axes: list[int] = []
        self.removed = [axis for axis, cut in enumerate(cuts) if isinstance(cut, Dim)]
        self.flipped: list[int] = []
        self.starts: list[Dim] = []
        self.ends: list[Dim] = []
        self.steps: list[int] = []
        for axis, (cut, size) in enumerate(zip(cuts, x.shape, strict=True)):
            start, count, step = views.span_of(cut, size)
            if step < 0 and count != 1:
                self.flipped.append(axis - sum(each < axis for each in self.removed))
            start, step = start + (count - 1) * min(step, 0), abs(step)
            if (start, count) == (0, size) and axis not in self.removed:
                continue
            end = start + count * step
            if isinstance(count, int) and count < 2:
                end, step = start + count, 1
            is_open = is_size(end - size) and (
                axis not in self.removed or isinstance(size, Symbolic)
            )
            self.axes.append(axis)
            self.starts.append(_from_nearer_end(start, size))
            self.ends.append(_END if is_open else _from_nearer_end(end, size))
            self.steps.append(step)


def _from_nearer_end(place: Dim, size: Dim) -> Dim:
    back = place - size
    return back if isinstance(place, Symbolic) and isinstance(back, int) and back < 0 else place


def _flipped(x: Tensor, axes: Sequence[int]) -> Tensor:
    return pir("flip", x, like=x.spec, axis=[*axes]) if axes else x


@spells(views.Slice)
def _slice(op: views.Slice, x: Tensor) -> Tensor:
    cut = _Bounds(op.cuts, x.spec)
    if not cut.axes:
        return _flipped(x, cut.flipped)
    bounds = sizes(cut.starts), sizes(cut.ends)
    # Paddle's predictor leaves an axis on a float that has lost all of them.
    if set(cut.steps) == {1} and (wanted().rank or not x.spec.dtype.is_float):
        flags = [
            1 if isinstance(a + b, int) else -1 for a, b in zip(cut.starts, cut.ends, strict=True)
        ]
        part = pir("slice", x, *bounds, axes=cut.axes, infer_flags=flags, decrease_axis=cut.removed)
        return _flipped(part, cut.flipped)
    kept = x.spec.dense(
        tuple([views.span_of(*pair)[1] for pair in zip(op.cuts, x.spec.shape, strict=True)])
    )
    part = pir("strided_slice", x, *bounds, sizes(cut.steps), like=kept, axes=cut.axes)
    return _flipped(ops.reshape(part, wanted().shape), cut.flipped)


def _has_image_margins(x: Tensor, margins: padding.Margins) -> bool:
    is_image = 3 <= x.spec.rank <= 5 and x.spec.dtype.is_float
    are_fixed = all(isinstance(side, int) for pair in margins for side in pair)
    return is_image and are_fixed and margins[:2] == ((0, 0), (0, 0))


def _padded(x: Tensor, margins: padding.Margins, **settings: Any) -> Tensor:
    missing = (1,) * (5 - x.spec.rank)
    sides = [side for pair in reversed(margins[2:]) for side in pair] + [0, 0] * len(missing)
    old, new = ((*each[:2], *missing, *each[2:]) for each in (x.spec.shape, wanted().shape))
    grown = pir("pad3d", ops.reshape(x, old), sizes(sides), like=x.spec.dense(new), **settings)
    return ops.reshape(grown, wanted().shape)


@spells(joins.SetSlice)
def _set_slice(op: joins.SetSlice, x: Tensor, value: Tensor) -> Tensor:
    cut, shape = _Bounds(op.cuts, x.spec), views.Slice(op.cuts).infer(x.spec.dense()).shape
    value = _flipped(ops.broadcast_to(typed(value, x.spec.dtype), shape), cut.flipped)
    if not cut.axes or 0 in shape:
        return x if cut.axes else value
    spans = [views.span_of(*pair) for pair in zip(op.cuts, x.spec.shape, strict=True)]
    value = ops.reshape(value, tuple([count for _, count, _ in spans]))
    pairs = zip(spans, x.spec.shape, strict=True)
    margins: Any = tuple([(start, size - start - count) for (start, count, _), size in pairs])
    is_padding = fill_of(x) is not None and all(step == 1 for *_, step in spans)
    if is_padding and _has_image_margins(x, margins):
        return _padded(value, margins, mode="constant", pad_value=fill_of(x))
    bounds = sizes(cut.starts), sizes(cut.ends), sizes(cut.steps)
    return pir(
        "set_value_with_tensor", x, value, *bounds, axes=cut.axes, decrease_axes=[], none_axes=[]
    )


def selected(x: Tensor, places: Tensor, axis: int) -> Tensor:
    """`x` with the axes of `places` in the place of one of its own."""
    shape, flat = x.spec.shape, ops.reshape(places, (places.spec.size,))
    like = x.spec.dense(replaced(shape, axis, places.spec.size))
    taken = pir("index_select", x, flat, like=like, axis=axis)
    return ops.reshape(taken, (*shape[:axis], *places.spec.shape, *shape[axis + 1 :]))


@spells(padding.Extend)
def _extend(op: padding.Extend, x: Tensor) -> Tensor:
    if _has_image_margins(x, op.margins):
        return _padded(x, op.margins, mode=op.rule)
    for axis, (size, (first, last)) in enumerate(zip(x.spec.shape, op.margins, strict=True)):
        if first or last:
            places, end = counting(first + size + last) - first, ops.size_of(size - 1)
            if op.rule == "reflect":
                places = end - ops.absolute(end - ops.absolute(places))
            elif op.rule == "circular":
                places = ops.remainder(places, ops.size_of(size))
            x = selected(x, ops.clip(places, 0, end), axis)
    return x


@spells(strided.Diagonal)
def _diagonal(op: strided.Diagonal, x: Tensor) -> Tensor:
    return pir("diagonal", x, offset=op.shift, axis1=op.rows, axis2=op.columns)


@spells(strided.SetDiagonal)
def _set_diagonal(op: strided.SetDiagonal, x: Tensor, value: Tensor) -> Tensor:
    """By a mask, which unlike Paddle's own op takes open sizes."""
    view, rank = op.view, x.spec.rank
    rows, columns = (counting(x.spec.shape[at], at, rank) for at in (view.rows, view.columns))
    shape = view.infer(x.spec.dense()).shape
    if shape[-1] == 0:
        return x
    places = ops.minimum(ops.minimum(rows, columns), ops.size_of(shape[-1]))
    first, second = sorted((view.rows, view.columns))
    square = ops.reshape(places, (x.spec.shape[first], x.spec.shape[second]))
    spare = ops.full((*shape[:-1], 1), 0, x.spec.dtype)  # for the places beyond the diagonal
    values = ops.concat([ops.broadcast_to(typed(value, x.spec.dtype), shape), spare], rank - 2)
    laid = selected(values, square, rank - 2)
    order = [*[at for at in range(rank) if at not in (first, second)], first, second]
    laid = ops.transpose(laid, tuple(map(order.index, range(rank))))
    return ops.where(ops.equal(columns - rows, view.shift), laid, x)


@spells(strided.Unfold)
def _unfold(op: strided.Unfold, x: Tensor) -> Tensor:
    places = counting(wanted().shape[op.axis], 0, 2) * op.step + counting(op.size)
    order = [at for at in range(x.spec.rank + 1) if at != op.axis + 1]
    return ops.transpose(selected(x, places, op.axis), (*order, op.axis + 1))


@spells(strided.AsStrided)
def _as_strided(op: strided.AsStrided, x: Tensor) -> Tensor:
    places: Any = filled(op.start, int64)
    for axis, (size, stride) in enumerate(zip(op.shape, op.strides, strict=True)):
        places = places + counting(size, axis, len(op.shape)) * stride
    return selected(x, places, 0)


@spells(complexes.AsReal, complexes.AsComplex)
def _reinterpreted(op: Op, x: Tensor) -> Tensor:
    return pir("as_real" if isinstance(op, complexes.AsReal) else "as_complex", x)
