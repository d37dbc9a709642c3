"""Copies with the same elements in another order."""

from collections.abc import Sequence

from oarlock import ops
from oarlock.core.dim import maximum
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_axes, require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import public
from oarlock.paddle.tensor.shapes import swapping

__all__ = ["flip", "reverse", "roll", "rot90"]


@public(method=True, synonyms=("reverse",))
def flip(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` with its elements in reverse order along `axis`."""
    rank = args.tensor(x, "x").spec.rank
    axes = [args.axis(each, rank) for each in args.integers(axis, "axis")]
    if rank:
        require_axes(axes, x.spec)
    cuts = [(n - 1, n, -1) if at in axes and n != 0 else None for at, n in enumerate(x.spec.shape)]
    return ops.copy(ops.select(x, tuple(cuts)))


@public(method=True)
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: str | None = None) -> Tensor:
    """`x` turned `k` quarter turns, from the first of `axes` towards the second."""
    require_rank(args.tensor(x, "x").spec, 2, "x")
    plane = [args.axis(each, x.spec.rank, "axes") for each in args.integers(axes, "axes")]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise ValueError(blame(f"`axes` must name two different axes, but got {axes}"))
    turns = args.integer(k, "k") % 4
    if turns % 2 == 0:
        return flip(x, plane) if turns else x
    return flip(ops.transpose(x, swapping(x.spec.rank, *plane)), plane[turns // 2])


@public(method=True, out=True, aliases={"input": "x", "dims": "axis"})
def roll(
    x: Tensor, shifts: IntsLike, axis: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """`x` moved cyclically along each of `axis`, or as a flat sequence."""
    shape, steps = args.tensor(x, "x").spec.shape, args.integers(shifts, "shifts")
    axes = () if axis is None else args.integers(axis, "axis")
    if len(steps) != (len(axes) or 1):
        wanted = f"hold {len(axes) or 1} shifts"
        raise ValueError(blame(f"`shifts` must {wanted}, but got {list(steps)}"))
    if not axes or not shape:
        x = ops.reshape(x, (x.spec.size,))
    for step, each in zip(steps, axes or (0,), strict=True):
        along = args.axis(each, x.spec.rank)
        size = args.sizes_of(x)[along]
        cut = -step % maximum(size, 1)
        x = ops.concat([ops.narrow(x, along, cut, size - cut), ops.narrow(x, along, 0, cut)], along)
    return x if x.spec.shape == shape else ops.reshape(x, shape)
