"""Kernels: the stores that an op's `loop` describes, with every address worked out."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.core.dim import Dim, Shape
from oarlock.core.dtype import int64
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.loops.expr import Axis, Expr, Index, as_index, require, size, where

Axes: TypeAlias = tuple[Axis, ...]
Position: TypeAlias = Sequence[Expr | Dim]


def axes(shape: Shape) -> Axes:
    return tuple([Axis(extent) for extent in shape])


class Operand:
    """A buffer as a loop sees it."""

    def __init__(self, buffer: int, spec: Spec) -> None:
        self.buffer, self.spec = buffer, spec
        self.shape, self.dtype, self.rank = spec.shape, spec.dtype, spec.rank

    def address(self, at: Position) -> Index:
        """As in broadcasting, `at` is aligned to the right and axes of size 1 ignore it."""
        terms: dict[Expr, Dim] = {}
        offset: Dim = 0
        trailing = at[len(at) - self.rank :]
        for place, extent, stride in zip(trailing, self.shape, self.spec.strides, strict=True):
            if extent != 1 and stride != 0:
                index = as_index(place)
                offset = offset + index.offset * stride
                for term, coefficient in index.terms.items():
                    terms[term] = terms.get(term, 0) + coefficient * stride
        return Index(terms, offset)

    def __getitem__(self, at: Position) -> Expr:
        return Expr("load", (self.address(at),), self.dtype, self.buffer)

    def guarded(self, at: Position, guard: Expr | None) -> Expr:
        """The element at `at` where `guard` holds. Elsewhere it is 0, and nothing is read."""
        if guard is None:
            return self[at]
        return Expr("load", (self.address(at), guard), self.dtype, self.buffer)


class Inlined(Operand):
    """An operand that is an expression already, at the one position where it is read."""

    def __init__(self, value: Expr, spec: Spec) -> None:
        super().__init__(-1, spec)
        self.value = value

    def __getitem__(self, at: Position) -> Expr:
        return self.value


def within(position: Expr, extent: Dim) -> Expr:
    return (position >= 0) & (position < size(extent, position.dtype))


def all_of(conditions: Sequence[Expr]) -> Expr | None:
    return functools.reduce(operator.and_, conditions) if conditions else None


def checked(index: Expr, extent: Dim, wraps: bool) -> tuple[Expr, Expr]:
    """An index read from data, and the guard that any access through it must carry."""
    position = index.cast(int64)
    if wraps:
        position = where(position < 0, position + as_index(extent), position)
    return position, require(within(position, extent))


class Put(NamedTuple):
    """Store `value` at `at`, for every value of the axes in either.

    With `scatter`, positions may repeat: "set" keeps the last value and "add" sums them.
    A scatter names its axes in `over`, since broadcasting may drop one from both expressions.
    """

    at: Position
    value: Expr
    scatter: str | None = None
    guard: Expr | None = None
    over: Axes = ()


class Store(NamedTuple):
    buffer: int
    address: Index
    value: Expr
    adds: bool
    guard: Expr | None
    axes: Axes
    """The loops around the store, outermost first."""
    ordered: frozenset[Axis]
    """Those of them whose steps may reach the same element, and so must run in turn."""
    room: Dim | None = None
    """The elements of the buffer, if it is row-major."""


class Kernel(NamedTuple):
    """One pass over memory. Buffers are numbered operands first, then results."""

    stores: tuple[Store, ...]
    numbers: frozenset[int] = frozenset()
    """The buffers that hold Python numbers, which stay on the host."""

    def expressions(self) -> list[Expr]:
        """Every node, each after its operands."""
        seen: dict[Expr, None] = {}

        def visit(expr: Expr) -> None:
            if expr not in seen:
                for operand in expr.operands:
                    visit(operand)
                seen[expr] = None

        for store in self.stores:
            for root in (store.address, store.value, store.guard):
                if root is not None:
                    visit(root)
        return list(seen)


def kernels_of(op: Op, specs: Sequence[Spec], results: Sequence[Spec]) -> list[Kernel]:
    """Run `op.loop`, and give the kernels that compute it, to be launched in order.

    A loop returns a stage, or a list of them. A stage is an Expr, to be stored at `at`, or a
    Put; for several results, a tuple with one of those, or None, for each. A loop that
    returns None leaves the call to `reference`.
    """
    at = axes(results[0].shape)
    goals = [Operand(op.updates.get(n, len(specs) + n), spec) for n, spec in enumerate(results)]
    described = op.loop(at, *[Operand(n, spec) for n, spec in enumerate(specs)])
    if described is None:
        return []
    stages = described if isinstance(described, list) else [described]
    numbers = frozenset(n for n, spec in enumerate(specs) if spec.is_number)
    kernels = [kernel_of(stage, at, goals)._replace(numbers=numbers) for stage in stages]
    return [kernel for kernel in kernels if kernel.stores]


def kernel_of(stage: Any, at: Axes, results: list[Operand]) -> Kernel:
    return Kernel(tuple(_stores(stage, at, results)))


def _stores(stage: Any, at: Axes, results: list[Operand]) -> Iterator[Store]:
    parts = stage if type(stage) is tuple else (stage,)
    for part, result in zip(parts, results, strict=True):
        if part is None:
            continue
        put = part if isinstance(part, Put) else Put(at, part)
        places = [place for place in put.at if isinstance(place, Expr)]
        loops = put.over or _axes_in([*places, put.value])
        if any(axis.extent == 0 for axis in loops):
            continue
        direct = {place for place in places if isinstance(place, Axis)}
        ordered = frozenset(loops) - direct if put.scatter else frozenset()
        value = put.value.cast(result.dtype)
        address = result.address(put.at)
        if not result.spec.is_dense and not put.scatter:  # so that neighbours in memory can merge
            loops = tuple(sorted(loops, key=functools.partial(_distance, address), reverse=True))
        adds, room = put.scatter == "add", result.spec.size if result.spec.is_dense else None
        yield Store(result.buffer, address, value, adds, put.guard, loops, ordered, room)


def _distance(address: Index, axis: Axis) -> float:
    step = address.terms.get(axis)
    return abs(step) if isinstance(step, int) else math.inf


def _axes_in(roots: list[Expr]) -> Axes:
    """The free axes of `roots`, in order of first appearance."""
    found: dict[Axis, None] = {}

    def visit(expr: Expr, wanted: frozenset[Axis]) -> None:
        wanted = (wanted & expr.free).difference(found)
        if wanted and isinstance(expr, Axis):
            found[expr] = None
        elif wanted:
            for operand in expr.operands:
                visit(operand, wanted)

    for root in roots:
        visit(root, root.free)
    return tuple(found)
