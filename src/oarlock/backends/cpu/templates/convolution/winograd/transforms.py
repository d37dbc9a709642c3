"""Winograd's transforms, between the tiles of a block and their values at a few points.

Correlating a tile with a 3x3 filter is the transpose of multiplying two polynomials, which takes
one product at each point: 36 for a 4x4 tile, where the plain sum takes 144.
"""

import enum
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oarlock.codegen.lowered import Function, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, int32, int64
from oarlock.core.tensor import Array

TAPS = 3
# For each side of a tile, the points beside 0 and infinity. Each comes with its negative.
# These have a quarter of the rounding error of the usual 1 and 2.
POINTS = {2: (1.0,), 4: (0.6875, 1.5)}


class Tile(enum.Enum):
    INPUT = enum.auto()  # overlaps its neighbours
    OUTPUT = enum.auto()
    FILTER = enum.auto()
    MIRRORED_FILTER = enum.auto()


def _matrix(kind: Tile, side: int) -> Array:
    """[points, pixels], with rows for 0, each point and its negative, and infinity."""
    points = [0.0, *[sign * point for point in POINTS[side] for sign in (1, -1)]]
    others = [np.poly(np.delete(points, at)) for at in range(len(points))]
    if kind is Tile.INPUT:
        return np.array([*[[0, *each] for each in others], np.poly(points)])[:, ::-1]
    size = side if kind is Tile.OUTPUT else TAPS
    powers = np.vander(points, size, increasing=True)
    if kind is not Tile.OUTPUT:
        powers /= np.array([*map(np.polyval, others, points)])[:, None]
    matrix = np.vstack([powers, np.eye(size)[-1]])
    return matrix[:, ::-1] if kind is Tile.MIRRORED_FILTER else matrix


def _dot(factors: Array, values: Sequence[Value]) -> Value:
    terms = [(float(a), x) for a, x in zip(factors, values, strict=True) if a]
    (factor, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
    total = total if factor == 1 else total * factor
    for factor, value in rest:
        total = total + value if factor == 1 else value.multiply_add(factor, total)
    return total


def _to_points(matrix: Array, pixels: Sequence[Value]) -> list[Value]:
    """A point and its negative share their even and odd terms."""
    values = [_dot(matrix[0], pixels)]
    for positive, negative in zip(matrix[1:-1:2], matrix[2:-1:2], strict=True):
        even, odd = (_dot((positive + sign * negative) / 2, pixels) for sign in (1, -1))
        values += even + odd, even - odd
    return [*values, _dot(matrix[-1], pixels)]


def _from_points(matrix: Array, values: Sequence[Value]) -> list[Value]:
    """The transpose of `_to_points`."""
    rows, terms = [matrix[0], matrix[-1]], [values[0], values[-1]]
    for at in range(1, len(matrix) - 1, 2):
        rows += (matrix[at] + matrix[at + 1]) / 2, (matrix[at] - matrix[at + 1]) / 2
        terms += values[at] + values[at + 1], values[at] - values[at + 1]
    return [_dot(column, terms) for column in np.transpose(rows)]


def _both_ways(
    transform: Callable[[Sequence[Value]], list[Value]],
    count: int,
    load: Callable[[int, int], Value],
) -> Iterator[tuple[int, int, Value]]:
    columns = [transform([load(row, column) for row in range(count)]) for column in range(count)]
    for row, values in enumerate(zip(*columns, strict=True)):
        for column, value in enumerate(transform(values)):
            yield row, column, value


def _tiles(
    f: Function, lanes: int, size: int, step: int, points: int
) -> Iterator[tuple[Callable[[int, int], Pointer], Callable[[int, int], Pointer]]]:
    """For each tile, the places of its pixels in the block, and of its points in the stack."""
    block, down, across, stack, point_stride, tile_stride = f.parameters
    row_stride = (across * step + (size - step)) * lanes
    for y in f.range(0, down):
        for x in f.range(0, across):
            corner = f.pointer(block, float32) + (y * step * row_stride + x * (step * lanes))
            first = f.pointer(stack, float32) + (y * across + x) * tile_stride
            yield (
                lambda row, column, at=corner: at + row_stride * row + column * lanes,  # type: ignore[misc]
                lambda row, column, at=first: at + point_stride * (row * points + column),  # type: ignore[misc]
            )


def spreader(kind: Tile, side: int, target: Target) -> Function:
    """`(block, tiles down, tiles across, stack, point stride, tile stride)`."""
    f, lanes, matrix = Function("spread_tiles", 6), target.lanes(float32), _matrix(kind, side)
    points, size = matrix.shape
    transform = functools.partial(_to_points, matrix)
    for pixel, point in _tiles(f, lanes, size, side if kind is Tile.INPUT else size, points):
        for row, column, value in _both_ways(transform, size, _loader(pixel, lanes)):
            point(row, column).store(value)
    return f


def gatherer(kind: Tile, side: int, target: Target) -> Function:
    """The transpose of `spreader`. It gives 1 if a pixel is not finite."""
    f, lanes, matrix = Function("gather_tiles", 6), target.lanes(float32), _matrix(kind, side)
    points, size = matrix.shape
    transform = functools.partial(_from_points, matrix)
    spoilt = Variable(f.constant(0, int32, lanes))
    for pixel, point in _tiles(f, lanes, size, size, points):
        for row, column, value in _both_ways(transform, points, _loader(point, lanes)):
            pixel(row, column).store(value)
            spoilt.value |= (value - value).bits_as(int32)
    f.result = spoilt.value.differs(0).any().convert(int64)
    return f


def _loader(place: Callable[[int, int], Pointer], lanes: int) -> Callable[[int, int], Value]:
    return lambda row, column: place(row, column).load(lanes)
