"""Chooses the side of Winograd's tiles, from sizes alone, so that threads change no bit.

Costs count vector multiply-adds, for one vector of filters and one channel unless they say so.
"""

from typing import Any, NamedTuple

from oarlock.backends.cpu.templates.convolution.winograd.transforms import POINTS, TAPS
from oarlock.codegen.target import host_target
from oarlock.core.dtype import float32

_FEWEST_CHANNELS = 8
_MOST_CHANNELS = 2048  # a few tiles of them fill a thread's scratch memory
_MOVE = 8  # of a vector between the cache and an operand
_TRANSFORM = 6  # for each point
_FETCH = 10  # of a vector of constant weights, which a model has too many of to keep in the cache
_CALLS = 400  # for each image and vector of channels


class Problem(NamedTuple):
    batch: int
    channels: int
    filters: int
    height: int
    width: int

    def tiles(self, side: int) -> int:
        return self.batch * -(-self.height // side) * -(-self.width // side)


def points(side: int) -> int:
    return (side + TAPS - 1) ** 2


def tile_side(op: Any, source: Any, goal: Any, has_fixed_weight: bool = False) -> int | None:
    """The quickest for a convolution between images, or None if the plain sum is quicker."""
    is_plain = [(w.size, w.stride, w.dilation) for w in op.windows] == [(TAPS, 1, 1)] * 2
    if not is_plain or op.groups != 1 or goal.dtype is not float32:
        return None
    problem = Problem(*source.shape[:2], *goal.shape[1:])
    if not all(_FEWEST_CHANNELS <= count <= _MOST_CHANNELS for count in problem[1:3]):
        return None
    return min([None, *POINTS], key=lambda side: _cost(problem, side, has_fixed_weight))


def _cost(problem: Problem, side: int | None, has_fixed_weight: bool) -> float:
    lanes = host_target().lanes(float32)
    inputs, outputs = -(-problem.channels // lanes), -(-problem.filters // lanes)
    tiles, each = problem.tiles(side or 1), points(side) if side else TAPS**2
    if has_fixed_weight:
        products = each * max(tiles, _FETCH) + each * min(tiles, _FETCH) / 2
    else:
        products = each * max(tiles, 4) + TAPS**2 * _MOVE + (each * _TRANSFORM if side else 0)
    images = problem.tiles(1) * _MOVE
    if side:
        images += tiles * each * _TRANSFORM + problem.batch * _CALLS
    return products * problem.channels * outputs + images * (inputs + outputs)
