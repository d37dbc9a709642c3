"""Checks of values, for functions that are otherwise composed of other ops."""

from collections.abc import Iterator

import numpy as np

from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor

__all__ = ["refuse_any"]


class RefuseAny(Op):
    """Raises a ValueError if any element is true."""

    problem: str

    dtypes = (bool_,)
    has_effect = True

    def infer(self, wrong: Spec) -> Spec:
        return wrong.dense(())

    def reference(self, wrong: Array) -> Array:
        if wrong.any():
            raise ValueError(blame(self.problem))
        return np.array(False)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(-draw.positive(3, 4), problem="`x` must not be positive")


def refuse_any(wrong: Tensor, problem: str) -> None:
    mode()[RefuseAny, wrong.spec, problem](wrong)
