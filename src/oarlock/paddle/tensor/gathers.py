"""Reading elements at positions held in a tensor. Every position is checked."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less, product
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.gathers import require_in_range
from oarlock.ops.rules import (
    broadcast_shapes,
    replaced,
    require_dtype,
    require_indices,
    require_rank,
    require_shape,
)
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, INPUT_DIM, public, stored
from oarlock.paddle.tensor.indexing import gathered

__all__ = [
    "gather", "gather_nd", "index_sample", "index_select", "masked_select", "shard_index",
    "take_along_axis", "take_along_dim",
]  # fmt: skip


def _dim_before_index(given: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """Paddle also takes torch's order, `(input, dim, index)`."""
    if not 2 <= len(given) <= 3 or not isinstance(given[1], int):
        return given
    keywords.update(zip(("dim", "index"), given[1:], strict=False))
    return given[:1]


def as_vector(index: Tensor) -> Tensor:
    """An index that is a vector, one column or 0-D, without the column's second axis."""
    spec = args.tensor(index, "index").spec
    require_indices(spec, "index")
    if spec.rank < 2:
        return index
    if spec.shape[1:] != (1,) and spec.size != 0:
        raise ValueError(blame(f"`index` must be a vector or one column, but got {spec}"))
    return ops.reshape(index, (spec.size,))


def _slices(x: Tensor, index: Tensor, axis: Any) -> Tensor:
    return gathered(x, {args.axis_of(x, axis, error=IndexError): as_vector(index)})


@public(method=True, aliases=INPUT, respell=_dim_before_index)
def gather(
    x: Tensor,
    index: Tensor,
    axis: int | Tensor | None = None,
    name: str | None = None,
    out: Tensor | None = None,
    *,
    dim: int | None = None,
) -> Tensor:
    """The slices of `x` at `index` along `axis`; with `dim`, single elements, as in torch."""
    if dim is None:
        return stored(out, _slices(x, index, 0 if axis is None else axis))
    if axis is not None:
        raise TypeError(blame("give `axis` or `dim`, not both"))
    return stored(out, take_along_axis(x, index, dim, broadcast=False))


@public(method=True, out=True, aliases=INPUT_DIM, respell=_dim_before_index)
def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    """The slices of `x` at the vector `index` along `axis`."""
    require_rank(args.tensor(index, "index").spec, 1, "index")
    return _slices(x, index, axis)


@public(method=True)
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The slices of `x` that the rows of `index` address. An empty row addresses all of `x`."""
    if isinstance(x, Tensor) and isinstance(index, Tensor):
        return ops.gather_nd(x, index)
    return ops.gather_nd(args.tensor(x, "x"), args.tensor(index, "index"))


@public(
    method=True, out=True, aliases={"input": "arr", "dim": "axis"}, synonyms=("take_along_dim",)
)
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """For each element of `indices`, the element of `arr` at that position along `axis`.

    On the other axes the two broadcast; without `broadcast`, `indices` may just be shorter.
    """
    source, wanted = args.tensor(arr, "arr").spec, args.tensor(indices, "indices").spec
    require_rank(source, 1, "arr")
    require_indices(wanted, "indices")
    if wanted.rank != source.rank:
        raise ValueError(blame(f"`indices` must have {source.rank} axes, but got {wanted}"))
    along = args.axis(axis, source.rank, error=AssertionError)
    size = args.sizes_of(arr)[along]
    others = replaced(wanted.shape, along, size)
    if broadcast:
        others = broadcast_shapes(source.shape, others)
        arr = ops.broadcast_to(arr, others)
    elif any(known_less(limit, mine) for mine, limit in zip(others, source.shape, strict=True)):
        raise RuntimeError(blame(f"`indices` must fit inside {source}, but got {wanted}"))
    else:
        arr = ops.select(arr, tuple([(0, count, 1) for count in others]))
    indices = ops.from_the_end(indices, size)
    shape = replaced(others, along, wanted.shape[along])
    return ops.take_along(arr, ops.broadcast_to(indices, shape), along)


@public(method=True)
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """From each row of the matrix `x`, the elements that the same row of `index` names."""
    if args.tensor(x, "x").spec.rank != 2:
        raise ValueError(blame(f"`x` must be a matrix, but got {x.spec}"))
    return ops.take_along(x, args.tensor(index, "index"), 1)


@public(method=True, out=True, aliases=INPUT)
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """A vector of the elements where `mask` holds. The two broadcast together."""
    require_dtype(args.tensor(mask, "mask").spec, bool_, "mask")
    shape = broadcast_shapes(args.tensor(x, "x").spec.shape, mask.spec.shape, error=RuntimeError)
    values, chosen = (
        ops.reshape(ops.broadcast_to(each, shape), (product(shape),)) for each in (x, mask)
    )
    return ops.gather_nd(values, ops.nonzero(chosen))


@public(method=True)
def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Each index's place in shard `shard_id` of `nshards`, or `ignore_value` if it is elsewhere."""
    spec = args.tensor(input, "input").spec
    require_rank(spec, 2, "input")
    require_shape(spec, (*spec.shape[:-1], 1), "input")
    require_indices(spec, "input")
    total, shards = args.integer(index_num, "index_num"), args.integer(nshards, "nshards")
    own = args.integer(shard_id, "shard_id")
    if not 0 <= own < shards or total < 1:
        got = f"shard {own} of {shards}, over {total} indices"
        raise ValueError(blame(f"`shard_id` must name a shard of some indices, but got {got}"))
    require_in_range(args.values_of(input), total, wraps=False)
    size = -(-total // shards)
    place = input - own * size
    inside = ops.logical_and(place >= 0, place < size)
    return ops.where(inside, place, args.integer(ignore_value, "ignore_value"))
