"""Initializers that give a weight as a whole some property."""

import math
from typing import Any

import numpy as np

from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Array
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Initializer
from oarlock.paddle.tensor.generators import generator

__all__ = ["Bilinear", "Dirac", "Orthogonal"]

_PACKAGE = "paddle.nn.initializer"


@public(_PACKAGE)
class Orthogonal(Initializer):
    """A random matrix with orthonormal rows or columns, times `gain`. Later axes count as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = checks.real(gain, "gain")

    def _values(self, shape: tuple[int, ...], dtype: DType) -> Array:
        if len(shape) < 2:
            raise AssertionError(blame(f"the tensor must have 2 axes or more, not {list(shape)}"))
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = np.linalg.qr(generator().standard_normal((max(rows, columns), min(rows, columns))))
        q = q * np.copysign(1, r.diagonal())  # or some matrices would be likelier than others
        return np.ascontiguousarray((q.T if rows < columns else q) * self._gain).reshape(shape)


@public(_PACKAGE)
class Dirac(Initializer):
    """Filters that pass each input channel on unchanged, in each of `groups`."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._groups = checks.at_least(groups, "groups", 1, AssertionError)

    def _values(self, shape: tuple[int, ...], dtype: DType) -> Array:
        if not 3 <= len(shape) <= 5 or shape[0] % self._groups:
            wanted = f"have 3 to 5 axes, and a multiple of {self._groups} filters"
            raise AssertionError(blame(f"the tensor must {wanted}, but got shape {list(shape)}"))
        filters, identity = np.zeros(shape), np.eye(shape[0] // self._groups, shape[1])
        if filters.size:
            centre: list[Any] = [size // 2 for size in shape[2:]]
            filters[:, :, *centre] = np.tile(identity, (self._groups, 1))
        return filters


@public(_PACKAGE)
class Bilinear(Initializer):
    """Paddle's tent-shaped filters, with which a transposed convolution enlarges an image."""

    def _values(self, shape: tuple[int, ...], dtype: DType) -> Array:
        if len(shape) != 4 or shape[2] != shape[3]:
            wanted = "have 4 axes, and square filters"
            raise ValueError(blame(f"the tensor must {wanted}, but got shape {list(shape)}"))
        size = max(shape[3], 1)
        reach = math.ceil(size / 2)
        centre = (2 * reach - 1 - reach % 2) / (2 * reach)
        # Paddle does not round the row down, so the tent leans. Loss curves follow that.
        position = np.arange(shape[2] * shape[3]).reshape(shape[2:])
        across, down = (1 - abs(at / reach - centre) for at in (position % size, position / size))
        return np.tile(across * down, (*shape[:2], 1, 1))
