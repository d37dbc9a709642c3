"""Sizes: an `int`, or a polynomial over symbols that stand for sizes, each of which may be 0.

`==` means "known to be equal". Rules ask `may_equal` for the opposite question, and an
ordering that depends on a symbol's value raises instead of guessing.
"""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeAlias
from weakref import WeakValueDictionary


class UndecidedError(TypeError):
    """A rule branched on a comparison whose answer depends on a symbol."""


class _Atom:
    """A factor that is not a polynomial: a symbol, or a function of sizes.

    Atoms are interned, since those of a deep network nest deeply and are compared all the time.
    """

    __slots__ = ("__weakref__", "arguments", "function", "is_size", "name", "rank", "symbols")

    def __init__(self, name: str, function: Any, arguments: tuple["Dim", ...]) -> None:
        self.name, self.function, self.arguments = name, function, arguments
        self.rank = next(_ranks)
        """Its place among the factors of a product."""
        self.is_size = all(map(_known_not_negative, arguments))
        self.symbols = symbols_of(arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _atom, (self.name, self.function, self.arguments)

    def __str__(self) -> str:
        return f"{self.name}{self.arguments}" if self.function else self.name


_ranks, _rank_of = itertools.count(), operator.attrgetter("rank")
_atoms: WeakValueDictionary[tuple[str, tuple["Dim", ...]], _Atom] = WeakValueDictionary()


def _atom(name: str, function: Any = None, arguments: tuple["Dim", ...] = ()) -> _Atom:
    key = name, arguments
    return _atoms.get(key) or _atoms.setdefault(key, _Atom(name, function, arguments))


_Terms: TypeAlias = Mapping[tuple[_Atom, ...], int]


class Symbolic:
    """A size that is known only at run time."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: _Terms) -> None:
        self.terms, self._hash = terms, hash(frozenset(terms.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reordered, (dict(self.terms),)

    def __add__(self, other: "Dim") -> "Dim":
        if type(other) is int and not other:
            return self
        total = dict(self.terms)
        for factors, c in _terms(other).items():
            total[factors] = total.get(factors, 0) + c
        return _simplified(total)

    def __mul__(self, other: "Dim") -> "Dim":
        return self if type(other) is int and other == 1 else _product_of(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other

    def __floordiv__(self, other: "Dim") -> "Dim":
        if len(_terms(other)) == 1:
            ((divisors, divisor),) = _terms(other).items()
            if all(
                c % divisor == 0 and Counter(divisors) <= Counter(f) for f, c in self.terms.items()
            ):
                quotients = {
                    tuple((Counter(factors) - Counter(divisors)).elements()): c // divisor
                    for factors, c in self.terms.items()
                }
                return _simplified(quotients)
        return _opaque("floordiv", operator.floordiv, self, other)

    def __rfloordiv__(self, other: int) -> "Dim":
        return _opaque("floordiv", operator.floordiv, other, self)

    def __mod__(self, other: "Dim") -> "Dim":
        return self - self // other * other

    def __rmod__(self, other: int) -> "Dim":
        return other - other // self * self

    def __ge__(self, other: "Dim") -> bool:
        return _decide_not_negative(self - other)

    def __le__(self, other: "Dim") -> bool:
        return _decide_not_negative(other - self)

    def __gt__(self, other: "Dim") -> bool:
        return not self <= other

    def __lt__(self, other: "Dim") -> bool:
        return not self >= other

    def __bool__(self) -> bool:
        return self > 0

    def _undecided(self, *others: object) -> NoReturn:
        raise UndecidedError(f"the size {self} is not known until run time")

    __index__ = __truediv__ = __rtruediv__ = _undecided

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        products = (
            "*".join([*map(str, factors), *([str(c)] if c != 1 or not factors else [])])
            for factors, c in self.terms.items()
        )
        return "+".join(products).replace("+-", "-")


Dim: TypeAlias = int | Symbolic
Shape: TypeAlias = tuple[Dim, ...]

_symbol_numbers = itertools.count()


def symbol() -> Symbolic:
    """A new size, unrelated to any other."""
    return Symbolic({(_atom(f"S{next(_symbol_numbers)}"),): 1})


def substitute(size: Dim, values: Mapping[Symbolic, int]) -> Dim:
    """Replace symbols in `size` with their values."""
    if not isinstance(size, Symbolic):
        return size
    return _substituted(size, tuple([values.get(each, each) for each in _symbols_in(size)]))


@functools.lru_cache(maxsize=4096)
def _substituted(size: Symbolic, values: tuple[Dim, ...]) -> Dim:
    given: Any = dict(zip(_symbols_in(size), values, strict=True))

    def value(atom: _Atom) -> Any:
        if atom.function:
            return atom.function(*[substitute(part, given) for part in atom.arguments])
        return given[Symbolic({(atom,): 1})]

    return sum(c * product(map(value, factors)) for factors, c in size.terms.items())


def evaluate(
    size: Symbolic, value_of: Callable[[Dim], Any], functions: Mapping[str, Callable[..., Any]]
) -> Any:
    """The outermost step of computing `size`, in the arithmetic of what `value_of` gives."""
    (factors, c), *others = size.terms.items()
    if not others and c == 1 and len(factors) == 1:
        return functions[factors[0].name](*map(value_of, factors[0].arguments))
    total = None
    for factors, c in sorted(size.terms.items(), key=lambda term: not term[0]):
        values = [value_of(Symbolic({(atom,): 1})) for atom in factors]
        term = functools.reduce(operator.mul, values if c == 1 and values else [*values, c])
        total = term if total is None else total + term
    return total


def symbols_of(sizes: Iterable[Dim]) -> frozenset[Symbolic]:
    return frozenset().union(*[_symbols_in(size) for size in sizes if isinstance(size, Symbolic)])


@functools.lru_cache(maxsize=4096)
def _symbols_in(size: Symbolic) -> tuple[Symbolic, ...]:
    """In the order in which they were made."""
    atoms = {atom for factors in size.terms for atom in factors}
    own = {Symbolic({(atom,): 1}) for atom in atoms if not atom.function}
    found = own.union(*[atom.symbols for atom in atoms])
    return tuple(sorted(found, key=lambda each: next(iter(each.terms))[0].rank))


def product(sizes: Iterable[Dim]) -> Dim:
    return math.prod(sizes)


def may_equal(a: Dim, b: Dim) -> bool:
    if a is b:
        return True
    difference = a - b
    if isinstance(difference, int):
        return difference == 0
    factor = math.gcd(*[c for factors, c in difference.terms.items() if factors])
    return difference.terms.get((), 0) % factor == 0 and not (known_less(a, b) or known_less(b, a))


def shapes_may_equal(a: Shape, b: Shape) -> bool:
    return a == b or (len(a) == len(b) and all(map(may_equal, a, b)))


def is_equal(a: Dim, b: Dim) -> bool:
    """For a branch that would be wrong if it guessed. Raises if the answer depends on a symbol."""
    if a != b and may_equal(a, b):
        raise UndecidedError(f"whether {a} equals {b} is not known until run time")
    return a == b


def shapes_are_equal(a: Shape, b: Shape) -> bool:
    return a == b or (shapes_may_equal(a, b) and all(map(is_equal, a, b)))


def known_less(a: Dim, b: Dim) -> bool:
    return _known_not_negative(b - a - 1)


def minimum(a: Dim, b: Dim) -> Dim:
    if _known_not_negative(b - a):
        return a
    return b if _known_not_negative(a - b) else _opaque("min", minimum, a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return a + b - minimum(a, b)


def is_size(size: Dim) -> bool:
    """Whether it is known to be 0 or more."""
    return known_less(-1, size)


def broadcast(a: Dim, b: Dim) -> Dim | None:
    """The size that `a` and `b` broadcast to, or None if they cannot."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if not (may_equal(a, b) or may_equal(a, 1) or may_equal(b, 1)):
        return None
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    return _opaque("broadcast", _broadcast_of, a, b)


def _broadcast_of(a: Dim, b: Dim) -> Dim:
    size = broadcast(a, b)
    if size is None:
        raise ValueError(f"sizes {a} and {b} do not broadcast")
    return size


def _terms(size: Dim) -> _Terms:
    if isinstance(size, float):
        raise UndecidedError(
            f"a size that is not known until run time cannot meet the float {size}"
        )
    return size.terms if isinstance(size, Symbolic) else {(): size}


@functools.lru_cache(maxsize=4096, typed=True)
def _product_of(a: Dim, b: Dim) -> Dim:
    total: dict[tuple[_Atom, ...], int] = {}
    for (left, m), (right, n) in itertools.product(_terms(a).items(), _terms(b).items()):
        factors = tuple(sorted(left + right, key=_rank_of))
        total[factors] = total.get(factors, 0) + m * n
    return _simplified(total)


def _reordered(terms: _Terms) -> Symbolic:
    return Symbolic({tuple(sorted(factors, key=_rank_of)): c for factors, c in terms.items()})


def _simplified(terms: _Terms) -> Dim:
    kept = {factors: c for factors, c in terms.items() if c}
    return Symbolic(kept) if any(kept) else kept.get((), 0)


def _opaque(name: str, function: Callable[..., Dim], *arguments: Dim) -> Symbolic:
    return Symbolic({(_atom(name, function, arguments),): 1})


def _known_not_negative(size: Dim) -> bool:
    if isinstance(size, int):
        return size >= 0
    return all(c >= 0 and all(a.is_size for a in factors) for factors, c in size.terms.items())


def _decide_not_negative(size: Dim) -> bool:
    if _known_not_negative(size):
        return True
    if known_less(size, 0):
        return False
    raise UndecidedError(f"whether {size} >= 0 is not known until run time")
