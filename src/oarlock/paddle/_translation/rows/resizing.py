"""Interpolation and sampling."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Symbolic
from oarlock.core.dtype import float32, int64
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import OpenSize
from oarlock.paddle import _args as args
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import Integers, integers_or_tensors, sizes
from oarlock.paddle._translation.table import row, rows
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import counting, measure
from oarlock.paddle.nn.functional.resizing import LAYOUTS

rows(
    affine_grid=lambda theta, shape, *, align_corners: F.affine_grid(
        theta, integers_or_tensors(shape), align_corners
    ),
    grid_sample=lambda x, grid, *, mode, padding_mode, align_corners: F.grid_sample(
        x, grid, mode, padding_mode, align_corners
    ),
)


def _resizing(method: str | None) -> Any:
    """The row for one method. Without one, it antialiases in the method that the op names."""

    def resize(
        x: Tensor,
        size: Integers,
        listed_size: Integers,
        factors: Tensor | None,
        *,
        interp_method: str = "bilinear",
        data_format: str = "NCHW",
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        scale: Any = (),
        align_corners: bool = True,
        align_mode: int = 1,
    ) -> Tensor:
        count, is_last = x.spec.rank - 2, data_format.endswith("C")
        wanted = sizes(listed_size or size)
        scale = scale if factors is None else args.values_of(factors).ravel().tolist()
        target: dict[str, Any]
        if wanted or not scale or min(scale) <= 0:
            wanted = wanted or [out_d, out_h, out_w][-count:]
            target = {"size": [OpenSize(n) if isinstance(n, Symbolic) else n for n in wanted]}
        else:
            target = {"scale_factor": [*map(_as_written, scale)] * (count // len(scale))}
        is_rounded = method == "nearest" and align_corners
        resized = F.interpolate(
            x,
            mode=method or interp_method,
            align_corners=bool(align_corners) and not is_rounded,
            align_mode=align_mode,
            data_format=LAYOUTS[count][is_last],
            antialias=method is None,
            **target,
        )
        return _nearest_between_corners(x, resized.spec.shape, is_last) if is_rounded else resized

    return resize


for _method in "nearest", "linear", "bilinear", "trilinear", "bicubic":
    row(f"{_method}_interp")(_resizing(_method))
row("interp_antialias")(_resizing(None))


def _as_written(factor: float) -> float:
    """A factor of 0.7 that was stored as a float32 still makes 7 of 10."""
    return float(str(np.float32(factor))) if float(np.float32(factor)) == factor else factor


def _nearest_between_corners(x: Tensor, shape: Any, is_last: bool) -> Tensor:
    """Old models have it, though `interpolate` refuses it."""
    for axis in range(2 - is_last, x.spec.rank - is_last):
        gaps = ops.maximum(measure(shape[axis] - 1, float32), ops.size_of(1))
        ratio = measure(x.spec.shape[axis] - 1, float32) / gaps
        places = ops.cast(counting(shape[axis], float32, x) * ratio + 0.5, int64)
        x = T.index_select(x, places, axis)
    return x
