"""Rows for reductions, scans and softmaxes."""

import math
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import bool_, float64, int32, int64
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import (
    ROWS,
    counting,
    filled,
    pir,
    pir_results,
    scalar,
    sizes,
    snake_name,
    speller,
    spells,
    typed,
    wanted,
)
from oarlock.formats.spelling.signatures import NO_DTYPE
from oarlock.ops import p_norms, reductions, scans, softmaxes, statistics
from oarlock.ops.reductions import Reduction, as_rows
from oarlock.ops.rules import replaced


def _over_axes(row: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """No axes mean all of them to Paddle, so an axis of size 1 is reduced instead."""

    def checked(op: Reduction, x: Tensor) -> Tensor:
        if op.axes:
            return row(op, x)
        changed = {field: getattr(op, field) for field in op.fields}
        changed |= {"axes": (x.spec.rank,), "keepdim": False}
        result: Tensor = run(type(op)(**changed), ops.reshape(x, (*x.spec.shape, 1)))
        return result

    return checked


def _axes(op: Reduction, x: Tensor) -> Tensor:
    return sizes(() if len(op.axes) == x.spec.rank else op.axes)


def _sum(op: Reduction, x: Tensor) -> Tensor:
    dtype = wanted().dtype
    x = ops.cast(x, dtype if dtype.is_inexact else int64)
    like = wanted().dense(dtype=x.spec.dtype)
    return ops.cast(
        pir("sum", x, _axes(op, x), like=like, dtype=NO_DTYPE, keepdim=op.keepdim), dtype
    )


def _mean(op: Reduction, x: Tensor) -> Tensor:
    if x.spec.dtype.is_inexact:
        return pir("mean", x, _axes(op, x), keepdim=op.keepdim)
    return ops.cast(ops.reduce_mean(ops.cast(x, float64), op.axes, op.keepdim), wanted().dtype)


def _prod(op: Reduction, x: Tensor) -> Tensor:
    is_whole = len(op.axes) == x.spec.rank
    return pir(
        "prod", ops.cast(x, wanted().dtype), sizes(op.axes), keepdim=op.keepdim, reduce_all=is_whole
    )


def _extreme(op: Reduction, x: Tensor) -> Tensor:
    return pir(snake_name(type(op)), x, _axes(op, x), keepdim=op.keepdim)


def _truth(op: Reduction, x: Tensor) -> Tensor:
    name = "all" if isinstance(op, reductions.AllTrue) else "any"
    return pir(name, ops.cast(x, bool_), axis=op.axes, keepdim=op.keepdim)


def _location(op: Reduction, x: Tensor) -> Tensor:
    name = type(op).__name__.lower()
    return pir(name, x, scalar(op.axes[0], int64), keepdims=op.keepdim, dtype=int64)


def _norm(op: Reduction, x: Tensor) -> Tensor:
    order = getattr(op, "p", 2)
    if len(op.axes) == 1:
        return pir("p_norm", x, porder=order, axis=op.axes[0], keepdim=op.keepdim)
    rows = as_rows(x, op.axes)
    norms = pir("p_norm", rows, like=x.spec.dense(rows.spec.shape[:-1]), porder=order)
    return ops.reshape(norms, wanted().shape)


def _log_sum_exp(op: Reduction, x: Tensor) -> Tensor:
    rows = as_rows(x, op.axes)
    rows = ops.reshape(rows, (product(rows.spec.shape[:-1]), rows.spec.shape[-1]))
    sums = pir("logsumexp", rows, like=x.spec.dense(rows.spec.shape[:1]), axis=[1])
    return ops.reshape(sums, wanted().shape)


def _variance(op: statistics.Variance, x: Tensor) -> Tensor:
    x, count = ops.widened(x), product([x.spec.shape[axis] for axis in op.axes])
    deviations = x - ops.reduce_mean(x, op.axes, True)
    squares = ops.square(ops.absolute(deviations) if x.spec.dtype.is_complex else deviations)
    freedom = ops.maximum(typed(ops.size_of(count), squares.spec.dtype) - op.correction, 0)
    spread = ops.reduce_sum(squares, op.axes, op.keepdim) / freedom
    return ops.cast(ops.sqrt(spread) if op.root else spread, wanted().dtype)


_REDUCTIONS: dict[type[Op], Callable[..., Tensor]] = {
    reductions.Sum: _sum,
    reductions.Mean: _mean,
    reductions.Prod: _prod,
    reductions.Max: _extreme,
    reductions.Min: _extreme,
    reductions.AllTrue: _truth,
    reductions.AnyTrue: _truth,
    reductions.ArgMax: _location,
    reductions.ArgMin: _location,
    reductions.EuclideanNorm: _norm,
    p_norms.PNorm: _norm,
    statistics.LogSumExp: _log_sum_exp,
    statistics.Variance: _variance,
}
ROWS |= {kind: _over_axes(row) for kind, row in _REDUCTIONS.items()}


def _backwards(x: Tensor, axis: int) -> Tensor:
    return ops.narrow(x, axis, x.spec.shape[axis] - 1, x.spec.shape[axis], -1)


@spells(scans.Cumsum)
def _cumsum(op: scans.Cumsum, x: Tensor) -> Tensor:
    return pir("cumsum", x, scalar(op.axis, int32), reverse=op.reverse)


@spells(scans.Cumprod)
def _cumprod(op: scans.Cumprod, x: Tensor) -> Tensor:
    return pir("cumprod", x, dim=op.axis, reverse=op.reverse)


@spells(scans.RunningLocation)
def _running_location(op: scans.RunningLocation, x: Tensor) -> Tensor:
    if op.reverse:
        places = ops.running_location(_backwards(x, op.axis), op.axis, op.largest)
        return ops.size_of(x.spec.shape[op.axis] - 1) - _backwards(places, op.axis)
    name = "cummax" if op.largest else "cummin"
    found: Tensor = pir_results(name, [x], [x.spec, wanted()], axis=op.axis, dtype=int64)[1]
    return found


@spells(scans.Recurrence)
def _recurrence(op: scans.Recurrence, x: Tensor, factor: Tensor) -> Tensor:
    """By doubling: each round joins every element to the run of as many before it."""
    axis, size = op.axis, x.spec.shape[op.axis]
    places = counting(size, axis, x.spec.rank)

    def double(reach: Tensor, x: Tensor, factor: Tensor) -> list[Tensor]:
        sources = places + reach if op.reverse else places - reach
        inside = ops.logical_and(sources >= 0, sources < ops.size_of(size))
        index = ops.broadcast_to(ops.where(inside, sources, 0), x.spec.shape)
        x = ops.where(inside, x + factor * ops.take_along(x, index, axis), x)
        factor = factor * ops.take_along(factor, index, axis)
        return [reach * 2 < ops.size_of(size), reach * 2, x, factor]

    carried = [filled(1, int64), x, factor]
    if not isinstance(size, int):
        return speller().loop(carried[0] < ops.size_of(size), double, carried)[1]
    for _ in range(max(size - 1, 0).bit_length()):  # Paddle's gradients of loops are frail
        _, *carried = double(*carried)
    return carried[1]


@spells(reductions.SumTo)
def _sum_to(op: reductions.SumTo, x: Tensor) -> Tensor:
    x = ops.reduce_sum(x, tuple(range(x.spec.rank - len(op.shape))))
    for axis, (own, size) in enumerate(zip(x.spec.shape, op.shape, strict=True)):
        if size == 1:
            x = ops.reduce_sum(x, (axis,), True)
        elif own != size:
            is_summed = ops.equal(typed(ops.size_of(size), int64), 1)
            x = ops.narrow(ops.where(is_summed, ops.reduce_sum(x, (axis,), True), x), axis, 0, size)
    return x


@spells(softmaxes.Softmax, softmaxes.LogSoftmax)
def _softmax(op: Any, x: Tensor) -> Tensor:
    return pir(snake_name(type(op)), x, axis=op.axis)


@spells(softmaxes.CrossEntropy)
def _cross_entropy(op: softmaxes.CrossEntropy, logits: Tensor, label: Tensor) -> Tensor:
    results = logits.spec, logits.spec.dense(replaced(logits.spec.shape, op.axis, 1))
    settings = {"axis": op.axis, "ignore_index": op.ignore_index}
    loss: Tensor = pir_results("cross_entropy_with_softmax", [logits, label], results, **settings)[
        1
    ]
    return ops.cast(loss, wanted().dtype)


@spells(statistics.Ranked)
def _ranked(op: statistics.Ranked, x: Tensor, ranks: Tensor) -> Tensor:
    last = x.spec.rank - 1
    if x.spec.shape[last] == 0:
        return ops.full(ranks.spec.shape, math.nan if x.spec.dtype.is_float else 0, x.spec.dtype)
    places = ops.clip(ranks, 0, ops.size_of(x.spec.shape[last] - 1))
    return ops.take_along(x, ops.take_along(ops.argsort(x, last, False), places, last), last)
