"""Tests of whether values lie in a set."""

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor

_SIMPLEX_SLACK = 1e-6


class Constraint:
    """A set of values. Calling it tells which of a tensor's belong."""

    def __call__(self, value: Tensor) -> Tensor:
        raise NotImplementedError(blame(f"{type(self).__name__} does not define `__call__`"))

    def check(self, value: Tensor) -> Tensor:
        return self(value)


class Real(Constraint):
    """All but NaN."""

    def __call__(self, value: Tensor) -> Tensor:
        return value.equal(value)


class Range(Constraint):
    """From `lower` to `upper`, with both ends."""

    def __init__(self, lower: Tensor | float, upper: Tensor | float) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= self._lower).logical_and(value <= self._upper)


class Positive(Constraint):
    """0 or more."""

    def __call__(self, value: Tensor) -> Tensor:
        return value >= 0


class Simplex(Constraint):
    """Vectors of shares that add up to 1."""

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1).logical_and((value.sum(-1) - 1).abs() < _SIMPLEX_SLACK)


real, positive, simplex = Real(), Positive(), Simplex()
