"""Copies in which elements are repeated."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import Shape
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.ops.rules import (
    broadcast_shapes,
    replaced,
    require_indices,
    require_shape,
)
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import INPUT_DIM, public, spread_sizes
from oarlock.paddle.tensor.indexing import gathered
from oarlock.paddle.tensor.shapes import late_shape, with_rank

__all__ = [
    "broadcast_tensors", "broadcast_to", "expand", "expand_as", "meshgrid", "repeat_interleave",
    "tile",
]  # fmt: skip

_INPUT_SIZE = {"input": "x", "size": "shape"}


@public(method=True, aliases={"input": "x", "dims": "repeat_times"})
def tile(x: Tensor, repeat_times: IntsLike, name: str | None = None) -> Tensor:
    """`x` repeated along each axis. The counts line up with its last axes."""
    repeats = args.integers(repeat_times, "repeat_times")
    missing = args.tensor(x, "x").spec.rank - len(repeats)
    return ops.tile(x, (1,) * missing + repeats if missing > 0 else repeats)


@public(method=True, respell=spread_sizes(1))
def repeat(input: Tensor, repeats: IntsLike) -> Tensor:
    """`tile`, whose counts may also come as separate integers."""
    return tile(input, repeats)


@public(method=True, aliases=_INPUT_SIZE, respell=spread_sizes(1))
def expand(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, where -1 keeps a size."""
    own = args.tensor(x, "x").spec.shape
    try:
        sizes = _expanded(own, shape)
    except UntraceableError:
        sizes = late_shape(_expanded, own, shape)
    return ops.copy(ops.broadcast_to(x, sizes))


def _expanded(own: Shape, shape: Any) -> Any:
    wanted = args.integers(shape, "shape")
    added = len(wanted) - len(own)
    return tuple([own[at - added] if n == -1 and at >= added else n for at, n in enumerate(wanted)])


@public(method=True, aliases=_INPUT_SIZE)
def broadcast_to(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, where -1 keeps a size."""
    return expand(x, shape)


@public(method=True, out=True, aliases={"input": "x", "other": "y"})
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to the shape of `y`."""
    return ops.copy(ops.broadcast_to(args.tensor(x, "x"), args.tensor(y, "y").spec.shape))


def _broadcast_copies(parts: Sequence[Tensor], name: str) -> list[Tensor]:
    for position, part in enumerate(parts):
        args.require_like(part.spec, parts[0].spec.dtype, f"{name}[{position}]")
    shape = broadcast_shapes(*[part.spec.shape for part in parts])
    return [ops.copy(ops.broadcast_to(part, shape)) for part in parts]


@public(method=True)
def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Copies of tensors of one dtype, broadcast to their common shape."""
    return _broadcast_copies(args.tensors(input, "input"), "input")


@public()
def meshgrid(*vectors: Any, indexing: str | None = None, name: str | None = None) -> list[Tensor]:
    """Each vector repeated over the grid that they span. "xy" swaps the first two axes."""
    if indexing not in (None, "ij", "xy"):
        raise ValueError(blame(f"`indexing` must be 'ij' or 'xy', but got {indexing!r}"))
    is_listed = len(vectors) == 1 and isinstance(vectors[0], list | tuple)
    given = args.tensors(vectors[0] if is_listed else vectors, "args")
    lines = []
    for position, vector in enumerate(given):
        if vector.spec.rank > 1:
            raise ValueError(blame(f"`args[{position}]` must be a vector, but got {vector.spec}"))
        axis = 1 - position if indexing == "xy" and position < 2 <= len(given) else position
        lines.append(ops.reshape(vector, replaced([1] * len(given), axis, vector.spec.size)))
    return _broadcast_copies(lines, "args")


@public(method=True, aliases=INPUT_DIM)
def repeat_interleave(
    x: Tensor,
    repeats: int | Tensor,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each slice along `axis`, or each element, as many times in a row as `repeats` says."""
    if axis is None or args.tensor(x, "x").spec.rank == 0:
        x = ops.reshape(x, (args.tensor(x, "x").spec.size,))
    along = args.axis_of(x, 0 if axis is None else axis, error=IndexError)
    if isinstance(repeats, Tensor):
        result = _unevenly_repeated(x, repeats, along)
    else:
        result = _evenly_repeated(x, args.integer(repeats, "repeats"), along)
    total = result.spec.shape[along]
    if output_size is not None and args.integer(output_size, "output_size") != total:
        raise ValueError(blame(f"`output_size` must be {total}, but got {output_size}"))
    return result


def _evenly_repeated(x: Tensor, count: int, axis: int) -> Tensor:
    if count < 1:
        raise ValueError(blame(f"`repeats` must be 1 or more, but got {count}"))
    before, size, after = x.spec.shape[:axis], x.spec.shape[axis], x.spec.shape[axis + 1 :]
    spread = ops.reshape(x, (*before, size, 1, *after))
    copies = ops.copy(ops.broadcast_to(spread, (*before, size, count, *after)))
    return ops.reshape(copies, (*before, size * count, *after))


def _unevenly_repeated(x: Tensor, repeats: Tensor, axis: int) -> Tensor:
    require_indices(repeats.spec, "repeats")
    repeats = with_rank(repeats, 1)
    require_shape(repeats.spec, (x.spec.shape[axis],), "repeats")
    counts = args.integers(repeats, "repeats")
    if min(counts, default=0) < 0:
        raise ValueError(blame(f"`repeats` must hold counts of 0 or more, but got {min(counts)}"))
    places = ops.numbering((sum(counts),), x.spec.device)
    ends = ops.cumsum(ops.cast(repeats, int64), 0)
    return gathered(x, {axis: ops.searchsorted(ends, places, right=True)})
