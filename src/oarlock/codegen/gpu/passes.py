"""A kernel as one launch sees it: which loops it has, and how they move through memory."""

import math
from collections.abc import Iterable
from typing import cast

from oarlock.codegen.nest import merged_extents
from oarlock.core.dtype import DType, float32, float64
from oarlock.loops import Axes, Axis, Expr, Index, Kernel, Store

NARROW_BELOW = 2**31
_FAR = 32  # from this stride on, each thread's element takes a transaction of its own


class Pass:
    """Each step of the `outer` loops is a *cell*, which shares nothing with the others.

    With a `chunk`, there is a copy of every cell for each of that axis's steps, and it runs only
    its own stretch of the loops that are `cut`. With `atomic`, such as "add", cells may store into
    one element, and combine their values there.
    """

    def __init__(
        self, kernel: Kernel, chunk: Axis | None = None, cut: Axes = (), atomic: str | None = None
    ) -> None:
        self.kernel, self.stores, self.chunk, self.atomic = kernel, kernel.stores, chunk, atomic
        self.exprs = kernel.expressions()
        self.reductions = [expr for expr in self.exprs if expr.operation == "reduce"]
        self.scans = [expr for expr in self.exprs if expr.operation == "scan"]
        folds = self.reductions + self.scans
        self.extents = merged_extents(kernel, self.exprs, folds)
        self.chunks = 1 if chunk is None else cast(int, chunk.extent)
        self.ordered = {axis for store in self.stores for axis in self.live(store.ordered)}
        dependent = self.ordered.union(*[fold.detail[1] for fold in folds])
        self._costs = {axis: self._cost(axis) for axis in self.extents}
        common = [axis for axis in self.extents if all(axis in s.axes for s in self.stores)]
        self.outer = self.nested(axis for axis in common if axis not in dependent)
        self.cut = self.nested(cut)
        nests = [self.inner(store) for store in self.stores]
        nests += [self.nested(fold.detail[1]) for fold in folds]
        self.nests = list(dict.fromkeys(filter(None, nests)))
        """The loops that a cell runs: for its stores, and for its folds."""
        self.cells = self.count(self.outer)
        self.depth = max(map(self.count, self.nests), default=1)

    def live(self, axes: Iterable[Axis]) -> frozenset[Axis]:
        """Those of `axes` that are left after merging."""
        return frozenset(self.extents.keys() & axes)

    def nested(self, axes: Iterable[Axis]) -> Axes:
        """Live loops in order, with the one last along which memory is cheapest to move."""
        wanted = self.live(axes)
        listed = [axis for axis in self.extents if axis in wanted]
        if self.ordered.isdisjoint(listed):
            listed.sort(key=self._costs.__getitem__, reverse=True)
        return tuple(listed)

    def inner(self, store: Store) -> Axes:
        return self.nested(axis for axis in store.axes if axis not in self.outer)

    def count(self, axes: Axes) -> int:
        return math.prod(self.extents[axis] for axis in axes)

    def cost(self, axes: Axes) -> float:
        """Of giving neighbouring threads neighbouring steps of some nested loops."""
        return self._costs[axes[-1]] if axes else math.inf

    def turned(self) -> Axis | None:
        """An outer loop along which a load is contiguous, while the last one makes it jump."""
        addresses = [expr.operands[0] for expr in self.exprs if expr.operation == "load"]
        for address in addresses:
            if distance(address, self.outer[-1]) == _FAR:
                for axis in self.outer[:-1]:
                    if axis in address.free and distance(address, axis) == 1:
                        return axis
        return None

    def is_narrow(self, margin: int) -> bool:
        """Whether 32 bits hold every index, and every count with `margin` steps to spare."""
        extents = self.extents | ({} if self.chunk is None else {self.chunk: self.chunks})
        reaches = [self.cells + margin, self.depth + margin * self.chunks]
        for index in self.exprs:
            if isinstance(index, Index):
                terms = cast(dict[Axis, int], index.terms)
                spans = [abs(terms[axis]) * (extents[axis] - 1) for axis in extents.keys() & terms]
                reaches.append(abs(cast(int, index.offset)) + sum(spans))
        return max(reaches) < NARROW_BELOW

    def _cost(self, axis: Axis) -> float:
        accesses = [(expr.operands[0], 2) for expr in self.exprs if expr.operation == "load"]
        accesses += [(store.address, 3) for store in self.stores]
        return sum(
            weight * distance(address, axis) * self.count(tuple(self.live(address.free)))
            for address, weight in accesses
        )


def distance(address: Expr, axis: Axis) -> int:
    """How far an address moves with a step of `axis`, as far as it matters."""
    terms = cast(Index, address).terms
    if any(axis in term.free for term in terms if not isinstance(term, Axis)):
        return _FAR
    return max(min(abs(cast(int, terms.get(axis, 0))), _FAR), 1)


def is_short(axes: Axes) -> bool:
    return all(axis.short or axis.extent == 1 for axis in axes)


def total_dtype(fold: Expr) -> DType:
    """Long float32 sums run in float64, so that their error does not grow with their length."""
    combine, axes = fold.detail
    is_long_sum = combine == "add" and not is_short(axes)
    return float64 if is_long_sum and fold.dtype is float32 else fold.dtype


def below(*roots: Expr) -> list[Expr]:
    """`roots` and all that they depend on."""
    found: dict[Expr, None] = {}
    stack = list(roots)
    while stack:
        if (expr := stack.pop()) not in found:
            found[expr] = None
            stack += expr.operands
    return list(found)


def roots_of(stores: Iterable[Store]) -> list[Expr]:
    return [expr for s in stores for expr in (s.address, s.value, s.guard) if expr is not None]
