"""Tensor functions that Paddle has as one op, and those whose sizes come from tensors."""

import functools
import itertools
from typing import Any

from oarlock import ops
from oarlock.core.dim import Symbolic, symbol
from oarlock.core.dtype import float64, int32, int64
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import OpenSize
from oarlock.formats.spelling.calls import (
    ROWS,
    Row,
    counting,
    pir,
    pir_results,
    scalar,
    speller,
    spells,
    typed,
    wanted,
)
from oarlock.formats.spelling.shapes import selected
from oarlock.ir.nesting import mapped
from oarlock.paddle import _args as args
from oarlock.paddle import _nests as nests

_COUNTS = {
    "zeros ones empty rand randn standard_normal uniform normal randint": "shape",
    "scatter put_along_axis median nanmedian diff": "",
    "tile": "repeat_times",
    "crop": "offsets",
    "roll": "shifts",
    "nn.functional.pad": "pad",
    "eye": "num_rows num_columns",
    "nn.functional.one_hot": "num_classes",
    "nn.functional.affine_grid": "out_shape",
}
_LISTS = "shape", "size", "repeat_times", "out_shape", "offsets", "shifts", "pad"


def value_of(given: Any, dtype: Any) -> Tensor:
    """A number, a size or a tensor of one element, as a 0-D tensor."""
    if isinstance(given, Tensor):
        return typed(ops.reshape(given, ()), dtype)
    return typed(ops.as_operand(given) if isinstance(given, float) else ops.size_of(given), dtype)


def _as_sizes(x: Tensor) -> Any:
    """Integers that are not negative, as open sizes."""
    flat, found = ops.reshape(typed(x, int64), (x.spec.size,)), []
    for at in range(x.spec.size):
        speller().known_sizes[size := symbol()] = ops.select(flat, (at,))
        found.append(OpenSize(size))
    return found


def by_counts(name: str, *counts: str) -> Row:
    """The row of a function that is deferred when one of these arguments holds a tensor.

    The function asks nothing of their signs, so symbols can take their place. One that was deferred
    only for `args.is_empty` names none.
    """

    def row(**given: Any) -> Any:
        from oarlock import paddle

        if not speller().is_deferred:
            return None
        for key in counts:
            if isinstance(given[key], Tensor):
                found = _as_sizes(given[key])
                given[key] = found if given[key].spec.rank and key in _LISTS else found[0]
            given[key] = mapped(lambda x: _as_sizes(x)[0], Tensor, given[key])
        function: Any = functools.reduce(getattr, name.split(".")[1:], paddle)
        return function(**given)

    return row


ROWS |= {
    f"paddle.{name}": by_counts(f"paddle.{name}", *counts.split())
    for names, counts in _COUNTS.items()
    for name in names.split()
}


@spells("paddle.full")
def _full(shape: Any, fill_value: Any, **given: Any) -> Any:
    if not isinstance(fill_value, Tensor | Symbolic):
        return by_counts("paddle.full", "shape")(shape=shape, fill_value=fill_value, **given)
    zeros = by_counts("paddle.zeros", "shape")(shape=shape)
    return (
        zeros
        if zeros is None
        else ops.broadcast_to(value_of(fill_value, wanted().dtype), zeros.spec.shape)
    )


@spells("paddle.split")
def _split(x: Tensor, num_or_sections: Any, axis: Any, **_: Any) -> Any:
    if not speller().is_deferred or not isinstance(num_or_sections, list | tuple):
        return None
    axis, given = args.axis_of(x, axis), [value_of(each, int64) for each in num_or_sections]
    rest = ops.size_of(x.spec.shape[axis] - 1) - functools.reduce(ops.add, given)
    counts = [_as_sizes(ops.where(each < 0, rest, each))[0].dim for each in given]
    starts = itertools.accumulate(counts, initial=0)
    return [ops.narrow(x, axis, *span) for span in zip(starts, counts, strict=False)]


@spells("paddle.topk")
def _topk(x: Tensor, k: Any, axis: int | None, largest: bool, **_: Any) -> Any:
    if not x.spec.rank:
        return None
    axis = args.axis(-1 if axis is None else axis, x.spec.rank)
    count = wanted().shape[axis] if not speller().is_deferred else k
    count = scalar(count, int32) if isinstance(count, int) else value_of(count, int32)
    return pir_results("topk", [x, count], speller().wanted, axis=axis, largest=bool(largest))


@spells("paddle.arange")
def _arange(start: Any, end: Any, step: Any, **_: Any) -> Tensor | None:
    if not speller().is_deferred:
        return None
    bounds = (0, start, step) if end is None else (start, end, step)
    is_whole = all(
        not isinstance(x, float) and not (isinstance(x, Tensor) and x.spec.dtype.is_float)
        for x in bounds
    )
    dtype = int64 if is_whole else float64
    operands = [ops.reshape(value_of(each, dtype), (1,)) for each in bounds]
    return ops.cast(
        pir("arange", *operands, like=wanted().dense(dtype=dtype), dtype=dtype), wanted().dtype
    )


@spells("paddle.linspace")
def _linspace(start: Any, stop: Any, num: Any, **_: Any) -> Tensor | None:
    if not speller().is_deferred:
        return None
    operands = [
        ops.reshape(value_of(*each), (1,))
        for each in [(start, float64), (stop, float64), (num, int32)]
    ]
    return ops.cast(
        pir("linspace", *operands, like=wanted().dense(dtype=float64), dtype=float64),
        wanted().dtype,
    )


@spells("paddle.nn.functional.sequence_mask")
def _sequence_mask(x: Tensor, maxlen: Any, **_: Any) -> Tensor | None:
    if not speller().is_deferred:
        return None
    width = (
        ops.reduce_max(x, tuple(range(x.spec.rank))) if maxlen is None else value_of(maxlen, int64)
    )
    places = counting(_as_sizes(width)[0].dim)
    return ops.cast(places < ops.reshape(ops.cast(x, int64), (*x.spec.shape, 1)), wanted().dtype)


@spells("paddle.repeat_interleave")
def _repeat_interleave(x: Tensor, repeats: Any, axis: int | None, **_: Any) -> Tensor | None:
    if not speller().is_deferred or not isinstance(repeats, Tensor):
        return None
    x, axis = (
        (ops.reshape(x, (x.spec.size,)), 0) if axis is None else (x, args.axis(axis, x.spec.rank))
    )
    size = x.spec.shape[axis]
    ends = ops.cumsum(ops.broadcast_to(ops.cast(repeats, int64), (size,)), 0)
    places = counting(_as_sizes(ops.select(ends, (size - 1,)))[0].dim)
    return selected(x, ops.searchsorted(ends, places, True), axis)


@spells("paddle.to_tensor")
def _to_tensor(data: Any, **_: Any) -> Tensor | None:
    """Of lists that hold tensors or open sizes."""
    if not speller().is_deferred:
        return None
    parts = [
        ops.size_of(each) if isinstance(each, Symbolic) else ops.as_operand(each)
        for each in nests.leaves(data)
    ]
    flat = [ops.reshape(typed(x, wanted().dtype), (x.spec.size,)) for x in parts]
    return ops.reshape(ops.concat(flat, 0), wanted().shape)


@spells("paddle.unique", "paddle.unique_consecutive")
def _unique(x: Tensor, axis: int | None, **given: Any) -> Any:
    if not x.spec.rank:
        return None
    asked = {key: bool(each) for key, each in given.items() if key.startswith("return_")}
    settings: dict[str, Any] = {"dtype": args.dtype(given["dtype"]), **asked}
    settings["axis"] = [] if axis is None else [args.axis(axis, x.spec.rank)]
    specs = iter(speller().wanted)
    values, unasked = next(specs), Spec((symbol(),), settings["dtype"])
    results = [values, *[next(specs) if each else unasked for each in asked.values()]]
    if "sorted" in given:
        found = pir_results("unique", [x], results, is_sorted=True, **settings)
    else:
        found = pir_results("unique_consecutive", [x], results, **settings)
    return [*itertools.compress(found, [True, *asked.values()])]
