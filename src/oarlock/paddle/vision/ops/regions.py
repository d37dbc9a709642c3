"""Pooling of the features inside boxes, to [boxes, channels, height, width].

`boxes_num` says how many boxes each image has, and `spatial_scale` turns their corners into places
on the feature map.
"""

from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.dim import Dim, may_equal, product
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import uncast
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import along_axis, counting, positive_per_axis, with_rank
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.vision.ops.boxes import PACKAGE, box_rows, image_of_each

__all__ = ["PSRoIPool", "RoIAlign", "RoIPool", "psroi_pool", "roi_align", "roi_pool"]

_MOST_SAMPLES = 1024  # along one side of one cell
_Taps = tuple[Tensor, Tensor]
"""Along one axis, places and weights [taps, boxes, cells]. The place -1 is passed over."""


class _Side(NamedTuple):
    """The boxes along one axis: their ends as [boxes, 1], and the sizes of the result and map."""

    low: Tensor
    high: Tensor
    cells: int
    extent: Dim


def _regions(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, scale: float
) -> tuple[Tensor, list[_Side]]:
    """Each box's image, and the boxes' vertical and horizontal sides."""
    batch, _, *extents = checks.floats(with_rank(x, 4)).spec.shape
    rows = ops.cast(box_rows(boxes, "boxes"), x.spec.dtype.widened)
    require_shape(args.tensor(boxes_num, "boxes_num").spec, (batch,), "boxes_num")
    is_wild = ops.logical_not(ops.absolute(rows * scale) < 2.0**31)
    ops.refuse_any(is_wild, "`boxes` times `spatial_scale` must be finite and under 2**31")
    axes = zip((1, 0), positive_per_axis(output_size, "output_size"), extents, strict=True)
    sides = [
        _Side(ops.narrow(rows, 1, at, 1), ops.narrow(rows, 1, at + 2, 1), cells, extent)
        for at, cells, extent in axes
    ]
    return image_of_each(boxes, boxes_num, "boxes_num"), sides


def _largest(values: Tensor) -> int:
    """The number of taps that every box fits in. It is a size, so it has to be read."""
    if values.spec.size == 0:
        return 1
    most = ops.reduce_max(values, tuple(range(values.spec.rank)))
    return max(int(args.values_of(most).item()), 1)


def _rounded(values: Tensor) -> Tensor:
    """C's `round`, in which halves go away from 0."""
    return ops.copysign(ops.floor(ops.absolute(values) + 0.5), values)


def _inside(places: Tensor, side: _Side) -> Tensor:
    return ops.cast(ops.clip(places, 0, ops.size_of(side.extent)), int64)


def _blended(features: Tensor, origins: Tensor, sides: list[_Side], taps: list[_Taps]) -> Tensor:
    """Weighted sums of the pixels of `features` [*planes, height, width, channels].

    `origins` numbers the plane of each cell, and broadcasts to [boxes, rows, columns].
    """
    (rows, row_weights), (columns, column_weights) = taps
    (tall, count, height), (wide, _, width) = rows.spec.shape, columns.spec.shape
    down, across = (tall, 1, count, height, 1), (1, wide, count, 1, width)
    rows, columns = ops.reshape(rows, down), ops.reshape(columns, across)
    flat = (origins * ops.size_of(sides[0].extent) + rows) * ops.size_of(sides[1].extent) + columns
    places = ops.where(ops.logical_and(rows >= 0, columns >= 0), flat, -1)
    weights = ops.reshape(row_weights, down) * ops.reshape(column_weights, across)
    *pixels, channels = features.spec.shape
    source, tables = (1, 1, product(pixels), channels), (1, tall * wide, count * height * width)
    sums = ops.blend(
        ops.reshape(ops.contiguous(features), source),
        ops.reshape(places, tables),
        ops.reshape(weights, tables),
    )
    return ops.copy(
        ops.transpose(ops.reshape(sums, (count, height, width, channels)), (0, 3, 1, 2))
    )


def _bilinear_taps(side: _Side, scale: float, sampling_ratio: int, aligned: bool) -> _Taps:
    dtype, like = side.low.spec.dtype, side.low
    start, end = (each * scale - 0.5 * aligned for each in (side.low, side.high))
    step = (end - start if aligned else ops.maximum(end - start, ops.size_of(1))) / side.cells
    samples = (
        ops.ceil(step)
        if sampling_ratio <= 0
        else ops.full((), sampling_ratio, dtype, like.spec.device)
    )
    most = _largest(samples) if sampling_ratio <= 0 else sampling_ratio
    if most > _MOST_SAMPLES:
        wanted = f"need at most {_MOST_SAMPLES} samples along a cell"
        raise ValueError(blame(f"`boxes` and `sampling_ratio` must {wanted}, but got {most}"))
    turn = along_axis(counting(most, dtype, like), 0, 3)
    places = start + step * (counting(side.cells, dtype, like) + (turn + 0.5) / samples)
    is_near = ops.logical_and(places >= -1, places <= ops.size_of(side.extent))
    is_used, last = ops.logical_and(is_near, turn < samples), ops.size_of(side.extent - 1)
    places = ops.minimum(ops.relu(ops.where(samples > 0, places, 0)), last)
    low, count = ops.floor(places), ops.maximum(samples, ops.size_of(1))
    if sampling_ratio > 0:
        pixels = ops.concat([low, low + 1], 0)
        shares = ops.concat(
            [ops.where(is_used, each, 0) for each in (low + 1 - places, places - low)], 0
        )
    else:  # the samples lie at most a pixel apart, so listing the pixels halves the taps
        pixels = ops.narrow(low, 0, 0, 1) + along_axis(counting(most + 1, dtype, like), 0, 3)
        distance = ops.absolute(ops.reshape(pixels, (most + 1, 1, *pixels.spec.shape[1:])) - places)
        shares = ops.reduce_sum(ops.where(is_used, ops.relu(1 - distance), 0), (1,))
    return ops.where(shares > 0, ops.cast(pixels, int64), -1), shares / count


@public(PACKAGE)
@uncast
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Each cell is the mean of `sampling_ratio` squared bilinear samples, or of about one a pixel.

    With `aligned`, a pixel's value lies at its centre.
    """
    scale = checks.real(spatial_scale, "spatial_scale")
    images, sides = _regions(x, boxes, boxes_num, output_size, scale)
    ratio = args.integer(sampling_ratio, "sampling_ratio")
    taps = [_bilinear_taps(side, scale, ratio, bool(aligned)) for side in sides]
    return _blended(ops.transpose(x, (0, 2, 3, 1)), along_axis(images, 0, 3), sides, taps)


def _mean_taps(side: _Side, scale: float) -> _Taps:
    start, end = _rounded(side.low) * scale, (_rounded(side.high) + 1) * scale
    step = ops.maximum(end - start, ops.as_operand(0.1)) / side.cells
    cell = counting(side.cells, start.spec.dtype, start)
    first = _inside(ops.floor(cell * step + start), side)
    lengths = _inside(ops.ceil((cell + 1) * step + start), side) - first
    turn = along_axis(counting(_largest(lengths), int64, start), 0, 3)
    places = ops.where(turn < lengths, first + turn, -1)
    shares = 1 / ops.cast(ops.maximum(lengths, ops.size_of(1)), start.spec.dtype)
    return places, ops.broadcast_to(shares, places.spec.shape)


@public(PACKAGE)
@uncast
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """R-FCN's position-sensitive pooling: each cell averages over channels of its own."""
    scale = checks.real(spatial_scale, "spatial_scale")
    images, sides = _regions(x, boxes, boxes_num, output_size, scale)
    (batch, channels, *extents), cells = x.spec.shape, sides[0].cells * sides[1].cells
    if not may_equal(channels // cells * cells, channels):
        wanted = f"a multiple of {cells} channels, for `output_size`"
        raise ValueError(blame(f"`x` must have {wanted}, but got shape {list(x.spec.shape)}"))
    features = ops.transpose(
        ops.reshape(x, (batch, channels // cells, cells, *extents)), (0, 2, 3, 4, 1)
    )
    origins = along_axis(images, 0, 3) * cells + ops.numbering(
        (sides[0].cells, sides[1].cells), x.spec.device
    )
    return _blended(features, origins, sides, [_mean_taps(side, scale) for side in sides])


def _span_table(side: _Side, scale: float) -> tuple[Tensor, int]:
    start, end = _rounded(side.low * scale), _rounded(side.high * scale)
    step = ops.maximum(end - start + 1, ops.size_of(1)) / side.cells
    cell = counting(side.cells, start.spec.dtype, start)
    first = _inside(ops.floor(cell * step) + start, side)
    last = _inside(ops.ceil((cell + 1) * step) + start, side)
    table = ops.reshape(ops.concat([first, last], 1), (start.spec.shape[0], 2, side.cells))
    return table, _largest(last - first)


@public(PACKAGE)
@uncast
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Each cell is the maximum of the whole pixels that it touches, or 0 outside the map."""
    scale = checks.real(spatial_scale, "spatial_scale")
    images, sides = _regions(x, boxes, boxes_num, output_size, scale)
    tables, reach = zip(*[_span_table(side, scale) for side in sides], strict=True)
    position = ops.span_argmax(detached(x), images, tables, reach)
    _, channels, height, width = x.spec.shape
    planes = along_axis(images, 0, 4) * ops.size_of(channels) + along_axis(
        counting(channels, int64, x), 1, 4
    )
    flat = ops.where(position < 0, -1, planes * ops.size_of(height * width) + position)
    everything, index = ops.reshape(x, (x.spec.size,)), ops.reshape(flat, (flat.spec.size,))
    return ops.reshape(ops.take_along(everything, index, 0, lenient=True), flat.spec.shape)


class _RegionPool(Layer):
    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale


@public(PACKAGE)
class RoIAlign(_RegionPool):
    """`roi_align` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, -1, aligned)


@public(PACKAGE)
class RoIPool(_RegionPool):
    """`roi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)

    def extra_repr(self) -> str:
        return described(output_size=self._output_size, spatial_scale=self._spatial_scale)


@public(PACKAGE)
class PSRoIPool(Layer):
    """`psroi_pool` as a layer."""

    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)
