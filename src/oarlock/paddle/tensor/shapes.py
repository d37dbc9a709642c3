"""Views: the same memory under another shape."""

import functools
import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, from_array
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, DTypeLike, IntsLike
from oarlock.paddle._public import INPUT, INPUT_DIM, attach, public, respelled, spread_sizes

__all__ = [
    "flatten", "flatten_", "reshape", "reshape_", "squeeze", "squeeze_", "t", "t_", "transpose",
    "transpose_", "unsqueeze", "unsqueeze_", "view",
]  # fmt: skip

_remembered = functools.lru_cache(maxsize=4096)


@_remembered
def _resolved(old: tuple[int, ...], wanted: tuple[int, ...]) -> tuple[int, ...]:
    """A shape with its 0s, which copy the old size unless that shape is empty, and its -1."""
    if wanted.count(-1) > 1 or any(size < -1 for size in wanted):
        raise ValueError(blame(f"`shape` may hold one -1 and no less, but got {list(wanted)}"))
    sizes = list(wanted)
    if 0 not in old:
        sizes[: len(old)] = [size or kept for size, kept in zip(wanted, old, strict=False)]
    if -1 in sizes:
        # Empty shapes with as many 0s are matched by their other sizes.
        matched = sizes.count(0) == old.count(0)
        total, known = (math.prod(filter(None, s) if matched else s) for s in (old, sizes))
        if known == 0 or total % known:
            problem = f"`shape` must hold the elements of shape {list(old)}, but got {list(wanted)}"
            raise ValueError(blame(problem))
        sizes[sizes.index(-1)] = total // -known
    return tuple(sizes)


@public(method=True, twin="view", aliases=INPUT, hot=True)
def reshape(
    x: Tensor = REQUIRED, shape: Any = REQUIRED, name: Any = None, *more: int, **spelled: Any
) -> Tensor:
    """`x` in another shape, where -1 is inferred and 0 keeps a size. A view where possible."""
    if spelled:
        return respelled(reshape, locals())
    if name is not None and isinstance(shape, int):  # reshape(x, 2, 3)
        shape = shape, name, *more
    old = args.tensor(x, "x").spec.shape
    return ops.reshape(x, _resolved(old, args.integers(shape, "shape")))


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


def _reinterpreted(x: Tensor, dtype: DType) -> Tensor:
    if dtype is x.spec.dtype:
        return ops.reshape(x, x.spec.shape)
    try:
        bits = args.values_of(x).view(dtype.numpy)
    except ValueError:
        bits = None
    result = None if bits is None else from_array(bits)
    if result is None or result.buffer is not bits:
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


@public(method=True, twin="view", aliases=INPUT_DIM)
def squeeze(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """`x` without the axes of size 1: all of them, or those among `axis`."""
    shape = args.tensor(x, "x").spec.shape
    axes = args.axes(axis, len(shape))
    return ops.reshape(x, tuple([n for at, n in enumerate(shape) if n != 1 or at not in axes]))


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


def _swap(rank: int, first: Any, second: Any) -> tuple[int, ...]:
    a, b = args.axis(first, rank, "dim0", IndexError), args.axis(second, rank, "dim1", IndexError)
    return tuple([b if axis == a else a if axis == b else axis for axis in range(rank)])


@public(method=True, twin="view", aliases={"input": "x", "dim0": "perm", "dim1": "name"}, hot=True)
def transpose(
    x: Tensor = REQUIRED, perm: Any = REQUIRED, name: Any = None, **spelled: Any
) -> Tensor:
    """`x` with its axes in the order `perm`. `transpose(x, dim0, dim1)` swaps two of them."""
    if spelled:
        return respelled(transpose, locals())
    rank = args.tensor(x, "x").spec.rank
    if name is not None and isinstance(perm, int):
        return ops.transpose(x, _swap(rank, perm, name))
    return ops.transpose(x, _permutation(rank, args.integers(perm, "perm")))


def _reversed_axes(x: Tensor) -> Tensor:
    return x if x.spec.rank < 2 else ops.transpose(x, tuple(reversed(range(x.spec.rank))))


@public(method=True, twin="view")
def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix. A vector or a 0-D tensor is its own."""
    if args.tensor(input, "input").spec.rank > 2:
        raise ValueError(blame(f"`input` must have at most 2 axes, but got {input.spec}"))
    return _reversed_axes(input)


attach(T=property(_reversed_axes))
