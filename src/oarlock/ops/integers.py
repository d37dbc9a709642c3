"""Ops on the bits and the divisors of integers."""

from collections.abc import Iterator

import numpy as np

from oarlock import loops
from oarlock.core.dtype import INTEGERS, bool_
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array
from oarlock.loops import Expr
from oarlock.ops.pointwise import Pointwise, binary_entry

__all__ = [
    "bitwise_and", "bitwise_or", "bitwise_xor", "gcd", "lcm", "shift_left", "shift_right",
    "shift_right_logical",
]  # fmt: skip


class _OfIntegers(Pointwise):
    dtypes = INTEGERS

    def formula(self, x: Expr, y: Expr) -> Expr | None:
        return None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(40 * draw(3, 37), draw(37, low=-9, high=70))


class _Bitwise(_OfIntegers):
    dtypes = (bool_, *INTEGERS)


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


def _unless_shifted_out(shifted: Expr, count: Expr) -> Expr:
    """A count beyond the dtype's width, or below 0, shifts every bit out."""
    return loops.where((count >= 0) & (count < 8 * count.dtype.itemsize), shifted, 0)


class ShiftLeft(_OfIntegers):
    reference = staticmethod(np.left_shift)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return _unless_shifted_out(x << y, y)


class ShiftRight(_OfIntegers):
    """Shifts copies of the sign in."""

    reference = staticmethod(np.right_shift)

    def formula(self, x: Expr, y: Expr) -> Expr:
        signs = -(x < 0).cast(x.dtype)
        return _unless_shifted_out((x ^ signs) >> y, y) ^ signs


class ShiftRightLogical(_OfIntegers):
    """Shifts zeros in."""

    def reference(self, x: Array, y: Array) -> Array:
        unsigned = f"u{x.itemsize}"
        return np.asarray(x.astype(unsigned) >> y.astype(unsigned))

    def formula(self, x: Expr, y: Expr) -> Expr:
        return _unless_shifted_out(x >> y, y)


class Gcd(_OfIntegers):
    reference = staticmethod(np.gcd)


class Lcm(_OfIntegers):
    reference = staticmethod(np.lcm)


bitwise_and = binary_entry(BitwiseAnd)
bitwise_or = binary_entry(BitwiseOr)
bitwise_xor = binary_entry(BitwiseXor)
gcd = binary_entry(Gcd)
lcm = binary_entry(Lcm)
shift_left = binary_entry(ShiftLeft)
shift_right = binary_entry(ShiftRight)
shift_right_logical = binary_entry(ShiftRightLogical)
