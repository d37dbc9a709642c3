"""Depthwise convolution of channels-last images, with the vectors over the channels.

    for each item (a row of the result):
        for each tile of pixels:
            list the address of each input pixel under the tile, or of zeros if it is padding
            for each vector of channels:
                for each row of the window:
                    load each pixel once, and add it to every total that it reaches
        call the epilogue on the row

So padding needs no copy, and the edges need no code of their own.
"""

import functools
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.templates.shared.finishing import Finisher, Finishing
from oarlock.backends.cpu.templates.shared.staging import copied, same_layout
from oarlock.codegen import jit
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import DType, int64
from oarlock.core.spec import Spec, channels_last
from oarlock.ops.convolution import Conv
from oarlock.ops.windows import Window

_TILE = 8
_MOST_CHANNELS = 1 << 16  # of which the scratch memory holds one pixel of zeros
_MOST_TAPS = 32  # along an axis
_ADDRESS_LANES = 4

_Size = TypeVar("_Size", int, Value)


class _Sizes(NamedTuple, Generic[_Size]):
    channels: _Size
    height: _Size
    width: _Size
    batch_stride: _Size
    row_stride: _Size
    pixel_stride: _Size
    result_height: _Size
    result_width: _Size
    window_rows: _Size
    row_step: _Size
    row_dilation: _Size
    top_padding: _Size
    left_padding: _Size
    has_bias: _Size
    epilogue: _Size


def suits(op: Conv, specs: Sequence[Any], result: Any) -> bool:
    x = specs[0]
    return (
        op.groups == x.shape[1] == result.shape[1]
        and host_target().lanes(x.dtype) <= op.groups <= _MOST_CHANNELS
        and len(op.windows) <= 2
        and all(max(window.span, window.stride) <= _MOST_TAPS for window in op.windows)
        and x.dtype is x.dtype.widened
        and same_layout(result, channels_last(result))
    )


def depthwise_last(op: Conv, specs: Sequence[Any], result: Any, finishing: Finishing) -> Launch:
    x, weight, *bias = specs
    stages = new_stages()
    image: Any = x if x.strides[1] == 1 else channels_last(x)
    by_tap = weight.strided(weight.shape, (1, *channels_last(_as_image(weight)).strides[1:]))
    wanted = [image, by_tap, *map(Spec.dense, bias)]
    operands = [
        copied(stages, at, *pair) for at, pair in enumerate(zip(specs, wanted, strict=True))
    ]
    down, across = (Window(1), *op.windows)[-2:]
    result_height, result_width = (1, *result.shape[2:])[-2:]
    height, width = (1, *x.shape[2:])[-2:]
    row_stride, pixel_stride = (0, *image.strides[2:])[-2:]
    sizes = _Sizes(
        op.groups, height, width, image.strides[0], row_stride, pixel_stride,
        result_height, result_width, down.size, down.stride, down.dilation, down.before,
        across.before, len(bias), finishing.kernel,
    )  # fmt: skip
    own = finishing.buffers(len(specs))
    launch = finishing.bind(
        _compiled(x.dtype, across.size, across.stride, across.dilation),
        [0, 1, len(specs) - 1, *own],
        sizes,
        x.shape[0] * result_height,
        result.size * (down.size * across.size + 8) / 4,
    )
    stages.add(launch, *operands, *own)
    return stages


def _as_image(weight: Spec) -> Spec:
    return weight.dense((1, weight.shape[0], *weight.shape[2:]))


@functools.cache
def _compiled(dtype: DType, size: int, stride: int, dilation: int) -> int:
    window = Window(size, stride, dilation=dilation)
    return jit.load_built(depthwise_last_kernel, dtype, window, host_target())


def depthwise_last_kernel(dtype: DType, across: Window, target: Target) -> KernelFunction:
    """Its buffers are the image, the weights as [taps][channels], the bias and the result."""
    f, lanes = KernelFunction(), target.lanes(dtype)
    sizes = _Sizes(*map(f.size, range(len(_Sizes._fields))))
    x, weights, bias, result = (f.buffer(at, dtype) for at in range(4))
    finish = Finisher(f, sizes.epilogue, 3, sizes.channels)
    span = (_TILE - 1) * across.stride + across.span
    advance = _TILE * across.stride
    listed = -(-span // _ADDRESS_LANES) * _ADDRESS_LANES
    addresses = f.scratch.to(int64)
    zeros = (addresses + listed * _MOST_TAPS).to(dtype)
    for channel in f.range(0, sizes.channels, lanes):
        (zeros + channel).store(f.constant(0, dtype, lanes))
    initial = bias.where(sizes.has_bias.differs(0), zeros)

    def list_addresses(image: Pointer, top: Value, left: Value) -> None:
        for part in range(0, listed, _ADDRESS_LANES):
            columns = f.lane_numbers(_ADDRESS_LANES) + (left + part)
            is_inside = (columns >= 0) & (columns < sizes.width)
            step = sizes.pixel_stride * dtype.itemsize
            offsets = f.vector([(left + (part + at)) * step for at in range(_ADDRESS_LANES)])
            for tap_row in f.range(0, sizes.window_rows):
                row = top + tap_row * sizes.row_dilation
                is_there = is_inside & ((row >= 0) & (row < sizes.height))
                pixels = offsets + (image + row * sizes.row_stride).address()
                chosen = is_there.select(pixels, zeros.address())
                (addresses + (tap_row * listed + part)).store(chosen)

    def convolve(channel: Value) -> list[Value]:
        totals = [Variable((initial + channel).load(lanes)) for _ in range(_TILE)]
        for tap_row in f.range(0, sizes.window_rows):
            pixels, first = addresses + tap_row * listed, tap_row * across.size
            taps = [
                (weights + ((first + tap) * sizes.channels + channel)).load(lanes)
                for tap in range(across.size)
            ]
            # Each vector of channels fetches its share of the next tile's part of this row.
            coming = (pixels + (span - 1)).load_pointer(dtype) + channel * advance
            for offset in range(0, advance * lanes, 64 // dtype.itemsize):
                (coming + (sizes.channels + offset)).prefetch()
            for place, reached in _reached_from(across).items():
                pixel = ((pixels + place).load_pointer(dtype) + channel).load(lanes)
                for step, tap in reached:
                    totals[step].value = pixel.multiply_add(taps[tap], totals[step].value)
        return [total.value for total in totals]

    for item in f.range(f.first, f.last):
        image = x + item // sizes.result_height * sizes.batch_stride
        top = item % sizes.result_height * sizes.row_step - sizes.top_padding
        first_pixel = item * sizes.result_width
        for start in f.range(0, sizes.result_width, _TILE):
            list_addresses(image, top, start * across.stride - sizes.left_padding)
            last = sizes.result_width - 1 - start
            goal = result + (first_pixel + start) * sizes.channels
            goals = [goal + last.minimum(step) * sizes.channels for step in range(_TILE)]
            for next_channel in f.range(0, sizes.channels, lanes):
                channel = next_channel.minimum(sizes.channels - lanes)  # the last one may overlap
                # Steps past the row's end share the last pixel's place, so it is stored after them.
                for place, total in reversed(list(zip(goals, convolve(channel), strict=True))):
                    (place + channel).store(total)
        finish(first_pixel, first_pixel + sizes.result_width, 0, sizes.channels)
    return f


def _reached_from(window: Window) -> dict[int, list[tuple[int, int]]]:
    """For each input pixel under a tile, the steps that read it, each with its tap."""
    reached: dict[int, list[tuple[int, int]]] = {}
    for step in range(_TILE):
        for tap in range(window.size):
            reached.setdefault(step * window.stride + tap * window.dilation, []).append((step, tap))
    return dict(sorted(reached.items()))
