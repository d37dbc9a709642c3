"""Reductions, scans, sorting and counting."""

from typing import Any

from oarlock import ops
from oarlock.core.dtype import DType, int64
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import Integers, integer, integers, modest, size
from oarlock.paddle._translation.table import namesakes, row, rows
from oarlock.paddle.tensor.linalg.norms import vector_norm

namesakes(T, 2, ("reduce_as",))

rows(
    all=lambda x, *, axis, keepdim: T.all(x, axis, keepdim),
    amax=lambda x, *, axis, keepdim: T.amax(x, axis, keepdim),
    amin=lambda x, *, axis, keepdim: T.amin(x, axis, keepdim),
    any=lambda x, *, axis, keepdim: T.any(x, axis, keepdim),
    argmax=lambda x, axis, *, keepdims, flatten, dtype: T.argmax(
        x, None if flatten else integer(axis), keepdims, dtype or int64
    ),
    argmin=lambda x, axis, *, keepdims, flatten, dtype: T.argmin(
        x, None if flatten else integer(axis), keepdims, dtype or int64
    ),
    bincount=lambda x, weights, least: T.bincount(x, weights, modest(integer(least))),
    cummax=lambda x, *, axis, dtype: tuple(T.cummax(x, axis, dtype)),
    cummin=lambda x, *, axis, dtype: tuple(T.cummin(x, axis, dtype)),
    cumprod=lambda x, *, dim, exclusive=False, reverse=False: _scan(
        T.cumprod, 1, x, dim, exclusive, reverse
    ),
    cumsum=lambda x, axis, *, flatten=False, exclusive=False, reverse=False: _scan(
        _cumsum, 0, x, None if flatten else integer(axis), exclusive, reverse
    ),
    dist=lambda x, y, *, p: T.dist(x, y, p),
    histogram=lambda x, weight, *, bins, min, max, density=False: T.histogram(
        x, modest(bins), min, max, weight, density
    ),
    kthvalue=lambda x, *, k, axis, keepdim: tuple(T.kthvalue(x, k, axis, keepdim)),
    l1_norm=lambda x: T.sum(T.abs(x)),
    logcumsumexp=lambda x, *, axis, flatten, exclusive=False, reverse=False: _scan(
        T.logcumsumexp, float("-inf"), x, None if flatten else axis, exclusive, reverse
    ),
    logsumexp=lambda x, *, axis, keepdim, reduce_all=False: T.logsumexp(
        x, None if reduce_all else axis, keepdim
    ),
    max=lambda x, axes, *, keepdim: T.max(x, integers(axes), keepdim),
    mean=lambda x, axes, *, keepdim, axis=(): ops.cast(
        T.mean(x, integers(axes) or axis, keepdim), x.spec.dtype
    ),
    mean_all=lambda x: T.mean(x),
    median=lambda x, *, axis, keepdim, mode: T.median(x, axis[0] if axis else None, keepdim, mode),
    min=lambda x, axes, *, keepdim: T.min(x, integers(axes), keepdim),
    mode=lambda x, *, axis, keepdim: tuple(T.mode(x, axis, keepdim)),
    nanmedian=lambda x, *, axis, keepdim, mode="avg": T.nanmedian(
        x, axis[0] if len(axis) == 1 else axis or None, keepdim, mode
    ),
    nansum=lambda x, *, axis, dtype, keepdim: T.nansum(x, axis, dtype, keepdim),
    prod=lambda x, axes, *, keepdim, reduce_all=False: ops.cast(
        T.prod(x, None if reduce_all else integers(axes), keepdim), x.spec.dtype
    ),
    renorm=lambda x, *, p, axis, max_norm: T.renorm(x, p, axis, max_norm),
    searchsorted=lambda ordered, x, *, out_int32, right: T.searchsorted(
        ordered, x, out_int32, right
    ),
    squared_l2_norm=lambda x: T.reshape(T.sum(T.square(x)), [1]),
    std=lambda x, *, axis, keepdim, unbiased, correction: T.sqrt(
        T.var(x, axis, keepdim=keepdim, correction=correction if unbiased else 0)
    ),
    sum=lambda x, axes, *, keepdim, dtype=None: T.sum(x, integers(axes), dtype, keepdim),
    topk=lambda x, k, *, axis, largest, sorted: tuple(T.topk(x, size(k), axis, largest, sorted)),
    trace=lambda x, *, offset, axis1, axis2: T.trace(x, offset, axis1, axis2),
    var=lambda x, *, axis, keepdim, unbiased, correction: T.var(
        x, axis, keepdim=keepdim, correction=correction if unbiased else 0
    ),
    variance=lambda x, *, axis, keepdim: T.var(x, axis, False, keepdim),
)


def _cumsum(x: Tensor, axis: int) -> Tensor:
    return T.cumsum(x, axis, x.spec.dtype)


def _scan(scan: Any, first: float, x: Tensor, axis: Any, exclusive: bool, reverse: bool) -> Tensor:
    x, axis = (T.flatten(x), 0) if axis is None else (x, axis)
    x = T.flip(x, axis) if reverse else x
    if exclusive:
        start = T.full_like(T.slice(x, [axis], [0], [1]), first)
        x = T.slice(T.concat([start, x], axis), [axis], [0], [-1])
    result: Tensor = scan(x, axis)
    return T.flip(result, axis) if reverse else result


@row("frobenius_norm")
def _frobenius_norm(x: Tensor, axes: Integers, *, keep_dim: bool, reduce_all: bool) -> Tensor:
    return vector_norm(x, 2, None if reduce_all else integers(axes) or None, keep_dim)


@row("p_norm")
def _p_norm(x: Tensor, *, porder: float, axis: int, keepdim: bool, asvector: bool) -> Tensor:
    return vector_norm(x, porder, None if asvector else axis, keepdim)


@row("argsort")
def _sort(x: Tensor, *, axis: int, descending: bool, stable: bool = False) -> tuple[Tensor, Tensor]:
    order = T.argsort(x, axis, descending, stable)
    return T.take_along_axis(x, order, axis) if x.spec.rank else x, order


@row("max_with_index")
def _max_with_index(x: Tensor, *, dim: int, keepdim: bool, flatten: bool) -> tuple[Tensor, Tensor]:
    axis = None if flatten else dim
    return T.max(x, axis, keepdim), T.argmax(x, axis, keepdim)


@row("min_with_index")
def _min_with_index(x: Tensor, *, dim: int, keepdim: bool, flatten: bool) -> tuple[Tensor, Tensor]:
    axis = None if flatten else dim
    return T.min(x, axis, keepdim), T.argmin(x, axis, keepdim)


@row("unique")
def _unique(x: Tensor, *, axis: list[int], dtype: DType) -> Any:
    return tuple(T.unique(x, True, True, True, axis[0] if axis else None, dtype))


@row("unique_consecutive")
def _unique_consecutive(x: Tensor, *, axis: list[int], dtype: DType) -> Any:
    return tuple(T.unique_consecutive(x, True, True, axis[0] if axis else None, dtype))
