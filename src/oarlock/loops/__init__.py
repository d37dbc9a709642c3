"""The kernel IR in which ops write their `loop`. It fixes no size and no device. Internal."""

from oarlock.loops.expr import (
    Axis,
    Expr,
    Index,
    as_index,
    call,
    constant,
    given,
    recurrence,
    reduce,
    reduce_max,
    reduce_sum,
    require,
    scan,
    size,
    where,
)
from oarlock.loops.kernel import (
    Axes,
    Inlined,
    Kernel,
    Operand,
    Position,
    Put,
    Store,
    all_of,
    axes,
    checked,
    kernel_of,
    kernels_of,
    within,
)

__all__ = [
    "Axes", "Axis", "Expr", "Index", "Inlined", "Kernel", "Operand", "Position", "Put", "Store",
    "all_of", "as_index", "axes", "call", "checked", "constant", "given", "kernel_of", "kernels_of",
    "recurrence", "reduce", "reduce_max", "reduce_sum", "require", "scan", "size", "where",
    "within",
]  # fmt: skip
