"""Rows for gathers, scatters, searches and counts."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import bool_, float32, float64, int64
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import (
    constant,
    counting,
    pir,
    pir_results,
    spells,
    typed,
    wanted,
)
from oarlock.formats.spelling.shapes import selected
from oarlock.ops import blends, comparisons, gathers, histograms, searches, segments, spans


@spells(gathers.GatherNd)
def _gather_nd(op: gathers.GatherNd, x: Tensor, index: Tensor) -> Tensor:
    if index.spec.shape[-1] == 0 or 0 in wanted().shape:
        return (
            ops.full(wanted().shape, 0, x.spec.dtype)
            if 0 in wanted().shape
            else ops.broadcast_to(x, wanted().shape)
        )
    return pir("gather_nd", x, index)


@spells(gathers.ScatterNd)
def _scatter_nd(op: gathers.ScatterNd, x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    """As rows of a matrix, at positions that are not negative."""
    picked, shape = op.picked_shape(x.spec, index.spec), x.spec.shape
    if 0 in picked:
        return x
    depth, count = x.spec.rank - len(picked) + index.spec.rank - 1, product(index.spec.shape[:-1])
    columns, places = (
        ops.reshape(ops.cast(index, int64), (count, depth)),
        ops.full((count,), 0, int64),
    )
    for axis in range(depth):
        column, size = ops.select(columns, (None, axis)), ops.size_of(shape[axis])
        column = ops.where(column < 0, column + size, column) if op.wraps else column
        places = places * size + column if axis else column
    rows = ops.reshape(x, (product(shape[:depth]), product(shape[depth:])))
    updates = ops.broadcast_to(typed(updates, x.spec.dtype), picked)
    updates = ops.reshape(updates, (count, rows.spec.shape[1]))
    if op.adds:
        result = pir(
            "scatter_nd_add", rows, ops.reshape(places, (count, 1)), updates, like=rows.spec
        )
    else:
        result = pir("scatter", rows, places, updates, like=rows.spec)
    return ops.reshape(result, shape)


def _inside(places: Tensor, extent: Any) -> Tensor:
    return ops.logical_and(places >= 0, places < ops.size_of(extent))


@spells(gathers.TakeAlong)
def _take_along(op: gathers.TakeAlong, x: Tensor, index: Tensor) -> Tensor:
    row, size = index.buffer.unspread, index.spec.shape[op.axis]
    after = index.spec.rank - op.axis - 1
    is_row = (
        row is not None and row.spec.size == size and row.spec.shape[-1 - after :][:1] == (size,)
    )
    if not op.lenient and is_row and row.spec.rank > after:
        return selected(x, ops.reshape(row, (size,)), op.axis)
    if not op.lenient:
        return pir("take_along_axis", x, index, axis=op.axis)
    inside = _inside(index, x.spec.shape[op.axis])
    taken = ops.take_along(x, ops.where(inside, index, 0), op.axis)
    return ops.where(inside, taken, typed(0, x.spec.dtype))


@spells(gathers.PutAlong)
def _put_along(op: gathers.PutAlong, x: Tensor, index: Tensor, values: Tensor) -> Tensor:
    values = ops.broadcast_to(typed(values, x.spec.dtype), index.spec.shape)
    if op.lenient:
        inside = _inside(index, x.spec.shape[op.axis])
        index, values = (
            ops.where(inside, each, typed(0, each.spec.dtype)) for each in (index, values)
        )
    return pir("put_along_axis", x, index, values, axis=op.axis, reduce="add")


@spells(segments.SegmentProd, segments.SegmentMax, segments.SegmentMin)
def _segments(op: Any, values: Tensor, places: Tensor) -> Tensor:
    reduce = {segments.SegmentProd: "mul", segments.SegmentMax: "amax"}.get(type(op), "amin")
    zeros = ops.zeros(wanted())
    return pir("put_along_axis", zeros, places, values, axis=0, reduce=reduce, include_self=False)


@spells(blends.Blend)
def _blend(op: blends.Blend, x: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    (batch, outer, extent, inner), (_, taps, count) = x.spec.shape, places.spec.shape
    rows = ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (batch * extent, outer * inner))
    inside, starts = _inside(places, extent), counting(batch, 0, 3) * ops.size_of(extent)
    taken = selected(rows, ops.where(inside, ops.cast(places, int64), 0) + starts, 0)
    inside, weights = (ops.reshape(each, (batch, taps, count, 1)) for each in (inside, weights))
    sums = ops.reduce_sum(ops.where(inside, taken * ops.cast(weights, x.spec.dtype), 0), (1,))
    return ops.transpose(ops.reshape(sums, (batch, count, outer, inner)), (0, 2, 1, 3))


@spells(spans.SpanArgmax)
def _span_argmax(op: spans.SpanArgmax, x: Tensor, images: Tensor, *tables: Tensor) -> Tensor:
    """Gathers a window of the greatest reach for each cell, as [rows, *cells, *reach]."""
    (batch, channels, *extents), count = x.spec.shape, len(tables)
    rows, rank = images.spec.shape[0], 1 + 2 * count
    images = ops.reshape(images, (rows, *[1] * (rank - 1)))
    places, inside = typed(0, int64), _inside(images, batch)
    for axis, (table, extent, reach) in enumerate(zip(tables, extents, op.reach, strict=True)):
        shape = (rows, *[table.spec.shape[2] if at == axis else 1 for at in range(rank - 1)])
        start, end = (ops.reshape(ops.select(table, (None, at, None)), shape) for at in (0, 1))
        steps = start + counting(reach, 1 + count + axis, rank)
        inside = ops.logical_and(inside, ops.logical_and(_inside(steps, extent), steps < end))
        places = places * ops.size_of(extent) + steps
    cells, window = product(wanted().shape[2:]), product(op.reach)
    full = (rows, *wanted().shape[2:], *op.reach)
    sources = ops.where(inside, images * ops.size_of(product(extents)) + places, 0)
    inside, places, sources = (
        ops.reshape(ops.broadcast_to(each, full), (rows, cells, window))
        for each in (inside, places, sources)
    )
    planes = ops.transpose(x, (1, 0, *range(2, x.spec.rank)))
    values = selected(ops.reshape(planes, (channels, batch * product(extents))), sources, 1)
    values = ops.where(inside, values, -math.inf)
    is_best = ops.logical_or(
        ops.equal(values, ops.reduce_max(values, (3,), True)), ops.isnan(values)
    )
    best = ops.argmax(ops.cast(ops.logical_and(is_best, inside), int64), (3,), True)
    found = ops.take_along(
        ops.broadcast_to(ops.where(inside, places, -1), values.spec.shape), best, 3
    )
    return ops.cast(ops.reshape(ops.transpose(found, (1, 0, 2, 3)), wanted().shape), wanted().dtype)


@spells(searches.Nonzero)
def _nonzero(op: searches.Nonzero, x: Tensor) -> Tensor:
    if x.spec.rank:
        return pir("nonzero", ops.cast(x, bool_))
    found = pir(
        "nonzero", ops.reshape(ops.cast(x, bool_), (1,)), like=Spec((wanted().shape[0], 1), int64)
    )
    return pir(
        "slice", found, *[ops.full((1,), 0, int64)] * 2, axes=[1], infer_flags=[1], decrease_axis=[]
    )


@spells(searches.Argsort)
def _argsort(op: searches.Argsort, x: Tensor) -> Tensor:
    x = ops.cast(x, float64) if x.spec.dtype is bool_ else x
    settings = {"axis": op.axis, "descending": op.descending, "stable": True}
    order: Tensor = pir_results("argsort", [x], [x.spec, wanted()], **settings)[1]
    return order


@spells(searches.OrderOfRows)
def _order_of_rows(op: searches.OrderOfRows, x: Tensor) -> Tensor:
    order = counting(x.spec.shape[0])
    for column in reversed(range(x.spec.shape[1])):
        keys = selected(ops.select(x, (None, column)), order, 0)
        order = selected(order, ops.argsort(keys, 0, False), 0)
    return order


@spells(searches.Searchsorted)
def _searchsorted(op: searches.Searchsorted, rows: Tensor, values: Tensor) -> Tensor:
    if rows.spec.rank > 1:
        return pir("searchsorted", rows, values, right=op.right)
    flat = ops.reshape(values, (values.spec.size,))
    found = pir("searchsorted", rows, flat, like=flat.spec.dense(dtype=int64), right=op.right)
    return ops.reshape(found, values.spec.shape)


@spells(comparisons.IsIn)
def _isin(op: comparisons.IsIn, x: Tensor, y: Tensor) -> Tensor:
    pairs = ops.equal(ops.reshape(x, (*x.spec.shape, 1)), ops.reshape(y, (y.spec.size,)))
    return ops.reduce_any(pairs, (x.spec.rank,))


@spells(histograms.Bincount)
def _bincount(op: Op, x: Tensor, least: Tensor, weights: Tensor | None = None) -> Tensor:
    dtype = int64 if weights is None else float64
    weights = None if weights is None else ops.cast(weights, dtype)
    least = ops.reshape(typed(least, int64), (1,))
    counts = pir("bincount", x, weights, least, like=wanted().dense(dtype=dtype))
    return ops.cast(counts, wanted().dtype)


@spells(histograms.Histogram)
def _histogram(
    op: histograms.Histogram, x: Tensor, low: Tensor, high: Tensor, weight: Tensor | None = None
) -> Tensor | None:
    if constant(low) is None or constant(high) is None:
        return None
    dtype = int64 if weight is None and not op.density else float32
    weight = None if weight is None else ops.cast(weight, x.spec.dtype)
    settings = {"bins": op.bins, "min": constant(low), "max": constant(high), "density": op.density}
    counts = pir("histogram", x, weight, like=wanted().dense(dtype=dtype), **settings)
    return ops.cast(counts, wanted().dtype)
