"""Ops that rearrange, join, split, repeat or pad."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Symbolic, maximum, product
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.formats.exported import OPEN
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import (
    Integers,
    integer,
    integers,
    integers_or_tensors,
    scalar,
    sizes,
)
from oarlock.paddle._translation.table import namesakes, row, rows
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import is_channels_last
from oarlock.paddle.nn.functional.padding import padded, pairs_of

namesakes(T, 1, ("broadcast_tensors", "meshgrid"))

rows(
    as_strided=lambda x, *, dims, stride, offset: T.as_strided(x, dims, stride, offset),
    channel_shuffle=lambda x, *, groups, data_format: F.channel_shuffle(x, groups, data_format),
    concat=lambda parts, axis: T.concat(parts, integer(axis)),
    diag=lambda x, *, offset, padding_value: T.diag(x, offset, padding_value),
    diag_embed=lambda x, *, offset, dim1, dim2: T.diag_embed(x, offset, dim1, dim2),
    diagonal=lambda x, *, offset, axis1, axis2: T.diagonal(x, offset, axis1, axis2),
    expand_as=lambda x, y, *, target_shape=(): T.expand(
        x, target_shape if y is None else y.spec.shape
    ),
    fill_diagonal=lambda x, *, value, offset, wrap: ops.copy(x).fill_diagonal_(value, offset, wrap),
    fill_diagonal_tensor=lambda x, y, *, offset, dim1, dim2: x.fill_diagonal_tensor(
        T.squeeze(y, 0) if y.spec.rank == x.spec.rank else y, offset, dim1, dim2
    ),
    flatten=lambda x, *, start_axis, stop_axis: T.flatten(x, start_axis, stop_axis),
    flip=lambda x, *, axis: T.flip(x, axis),
    pad=lambda x, value, *, paddings: padded(x, pairs_of(paddings), "constant", scalar(value)),
    pixel_shuffle=lambda x, *, upscale_factor, data_format: F.pixel_shuffle(
        x, upscale_factor, data_format
    ),
    pixel_unshuffle=lambda x, *, downscale_factor, data_format: F.pixel_unshuffle(
        x, downscale_factor, data_format
    ),
    repeat_interleave=lambda x, *, repeats, axis: T.repeat_interleave(x, repeats, axis),
    repeat_interleave_with_tensor_index=lambda x, repeats, *, axis: T.repeat_interleave(
        x, repeats, axis
    ),
    reverse=lambda x, axis: T.flip(x, integers(axis)),
    roll=lambda x, shifts, *, axis: T.roll(x, integers_or_tensors(shifts), axis or None),
    shuffle_channel=lambda x, *, group: F.channel_shuffle(x, group),
    stack=lambda parts, *, axis: T.stack(parts, axis),
    temporal_shift=lambda x, *, seg_num, shift_ratio, data_format: F.temporal_shift(
        x, seg_num, shift_ratio, data_format=data_format
    ),
    tensor_unfold=lambda x, *, axis, size, step: T.unfold(x, axis, size, step),
    tile=lambda x, times: T.tile(x, sizes(times)),
    tril=lambda x, *, diagonal: T.tril(x, diagonal),
    triu=lambda x, *, diagonal: T.triu(x, diagonal),
    unsqueeze=lambda x, axes: T.unsqueeze(x, integers(axes)),
    view_dtype=lambda x, *, dtype: T.view(ops.copy(x), dtype),
    view_shape=lambda x, *, dims: T.reshape(x, dims),
)
row("transpose", "trans_layout")(lambda x, *, perm: T.transpose(x, perm))


@row("reshape")
def _reshape(x: Tensor, shape: Integers) -> Tensor:
    try:
        wanted = integers(shape)
    except UntraceableError:
        return T.reshape(x, [*map(scalar, shape)] if isinstance(shape, list) else shape)
    old = x.spec.shape
    kept = [old[at] if size == 0 and at < len(old) else size for at, size in enumerate(wanted)]
    others = product(size for size in kept if size != -1)
    if kept.count(-1) != 1 or not isinstance(others, Symbolic):
        return T.reshape(x, wanted)
    # The function would ask on each run whether the others are 0, which cuts the graph in two.
    rest = x.spec.size // others
    rest = rest if rest * others == x.spec.size else x.spec.size // maximum(others, 1)
    return ops.reshape(x, tuple([rest if size == -1 else size for size in kept]))


@row("squeeze")
def _squeeze(x: Tensor, axes: Integers, *, declared: Any) -> Tensor:
    """Only the declared rank says whether an open size is 1."""
    shape, rank, dims = x.spec.shape, x.spec.rank, declared[0].dims
    named = {axis % max(rank, 1) for axis in integers(axes)} or set(range(rank))
    certain = {axis for axis in named if rank and shape[axis] == 1}
    possible = certain | {axis for axis in named if rank and isinstance(shape[axis], Symbolic)}
    is_kept = dims is not None and len(dims) == rank and OPEN in dims
    if possible != certain and (is_kept or dims is None or len(dims) != rank - len(possible)):
        raise UntraceableError("its number of axes depends on a size")
    return ops.reshape(x, tuple([size for at, size in enumerate(shape) if at not in possible]))


@row("expand")
def _expand(x: Tensor, shape: Integers) -> Tensor:
    wanted = sizes(shape) if isinstance(shape, list) else integers_or_tensors(shape)
    return T.expand(x, wanted)


@row("split")
def _split(x: Tensor, sections: Integers, axis: Tensor) -> list[Tensor]:
    return list(T.split(x, integers_or_tensors(sections), integer(axis)))


@row("split_with_num")
def _split_evenly(x: Tensor, axis: Tensor, *, declared: Any) -> list[Tensor]:
    return list(T.split(x, len(declared), integer(axis)))


@row("unbind", "unstack")
def _unstack(x: Tensor, *, axis: int, declared: Any) -> list[Tensor]:
    shape = list(x.spec.shape)
    shape[axis] = len(declared)
    return list(T.unbind(ops.reshape(x, tuple(shape)), axis))


@row("pad3d")
def _pad3d(
    x: Tensor, amounts: Integers, *, mode: str, pad_value: float, data_format: str
) -> Tensor:
    pairs = pairs_of(sizes(amounts))[::-1] + [(0, 0)] * is_channels_last(data_format)
    return padded(x, pairs, mode, pad_value)
