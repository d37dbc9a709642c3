"""Moves regions of float32 images, in any layout, to and from blocks in the cache.

A block is [rows, columns, lanes], with a channel in each lane and zeros for its padding. So a
kernel that works on blocks needs no masks, wastes no lanes on narrow images, and is compiled
once for all layouts. It calls the two routines by address, which are compiled once for all kernels.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Generic, NamedTuple

from oarlock.backends.cpu.templates.shared.launching import Size, compiled
from oarlock.codegen.lowered import Function, Integer, Pointer, Value
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32

LINE = 16  # elements in a cache line
_QUAD = 4


class Images(NamedTuple, Generic[Size]):
    """The shape and strides of a buffer."""

    batch: Size
    channels: Size
    height: Size
    width: Size
    image_stride: Size
    channel_stride: Size
    row_stride: Size
    column_stride: Size


def images_of(spec: Any) -> Images[int]:
    """A sequence is an image of one row."""
    shape, strides = list(spec.shape), list(spec.strides)
    if spec.rank == 3:
        shape.insert(2, 1)
        strides.insert(2, 0)
    return Images(*shape, *strides)


class Region(NamedTuple):
    """A vector of channels over a rectangle. Any side of it may lie beyond the image."""

    image: Integer
    channel: Integer
    top: Integer
    left: Integer
    rows: Integer
    columns: Integer
    ahead: Integer
    """How many elements further on the next region lies, which is prefetched."""


class Movers(NamedTuple, Generic[Size]):
    """The routines' addresses."""

    reader: Size
    writer: Size


def movers() -> Movers[int]:
    return Movers(compiled(reader), compiled(writer))


class Blocks:
    """One buffer of a kernel, as a source or a goal of blocks."""

    def __init__(self, data: Pointer, images: Images[Value], routines: Movers[Value]) -> None:
        self.data, self.images, self._routines = data, images, routines

    def read(self, region: Region, block: Pointer) -> None:
        """Lanes past the last channel repeat it."""
        block.function.call(self._routines.reader, self.data, block, *self.images, *region)

    def write(self, region: Region, block: Pointer) -> None:
        block.function.call(self._routines.writer, self.data, block, *self.images, *region)


class _Move:
    """What both routines know: which pixels of the block are in the image, and where."""

    def __init__(self, name: str, target: Target) -> None:
        count = len(Images._fields)
        self.f = f = Function(name, 2 + count + len(Region._fields))
        data, block, *words = f.parameters
        self.images = images = Images(*words[:count])
        image, channel, top, left, self.rows, self.columns, self.ahead = words[count:]
        self.lanes, self.block = target.lanes(float32), f.pointer(block, float32)
        self.top, self.bottom = _inside(top, self.rows, images.height)
        self.left, self.right = _inside(left, self.columns, images.width)
        corner = top * images.row_stride + left * images.column_stride
        plane = image * images.image_stride + channel * images.channel_stride
        self.corner = f.pointer(data, float32) + (plane + corner)
        last = images.channels - channel - 1
        self.planes = [last.minimum(lane) * images.channel_stride for lane in range(self.lanes)]
        self.by_vectors = images.channel_stride.equals(1) & (last >= self.lanes - 1)
        is_wide = self.right - self.left >= _QUAD
        self.by_quads = images.column_stride.equals(1) & is_wide & ~self.by_vectors
        self.by_elements = ~self.by_vectors & ~self.by_quads

    def place(self, row: Value, column: Integer) -> Pointer:
        return self.block + (row * self.columns + column) * self.lanes

    def pixels(self) -> Iterator[tuple[Pointer, Pointer]]:
        """Each pixel in the image, and in the block."""
        for row in self.f.range(self.top, self.bottom):
            line = self.corner + row * self.images.row_stride
            for column in self.f.range(self.left, self.right):
                yield line + column * self.images.column_stride, self.place(row, column)

    def quads(self) -> Iterator[tuple[Pointer, Pointer]]:
        """The same for runs of four pixels. A row's last run overlaps the one before it."""
        f, ahead = self.f, self.ahead
        for row in f.range(self.top, self.bottom):
            line = self.corner + row * self.images.row_stride
            for column in f.range(self.left, self.right, LINE):
                for plane in self.planes:
                    (line + (column + ahead) + plane).prefetch()
            for step in f.range(self.left, self.right, _QUAD):
                column = step.minimum(self.right - _QUAD)
                yield line + column, self.place(row, column)


def _inside(start: Value, count: Value, extent: Value) -> tuple[Value, Value]:
    first = (-start).maximum(0).minimum(count)
    return first, (extent - start).minimum(count).maximum(first)


def reader(target: Target) -> Function:
    move = _Move("read_block", target)
    f, lanes = move.f, move.lanes
    zeros = f.constant(0, float32, lanes)
    with f.when(((move.bottom - move.top) * (move.right - move.left)) < move.rows * move.columns):
        for row in f.range(0, move.rows):
            is_inside = (row >= move.top) & (row < move.bottom)
            for column in f.range(0, is_inside.select(move.left, move.right)):
                move.place(row, column).store(zeros)
            for column in f.range(move.right, move.columns):
                move.place(row, column).store(zeros)
    with f.when(move.by_vectors):
        for pixel, place in move.pixels():
            (pixel + move.ahead).prefetch()
            place.store(pixel.load(lanes))
    with f.when(move.by_quads):
        for pixel, place in move.quads():
            runs = [(pixel + plane).load(_QUAD) for plane in move.planes]
            vectors = _swapped([_joined(runs[lane::_QUAD]) for lane in range(_QUAD)])
            for at, vector in enumerate(vectors):
                (place + at * lanes).store(vector)
    with f.when(move.by_elements):
        for pixel, place in move.pixels():
            place.store(f.vector([(pixel + plane).load() for plane in move.planes]))
    return f


def writer(target: Target) -> Function:
    """Lanes past the last channel land on it, so they go first."""
    move = _Move("write_block", target)
    f, lanes = move.f, move.lanes
    backwards = list(enumerate(move.planes))[::-1]
    with f.when(move.by_vectors):
        for pixel, place in move.pixels():
            (pixel + move.ahead).prefetch()
            pixel.store(place.load(lanes))
    with f.when(move.by_quads):
        for pixel, place in move.quads():
            vectors = _swapped([(place + column * lanes).load(lanes) for column in range(_QUAD)])
            for lane, plane in backwards:
                start = lane - lane % _QUAD
                (pixel + plane).store(vectors[lane % _QUAD].shuffle(range(start, start + _QUAD)))
    with f.when(move.by_elements):
        for pixel, place in move.pixels():
            for lane, plane in backwards:
                (pixel + plane).store((place + lane).load())
    return f


def _joined(parts: Sequence[Value]) -> Value:
    if len(parts) == 1:
        return parts[0]
    low, high = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return low.shuffle(range(2 * low.lanes), high)


def _swapped(vectors: Sequence[Value]) -> list[Value]:
    """Transposes each 4x4 square of four vectors, by the cheap shuffles that stay in 128 bits."""
    lanes = vectors[0].lanes

    def mixed(x: Value, y: Value, *order: int) -> Value:
        within = [at if at < _QUAD else at - _QUAD + lanes for at in order]
        return x.shuffle([start + at for start in range(0, lanes, _QUAD) for at in within], y)

    a, b, c, d = vectors
    halves = [(mixed(a, b, *by), mixed(c, d, *by)) for by in [(0, 4, 1, 5), (2, 6, 3, 7)]]
    return [mixed(*half, *by) for half in halves for by in [(0, 1, 4, 5), (2, 3, 6, 7)]]
