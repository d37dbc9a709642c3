"""Sorting, and what is read from sorted values. NaN counts as the largest."""

from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.dim import known_less, shapes_may_equal
from oarlock.core.dtype import int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT_DIM, public
from oarlock.paddle.tensor.gathers import take_along_axis
from oarlock.paddle.tensor.shapes import moveaxis, with_rank

__all__ = ["argsort", "bucketize", "kthvalue", "mode", "msort", "searchsorted", "sort", "topk"]


class TopKRetType(NamedTuple):
    values: Tensor
    indices: Tensor


@public(method=True, aliases=INPUT_DIM)
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The positions that would sort `x` along `axis`. The order is always stable."""
    along = args.axis(axis, args.tensor(x, "x").spec.rank)
    return ops.argsort(x, along, bool(descending)) if x.spec.rank else ops.full((), 0, int64)


@public(method=True)
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x` sorted along `axis`. NaN counts as the largest value."""
    order = argsort(x, axis, descending, stable)
    return ops.take_along(x, order, args.axis(axis, x.spec.rank)) if x.spec.rank else ops.copy(x)


@public(method=True, out=True)
def msort(input: Tensor) -> Tensor:
    """`input` sorted along its first axis."""
    return sort(args.tensor(input, "input"), 0)


def _ranked(x: Tensor, k: Any, axis: Any, descending: bool) -> tuple[Tensor, int, int]:
    """The first `k` of the order of `x`, seen with at least one axis; that axis; and `k`."""
    along = args.axis(-1 if axis is None else axis, args.tensor(x, "x").spec.rank)
    rows, count = with_rank(x, 1), args.integer(k, "k")
    if known_less(count, 1) or known_less(rows.spec.shape[along], count):
        raise ValueError(blame(f"`k` must lie in [1, {rows.spec.shape[along]}], but got {count}"))
    return ops.argtop(rows, along, descending, count), along, count


def _chosen(x: Tensor, places: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The elements at `places` along `axis`, and those places."""
    values, places = ops.take_along(with_rank(x, 1), places, axis), ops.contiguous(places)
    if keepdim and x.spec.rank:
        return values, places
    shape = x.spec.shape[:axis] + x.spec.shape[axis + 1 :]
    return ops.reshape(values, shape), ops.reshape(places, shape)


@public(method=True, out=True, aliases=INPUT_DIM)
def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> TopKRetType:
    """The `k` largest or smallest elements along `axis`, always sorted, and their positions."""
    order, along, _ = _ranked(x, k, axis, bool(largest))
    return TopKRetType(*_chosen(x, order, along, keepdim=True))


@public(method=True)
def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k`-th smallest element along `axis`, counting from 1, and its position."""
    order, along, count = _ranked(x, k, axis, descending=False)
    return _chosen(x, ops.narrow(order, along, count - 1, 1), along, keepdim)


@public(method=True)
def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The smallest of the commonest values along `axis`, and its last position."""
    along = args.axis(axis, args.tensor(x, "x").spec.rank)
    rows = moveaxis(with_rank(detached(x), 1), along, -1)
    last = rows.spec.rank - 1
    order = ops.argsort(rows, last, False)
    ordered = ops.take_along(rows, order, last)
    starts, ends = (ops.searchsorted(ordered, ordered, right) for right in (False, True))
    counts = ops.where(ops.equal(ordered, ordered), ends - starts, 1)  # NaN equals nothing
    end = ops.take_along(ends, ops.argmax(counts, (last,), True), last)
    return _chosen(x, moveaxis(ops.take_along(order, end - 1, last), -1, along), along, keepdim)


@public(out=True, aliases={"input": "values"})
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in its sorted row: before equal elements, or `right` of them."""
    rows, wanted = args.tensor(sorted_sequence, "sorted_sequence"), args.tensor(values, "values")
    if side not in (None, "left", "right"):
        raise ValueError(blame(f"`side` must be 'left' or 'right', but got {side!r}"))
    if rows.spec.rank > 1 and not shapes_may_equal(rows.spec.shape[:-1], wanted.spec.shape[:-1]):
        got = f"{wanted.spec} for {rows.spec}"
        raise RuntimeError(blame(f"`values` must have a row for each sorted one, but got {got}"))
    if sorter is not None:
        rows = take_along_axis(rows, sorter, -1)
    rows = with_rank(rows, 1)
    dtype = args.index_dtype(int32 if out_int32 else int64, rows.spec.shape[-1])
    return ops.cast(ops.searchsorted(rows, wanted, bool(right) or side == "right"), dtype)


@public(method=True, out=True, aliases={"input": "x", "boundaries": "sorted_sequence"})
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    """The bucket of each element of `x`, between the boundaries in a sorted vector."""
    if args.tensor(sorted_sequence, "sorted_sequence").spec.rank != 1:
        got = sorted_sequence.spec
        raise ValueError(blame(f"`sorted_sequence` must be a vector, but got {got}"))
    return searchsorted(sorted_sequence, args.tensor(x, "x"), out_int32, right)
