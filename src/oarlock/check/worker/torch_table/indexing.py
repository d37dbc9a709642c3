"""Reading and writing chosen elements: subscripts, slices, gathers and scatters."""

import math
from typing import Any

import torch
from torch import Tensor

from .entries import Family, require
from .values import Axes, like, listed, number, single

paddle = Family()
method = Family("Tensor.")
operators = Family("Tensor.", by_position=True)


def _subscript_part(part: Any) -> Any:
    if isinstance(part, slice):
        return slice(number(part.start), number(part.stop), number(part.step))
    if isinstance(part, list | tuple):
        if any(isinstance(item, Tensor) for item in part):
            return torch.stack([torch.as_tensor(item) for item in part])
        return torch.tensor(part, dtype=None if part else torch.int64)
    return part.long() if isinstance(part, Tensor) and part.dtype != torch.bool else part


def _axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis or isinstance(part, bool):
        return 0
    return int(part.ndim) if isinstance(part, Tensor) and part.dtype == torch.bool else 1


def _subscript(x: Tensor, item: Any) -> tuple[Tensor, tuple[Any, ...]]:
    """`x` and its subscript, with falling slices turned into rising ones on flipped axes."""
    parts = [_subscript_part(part) for part in (item if isinstance(item, tuple) else (item,))]
    axis = 0
    for position, part in enumerate(parts):
        if part is Ellipsis:
            axis += x.ndim - sum(map(_axes_taken, parts))
        elif isinstance(part, slice) and (part.step or 1) < 0:
            last = x.shape[axis] - 1
            start, stop, step = part.indices(last + 1)
            x, parts[position] = x.flip(axis), slice(last - start, last - stop, -step)
        axis += _axes_taken(part)
    return x, tuple(parts)


@operators
def __getitem__(x: Tensor, item: Any) -> Tensor:
    source, parts = _subscript(x, item)
    return source[parts]


@operators
def __setitem__(x: Tensor, item: Any, value: Any) -> Tensor:
    places = __getitem__(_positions(x), item)
    values = like(value, x)
    while values.ndim > places.ndim and values.shape[0] == 1:
        values = values[0]
    return _written(x, places, values)


def _positions(x: Tensor) -> Tensor:
    """Each element's place in the flattened tensor."""
    return torch.arange(x.numel()).reshape(x.shape)


def _written(x: Tensor, places: Tensor, values: Tensor) -> Tensor:
    """The last write to a place wins. torch's own would give each of them a gradient."""
    spread = values.expand(places.shape).flatten()
    writes = x.numel() + torch.arange(len(spread))
    sources = torch.arange(x.numel()).scatter_reduce(0, places.flatten(), writes, "amax")
    return torch.cat([x.flatten(), spread])[sources].reshape(x.shape)


def _slices(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any = None) -> tuple[Any, ...]:
    parts = [slice(None)] * x.ndim
    steps = [1] * len(axes) if strides is None else listed(strides)
    for axis, *bounds in zip(axes, listed(starts), listed(ends), steps, strict=True):
        parts[axis] = slice(*bounds)
    return tuple(parts)


@paddle
def crop(x: Tensor, shape: list[int] | None, offsets: list[int] | None) -> Tensor:
    starts = offsets or [0] * x.ndim
    for axis, (start, size) in enumerate(zip(starts, shape or x.shape, strict=True)):
        x = x.narrow(axis, start, x.shape[axis] - start if size == -1 else size)
    return x


@paddle
def gather(x: Tensor, index: Tensor, axis: Axes) -> Tensor:
    require(isinstance(index, Tensor), "torch's order of arguments")
    dim = single(axis, 0)
    picked = x.index_select(dim, index.flatten())
    return picked.squeeze(dim) if index.ndim == 0 else picked


@paddle
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    if index.shape[-1] == 0:
        return x.expand(*index.shape[:-1], *x.shape)
    return x[index.long().unbind(-1)]


@paddle
def scatter(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool) -> Tensor:
    """Without `overwrite`, a chosen row becomes the sum of its updates alone."""
    require(isinstance(index, Tensor), "torch's order of arguments")
    rows = index.flatten().long()
    values = updates.reshape(1, *x.shape[1:]) if index.ndim == 0 else updates[: len(rows)]
    if overwrite:
        return _written(x, _positions(x)[rows], values)
    return x.index_fill(0, rows, 0).index_put((rows,), values, accumulate=True)


@paddle
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    places = gather_nd(_positions(x), index).flatten()
    return x.flatten().index_add(0, places, updates.flatten()).reshape(x.shape)


@paddle
def take(x: Tensor, index: Tensor, mode: str) -> Tensor:
    if mode == "wrap":
        index = index % x.numel()
    elif mode == "clip":
        index = index.clamp(0, x.numel() - 1)
    return x.take(index.long())


def _along(arr: Tensor, indices: Tensor, axis: int, broadcast: bool) -> Tensor:
    """Indices counted from the front, and spread over the other axes of `arr`."""
    length = arr.shape[axis] if arr.ndim else 1
    indices = torch.where(indices < 0, indices + length, indices).long()
    if not (broadcast and arr.ndim):
        return indices
    sizes = list(arr.shape)
    sizes[axis] = 1
    return indices.expand(torch.broadcast_shapes(sizes, indices.shape))


@paddle
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool) -> Tensor:
    places = _along(arr, indices, axis, broadcast)
    if broadcast and arr.ndim:
        sizes = list(places.shape)
        sizes[axis] = -1
        arr = arr.expand(sizes)
    return arr.gather(axis, places)


_SCATTER_REDUCTIONS = {"add": "sum", "mul": "prod", "multiply": "prod"}


@paddle
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Any,
    axis: int,
    reduce: str,
    include_self: bool,
    broadcast: bool = True,
) -> Tensor:
    places, source = _along(arr, indices, axis, broadcast), like(values, arr)
    if broadcast or source.numel() == 1:
        source = source.expand(places.shape)
    source = source[tuple(map(slice, places.shape))]
    if reduce == "assign":
        return _written(arr, _positions(arr).gather(axis, places), source)
    reduction = _SCATTER_REDUCTIONS.get(reduce, reduce)
    return arr.scatter_reduce(axis, places, source, reduction, include_self=include_self)


@paddle
def where(condition: Tensor, x: Any, y: Any) -> Any:
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    # Paddle counts a Python float as a tensor of the default dtype.
    x, y = (
        each.float() if isinstance(other, float) and _is_narrow(each) else each
        for each, other in ((x, y), (y, x))
    )
    return torch.where(condition.bool(), x, y)


def _is_narrow(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and value.itemsize < 4


@paddle
def nonzero(x: Tensor, as_tuple: bool) -> Any:
    return torch.nonzero(x, as_tuple=as_tuple)


@paddle
def shard_index(x: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Any:
    width = math.ceil(index_num / nshards)
    return torch.where(x // width == shard_id, x % width, ignore_value)


@method
def fill_diagonal_(x: Tensor, value: float, offset: int, wrap: bool) -> Tensor:
    if offset == 0:
        return x.clone().fill_diagonal_(like(value, x).item(), wrap)
    require(x.ndim == 2 and not wrap, "an `offset` with `wrap` or above two axes")
    # Paddle moves the main diagonal sideways, so it stays in the rows that it had.
    return _written(x, _positions(x)[: x.shape[1]].diagonal(offset), like(value, x))


method.define(
    fill_diagonal_tensor=lambda x, y, offset, dim1, dim2: _written(
        x, _positions(x).diagonal(offset, dim1, dim2), y
    ),
)
paddle.define(
    slice=lambda x, axes, starts, ends: x[_slices(x, axes, starts, ends)],
    strided_slice=lambda x, axes, starts, ends, strides: __getitem__(
        x, _slices(x, axes, starts, ends, strides)
    ),
    slice_scatter=lambda x, value, axes, starts, ends, strides: __setitem__(
        x, _slices(x, axes, starts, ends, strides), value
    ),
    select_scatter=lambda x, values, axis, index: _written(
        x, _positions(x).select(axis, index), like(values, x)
    ),
    diagonal_scatter=lambda x, y, offset, axis1, axis2: _written(
        x, _positions(x).diagonal(offset, axis1, axis2), y
    ),
    narrow=lambda x, dim, start, length: x.narrow(dim, number(start), length),
    argwhere=lambda x: torch.argwhere(x),
    index_select=lambda x, index, axis: x.index_select(axis, index.flatten()),
    index_sample=lambda x, index: x.gather(1, index.long()),
    index_add=lambda x, index, axis, value, alpha=1: x.index_add(axis, index, value, alpha=alpha),
    index_fill=lambda x, index, axis, value: x.index_fill(
        axis, index.long().flatten(), like(value, x)
    ),
    index_put=lambda x, indices, value, accumulate: x.index_put(tuple(indices), value, accumulate),
    masked_select=lambda x, mask: x.masked_select(mask),
    masked_fill=lambda x, mask, value: torch.where(mask.bool(), like(value, x), x),
    masked_scatter=lambda x, mask, value: x.masked_scatter(mask, value),
    multiplex=lambda inputs, index: torch.stack(inputs)[index.flatten(), torch.arange(len(index))],
    scatter_nd=lambda index, updates, shape: scatter_nd_add(
        updates.new_zeros(shape), index, updates
    ),
    scatter_add=lambda x, dim, index, src: put_along_axis(x, index, src, dim, "add", True, False),
    scatter_reduce=lambda x, dim, index, src, reduce, include_self: put_along_axis(
        x, index, src, dim, reduce, include_self, False
    ),
)
paddle.alias(take_along_dim="take_along_axis")
