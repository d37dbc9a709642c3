"""Spells a pointwise op that has no row by its formula."""

import functools
from collections.abc import Callable

from oarlock import ops
from oarlock.core.mode import run
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import ROWS, filled, refuse, snake_name, typed, wanted
from oarlock.loops import Expr
from oarlock.ops.pointwise import Named, Pointwise

_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "add": ops.add, "sub": ops.subtract, "mul": ops.multiply, "neg": ops.negative,
    "abs": ops.absolute, "max": ops.maximum, "min": ops.minimum, "pow": ops.power,
    "lt": ops.less_than, "le": ops.less_equal, "eq": ops.equal, "ne": ops.not_equal,
    "and": ops.bitwise_and, "or": ops.bitwise_or, "xor": ops.bitwise_xor, "where": ops.where,
    "copysign": ops.copysign,
}  # fmt: skip


def by_formula(op: Pointwise, *operands: Tensor) -> Tensor | None:
    dtypes = [each.widened for each in op.operand_dtypes([x.spec for x in operands])]
    leaves = [Expr("operand", (), dtype, at) for at, dtype in enumerate(dtypes)]

    @functools.cache
    def spelled(part: Expr) -> Tensor:
        if part.operation == "operand":
            return typed(operands[part.detail], part.dtype)
        if part.operation in ("constant", "given"):
            return filled(part.detail, part.dtype)
        return _function_for(part)(*map(spelled, part.operands))

    if any(dtype.is_complex for dtype in dtypes) or (formula := op.formula(*leaves)) is None:
        return None
    return ops.broadcast_to(ops.cast(spelled(formula), wanted().dtype), wanted().shape)


def _function_for(part: Expr) -> Callable[..., Tensor]:
    name = part.operation
    if name == "cast":
        return lambda x: ops.cast(x, part.dtype)
    if name == "div" and part.dtype.is_float:
        return ops.divide
    if name == "not" and part.dtype.label == "bool":
        return ops.logical_not
    named = [kind for kind in ROWS if isinstance(kind, type) and issubclass(kind, Named)]
    functions = {snake_name(kind): functools.partial(run, kind()) for kind in named}
    return _OPERATIONS.get(name) or functions.get(name) or refuse(f"Paddle has no `{name}`")
