"""Open sizes in a function that is saved, and so cannot be traced again for each shape."""

import contextlib
import numbers
import operator
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dim import UndecidedError, is_equal, maximum
from oarlock.core.dtype import float32, int64
from oarlock.core.tracing import OpenSize

_Operation = Callable[[Any, Any], Any]


def _comparing(operation: _Operation) -> _Operation:
    def compare(size: OpenSize, other: Any) -> Any:
        if not isinstance(other, numbers.Real | OpenSize):
            return NotImplemented
        with contextlib.suppress(UndecidedError):
            gap: Any = size.dim - getattr(other, "dim", other)
            is_equality = operation in (operator.eq, operator.ne)
            return operation(is_equal(gap, 0), True) if is_equality else operation(gap, 0)
        return operation(ops.copy(ops.as_operand(size), int64), ops.as_operand(other))

    return compare


def _in_floats(operation: _Operation, *operands: Any) -> Any:
    if not all(isinstance(each, numbers.Real | OpenSize) for each in operands):
        return NotImplemented
    return operation(*[ops.copy(ops.as_operand(each), float32) for each in operands])


class RunSize(OpenSize):
    """What is no size, or depends on the run, is a 0-D tensor, as it is in Paddle."""

    def _combined(self, other: Any, operation: _Operation) -> Any:
        if isinstance(other, float):
            return _in_floats(operation, self, other)
        return super()._combined(other, operation)

    def __truediv__(self, other: Any) -> Any:
        return _in_floats(ops.divide, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _in_floats(ops.divide, other, self)

    def __pow__(self, other: Any) -> Any:
        if isinstance(other, int) and other >= 0:
            return self ** (other - 1) * self if other else 1
        return _in_floats(ops.power, self, other)

    def __rpow__(self, other: Any) -> Any:
        if isinstance(other, int):
            return ops.power(other, ops.copy(ops.as_operand(self), int64))
        return _in_floats(ops.power, other, self)

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __abs__(self) -> Any:
        return RunSize(maximum(self.dim, -self.dim))  # type: ignore[arg-type]

    def _as_text(self, *spec: str) -> Any:
        """For messages, which a file does not keep."""
        return repr(self)

    __str__ = __format__ = _as_text
    __eq__, __ne__ = _comparing(operator.eq), _comparing(operator.ne)
    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)
