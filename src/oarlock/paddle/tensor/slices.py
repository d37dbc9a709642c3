"""Rectangular parts of a tensor, named by axes and bounds."""

import builtins
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less, shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.ops.rules import (
    replaced,
)
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import (
    public,
)
from oarlock.paddle.tensor.cuts import cut_of
from oarlock.paddle.tensor.indexing import fitted

__all__ = ["crop", "narrow", "select_scatter", "slice", "slice_scatter", "strided_slice"]


def _bounds(value: Any, name: str) -> Sequence[Any]:
    """Integers, or the tensors that hold them if only a graph's run knows them."""
    try:
        return args.integers(value, name)
    except UntraceableError:
        return list(ops.reshape(value, (value.spec.size,)) if isinstance(value, Tensor) else value)


def _cuts(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> tuple[ops.Cut, ...]:
    """Bounds count from the end and are clipped, as in a Python slice."""
    sizes = args.sizes_of(x)
    chosen = [args.axis_of(x, axis) for axis in args.integers(axes, "axes")]
    if not chosen:
        raise ValueError(blame("`axes` must name one axis or more, but got none"))
    given = {"starts": starts, "ends": ends, "strides": strides}
    bounds = [_bounds(value, name) for name, value in given.items()]
    for name, values in zip(given, bounds, strict=True):
        if len(values) != len(chosen):
            wanted = f"hold an integer for each of {len(chosen)} axes"
            raise ValueError(blame(f"`{name}` must {wanted}, but got {list(values)}"))
    cuts: list[ops.Cut] = [None] * len(sizes)
    for axis, *span in zip(chosen, *bounds, strict=True):
        cuts[axis] = cut_of(builtins.slice(*span), sizes[axis])
    return tuple(cuts)


@public(method=True)
def slice(input: Tensor, axes: Sequence[int], starts: IntsLike, ends: IntsLike) -> Tensor:
    """A view of `input` from `starts` up to `ends` along `axes`."""
    steps = [1] * len(args.integers(axes, "axes"))
    return ops.select(input, _cuts(args.tensor(input, "input"), axes, starts, ends, steps))


@public(method=True)
def strided_slice(
    x: Tensor,
    axes: Sequence[int],
    starts: IntsLike,
    ends: IntsLike,
    strides: IntsLike,
    name: str | None = None,
) -> Tensor:
    """A view of `x` from `starts` up to `ends` along `axes`, in steps of `strides`."""
    return ops.select(x, _cuts(args.tensor(x, "x"), axes, starts, ends, strides))


@public(method=True)
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` slices of `input` along `dim`, from `start` on."""
    along = args.axis_of(input, dim, "input", IndexError)
    size, count = args.sizes_of(input)[along], args.integer(length, "length")
    first = args.integer(start, "start")
    first += size * (first < 0)
    if known_less(first, 0) or known_less(count, 0) or known_less(size, first + count):
        got = f"{length} slices from {start}"
        raise AssertionError(blame(f"the part must lie inside a size of {size}, but got {got}"))
    return ops.narrow(input, along, first, count)


@public()
def crop(
    x: Tensor,
    shape: IntsLike | None = None,
    offsets: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A copy of the block of `shape` that starts at `offsets`. A size of -1 runs to the end."""
    sizes = args.sizes_of(args.tensor(x, "x"))
    counts = sizes if shape is None else args.integers(shape, "shape")
    starts = (0,) * len(sizes) if offsets is None else args.integers(offsets, "offsets")
    cuts = [
        (start, size - start if count == -1 else count, 1)
        for start, count, size in zip(starts, counts, sizes, strict=False)
    ]
    pairs = zip(cuts, sizes, strict=False)
    fits = not any(
        known_less(n, 0) for (at, count, _), size in pairs for n in (at, count, size - at - count)
    )
    if not fits or not len(starts) == len(counts) == len(sizes):
        got = f"shape {list(counts)} at {list(starts)}"
        raise ValueError(blame(f"the block must lie inside shape {list(sizes)}, but got {got}"))
    return ops.copy(ops.select(x, tuple(cuts)))


@public(method=True)
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Sequence[int],
    starts: IntsLike,
    ends: IntsLike,
    strides: IntsLike,
    name: str | None = None,
) -> Tensor:
    """A copy of `x` with `value` in the place of a `strided_slice`."""
    cuts = _cuts(args.tensor(x, "x"), axes, starts, ends, strides)
    value = fitted(args.tensor(value, "value"), ops.select(x, cuts).spec.shape)
    return ops.set_slice(x, ops.cast(value, x.spec.dtype), cuts)


@public(method=True)
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """A copy of `x` with `values` as its slice at `index` along `axis`."""
    along, place = args.axis_of(x, axis, error=IndexError), args.integer(index, "index")
    sizes = list(args.sizes_of(x))
    size = sizes.pop(along)
    if not shapes_may_equal(args.tensor(values, "values").spec.shape, tuple(sizes)):
        raise RuntimeError(blame(f"`values` must have shape {sizes}, but got {values.spec}"))
    if not -size <= place < size:
        raise IndexError(blame(f"`index` must lie in [{-size}, {size}), but got {place}"))
    cuts = replaced([None] * x.spec.rank, along, place % size)
    return ops.set_slice(x, ops.cast(values, x.spec.dtype), cuts)
