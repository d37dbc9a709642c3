"""1x1 convolution of channels-first images and its gradients, which are plain matrix products.

The vectors run over the pixels, so nothing is transposed and the weight is read in place. Small
or strided images are first copied side by side, as [channels, all pixels].
"""

import math
from collections.abc import Sequence
from typing import Any

from oarlock import loops
from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.templates.products.gemm import Matrix, gemm
from oarlock.backends.cpu.templates.products.gemm_kernel import Layout
from oarlock.backends.cpu.templates.shared.copies import copier, zeroing
from oarlock.backends.cpu.templates.shared.launching import offsets_over
from oarlock.backends.cpu.templates.shared.staging import copied, laid_out_as, same_layout
from oarlock.backends.cpu.templates.shared.terms import summed
from oarlock.core.spec import dense_strides
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Windows

_LARGE_IMAGE = 128  # pixels; from here on, a product for each image wastes few lanes
_FEWEST_PIXELS = 16


def suits(op: Conv | ConvInputGrad | ConvWeightGrad, x: Any, steps: Any) -> bool:
    """`steps` is the convolution's result, or its gradient."""
    return (
        op.groups == 1
        and all(window.size == 1 and not window.before + window.after for window in op.windows)
        and x.strides[1] != 1 != steps.strides[1]
        and steps.size >= _FEWEST_PIXELS * steps.shape[1]
    )


def forward(op: Conv, specs: Sequence[Any], result: Any) -> Launch:
    x, weight, *bias = specs
    rows = Matrix(1, [0], Layout.ROWS, weight.shape[1])
    stages, goal = new_stages(), len(specs)
    stages.add(_product(rows, _sampled(x, op.windows), result), 0, 1, goal)
    if bias:
        at, own = loops.axes(result.shape), loops.Operand(1, result)
        value = own[at] + loops.Operand(0, bias[0])[at[1:2]]
        stages.add(compile_kernel(loops.kernel_of(value, at, [own])), 2, goal)
    return stages


def input_grad(op: ConvInputGrad, specs: Sequence[Any], result: Any) -> Launch:
    upstream, weight = specs
    stages, reached = new_stages(), _sampled(result, op.windows)
    if reached.size < result.size:
        stages.add(zeroing(result), 2)
    stages.add(
        _product(Matrix(1, [0], Layout.COLUMNS, weight.shape[1]), upstream, reached), 0, 1, 2
    )
    return stages


def weight_grad(op: ConvWeightGrad, specs: Sequence[Any], result: Any) -> Launch:
    """The product packs the operand with fewer channels, and reads the other in place."""
    x, upstream = _sampled(specs[0], op.windows), specs[1]
    stages, flat = new_stages(), result.dense(result.shape[:2])
    # A product for each image must not give more terms than the images have elements.
    is_apart = is_large(x) and flat.size * x.shape[0] <= min(x.size, upstream.size)
    usable = [as_matrices(spec, is_apart) for spec in (x, upstream)]
    sources = [
        copied(stages, at, *pair) for at, pair in enumerate(zip((x, upstream), usable, strict=True))
    ]
    swaps = is_apart and x.shape[1] > upstream.shape[1]
    a, b = (0, 1) if swaps else (1, 0)
    count, rows, columns = x.shape[0] if is_apart else 1, usable[a].shape[1], usable[b].shape[1]
    multiply = gemm(
        result.dtype,
        (rows, columns, x.size // x.shape[1] // count),
        _matrix(a, usable[a], count, Layout.ROWS),
        _matrix(b, usable[b], count, Layout.COLUMNS),
        Matrix(2, offsets_over([count], [flat.size]), stride=columns),
        dense_size=count * flat.size,
    )
    made = flat.strided(flat.shape, (1, columns)) if swaps else flat
    stages.add(laid_out_as(summed(multiply, 2, count, flat), 2, made, flat), *sources, 2)
    return stages


def _product(weight: Matrix, source: Any, goal: Any) -> Launch:
    """A launch of (source, weight, goal)."""
    stages, is_apart = new_stages(), is_large(goal)
    usable, made = as_matrices(source, is_apart), as_matrices(goal, is_apart)
    count = goal.shape[0] if is_apart else 1
    multiply = gemm(
        goal.dtype,
        (goal.shape[1], goal.size // goal.shape[1] // count, source.shape[1]),
        weight._replace(starts=[0] * count),
        _matrix(0, usable, count, Layout.ROWS),
        _matrix(2, made, count, Layout.ROWS),
    )
    product = 2 if same_layout(made, goal) else stages.temporary(made)
    stages.add(multiply, copied(stages, 0, source, usable), 1, product)
    if product != 2:
        stages.add(copier(made, goal), product, 2)
    return stages


def is_large(images: Any) -> bool:
    return math.prod(images.shape[2:]) >= _LARGE_IMAGE


def _sampled(images: Any, windows: Windows) -> Any:
    """The pixels that the windows meet."""
    axes = list(zip(windows, images.shape[2:], images.strides[2:], strict=True))
    return images.strided(
        (*images.shape[:2], *[window.steps(extent) for window, extent, _ in axes]),
        (*images.strides[:2], *[window.stride * stride for window, _, stride in axes]),
    )


def as_matrices(images: Any, is_apart: bool) -> Any:
    """The layout with a matrix for each image, or with one for all."""
    if is_apart:
        return images.dense()
    batch, channels, *spatial = images.shape
    channel, image, *others = dense_strides((channels, batch, *spatial))
    return images.strided(images.shape, (image, channel, *others))


def _matrix(argument: int, images: Any, count: int, layout: Layout) -> Matrix:
    return Matrix(argument, offsets_over([count], images.strides[:1]), layout, images.strides[1])
