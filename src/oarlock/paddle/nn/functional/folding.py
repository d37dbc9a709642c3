"""Images as columns of sliding blocks, and back."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Shape, may_equal, product
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.ops.windows import Window, Windows, output_extents
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.nn.functional.geometry import (
    along_axis,
    at_least_one_step,
    counting,
    per_axis,
    positive_per_axis,
    sizes_in,
    with_rank,
)

__all__ = ["fold", "unfold"]

SINGULARS = {
    name: f"{name}s" for name in ("output_size", "kernel_size", "stride", "padding", "dilation")
}


def _windows(kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Windows:
    sides = args.integers(paddings, "paddings")
    if len(sides) != 4:
        sides = per_axis(paddings, "paddings") * 2
    settings = zip(
        positive_per_axis(kernel_sizes, "kernel_sizes"),
        positive_per_axis(strides, "strides"),
        sides[:2],
        sides[2:],
        positive_per_axis(dilations, "dilations"),
        strict=True,
    )
    return tuple([Window(*each) for each in settings])


def _block_places(x: Tensor, image: Shape, windows: Windows) -> Tensor:
    """[taps, blocks]: the flat place of each tap of each block, or -1 in the padding."""
    steps, places, fits = output_extents(x.spec.dense(image), windows), [], []
    for axis, (window, count, extent) in enumerate(zip(windows, steps, image[2:], strict=True)):
        taps = counting(window.size, int64, x) * window.dilation - window.before
        starts = counting(count, int64, x) * window.stride
        places.append(along_axis(taps, axis, 4) + along_axis(starts, axis + 2, 4))
        fits.append(ops.logical_and(places[-1] >= 0, places[-1] < ops.size_of(extent)))
    flat = ops.where(ops.logical_and(*fits), places[0] * ops.size_of(image[3]) + places[1], -1)
    return ops.reshape(flat, (windows[0].size * windows[1].size, product(steps)))


def _for_every_plane(places: Tensor, image: Shape) -> Tensor:
    count = places.spec.size
    return ops.broadcast_to(ops.reshape(places, (count,)), (*image[:2], count))


@public("paddle.nn.functional")
def unfold(
    x: Tensor,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    name: str | None = None,
) -> Tensor:
    """The sliding blocks of images, as [batch, channels * taps, blocks].

    Four `paddings` are top, left, bottom and right.
    """
    batch, channels, height, width = image = with_rank(x, 4, error=AssertionError).spec.shape
    windows = _windows(kernel_sizes, strides, paddings, dilations)
    places = _block_places(x, image, tuple(map(at_least_one_step, windows, image[2:])))
    planes = ops.reshape(x, (batch, channels, height * width))
    columns = ops.take_along(planes, _for_every_plane(places, image), 2, lenient=True)
    taps, blocks = places.spec.shape
    return ops.reshape(columns, (batch, channels * taps, blocks))


@public("paddle.nn.functional", aliases={"input": "x", **SINGULARS})
def fold(
    x: Tensor,
    output_sizes: Any,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    name: str | None = None,
) -> Tensor:
    """The transpose of `unfold`: images of `output_sizes`, in which overlapping blocks add up."""
    batch, depth, _ = with_rank(x, 3, error=AssertionError).spec.shape
    windows = _windows(kernel_sizes, strides, paddings, dilations)
    taps = windows[0].size * windows[1].size
    if not may_equal(depth // taps * taps, depth):
        wanted = f"a multiple of the {taps} taps on axis 1"
        raise ValueError(blame(f"`x` must have {wanted}, but got shape {list(x.spec.shape)}"))
    image = batch, depth // taps, *sizes_in(output_sizes, "output_sizes", 1, 2)
    require_shape(
        x.spec, (batch, depth, product(output_extents(x.spec.dense(image), windows))), "x"
    )
    index = _for_every_plane(_block_places(x, image, windows), image)
    blank = ops.zeros(x.spec.dense((*image[:2], product(image[2:]))))
    sums = ops.put_along(blank, index, ops.reshape(x, index.spec.shape), 2, lenient=True)
    return ops.reshape(sums, image)
