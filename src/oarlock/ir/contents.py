"""What a small integer tensor holds, in symbols, if it was computed from sizes."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oarlock.core import dim
from oarlock.core.dtype import int32, int64
from oarlock.core.op import Op, View
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.ir.program import Operation, Value
from oarlock.ir.structural import SizeOf
from oarlock.ops.arithmetic import Add, FloorDivide, Multiply, Remainder, Subtract
from oarlock.ops.bounds import Maximum, Minimum
from oarlock.ops.copies import Cast, Full, Transfer
from oarlock.ops.joins import Concat, SetSlice
from oarlock.ops.reductions import Prod, Sum
from oarlock.ops.views import Reshape

_MOST_ELEMENTS = 64
_ELEMENTWISE: dict[type[Op], Callable[..., Any]] = {
    Add: operator.add,
    Subtract: operator.sub,
    Multiply: operator.mul,
    FloorDivide: operator.floordiv,
    Remainder: operator.mod,
    Minimum: dim.minimum,
    Maximum: dim.maximum,
}


def may_hold_sizes(spec: Spec) -> bool:
    return spec.dtype in (int32, int64) and not spec.is_symbolic and spec.size <= _MOST_ELEMENTS


def contents(
    value: Value, producers: Mapping[Value, Operation], read: Callable[[Value], Array]
) -> Array:
    """An array of Dims. `read` gives, or refuses, the values that no rule here can follow."""
    operation = producers.get(value)
    if operation is not None and isinstance(operation.op, SizeOf):
        return np.array(operation.op.size, object)
    if operation is None or operation.symbols or (rule := _rule(operation.op)) is None:
        return read(value).astype(object)
    if not all(may_hold_sizes(each.spec) for each in (value, *operation.operands)):
        return read(value).astype(object)
    return np.array(rule(*[contents(each, producers, read) for each in operation.operands]), object)


def _rule(op: Op) -> Callable[..., Any] | None:
    if isinstance(op, Reshape):
        return operator.methodcaller("reshape", op.shape)
    if isinstance(op, View | Cast | Transfer | Full | Concat | SetSlice):
        return op.reference
    if isinstance(op, Sum | Prod):
        name = "sum" if isinstance(op, Sum) else "prod"
        return operator.methodcaller(name, op.axes, keepdims=op.keepdim)
    found = [rule for kind, rule in _ELEMENTWISE.items() if isinstance(op, kind)]
    return np.frompyfunc(found[0], 2, 1) if found else None
