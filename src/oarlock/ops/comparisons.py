"""Comparisons, logic and selection."""

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import INTEGERS, DType, bool_, int64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Number, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import Binary, Pointwise, as_operand, binary_entry, bind_operators
from oarlock.ops.rules import promote, require_dtype

__all__ = [
    "equal", "isin", "less_equal", "less_than", "logical_and", "logical_not", "logical_or",
    "logical_xor", "not_equal", "where",
]  # fmt: skip


class _Comparison(Binary):
    def operand_dtypes(self, specs: Sequence[Spec]) -> list[DType]:
        common = self.common_dtype(specs)
        if common in INTEGERS and any(spec.is_number for spec in specs):
            return [int64] * 2  # every int8 is below 300, which as an int8 would be 44
        return [common] * 2  # a float16 made from 0.1 equals 0.1

    def result_dtype(self, common: DType) -> DType:
        return bool_


class Equal(_Comparison):
    reference = staticmethod(np.equal)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x.equals(y)


class NotEqual(_Comparison):
    reference = staticmethod(np.not_equal)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x.differs(y)


class LessThan(_Comparison):
    reference = staticmethod(np.less)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x < y


class LessEqual(_Comparison):
    reference = staticmethod(np.less_equal)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x <= y


class Where(Pointwise):
    """`y` where the condition `x` holds, and otherwise `z`."""

    def common_dtype(self, specs: Sequence[Spec]) -> DType:
        require_dtype(specs[0], bool_, "condition")
        return promote(specs[1:])

    def operand_dtypes(self, specs: Sequence[Spec]) -> list[DType]:
        return [bool_, *super().operand_dtypes(specs)[1:]]

    def reference(self, x: Array, y: Array, z: Array) -> Array:
        return np.where(x, y, z)

    def formula(self, x: Expr, y: Expr, z: Expr) -> Expr:
        return loops.where(x, y, z)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        for_y = where(x, grad, 0) if call.needs[1] else None
        return None, for_y, where(x, 0, grad) if call.needs[2] else None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.mask(3, 37), draw(37), draw(3, 1))
        yield Sample(draw.mask(5), 1, draw(5))


class IsIn(Op):
    """Whether each element of `x` equals any of `y`."""

    def infer(self, x: Spec, y: Spec) -> Spec:
        require_dtype(y, x.dtype, "test_x")
        return x.dense(dtype=bool_)

    def reference(self, x: Array, y: Array) -> Array:
        return np.isin(x, y)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 37)), np.round(draw(2, 2)))


equal = binary_entry(Equal)
not_equal = binary_entry(NotEqual)
less_than = binary_entry(LessThan)
less_equal = binary_entry(LessEqual)


def _truth(x: Tensor) -> Tensor:
    return x if x.spec.dtype is bool_ else not_equal(x, 0)


def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return ops.bitwise_and(_truth(x), _truth(y))


def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return ops.bitwise_or(_truth(x), _truth(y))


def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    return ops.bitwise_xor(_truth(x), _truth(y))


def logical_not(x: Tensor) -> Tensor:
    return equal(x, False)


def isin(x: Tensor, y: Tensor) -> Tensor:
    return mode()[IsIn, x.spec, y.spec](x, y)


def where(condition: Tensor, x: Tensor | Number, y: Tensor | Number) -> Tensor:
    x, y = as_operand(x), as_operand(y)
    return mode()[Where, condition.spec, x.spec, y.spec](condition, x, y)


bind_operators(
    lt=less_than,
    le=less_equal,
    gt=lambda x, y: less_than(y, x),
    ge=lambda x, y: less_equal(y, x),
)
