"""Python's operators for both kinds of kernel value: loop expressions and lowered values."""

from typing import Any, Self


class Arithmetic:
    """A Python number on either side of an operator takes the other side's dtype."""

    __slots__ = ()

    def apply(self, operation: str, *operands: Any) -> Self:
        """Combine `operands`, of which this value is one."""
        raise NotImplementedError

    def __add__(self, other: Any) -> Self:
        return self.apply("add", self, other)

    def __radd__(self, other: Any) -> Self:
        return self.apply("add", other, self)

    def __sub__(self, other: Any) -> Self:
        return self.apply("sub", self, other)

    def __rsub__(self, other: Any) -> Self:
        return self.apply("sub", other, self)

    def __mul__(self, other: Any) -> Self:
        return self.apply("mul", self, other)

    def __rmul__(self, other: Any) -> Self:
        return self.apply("mul", other, self)

    def __truediv__(self, other: Any) -> Self:
        return self.apply("div", self, other)

    def __rtruediv__(self, other: Any) -> Self:
        return self.apply("div", other, self)

    def __floordiv__(self, other: Any) -> Self:
        """For indices: a dividend that is not negative and a positive divisor."""
        return self.apply("div", self, other)

    def __mod__(self, other: Any) -> Self:
        """C's remainder, which has the dividend's sign."""
        return self.apply("rem", self, other)

    def __neg__(self) -> Self:
        return self.apply("neg", self)

    def __abs__(self) -> Self:
        return self.apply("abs", self)

    def __and__(self, other: Any) -> Self:
        return self.apply("and", self, other)

    def __or__(self, other: Any) -> Self:
        return self.apply("or", self, other)

    def __xor__(self, other: Any) -> Self:
        return self.apply("xor", self, other)

    def __invert__(self) -> Self:
        return self.apply("not", self)

    def __lshift__(self, bits: Any) -> Self:
        return self.apply("shl", self, bits)

    def __rshift__(self, bits: Any) -> Self:
        """Shifts zeros in, whatever the sign."""
        return self.apply("shr", self, bits)

    def __lt__(self, other: Any) -> Self:
        return self.apply("lt", self, other)

    def __le__(self, other: Any) -> Self:
        return self.apply("le", self, other)

    def __gt__(self, other: Any) -> Self:
        return self.apply("lt", other, self)

    def __ge__(self, other: Any) -> Self:
        return self.apply("le", other, self)

    # `==` stays identity, so that values can be keys.
    def equals(self, other: Any) -> Self:
        return self.apply("eq", self, other)

    def differs(self, other: Any) -> Self:
        return self.apply("ne", self, other)

    def is_nan(self) -> Self:
        return self.differs(self)

    def maximum(self, other: Any) -> Self:
        """NaN if either side is."""
        return self.apply("max", self, other)

    def minimum(self, other: Any) -> Self:
        """NaN if either side is."""
        return self.apply("min", self, other)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known until it runs: use `where`")


COMPARISONS = frozenset({"lt", "le", "eq", "ne"})
