"""Comparisons, logic and selection."""

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import loops
from oarlock.core.dtype import INTEGERS, DType, bool_, int64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Number, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import Binary, Pointwise, as_operand, binary_entry, bind_operators
from oarlock.ops.rules import promote, require_dtype

__all__ = [
    "bitwise_and", "bitwise_or", "bitwise_xor", "equal", "less_equal", "less_than", "logical_and",
    "logical_not", "logical_or", "logical_xor", "not_equal", "shift_left", "shift_right", "where",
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


class _Bitwise(Pointwise):
    dtypes = (bool_, *INTEGERS)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(37))


class BitwiseAnd(_Bitwise):
    reference = staticmethod(np.bitwise_and)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x & y


class BitwiseOr(_Bitwise):
    reference = staticmethod(np.bitwise_or)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x | y


class BitwiseXor(_Bitwise):
    reference = staticmethod(np.bitwise_xor)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x ^ y


class _Shift(Pointwise):
    """A count beyond the dtype's width, or below 0, shifts every bit out."""

    dtypes = INTEGERS

    def formula(self, x: Expr, y: Expr) -> None:
        return None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw.positive(37))


class ShiftLeft(_Shift):
    reference = staticmethod(np.left_shift)


class ShiftRight(_Shift):
    reference = staticmethod(np.right_shift)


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


equal = binary_entry(Equal)
not_equal = binary_entry(NotEqual)
less_than = binary_entry(LessThan)
less_equal = binary_entry(LessEqual)
bitwise_and = binary_entry(BitwiseAnd)
bitwise_or = binary_entry(BitwiseOr)
bitwise_xor = binary_entry(BitwiseXor)
shift_left = binary_entry(ShiftLeft)
shift_right = binary_entry(ShiftRight)


def _truth(x: Tensor) -> Tensor:
    return x if x.spec.dtype is bool_ else not_equal(x, 0)


def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return bitwise_and(_truth(x), _truth(y))


def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return bitwise_or(_truth(x), _truth(y))


def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    return bitwise_xor(_truth(x), _truth(y))


def logical_not(x: Tensor) -> Tensor:
    return equal(x, False)


def where(condition: Tensor, x: Tensor | Number, y: Tensor | Number) -> Tensor:
    x, y = as_operand(x), as_operand(y)
    return mode()[Where, condition.spec, x.spec, y.spec](condition, x, y)


bind_operators(
    lt=less_than,
    le=less_equal,
    gt=lambda x, y: less_than(y, x),
    ge=lambda x, y: less_equal(y, x),
)
