"""Joining, splitting and repeating tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_axes, require_rank, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, IntsLike
from oarlock.paddle._public import INPUT_DIM, public, respelled, spread_sizes

__all__ = [
    "broadcast_to", "cat", "chunk", "concat", "concatenate", "expand", "flip", "split", "stack",
    "tile", "unbind",
]  # fmt: skip

_TENSORS_DIM = {"tensors": "x", "dim": "axis"}
_INPUT_SIZE = {"input": "x", "size": "shape"}


def _axis_of(x: Tensor, axis: Any, name: str = "x") -> int:
    require_rank(args.tensor(x, name).spec, 1, name)
    return args.axis(axis, x.spec.rank)


@public(method=True, out=True, aliases=_TENSORS_DIM, synonyms=("cat", "concatenate"))
def concat(x: Sequence[Tensor], axis: int | Tensor = 0, name: str | None = None) -> Tensor:
    """The tensors joined along an axis that they have."""
    parts = args.tensors(x, "x")
    return ops.concat(parts, _axis_of(parts[0], axis, "x[0]"))


@public(method=True, out=True, aliases=_TENSORS_DIM)
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    parts = args.tensors(x, "x")
    shape = parts[0].spec.shape
    for position, part in enumerate(parts):
        require_shape(part.spec, shape, f"x[{position}]")
    along = args.axis(axis, len(shape) + 1)
    layer = (*shape[:along], 1, *shape[along:])
    return ops.concat([ops.reshape(part, layer) for part in parts], along)


def _section_sizes(sections: Any, size: int) -> list[int]:
    if isinstance(sections, Tensor) and sections.spec.rank:
        raise TypeError(blame("`num_or_sections` must be an integer or a list, but got a Tensor"))
    if not isinstance(sections, list | tuple):
        count = args.integer(sections, "num_or_sections")
        if count < 1 or size % count:
            raise ValueError(blame(f"the number of parts must divide {size}, but got {count}"))
        return [size // count] * count
    sizes = list(args.integers(sections, "num_or_sections"))
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = size - sum(sizes) - 1
    if sum(sizes) != size or any(each < 0 for each in sizes):
        wanted = f"add up to {size}, with at most one -1"
        raise ValueError(blame(f"`num_or_sections` must {wanted}, but got {list(sections)}"))
    return sizes


@public(method=True)
def split(
    x: Tensor, num_or_sections: IntsLike, axis: int | Tensor = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of the parts of `x` along `axis`: so many equal ones, or those of the given sizes."""
    along = _axis_of(x, axis)
    sizes = _section_sizes(num_or_sections, args.sizes_of(x)[along])
    spans = zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
    return [ops.copy(ops.narrow(x, along, start, count)) for start, count in spans]


@public(method=True, aliases=INPUT_DIM)
def chunk(x: Tensor, chunks: int, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    """Copies of `chunks` equal parts of `x` along `axis`."""
    return split(x, args.integer(chunks, "chunks"), axis)


@public(method=True, aliases={"dim": "axis"})
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of each slice of `input` along `axis`, without that axis."""
    along = _axis_of(input, axis, "input")
    before, after = (None,) * along, (None,) * (input.spec.rank - along - 1)
    return [ops.select(input, (*before, at, *after)) for at in range(args.sizes_of(input)[along])]


@public(method=True, aliases={"input": "x", "dims": "repeat_times"}, hot=True)
def tile(
    x: Tensor = REQUIRED, repeat_times: IntsLike = REQUIRED, name: str | None = None, **spelled: Any
) -> Tensor:
    """`x` repeated along each axis. The counts line up with its last axes."""
    if spelled:
        return respelled(tile, locals())
    repeats = args.integers(repeat_times, "repeat_times")
    missing = args.tensor(x, "x").spec.rank - len(repeats)
    return ops.tile(x, (1,) * missing + repeats if missing > 0 else repeats)


@public(method=True, aliases=_INPUT_SIZE, respell=spread_sizes(1))
def expand(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, where -1 keeps a size."""
    own, wanted = args.tensor(x, "x").spec.shape, args.integers(shape, "shape")
    added = len(wanted) - len(own)
    sizes = [own[at - added] if n == -1 and at >= added else n for at, n in enumerate(wanted)]
    return ops.copy(ops.broadcast_to(x, tuple(sizes)))


@public(method=True, aliases=_INPUT_SIZE)
def broadcast_to(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, where -1 keeps a size."""
    return expand(x, shape)


@public(method=True)
def flip(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` with its elements in reverse order along `axis`."""
    rank = args.tensor(x, "x").spec.rank
    axes = [args.axis(each, rank) for each in args.integers(axis, "axis")]
    if rank:
        require_axes(axes, x.spec)
    cuts = [(n - 1, n, -1) if at in axes and n else None for at, n in enumerate(args.sizes_of(x))]
    return ops.copy(ops.select(x, tuple(cuts)))
