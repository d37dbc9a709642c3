"""Views: the same memory under another shape."""

import functools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from oarlock import ops
from oarlock.backends.api import backend
from oarlock.core.dim import Shape, UndecidedError, known_less, may_equal, product
from oarlock.core.dtype import DType, int32
from oarlock.core.errors import blame
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Tensor, from_array, wrap
from oarlock.core.tracing import OpenSize, UntraceableError, no_values, tracer
from oarlock.ops.rules import require_axes
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, DTypeLike, IntsLike
from oarlock.paddle._public import INPUT, INPUT_DIM, attach, public, spread_sizes
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "flatten", "flatten_", "moveaxis", "permute", "rank",
    "ravel", "reshape", "reshape_", "squeeze", "squeeze_", "swapaxes", "swapdims", "t", "t_",
    "transpose", "transpose_", "unflatten", "unsqueeze", "unsqueeze_", "view", "view_as",
]  # fmt: skip

_remembered = functools.lru_cache(maxsize=4096)


@_remembered
def _resolved(old: tuple[int, ...], wanted: tuple[int, ...]) -> tuple[int, ...]:
    """A shape with its 0s, which copy the old size unless that shape is empty, and its -1."""
    if wanted.count(-1) > 1 or any(known_less(size, -1) for size in wanted):
        raise ValueError(blame(f"`shape` may hold one -1 and no less, but got {list(wanted)}"))
    sizes = list(wanted)
    if 0 not in old:
        sizes[: len(old)] = [kept if n == 0 else n for n, kept in zip(wanted, old, strict=False)]
    if -1 in sizes:
        # Empty shapes with as many 0s are matched by their other sizes.
        matched = sizes.count(0) == old.count(0)
        total, known = (math.prod(n for n in s if n != 0 or not matched) for s in (old, sizes))
        if known == 0 or not may_equal(total // -known * -known, total):
            problem = f"`shape` must hold the elements of shape {list(old)}, but got {list(wanted)}"
            raise ValueError(blame(problem))
        if not isinstance(known, int) and total // -known * -known != total:
            raise UndecidedError(f"whether {-known} is 0 is not known until run time")
        sizes[sizes.index(-1)] = total // -known
    return tuple(sizes)


def late_shape(rule: Callable[[Any, Any], Any], old: Shape, shape: Any) -> Shape:
    """`rule(old, shape)`, for a `shape` that a graph only knows when it runs."""
    given = [shape] if not isinstance(shape, list | tuple) else list(shape)
    given = [each.dim if isinstance(each, OpenSize) else each for each in given]
    if isinstance(shape, Tensor):
        return args.late_sizes(rule, (old, shape), len(flatten(shape)))
    late = args.late_sizes(rule, (old, given), len(given))
    return tuple([n if type(n) is int and n > 0 else s for n, s in zip(given, late, strict=True)])


def _resolved_at_run(old: tuple[int, ...], shape: Any) -> tuple[int, ...]:
    return _resolved(old, args.integers(shape, "shape"))


@public(method=True, twin="view", aliases=INPUT)
def reshape(x: Tensor = REQUIRED, shape: Any = REQUIRED, name: Any = None, *more: int) -> Tensor:
    """`x` in another shape, where -1 is inferred and 0 keeps a size. A view where possible."""
    if name is not None and isinstance(shape, int):  # reshape(x, 2, 3)
        shape = shape, name, *more
    old = args.tensor(x, "x").spec.shape
    try:
        return ops.reshape(x, _resolved(old, args.integers(shape, "shape")))
    except (UndecidedError, UntraceableError):
        return ops.reshape(x, late_shape(_resolved_at_run, old, shape))


@public(
    method=True,
    aliases={"size": "shape_or_dtype", "dtype": "shape_or_dtype"},
    respell=spread_sizes(1),
)
def view(x: Tensor, shape_or_dtype: IntsLike | DTypeLike, name: str | None = None) -> Tensor:
    """The memory of `x` in another shape, or its bits as another dtype. It never copies."""
    spec = args.tensor(x, "x").spec
    if isinstance(shape_or_dtype, DType | str | np.dtype | type):
        return _reinterpreted(x, args.dtype(shape_or_dtype))
    shape = _resolved(spec.shape, args.integers(shape_or_dtype, "shape"))
    result = ops.reshape(x, shape)
    if result.aliases is not x.aliases:
        got = f"strides {list(spec.strides)}; use reshape, which can copy"
        raise ValueError(blame(f"`x` must allow a view of shape {list(shape)}, but has {got}"))
    return result


@public(method=True)
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """The memory of `x` in the shape of `other`."""
    return view(x, args.tensor(other, "other").spec.shape)


def _bits_on_host(x: Tensor, dtype: DType) -> Tensor | None:
    try:
        bits = args.values_of(x).view(dtype.numpy)
    except ValueError:
        return None
    result = from_array(bits)
    return result if result.buffer is bits else None


def _bits_on_device(x: Tensor, dtype: DType) -> Tensor | None:
    if tracer() is not None:
        no_values()
    shape, strides = args.sizes_of(x), args.integers(x.spec.strides, "strides")
    old, new = x.spec.dtype.itemsize, dtype.itemsize
    if old != new:
        if not shape or (strides[-1] != 1 and shape[-1] > 1):
            return None
        distances = [shape[-1] * old, x.offset, *[step * old for step in strides[:-1]]]
        if any(distance % new for distance in distances):
            return None
        shape = *shape[:-1], shape[-1] * old // new
        strides = *[step * old // new for step in strides[:-1]], 1
    spec = Spec(shape, dtype, x.spec.device, strides)
    return wrap(backend(spec.device).view(x.buffer, spec, 0), spec)


def _reinterpreted(x: Tensor, dtype: DType) -> Tensor:
    if dtype is x.spec.dtype:
        return ops.reshape(x, x.spec.shape)
    is_plain = x.spec.device == CPU and not x.spec.may_overlap()  # `from_array` copies overlaps
    result = (_bits_on_host if is_plain else _bits_on_device)(x, dtype)
    if result is None:
        wanted = f"a dense last axis that holds whole, aligned {dtype.label} elements"
        raise ValueError(blame(f"`x` must have {wanted}, but got {x.spec}"))
    result.aliases = x.shared_aliases()
    return result


@public(
    method=True,
    twin="view",
    aliases={"input": "x", "start_dim": "start_axis", "end_dim": "stop_axis"},
)
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """`x` with the axes from `start_axis` to `stop_axis` merged into one."""
    shape = args.tensor(x, "x").spec.shape
    first = args.axis(start_axis, len(shape), "start_axis")
    last = args.axis(stop_axis, len(shape), "stop_axis")
    if first > last:
        raise ValueError(blame(f"`start_axis` must not follow `stop_axis`, but {first} > {last}"))
    return ops.reshape(x, (*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :]))


@public(method=True)
def ravel(input: Tensor) -> Tensor:
    """`input` as a vector."""
    return flatten(args.tensor(input, "input"))


@public(method=True, aliases=INPUT_DIM | {"sizes": "shape"})
def unflatten(x: Tensor, axis: int, shape: IntsLike, name: str | None = None) -> Tensor:
    """`x` with one axis split into axes of the given sizes, one of which may be -1."""
    along, old = args.axis_of(x, axis, error=AssertionError), x.spec.shape
    sizes = _resolved(old[along : along + 1], args.integers(shape, "shape"))
    return ops.reshape(x, (*old[:along], *sizes, *old[along + 1 :]))


def with_rank(x: Tensor, least: int) -> Tensor:
    """`x` with axes of size 1 added: the second goes in front, and the third behind."""
    shape = x.spec.shape
    if len(shape) >= least:
        return x
    return ops.reshape(x, (1,) * (min(least, 2) - len(shape)) + shape + (1,) * (least - 2))


def _each_with_rank(inputs: Any, least: int) -> Any:
    listed = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], list | tuple) else ()
    given = listed if any(isinstance(each, Tensor) for each in listed) else inputs
    results = [with_rank(x if isinstance(x, Tensor) else to_tensor(x), least) for x in given]
    return results[0] if len(results) == 1 else results


@public(method=True)
def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Each input as a tensor of one axis or more."""
    return _each_with_rank(inputs, 1)


@public(method=True)
def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Each input as a tensor of two axes or more. A vector becomes a row."""
    return _each_with_rank(inputs, 2)


@public(method=True)
def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Each input as a tensor of three axes or more. A matrix gains a last axis."""
    return _each_with_rank(inputs, 3)


@public(method=True)
def rank(input: Tensor) -> Tensor:
    """The number of axes, as a 0-D tensor."""
    return ops.full((), args.tensor(input, "input").spec.rank, int32)


@public(method=True, twin="view", aliases=INPUT_DIM)
def squeeze(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """`x` without the axes of size 1: all of them, or those among `axis`."""
    shape = args.tensor(x, "x").spec.shape
    try:
        axes = args.axes(axis, len(shape))
    except UntraceableError:  # as in Paddle, a graph takes each of these axes to go
        rank = len(shape) - (
            len(flatten(axis)) if isinstance(axis, Tensor) else len(cast(Any, axis))
        )
        return ops.reshape(x, args.late_sizes(_squeezed_at_run, (shape, axis), rank))
    if x.spec.is_symbolic:
        shape = _as_squeezed(shape, axes, axis is not None)
    return ops.reshape(x, tuple([n for at, n in enumerate(shape) if n != 1 or at not in axes]))


def _squeezed_at_run(shape: tuple[int, ...], axis: Any) -> list[int]:
    axes = args.axes(axis, len(shape))
    if [shape[at] for at in set(axes)] != [1] * len(axes):
        wanted = f"name distinct axes of size 1 in shape {list(shape)}"
        raise ValueError(blame(f"in a graph, a tensor `axis` must {wanted}, but got {list(axes)}"))
    return [size for at, size in enumerate(shape) if at not in axes]


def _as_squeezed(shape: Shape, axes: tuple[int, ...], are_named: bool) -> Shape:
    """As in Paddle, a Program or a file takes an open size to be 1 just if its axis is named."""
    trace, doubtful = tracer(), [at for at in axes if shape[at] != 1 and may_equal(shape[at], 1)]
    if doubtful and trace is not None and trace.is_function and not trace.may_be_saved:
        raise UndecidedError(f"whether {shape[doubtful[0]]} is 1 is not known until run time")
    return tuple([1 if are_named and at in doubtful else n for at, n in enumerate(shape)])


@public(method=True, twin="view", aliases=INPUT_DIM)
def unsqueeze(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """`x` with an axis of size 1 inserted at each of `axis` in turn."""
    shape = list(args.tensor(x, "x").spec.shape)
    for each in args.integers(axis, "axis"):
        shape.insert(args.axis(each, len(shape) + 1), 1)
    return ops.reshape(x, tuple(shape))


@_remembered
def _permutation(rank: int, perm: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([args.axis(each, rank, "perm") for each in perm])


def swapping(rank: int, first: Any, second: Any) -> tuple[int, ...]:
    a, b = args.axis(first, rank, "dim0", IndexError), args.axis(second, rank, "dim1", IndexError)
    return tuple([b if axis == a else a if axis == b else axis for axis in range(rank)])


_SWAPPED = {"dim0": "perm", "dim1": "name", "axis0": "perm", "axis1": "name"}


@public(method=True, twin="view", aliases=INPUT | _SWAPPED)
def transpose(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """`x` with its axes in the order `perm`. `transpose(x, dim0, dim1)` swaps two of them."""
    rank = args.tensor(x, "x").spec.rank
    if name is not None and isinstance(perm, int):
        return ops.transpose(x, swapping(rank, perm, name))
    return ops.transpose(x, _permutation(rank, args.integers(perm, "perm")))


swapaxes = swapdims = transpose
attach(swapaxes=transpose, swapdims=transpose)


@public(method=True, respell=spread_sizes(1))
def permute(input: Tensor, dims: IntsLike) -> Tensor:
    """`input` with its axes in the order `dims`."""
    return transpose(args.tensor(input, "input"), args.integers(dims, "dims"))


@public(method=True)
def moveaxis(x: Tensor, source: IntsLike, destination: IntsLike, name: str | None = None) -> Tensor:
    """`x` with the axes `source` at the places `destination`, and the others in their order."""
    rank = args.tensor(x, "x").spec.rank
    moved, places = (
        [args.axis(each, rank, key, AssertionError) for each in args.integers(given, key)]
        for key, given in {"source": source, "destination": destination}.items()
    )
    if len(moved) != len(places):
        raise AssertionError(blame(f"each axis needs one place, but got {moved} and {places}"))
    for axes in (moved, places):
        require_axes(axes, x.spec)
    order = [axis for axis in range(rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return ops.transpose(x, tuple(order))


def _reversed_axes(x: Tensor) -> Tensor:
    return x if x.spec.rank < 2 else ops.transpose(x, tuple(reversed(range(x.spec.rank))))


@public(method=True, twin="view")
def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix. A vector or a 0-D tensor is its own."""
    if args.tensor(input, "input").spec.rank > 2:
        raise ValueError(blame(f"`input` must have at most 2 axes, but got {input.spec}"))
    return _reversed_axes(input)


attach(T=property(_reversed_axes))
