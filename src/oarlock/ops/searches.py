"""Host ops that find positions."""

from collections.abc import Iterator

import numpy as np

from oarlock.core.dim import symbol
from oarlock.core.dtype import REALS, int64
from oarlock.core.mode import mode
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import require_axes, require_rank

__all__ = ["argsort", "nonzero"]


class Nonzero(Op):
    """One row of indices for each element that is not zero."""

    def infer(self, x: Spec) -> Spec:
        require_rank(x, 1, "x")
        return x.dense((symbol(), x.rank), int64)

    def reference(self, x: Array) -> Array:
        return np.argwhere(x)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 5)))


class Argsort(Op):
    """Equal elements keep their order, and NaN counts as the largest."""

    axis: int
    descending: bool

    dtypes = REALS

    def infer(self, x: Spec) -> Spec:
        require_axes([self.axis], x)
        return x.dense(dtype=int64)

    def reference(self, x: Array) -> Array:
        if not self.descending:
            return np.argsort(x, self.axis, kind="stable")
        mirrored = np.argsort(np.flip(x, self.axis), self.axis, kind="stable")
        return np.asarray(x.shape[self.axis] - 1 - np.flip(mirrored, self.axis))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 9)), axis=1, descending=True)
        yield Sample(draw(3, 9), axis=0, descending=False)


def nonzero(x: Tensor) -> Tensor:
    return mode()[Nonzero, x.spec](x)


def argsort(x: Tensor, axis: int, descending: bool) -> Tensor:
    return mode()[Argsort, x.spec, axis, descending](x)
