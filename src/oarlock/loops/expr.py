"""Scalar expressions over loop axes."""

from collections.abc import Mapping
from typing import Any, Self, cast

from oarlock.core.dim import Dim, Symbolic
from oarlock.core.dtype import DType, bool_, int64
from oarlock.loops.arithmetic import COMPARISONS, Arithmetic


class Expr(Arithmetic):
    """A node of an expression graph. `free` holds the axes that its value varies along.

    | operation      | operands           | detail                                           |
    |----------------|--------------------|--------------------------------------------------|
    | constant       |                    | the value, compiled in                           |
    | given          |                    | a float, passed at run time                      |
    | index, axis    | see `Index`        |                                                  |
    | load           | address[, guard]   | the buffer's position; 0 where the guard fails   |
    | require        | condition          | a failure is reported after the launch           |
    | reduce, scan   | value[, factor]    | the combining operation and the axes it folds    |
    | cast, where, and the arithmetic and maths functions: their operands                   |
    """

    __slots__ = ("detail", "dtype", "free", "operands", "operation")

    def __init__(
        self, operation: str, operands: tuple["Expr", ...], dtype: DType, detail: Any = None
    ) -> None:
        self.operation, self.operands, self.dtype, self.detail = operation, operands, dtype, detail
        self.free: frozenset[Axis] = frozenset().union(*[each.free for each in operands])

    def apply(self, operation: str, *operands: Any) -> Self:
        typed = tuple([self.like(each) for each in operands])
        dtype = bool_ if operation in COMPARISONS else self.dtype
        return cast(Self, Expr(operation, typed, dtype))

    def like(self, value: Any) -> "Expr":
        """`value` as an expression of this one's dtype."""
        if not isinstance(value, Expr):
            return constant(value, self.dtype)
        if value.dtype is not self.dtype:
            raise TypeError(f"a loop mixes {self.dtype.label} with {value.dtype.label}")
        return value

    def cast(self, dtype: DType) -> "Expr":
        return self if dtype is self.dtype else Expr("cast", (self,), dtype)

    def widened(self) -> "Expr":
        return self.cast(self.dtype.widened)


class Index(Expr):
    """`offset + sum(term * coefficient)`, over axes and other int64 expressions.

    The coefficients and the offset reach the kernel at run time, so no size is compiled in.
    """

    __slots__ = ("offset", "terms")

    def __init__(self, terms: Mapping[Expr, Dim], offset: Dim = 0) -> None:
        super().__init__("index", tuple(terms), int64)
        self.terms, self.offset = terms, offset

    def like(self, value: Any) -> Expr:
        return as_index(value) if isinstance(value, int | Symbolic) else super().like(value)

    def __add__(self, other: "Expr | Dim") -> "Index":
        addend = as_index(other)
        terms = dict(self.terms)
        for term, coefficient in addend.terms.items():
            terms[term] = terms.get(term, 0) + coefficient
        return Index(terms, self.offset + addend.offset)

    def __mul__(self, factor: Dim) -> "Index":
        return Index({term: c * factor for term, c in self.terms.items()}, self.offset * factor)

    def __sub__(self, other: "Expr | Dim") -> "Index":
        return self + as_index(other) * -1


class Axis(Index):
    """A loop from 0 to `extent`. A `short` one, such as a window's, is never vectorised."""

    __slots__ = ("extent", "short")

    def __init__(self, extent: Dim, short: bool = False) -> None:
        Expr.__init__(self, "axis", (), int64)
        self.extent, self.short = extent, short
        self.offset = 0
        self.free = frozenset([self])
        self.terms = {self: 1}


def as_index(value: Expr | Dim) -> Index:
    if isinstance(value, Index):
        return value
    return Index({value.cast(int64): 1}) if isinstance(value, Expr) else Index({}, value)


def constant(value: Any, dtype: DType) -> Expr:
    return Expr("constant", (), dtype, value)


def given(value: float, dtype: DType) -> Expr:
    """An attribute such as an epsilon: unlike a constant, a new value compiles nothing."""
    return Expr("given", (), dtype, float(value))


def size(value: Dim, dtype: DType) -> Expr:
    return as_index(value).cast(dtype)


def where(condition: Expr, chosen: Any, otherwise: Any) -> Expr:
    model = chosen if isinstance(chosen, Expr) else otherwise
    return Expr("where", (condition, model.like(chosen), model.like(otherwise)), model.dtype)


def require(condition: Expr) -> Expr:
    """`condition`, which also fails the launch wherever it is false."""
    return Expr("require", (condition,), bool_)


def call(function: str, *operands: Expr) -> Expr:
    """A maths function, by its name in C: `exp`, `sqrt`, `pow`."""
    return operands[0].apply(function, *operands)


def reduce(combine: str, value: Expr, *axes: Axis) -> Expr:
    """Fold `value` over `axes` with "add", "mul", "max" or "min"."""
    if not axes:
        return value
    total = Expr("reduce", (value,), value.dtype, (combine, axes))
    total.free = value.free.difference(axes)
    return total


def reduce_sum(value: Expr, *axes: Axis) -> Expr:
    return reduce("add", value, *axes)


def reduce_max(value: Expr, *axes: Axis) -> Expr:
    return reduce("max", value, *axes)


def scan(combine: str, value: Expr, axis: Axis) -> Expr:
    """The running fold of `value` up to and including the current step of `axis`."""
    return _scan(combine, (value,), axis)


def recurrence(value: Expr, factor: Expr, axis: Axis) -> Expr:
    """`s[i] = value[i] + factor[i] * s[i - 1]` along `axis`, starting from 0."""
    return _scan("add", (value, factor), axis)


def _scan(combine: str, operands: tuple[Expr, ...], axis: Axis) -> Expr:
    running = Expr("scan", operands, operands[0].dtype, (combine, (axis,)))
    running.free |= {axis}
    return running
