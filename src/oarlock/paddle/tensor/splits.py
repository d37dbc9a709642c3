"""Cutting a tensor into parts along one axis."""

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less, minimum
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import INPUT_DIM, member, public

__all__ = ["chunk", "dsplit", "hsplit", "split", "tensor_split", "unbind", "unstack", "vsplit"]

MAX_PARTS = 2**24
_TORCH_SECTIONS = dict.fromkeys(("indices_or_sections", "indices", "sections"), "num_or_indices")


def _part_count(value: Any, name: str) -> int:
    count = args.integer(value, name)
    if not 1 <= count <= MAX_PARTS:
        raise ValueError(blame(f"`{name}` must lie in [1, {MAX_PARTS}], but got {count}"))
    return count


def _parts(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    spans = zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
    return [ops.narrow(x, axis, start, count) for start, count in spans]


def _section_sizes(sections: Any, size: int) -> list[int]:
    if isinstance(sections, Tensor) and sections.spec.rank:
        raise TypeError(blame("`num_or_sections` must be an integer or a list, but got a Tensor"))
    if not isinstance(sections, list | tuple):
        count = _part_count(sections, "num_or_sections")
        if size % count != 0:
            problem = f"the number of parts must divide {size}, but got {count}"
            args.require_equal(size % count, 0, problem)
        return [size // count] * count
    sizes = list(args.integers(sections, "num_or_sections"))
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = size - sum(sizes) - 1
    if sum(sizes) != size or any(known_less(each, 0) for each in sizes):
        wanted = f"add up to {size}, with at most one -1"
        problem = f"`num_or_sections` must {wanted}, but got {list(sections)}"
        if any(known_less(each, 0) for each in sizes):
            raise ValueError(blame(problem))
        args.require_equal(sum(sizes), size, problem)
    return sizes


@public(method=True)
def split(
    x: Tensor, num_or_sections: IntsLike, axis: int | Tensor = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of the parts of `x` along `axis`: so many equal ones, or those of the given sizes."""
    along = args.axis_of(x, axis)
    sizes = _section_sizes(num_or_sections, args.sizes_of(x)[along])
    return [ops.copy(part) for part in _parts(x, along, sizes)]


@public(method=True, aliases=INPUT_DIM)
def chunk(x: Tensor, chunks: int, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    """Copies of `chunks` equal parts of `x` along `axis`."""
    return split(x, args.integer(chunks, "chunks"), axis)


@member
def split_with_sizes(self: Tensor, split_sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    """Views of the parts that have the given sizes along `dim`."""
    along, sizes = args.axis_of(self, dim), args.integers(split_sizes, "split_sizes")
    if sum(sizes) != self.spec.shape[along] or any(size < 0 for size in sizes):
        wanted = f"be 0 or more and add up to {self.spec.shape[along]}"
        raise ValueError(blame(f"`split_sizes` must {wanted}, but got {list(sizes)}"))
    return _parts(self, along, sizes)


@public(method=True, aliases=INPUT_DIM | _TORCH_SECTIONS)
def tensor_split(
    x: Tensor, num_or_indices: int | Sequence[int], axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of so many nearly equal parts of `x`, or views of those between the given indices."""
    along = args.axis_of(x, axis)
    if isinstance(num_or_indices, list | tuple):
        bounds = itertools.pairwise([0, *args.integers(num_or_indices, "num_or_indices"), None])
        return [x[(slice(None),) * along + (slice(*pair),)] for pair in bounds]
    count = _part_count(num_or_indices, "num_or_indices")
    size, longer = x.spec.shape[along] // count, x.spec.shape[along] % count
    starts = [at * size + minimum(at, longer) for at in range(count + 1)]
    return split(x, [end - start for start, end in itertools.pairwise(starts)], along)


@public(method=True)
def hsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the second axis, or along a vector."""
    return tensor_split(x, num_or_indices, int(args.tensor(x, "x").spec.rank > 1))


@public(method=True)
def vsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the first of two or more axes."""
    require_rank(args.tensor(x, "x").spec, 2, "x")
    return tensor_split(x, num_or_indices, 0)


@public(method=True)
def dsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the third axis."""
    require_rank(args.tensor(x, "x").spec, 3, "x")
    return tensor_split(x, num_or_indices, 2)


@public(method=True, aliases={"dim": "axis"})
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of each slice of `input` along `axis`, without that axis."""
    along = args.axis_of(input, axis, "input")
    before, after = (None,) * along, (None,) * (input.spec.rank - along - 1)
    return [ops.select(input, (*before, at, *after)) for at in range(args.sizes_of(input)[along])]


@public(method=True)
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """A copy of each slice of `x` along `axis`, of which there must be `num` if that is given."""
    along = args.axis_of(x, axis)
    if num is not None:
        count, size = args.integer(num, "num"), x.spec.shape[along]
        args.require_equal(
            count, size, f"`num` must be {size}, the size of the axis, but got {num}"
        )
        x = x if count == size else ops.narrow(x, along, 0, count)
    return [ops.copy(part) for part in unbind(x, axis)]
