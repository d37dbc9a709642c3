"""Matmul as a launch of the matrix-product kernel, or of the one for thin products."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.templates.products.gemm import Matrix, gemm, gemm_addresses, packed
from oarlock.backends.cpu.templates.products.gemm_kernel import Layout
from oarlock.backends.cpu.templates.products.thin_products import (
    MOST_FEW,
    Factor,
    is_thin,
    is_transposed,
    thin_addresses,
    thin_product,
)
from oarlock.backends.cpu.templates.shared.finishing import PLAIN, Finishing
from oarlock.backends.cpu.templates.shared.launching import offsets_over
from oarlock.backends.cpu.templates.shared.staging import copied, staged
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.ops.products import Matmul, oriented
from oarlock.ops.views import BroadcastTo, reshaped_strides


def matmul(
    op: Matmul, specs: Sequence[Spec], result: Spec, finishing: Finishing = PLAIN
) -> Launch | None:
    if not result.dtype.is_float:
        return None
    wanted = [spec if 1 in spec.strides[-2:] else spec.dense() for spec in specs[:2]]
    if _is_worth_stacking(op, wanted[0], wanted[1], result):
        wanted[0] = wanted[0].dense()
    wanted += [bias.dense(result.shape[-1:]) for bias in specs[2:]]
    return staged(functools.partial(_matmul, finishing), op, specs, wanted, result, finishing)


def _is_worth_stacking(op: Matmul, x: Any, y: Any, result: Any) -> bool:
    """Whether to copy batch entries into one tall matrix, rather than read `y` for each of them."""
    if y.rank > 2 or op.transpose_x or x.shape[-2] >= result.shape[-1]:
        return False
    return reshaped_strides(x, (x.size // x.shape[-1], x.shape[-1])) is None


def _matmul(finishing: Finishing, op: Matmul, specs: Sequence[Spec], result: Spec) -> Launch:
    x, y, *bias = specs
    shape: Any = result.shape
    *batch, rows, columns = shape
    depth: Any = oriented(x.shape, op.transpose_x)[-1]
    if y.rank == 2 and batch and not op.transpose_x:
        # Every batch entry meets the same matrix, so they are the rows of one product.
        tall = (math.prod(batch) * rows, depth)
        strides = reshaped_strides(x, tall)
        if strides is not None and 1 in strides:
            x, rows, batch = x.strided(tall, strides), tall[0], []
    a, b = _matrix(0, x, batch, op.transpose_x), _matrix(1, y, batch, op.transpose_y)
    is_packed = finishing.has_fixed_weight and y.rank == 2
    # Sizes choose between the kernels. Both are loaded, so that new sizes compile nothing.
    gemm_addresses(result.dtype, a.layout, Layout.PACKED if is_packed else b.layout)
    thin_addresses(result.dtype)
    if is_thin(result.dtype, (rows, columns, depth)):
        return _thin(finishing, op, [x, y, *bias], batch, (rows, columns, depth))
    entries = math.prod(batch)
    c = Matrix(len(specs), offsets_over([entries], [rows * columns]), stride=columns)
    stages, weight = new_stages(), 1
    if is_packed:
        matrices = y.strided((1, depth, columns), (0, *oriented(y.strides, op.transpose_y)))
        weight, b = packed(stages, 1, matrices)[0], Matrix(1, [0] * entries, Layout.PACKED)
    multiply = gemm(
        result.dtype,
        (rows, columns, depth),
        a,
        b,
        c,
        Matrix(2, [0] * entries) if bias else None,
        entries * rows * columns,
        finishing,
    )
    stages.add(multiply, 0, weight, *range(2, len(specs)), *finishing.buffers(len(specs)))
    return stages.simplest()


def _thin(
    finishing: Finishing,
    op: Matmul,
    specs: Sequence[Spec],
    batch: Sequence[int],
    shape: tuple[int, int, int],
) -> Launch:
    stages, positions, specs = new_stages(), list(range(len(specs))), list(specs)
    flips, few = [op.transpose_x, not op.transpose_y], int(is_transposed(shape))
    along_depth = [
        oriented(x.strides, flip)[-1] == 1 for x, flip in zip(specs, flips, strict=False)
    ]
    if along_depth[1 - few] and not along_depth[few] and shape[1 - few] > 4 * MOST_FEW:
        source = specs[few]  # dot products need both, and this is the small one
        turned = source.dense(oriented(source.shape, flips[few]))
        specs[few] = source.strided(source.shape, oriented(turned.strides, flips[few]))
        positions[few] = copied(stages, few, source, specs[few])
    steps: Any = [oriented(x.strides, flip)[-2:] for x, flip in zip(specs, flips, strict=False)]
    left, right = (Factor(at, _starts(specs[at], batch), *steps[at]) for at in range(2))
    launch = thin_product(specs[0].dtype, shape, left, right, len(specs) > 2, finishing)
    stages.add(launch, *positions, *finishing.buffers(len(specs)))
    return stages.simplest()


def _starts(spec: Spec, batch: Sequence[int]) -> Array:
    batch_strides: Any = BroadcastTo((*batch, *spec.shape[-2:])).infer(spec).strides[:-2]
    return offsets_over(batch, batch_strides)


def _matrix(argument: int, spec: Spec, batch: Sequence[int], transposed: bool) -> Matrix:
    steps: Any = oriented(spec.strides, transposed)[-2:]
    starts = _starts(spec, batch)
    # When both steps are 1, one of the axes has a single element; the layout follows the flag.
    if steps[1] == 1 and not (steps[0] == 1 and transposed):
        return Matrix(argument, starts, Layout.ROWS, steps[0])
    return Matrix(argument, starts, Layout.COLUMNS, steps[1])
