"""Rotations, and affine and perspective maps.

A map is a 3x3 matrix on points (x, y, 1), where the image spans (0, 0) to (width, height).
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from oarlock.core.tensor import Array
from oarlock.paddle import tensor as tensors
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.vision.image import opencv
from oarlock.paddle.vision.transforms.functional.framing import pillow_color, tensor_color
from oarlock.paddle.vision.transforms.images import (
    FUNCTIONS,
    Img,
    computed_in_floats,
    fill_color,
    kind_of,
    like,
    numbers_in,
    opencv_filter,
    pillow_filter,
    require,
    size_of,
)

__all__ = ["affine", "perspective", "rotate"]

_Point = Sequence[float]


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _linear(a: float, b: float, c: float, d: float) -> Array:
    return np.array([[a, b, 0], [c, d, 0], [0, 0, 1]], float)


def _clockwise(degrees: float) -> Array:
    # Rounded, so that a right angle is exact.
    cos, sin = (round(part(math.radians(degrees)), 15) for part in (math.cos, math.sin))
    return _linear(cos, -sin, sin, cos)


def _about(center: _Point, matrix: Array) -> Array:
    moved: Array = _shift(*center) @ matrix @ _shift(-center[0], -center[1])
    return moved


def _pivot(img: Img, center: _Point | None) -> _Point:
    height, width = size_of(img)
    return (width / 2, height / 2) if center is None else numbers_in(center, "center", 2)


def _warped(
    img: Img, to_source: Array, size: tuple[int, int], interpolation: str, fill: Any
) -> Img:
    """An image of `size`, each of whose pixels is read where `to_source` takes it."""
    kind, is_affine = kind_of(img), not to_source[2, :2].any()
    if kind == "tensor":
        return computed_in_floats(img, lambda x: _sampled(x, to_source, size, interpolation, fill))
    if kind == "pillow":
        method = Image.Transform.AFFINE if is_affine else Image.Transform.PERSPECTIVE
        terms = to_source.ravel()[: 6 if is_affine else 8].tolist()
        resample, color = pillow_filter(interpolation), pillow_color(img, fill)
        return img.transform(size[::-1], method, terms, resample, fillcolor=color)
    cv2 = opencv()
    warp, rows = (cv2.warpAffine, 2) if is_affine else (cv2.warpPerspective, 3)
    flags = opencv_filter(interpolation) | cv2.WARP_INVERSE_MAP
    color = tuple(map(float, fill_color(fill, math.prod(img.shape[2:]))[:4]))
    return like(img, warp(img, to_source[:rows], size[::-1], flags=flags, borderValue=color))


@beside_its_tensors
def _sampled(img: Img, to_source: Array, size: tuple[int, int], mode: str, fill: Any) -> Img:
    checks.one_of(mode, "interpolation", ("nearest", "bilinear"))
    rows, columns = np.indices(size) + 0.5
    points = np.stack([columns, rows, np.ones(size)], -1) @ to_source.T
    grid = 2 * points[..., :2] / points[..., 2:] / size_of(img)[::-1] - 1

    def read(planes: Img) -> Img:
        places = tensors.to_tensor(grid[None], img.dtype, img.place)
        flat = planes.reshape([1, math.prod(planes.shape[:-2]), *planes.shape[-2:]])
        found: Img = F.grid_sample(flat, places, mode, align_corners=False)
        return found.reshape([*planes.shape[:-2], *size])

    if fill is None:
        return read(img)
    inside = read(tensors.ones(size_of(img), img.dtype))
    return read(img) * inside + tensor_color(img, fill) * (1 - inside)


@public(FUNCTIONS)
def affine(
    img: Img,
    angle: float,
    translate: _Point,
    scale: float,
    shear: float | _Point,
    interpolation: str = "nearest",
    fill: Any = 0,
    center: _Point | None = None,
) -> Img:
    """Shear and turn clockwise by degrees, scale, and then move by `translate` pixels.

    As in Paddle, an array turns anticlockwise, and by default about its top left corner.
    """
    turn, scale = checks.real(angle, "angle"), checks.positive(scale, "scale")
    slants = (shear, 0) if isinstance(shear, numbers.Real) else numbers_in(shear, "shear", 1, 2)
    across, down = (math.tan(math.radians(each)) for each in (slants[0], slants[-1]))
    if kind_of(img) == "array":
        matrix = _linear(1, down, across, 1) @ _clockwise(-turn)
        center = (0, 0) if center is None else center
    else:
        matrix = _clockwise(turn) @ _linear(1, 0, -down, 1) @ _linear(1, -across, 0, 1)
    matrix = _about(_pivot(img, center), matrix @ _linear(scale, 0, 0, scale))
    require(np.linalg.det(matrix), "shear", "leave the image an area", shear)
    to_source = np.linalg.inv(_shift(*numbers_in(translate, "translate", 2)) @ matrix)
    return _warped(img, to_source, size_of(img), interpolation, fill)


@public(FUNCTIONS)
def rotate(
    img: Img,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: _Point | None = None,
    fill: Any = 0,
) -> Img:
    """Turn anticlockwise by degrees. With `expand`, the result grows to hold the whole image."""
    kind, pivot, turn = kind_of(img), _pivot(img, center), checks.real(angle, "angle")
    if kind == "pillow":
        resample, color = pillow_filter(interpolation), pillow_color(img, fill)
        return img.rotate(
            turn, resample, expand, None if center is None else pivot, fillcolor=color
        )
    to_source, (height, width) = _about(pivot, _clockwise(turn)), size_of(img)
    if not expand:
        return _warped(img, to_source, (height, width), interpolation, fill)
    corners = (to_source @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]])[:2]
    if kind == "tensor":
        corners -= [[width / 2], [height / 2]]  # Paddle rounds outwards from the middle
    corners = corners.round(9)
    wider, taller = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int).tolist()
    to_source = to_source @ _shift((width - wider) / 2, (height - taller) / 2)
    return _warped(img, to_source, (taller, wider), interpolation, fill)


@public(FUNCTIONS)
def perspective(
    img: Img,
    startpoints: Sequence[_Point],
    endpoints: Sequence[_Point],
    interpolation: str = "nearest",
    fill: Any = 0,
) -> Img:
    """Project the image so that four points (x, y) move from `startpoints` to `endpoints`."""
    for name, points in {"startpoints": startpoints, "endpoints": endpoints}.items():
        require(np.shape(points) == (4, 2), name, "be four points (x, y)", points)
    starts, ends = np.array(startpoints, float), np.array(endpoints, float)
    # start * (g x + h y + 1) = (a x + b y + c, d x + e y + f) is linear in the eight unknowns.
    lifted = np.column_stack([ends, np.ones(4)])
    divisors = -starts[:, :, None] * ends[:, None]
    equations = np.column_stack(
        [np.vstack([np.kron(np.eye(2), each) for each in lifted]), divisors.reshape(8, 2)]
    )
    terms = np.linalg.lstsq(equations, starts.ravel())[0]
    return _warped(img, np.append(terms, 1).reshape(3, 3), size_of(img), interpolation, fill)
