"""`put_along_axis`, with its reductions and its other spellings."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less
from oarlock.core.dtype import int32, int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Number, Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.tensor.conversion import to_tensor
from oarlock.paddle.tensor.gathers import take_along_axis

__all__ = ["put_along_axis", "put_along_axis_", "scatter_add", "scatter_add_", "scatter_reduce"]


def _segment_mean(values: Tensor, segments: Tensor, count: Dim) -> Tensor:
    dtype = values.spec.dtype
    ones = ops.broadcast_to(ops.full((), 1, int64, values.spec.device), values.spec.shape)
    members = ops.maximum(ops.segment_sum(ones, segments, count), 1)
    wide = dtype.widened if dtype.is_inexact else int64
    totals = ops.segment_sum(ops.cast(values, wide), segments, count)
    divide = ops.divide if dtype.is_inexact else ops.floor_divide
    return ops.cast(divide(totals, ops.cast(members, wide)), dtype)


_REDUCTIONS = {
    "add": ops.segment_sum,
    "mul": ops.segment_prod,
    "multiply": ops.segment_prod,
    "mean": _segment_mean,
    "amax": ops.segment_max,
    "amin": ops.segment_min,
}


@public(method=True, twin=True)
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Tensor | Number,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` at the elements that `take_along_axis` would read.

    Values that meet are combined by `reduce`, and with `include_self` so is the old one.
    """
    spec = args.tensor(arr, "arr").spec
    if reduce != "assign" and reduce not in _REDUCTIONS:
        wanted = ", ".join(["assign", *_REDUCTIONS])
        raise ValueError(blame(f"`reduce` must be one of {wanted}, but got {reduce!r}"))
    if args.tensor(indices, "indices").spec.dtype not in (int32, int64):
        raise TypeError(blame(f"`indices` must be int32 or int64, but got {indices.spec}"))
    numbers = ops.numbering(spec.shape, spec.device)
    if args.is_empty(indices.spec.size) and indices.spec.rank == spec.rank:
        return ops.copy(arr)
    positions = take_along_axis(numbers, indices, axis, broadcast)
    updates = _updates(values, positions.spec.shape, spec, broadcast)
    if reduce == "assign" or (reduce == "add" and include_self):
        return ops.scatter_flat(arr, positions, updates, adds=reduce == "add")
    if not include_self:  # the old values go to a spare segment
        spare = ops.full((), 0, int64, spec.device) + ops.size_of(spec.size)
        numbers = ops.scatter_flat(numbers, positions, spare, adds=False)
    results = _REDUCTIONS[reduce](
        _chained(arr, updates), _chained(numbers, positions), spec.size + 1
    )
    return ops.reshape(ops.narrow(results, 0, 0, spec.size), spec.shape)


def _updates(values: Any, shape: Shape, into: Spec, broadcast: bool) -> Tensor:
    if not isinstance(values, Tensor):
        return ops.broadcast_to(to_tensor(values, into.dtype), shape)
    args.require_like(values.spec, into.dtype, "values")
    if broadcast:
        return ops.broadcast_to(values, shape)
    if values.spec.rank != len(shape):
        raise ValueError(blame(f"`values` must have {len(shape)} axes, but got {values.spec}"))
    if any(map(known_less, values.spec.shape, shape)):
        raise RuntimeError(blame(f"`values` must cover shape {list(shape)}, but got {values.spec}"))
    return ops.select(values, tuple([(0, count, 1) for count in shape]))


def _chained(*tensors: Tensor) -> Tensor:
    return ops.concat([ops.reshape(each, (each.spec.size,)) for each in tensors], 0)


@public(method=True, twin=True)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`input` with `src` added at `index` along `dim`, as in torch."""
    return put_along_axis(input, index, src, dim, "add", broadcast=False)


@public(method=True)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`put_along_axis` as torch spells it, where `reduce` may also be "sum" or "prod"."""
    renamed = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return put_along_axis(input, index, src, dim, renamed, include_self, broadcast=False)
