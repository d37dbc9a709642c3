"""Cuts images into patches whose blocks fit the first-level cache, for kernels with windows.

An item is one vector of channels, of one patch, of one image.
"""

from collections.abc import Iterator
from typing import Generic, NamedTuple

from oarlock.backends.cpu.pool import SCRATCH_BYTES
from oarlock.backends.cpu.templates.images.channel_blocks import (
    LINE,
    Blocks,
    Images,
    Movers,
    Region,
)
from oarlock.backends.cpu.templates.shared.launching import Size, Words, even_share
from oarlock.codegen.lowered import KernelFunction, Value
from oarlock.codegen.target import Target, host_caches, host_target
from oarlock.core.dtype import float32
from oarlock.ops.windows import Window, Windows

BLOCK = SCRATCH_BYTES // float32.itemsize // 4 - 272  # the odd size keeps blocks from aliasing
_WIDEST = 128
_LONGEST_WINDOW = 32


class Slide(NamedTuple, Generic[Size]):
    """Along one axis, patch i covers `length` pixels from `origin + i * step` on."""

    origin: Size
    step: Size
    length: Size


class Grid(NamedTuple, Generic[Size]):
    down: Size
    across: Size
    patches: Size
    vectors: Size
    neighbours: Size
    """How many vectors of channels follow each other among the items, as they do in memory."""


def fits_blocks(windows: Windows) -> bool:
    return len(windows) <= 2 and all(max(w.span, w.stride) <= _LONGEST_WINDOW for w in windows)


def in_two_axes(windows: Windows) -> Windows:
    return (Window(1),) * (2 - len(windows)) + windows


def patch_shape(windows: Windows, height: int, width: int) -> tuple[int, int]:
    """In steps of the windows."""
    vertical, horizontal = windows
    room = host_caches().first // 2 // host_target().vector_bytes
    columns = even_share(width, max(_WIDEST // horizontal.stride, 1), 1)
    fitting = (room // under(horizontal, columns).length - vertical.span) // vertical.stride + 1
    # Rows that patches share are read twice, which costs more than spilling into the next cache.
    least = min(2 * (vertical.span - 1), _LONGEST_WINDOW // 2) // vertical.stride
    return even_share(height, max(fitting, least, 1), 1), columns


def under(window: Window, steps: int) -> Slide[int]:
    """The pixels that patches of so many steps read."""
    return Slide(-window.before, steps * window.stride, (steps - 1) * window.stride + window.span)


def side_by_side(length: int) -> Slide[int]:
    return Slide(0, length, length)


def grid_over(images: Images[int], rows: int, columns: int, source: Images[int]) -> Grid[int]:
    """The patches of `images`, in the order that suits `source`."""
    vectors = -(-images.channels // host_target().lanes(float32))
    down, across = -(-images.height // rows), -(-images.width // columns)
    neighbours = vectors if source.channel_stride == 1 else 1
    return Grid(down, across, images.batch * down * across, vectors, neighbours)


class Patch(NamedTuple):
    image: Value
    row: Value
    column: Value


class PatchKernel:
    """Its sizes start with the `Movers` and the `Grid`."""

    def __init__(self, target: Target) -> None:
        self.f, self.lanes = KernelFunction(), target.lanes(float32)
        self.words = Words(self.f)
        self.movers: Movers[Value] = self.words.of(Movers)
        self.grid: Grid[Value] = self.words.of(Grid)
        self.patches = self.grid.patches

    def items(self) -> Iterator[tuple[Value, Patch]]:
        """Each with its first channel."""
        for item in self.f.range(self.f.first, self.f.last):
            near, rest = item % self.grid.neighbours, item // self.grid.neighbours
            yield (near + rest // self.patches) * self.lanes, self.patch(rest % self.patches)

    def patch(self, number: Value) -> Patch:
        down, across = self.grid.down, self.grid.across
        return Patch(number // across // down, number // across % down, number % across)


class Patched:
    """A buffer and its block. It takes `Images` and two `Slide`s from the kernel's sizes."""

    def __init__(self, kernel: PatchKernel, buffer: int) -> None:
        f, words = kernel.f, kernel.words
        self.images: Images[Value] = words.of(Images)
        self.rows: Slide[Value] = words.of(Slide)
        self.columns: Slide[Value] = words.of(Slide)
        self.block = f.scratch.to(float32) + buffer * BLOCK
        self._blocks = Blocks(f.buffer(buffer, float32), self.images, kernel.movers)
        self._grid = kernel.grid

    def region(self, channel: Value, patch: Patch) -> Region:
        rows, columns, images = self.rows, self.columns, self.images
        top, left = (
            rows.origin + patch.row * rows.step,
            columns.origin + patch.column * columns.step,
        )
        band = rows.step * images.row_stride
        ahead = (patch.row + 1 < self._grid.down).select(
            band, images.image_stride - patch.row * band
        )
        ahead = (self._grid.neighbours > 1).select(LINE, ahead)
        return Region(patch.image, channel, top, left, rows.length, columns.length, ahead)

    def read(self, channel: Value, patch: Patch) -> None:
        self._blocks.read(self.region(channel, patch), self.block)

    def write(self, channel: Value, patch: Patch) -> None:
        self._blocks.write(self.region(channel, patch), self.block)
