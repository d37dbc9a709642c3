"""Rows of `pir_ops` for ops whose numbers, axes and shapes Paddle takes in another form."""

from collections.abc import Mapping
from typing import Any

from oarlock.core.dtype import float32, float64
from oarlock.core.op import Op
from oarlock.formats.pir_calls import Call, Given, Parts, Row, Word, full, integers, sizes, value_of
from oarlock.ops import arithmetic, copies, views
from oarlock.ops.rules import promote

_END = 2**31 - 1


def scale(kind: type[Op], position: int, terms: Any) -> Row:
    """Arithmetic with a number, at `position`, whose `terms` are a factor and a bias."""

    def write(op: Op, *operands: Given) -> Parts | None:
        x, number = operands[1 - position], operands[position].number
        is_promoted = promote([each.spec for each in operands]) is not x.spec.dtype
        if number is None or x.spec.is_number or isinstance(number, complex) or is_promoted:
            return None
        if issubclass(kind, arithmetic.Divide) and not (number and x.spec.dtype.is_inexact):
            return None
        factor, bias = terms(number)
        dtype = float64 if x.spec.dtype is float64 else float32
        return (x, full(factor, dtype)), {"bias": bias, "bias_after_scale": True}

    return Row("pd_op.scale", kind, write, _read_scale)


def _read_scale(attributes: Mapping[str, Any], x: Any, factor: Call) -> tuple[Any, ...]:
    bias, times = attributes["bias"], value_of(factor)
    if not bias:
        return arithmetic.MultiplyByNumber(), x, times
    scaled = Call("pd_op.scale", (x, factor), {"bias": 0})
    return arithmetic.Add(), x if times == 1 else scaled, bias


def mirrored(name: str, kind: type[Op]) -> Row:
    """Oarlock has `x > 0` as `0 < x`."""
    return Row(
        name,
        kind,
        lambda _, a, b: ((b, a), {}) if a.spec.is_number else None,
        lambda _, a, b: (kind(), b, a),
    )


def reduction(name: str, kind: type[Op], **attributes: Any) -> Row:
    def write(op: Any, x: Given) -> Parts:
        axes = () if len(op.axes) == x.spec.rank else op.axes
        return (x, integers(axes)), attributes | {"keepdim": op.keepdim}

    def read(given: Mapping[str, Any], x: Given, axes: Call) -> tuple[Any, ...]:
        return kind(value_of(axes) or tuple(range(x.spec.rank)), given["keepdim"]), x

    return Row(name, kind, write, read)


def with_array(name: str, kind: type[Op]) -> Row:
    """An op whose one field Paddle takes as a second operand."""
    return Row(
        name,
        kind,
        lambda op, x: ((x, integers(getattr(op, kind.fields[0]))), {}),
        lambda _, x, array: (kind(value_of(array)), x),
    )


def write_full(op: copies.Full, value: Given) -> Parts | None:
    if value.number is None or -1 in sizes(op.shape):
        return None
    attributes = full(value.number, op.dtype, tuple(sizes(op.shape))).attributes
    return (), {**attributes, "place": Word("Place(undefined:0)")}


def write_slice(op: views.Slice, x: Given) -> Parts | None:
    starts: list[Any] = []
    ends: list[Any] = []
    axes: list[int] = []
    for axis, (cut, size) in enumerate(zip(op.cuts, x.spec.shape, strict=True)):
        if cut is not None:
            start, count, step = (cut, 1, 1) if not isinstance(cut, tuple) else cut
            end = _END if isinstance(cut, tuple) and start + count == size else start + count
            if step != 1 or -1 in sizes([start, end]):
                return None
            starts, ends, axes = [*starts, start], [*ends, end], [*axes, axis]
    removed = [axis for axis in axes if not isinstance(op.cuts[axis], tuple)]
    attributes = {"axes": axes, "decrease_axis": removed, "infer_flags": [1] * len(axes)}
    return (x, integers(starts), integers(ends)), attributes


def read_slice(given: Mapping[str, Any], x: Given, starts: Call, ends: Call) -> tuple[Any, ...]:
    cuts: list[views.Cut] = [None] * x.spec.rank
    for axis, start, end in zip(given["axes"], value_of(starts), value_of(ends), strict=True):
        count = (x.spec.shape[axis] if end == _END else end) - start
        cuts[axis] = start if axis in given["decrease_axis"] else (start, count, 1)
    return views.Slice(tuple(cuts)), x
