"""Reading elements at positions held in a tensor. Every position is checked."""

from typing import Any

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import broadcast_shapes, replaced, require_indices, require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, INPUT_DIM, public, stored
from oarlock.paddle.tensor.indexing import gathered

__all__ = ["gather", "gather_nd", "index_select", "take_along_axis"]


def _dim_before_index(given: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """Paddle also takes torch's order, `(input, dim, index)`."""
    if not 2 <= len(given) <= 3 or not isinstance(given[1], int):
        return given
    keywords.update(zip(("dim", "index"), given[1:], strict=False))
    return given[:1]


def _slices(x: Tensor, index: Tensor, axis: Any) -> Tensor:
    spec = args.tensor(index, "index").spec
    require_rank(args.tensor(x, "x").spec, 1, "x")
    require_indices(spec, "index")
    along = args.axis(axis, x.spec.rank, error=IndexError)
    if spec.rank > 1:
        if spec.shape[1:] != (1,):
            raise ValueError(blame(f"`index` must be a vector or one column, but got {spec}"))
        index = ops.reshape(index, spec.shape[:1])
    return gathered(x, {along: index})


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


@public(method=True, out=True, aliases={"input": "arr", "dim": "axis"})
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
    elif any(mine > limit for mine, limit in zip(others, source.shape, strict=True)):
        raise RuntimeError(blame(f"`indices` must fit inside {source}, but got {wanted}"))
    else:
        arr = ops.select(arr, tuple([(0, count, 1) for count in others]))
    indices = ops.cast(indices, int64)
    from_the_end = ops.logical_and(indices < 0, indices >= -size)
    indices = ops.where(from_the_end, indices + size, indices)
    shape = replaced(others, along, wanted.shape[along])
    return ops.take_along(arr, ops.broadcast_to(indices, shape), along)
