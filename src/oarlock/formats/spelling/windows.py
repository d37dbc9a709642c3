"""Rows for convolution and pooling. Paddle has them in two and three spatial axes."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from oarlock import ops
from oarlock.core.dim import Shape
from oarlock.core.dtype import int32
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, number
from oarlock.formats.spelling.calls import pir, pir_results, sizes, speller, spells, wanted
from oarlock.ops import convolution, pooling
from oarlock.ops.windows import Window, Windows

_LAYOUTS = {2: "NCHW", 3: "NCDHW"}
_NOWHERE = 2**31 - 1


def planar(shape: Shape) -> Shape:
    return (*shape[:2], 1, shape[2]) if len(shape) == 3 else shape


def in_planes(
    spell: Callable[..., Tensor], windows: Windows, like: Spec, *operands: Tensor
) -> Tensor:
    """`spell(windows, like, *operands)`, with a row taken for an image that is one high."""
    if len(windows) > 1:
        return spell(windows, like, *operands)
    lifted = [ops.reshape(x, planar(x.spec.shape)) for x in operands]
    return ops.reshape(
        spell((Window(1), *windows), like.dense(planar(like.shape)), *lifted), like.shape
    )


def movement(windows: Windows) -> dict[str, Any]:
    paddings = [side for each in windows for side in (each.before, each.after)]
    return {
        "strides": [each.stride for each in windows],
        "paddings": paddings[::2] if paddings[::2] == paddings[1::2] else paddings,
    }


def has_fixed_margins(windows: Windows) -> bool:
    """Those of "same" padding under a stride are as open as the image's sizes."""
    return all(isinstance(side, int) for each in windows for side in (each.before, each.after))


def _unpadded(windows: Windows) -> Windows:
    return tuple([each._replace(before=0, after=0, ceil_mode=False) for each in windows])


def _prepadded(x: Tensor, windows: Windows, fill: float) -> Tensor:
    """`x` with its padding, so that every window is whole."""
    margins = [(w.before, w.after + (w.stride - 1) * w.ceil_mode) for w in windows]
    is_idle = all(pair == (0, 0) for pair in margins)
    return x if is_idle else ops.pad(x, ((0, 0), (0, 0), *margins), number(fill))


def _filtering(windows: Windows, groups: int) -> dict[str, Any]:
    return movement(windows) | {"dilations": [each.dilation for each in windows], "groups": groups}


@spells(convolution.Conv)
def _conv(op: convolution.Conv, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    def spell(windows: Windows, like: Spec, x: Tensor, weight: Tensor) -> Tensor:
        is_depthwise = len(windows) == 2 and x.spec.shape[1] == op.groups > 1
        name = "depthwise_conv2d" if is_depthwise else f"conv{len(windows)}d"
        return pir(name, x, weight, like=like, **_filtering(windows, op.groups))

    windows = op.windows
    if not has_fixed_margins(windows):
        x, windows = _prepadded(x, windows, 0), _unpadded(windows)
    result = in_planes(spell, windows, wanted(), x, weight)
    if bias is None:
        return result
    return result + ops.reshape(bias, (1, *bias.spec.shape, *[1] * len(op.windows)))


@spells(convolution.ConvInputGrad)
def _conv_transposed(op: convolution.ConvInputGrad, x: Tensor, weight: Tensor) -> Tensor:
    def spell(windows: Windows, like: Spec, x: Tensor, weight: Tensor) -> Tensor:
        whole = [
            (n - 1) * w.stride + w.span for w, n in zip(windows, x.spec.shape[2:], strict=True)
        ]
        rows = list(zip(windows, whole, like.shape[2:], strict=True))
        extras = [extent - (size - w.before - w.after) for w, size, extent in rows]
        if has_fixed_margins(windows) and all(
            isinstance(n, int) and 0 <= n < w.stride for n, w in zip(extras, windows, strict=True)
        ):
            return transposed(windows, like, x, weight, extras if any(extras) else [])
        result = transposed(
            _unpadded(windows), like.dense((*like.shape[:2], *whole)), x, weight, []
        )
        result = ops.pad(
            result, ((0, 0), (0, 0), *[(0, w.stride + w.before) for w in windows]), number(0)
        )
        return ops.select(result, (None, None, *[(w.before, extent, 1) for w, _, extent in rows]))

    def transposed(windows: Windows, like: Spec, x: Tensor, weight: Tensor, extras: Any) -> Tensor:
        settings = _filtering(windows, op.groups) | {"output_padding": extras}
        if len(windows) == 2:
            return pir("conv2d_transpose", x, weight, sizes(()), like=like, **settings)
        return pir("conv3d_transpose", x, weight, like=like, **settings)

    return in_planes(spell, op.windows, wanted(), x, weight)


def pooled(x: Tensor, windows: Windows, like: Spec, kind: str, **settings: bool) -> Tensor:
    """Paddle's `pool2d` or `pool3d`. If `adaptive`, the windows' sizes are those of the result."""
    attributes = {"exclusive": True, "adaptive": False, "global_pooling": False} | settings

    def spell(windows: Windows, like: Spec, x: Tensor) -> Tensor:
        extents, count = [each.size for each in windows], len(windows)
        given = movement(windows) | attributes | {"ceil_mode": windows[-1].ceil_mode}
        given |= {"data_format": _LAYOUTS[count], "padding_algorithm": "EXPLICIT"}
        if count == 2:
            return pir("pool2d", x, sizes(extents), like=like, pooling_type=kind, **given)
        return pir("pool3d", x, like=like, kernel_size=extents, pooling_type=kind, **given)

    return in_planes(spell, windows, like, x)


def is_poolable(windows: Windows) -> bool:
    """Whether Paddle's ops take the windows, and none can lie wholly in the padding."""
    return (
        len(windows) <= 3
        and has_fixed_margins(windows)
        and all(
            each.dilation == 1
            and each.ceil_mode == windows[0].ceil_mode
            and max(each.before, each.after + (each.stride - 1) * each.ceil_mode) < each.size
            for each in windows
        )
    )


def _taps(x: Tensor, windows: Windows, fill: float) -> Iterator[Tensor]:
    """The elements that each place of the window passes over."""
    margins = [(each.before, each.after + each.stride * each.ceil_mode) for each in windows]
    padded, steps = ops.pad(x, ((0, 0), (0, 0), *margins), number(fill)), wanted().shape[2:]
    for tap in itertools.product(*[range(each.size) for each in windows]):
        cuts = [
            (at * w.dilation, n, w.stride) for at, w, n in zip(tap, windows, steps, strict=True)
        ]
        yield ops.select(padded, (None, None, *cuts))


@spells(pooling.MaxPool)
def _max_pool(op: pooling.MaxPool, x: Tensor) -> Any:
    windows, needs_places = op.windows, speller().is_used(1)
    is_even = all(each.before == each.after for each in windows)
    if is_poolable(windows) and not needs_places:
        return pooled(x, windows, wanted(), "max"), None
    if is_poolable(windows) and is_even and len(windows) in _LAYOUTS:
        settings = {
            "kernel_size": [each.size for each in windows],
            "ceil_mode": windows[0].ceil_mode,
        }
        name, results = f"max_pool{len(windows)}d_with_index", [wanted(), wanted(1)]
        return pir_results(name, [x], results, **movement(windows), **settings)
    if len(windows) <= 3 and not needs_places and all(each.dilation == 1 for each in windows):
        return _unpadded_pool(x, windows, -math.inf, "max"), None
    taps = list(_taps(x, windows, -math.inf))
    largest = functools.reduce(ops.maximum, taps)
    flat = ops.cast(ops.numbering((1, 1, *x.spec.shape[2:])), int32)
    pairs = zip(taps, _taps(flat, windows, _NOWHERE), strict=True)
    found = [ops.where(ops.equal(tap, largest), places, _NOWHERE) for tap, places in pairs]
    return largest, functools.reduce(ops.minimum, found)


def _unpadded_pool(x: Tensor, windows: Windows, fill: float, kind: str) -> Tensor:
    return pooled(_prepadded(x, windows, fill), _unpadded(windows), wanted(), kind)


@spells(pooling.SumPool)
def _sum_pool(op: pooling.SumPool, x: Tensor) -> Tensor:
    if len(op.windows) > 3 or any(each.dilation > 1 for each in op.windows):
        return functools.reduce(ops.add, _taps(x, op.windows, 0))
    return _unpadded_pool(x, op.windows, 0, "avg") * math.prod(each.size for each in op.windows)
