"""Prints a pass's values, loads and stores, inside loops that a schedule has opened."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from oarlock.codegen.evaluation import identity
from oarlock.codegen.gpu import scalars
from oarlock.codegen.gpu.passes import Pass, below, total_dtype
from oarlock.codegen.gpu.source import Source
from oarlock.core.dtype import DType, float64
from oarlock.loops import Axes, Axis, Expr, Index, Store

_STRETCH_UNIT = 32


class Scope(NamedTuple):
    """The step of each open loop, and the names of the values that are known there."""

    steps: dict[Axis, str]
    values: dict[Expr, str]

    def opened(self, steps: dict[Axis, str]) -> "Scope":
        kept = {expr: name for expr, name in self.values.items() if expr.free.isdisjoint(steps)}
        return Scope(self.steps | steps, kept)


class Evaluator:
    """A thread runs a fold by itself, unless the schedule has put its value in the scope."""

    def __init__(self, source: Source, work: Pass) -> None:
        self.source, self.work = source, work
        self.extents = dict(work.extents)
        self.common: Axes = ()
        """Loops that every address has a factor for, so that broadcasting changes no text."""
        self._running: dict[Expr, str] = {}
        self._excesses: dict[str, str] = {}

    def start(self, groups: int) -> tuple[str, Scope]:
        """This group's number among the `groups` of its chunk, and the outermost scope."""
        if self.work.chunk is None:
            return "group", Scope({}, {})
        chunk, group = self.source.divmod("group", groups)
        return group, Scope({self.work.chunk: chunk}, {})

    def bounds(self, axes: Axes, scope: Scope) -> tuple[str, str]:
        """Where this thread's chunk starts and stops in `axes`, counted as one loop."""
        source, work, count = self.source, self.work, self.work.count(axes)
        if work.chunk is None or axes != work.cut:
            return "0", source.size(count)
        stretch = source.size(-(-count // (work.chunks * _STRETCH_UNIT)) * _STRETCH_UNIT)
        start = source.let("Size", f"{scope.steps[work.chunk]} * {stretch}")
        return start, source.let("Size", f"min({start} + {stretch}, {source.size(count)})")

    def at(self, axes: Axes, flat: str, scope: Scope) -> Scope:
        """The scope at one step of `axes`, counted as one loop."""
        steps = {}
        for axis in reversed(axes[1:]):
            flat, steps[axis] = self.source.divmod(flat, self.extents[axis])
        return scope.opened(steps | dict.fromkeys(axes[:1], flat))

    def in_turn(self, axes: Axes, scope: Scope) -> Iterator[Scope]:
        """Every step of `axes`, in order."""
        if self.work.chunk is not None and axes == self.work.cut:
            self.start_scans(axes)
            for flat in self.source.range(*self.bounds(axes, scope)):
                yield self.at(axes, flat, scope)
        elif axes:
            self.start_scans(axes[:1])
            for step in self.source.range(0, self.source.size(self.extents[axes[0]])):
                yield from self.in_turn(axes[1:], scope.opened({axes[0]: step}))
        else:
            yield scope

    def start_scans(self, axes: Axes) -> None:
        for scan in self.work.scans:
            if scan.detail[1] == axes:
                self._running[scan] = self.accumulator(scan)

    def accumulator(self, fold: Expr) -> str:
        dtype = total_dtype(fold)
        start = scalars.literal(identity(fold.detail[0], dtype), dtype)
        total = self.source.let(scalars.type_of(dtype), start)
        if fold.operation == "reduce" and fold.detail[0] == "add" and fold.dtype is float64:
            self._excesses[total] = self.source.let("double", "0")
        return total

    def accumulate(self, fold: Expr, total: str, scope: Scope) -> None:
        term = self.cast(self.value(fold.operands[0], scope), fold.dtype, total_dtype(fold))
        if total in self._excesses:
            self._add_compensated(total, term)
        else:
            self.source.line(f"{total} = {combined(fold, total, term)}")

    def _add_compensated(self, total: str, term: str) -> None:
        """Kahan's sum: no wider type holds one of float64, so each step makes up for the last."""
        source, excess = self.source, self._excesses[total]
        corrected = source.let("double", f"{term} - {excess}")
        moved = source.let("double", f"{total} + {corrected}")
        error = source.let("double", f"({moved} - {total}) - {corrected}")
        source.line(f"{excess} = {error} - {error} == 0 ? {error} : 0")  # 0 unless it is finite
        source.line(f"{total} = {moved}")

    def ready(self, roots: Sequence[Expr], scope: Scope, opening: Axes = ()) -> list[Expr]:
        """What `roots` need that has no value yet, and that the loops to be opened leave alone."""
        found, visited = set(), set()
        stack = [(root, frozenset(scope.steps).difference(opening)) for root in roots]
        while stack:
            expr, known = visit = stack.pop()
            is_decided = self.work.live(expr.free) <= known
            if visit not in visited and not (is_decided and expr in scope.values):
                visited.add(visit)
                if is_decided and not isinstance(expr, Index):
                    found.add(expr)
                if expr.operation == "reduce":
                    known = known.difference(expr.detail[1])
                stack += [(operand, known) for operand in expr.operands]
        return [expr for expr in self.work.exprs if expr in found]

    def hoist(self, roots: Sequence[Expr], scope: Scope, opening: Axes) -> None:
        """The compiler could move neither a fold nor, past a store, a load out of a loop."""
        for expr in self.ready(roots, scope, opening):
            self.value(expr, scope)

    def value(self, expr: Expr, scope: Scope) -> str:
        if expr.operation == "constant":
            return scalars.literal(expr.detail, expr.dtype)
        if expr not in scope.values:
            text = self._computed(expr, scope)
            scope.values[expr] = self.source.let(scalars.type_of(expr.dtype), text)
        return scope.values[expr]

    def cast(self, x: str, source: DType, goal: DType) -> str:
        if source is goal:
            return x
        if between := scalars.stopover(source, goal):
            x, source = self.cast(x, source, between), between
        return self.source.let(scalars.type_of(goal), scalars.cast(x, source, goal))

    def _computed(self, expr: Expr, scope: Scope) -> str:
        match expr.operation:
            case "index" | "axis":
                return self.index(cast(Index, expr), scope)
            case "given":
                real = self.source.let("double", self.source.real(expr.detail))
                return self.cast(real, float64, expr.dtype)
            case "load":
                return self._loaded(expr, scope)
            case "reduce":
                return self.reduced(expr, scope)
            case "scan":
                return self._scanned(expr, scope)
        operands = [self.value(operand, scope) for operand in expr.operands]
        match expr.operation:
            case "cast":
                return self.cast(operands[0], expr.operands[0].dtype, expr.dtype)
            case "where":
                return "{} ? {} : {}".format(*operands)
            case "require":
                self.source.fail_unless(operands[0])
                return operands[0]
        return scalars.compute(expr.operation, expr.operands[0].dtype, *operands)

    def index(self, index: Index, scope: Scope, common: Axes = ()) -> str:
        """Its part in loops is a `Size`. Positions that come from data always have 64 bits."""
        source, terms = self.source, cast(dict[Expr, int], index.terms)
        axes = [*common, *[axis for axis in scope.steps if axis in terms and axis not in common]]
        parts = [source.size(cast(int, index.offset))]
        parts += [f"{scope.steps[axis]} * {source.size(terms.get(axis, 0))}" for axis in axes]
        total = " + ".join(parts)
        for term, factor in terms.items():
            if not isinstance(term, Axis):  # unsigned, since a guard may be all that stops it
                total = f"(i64)((u64)({total}) + (u64){self.value(term, scope)} * "
                total += f"(u64){source.word(factor)})"
        return total

    def _loaded(self, load: Expr, scope: Scope) -> str:
        address, *guards = load.operands
        if load.detail in self.work.kernel.numbers:
            element = self.source.number(load.detail, load.dtype)
        else:
            element = self._element(load.detail, load.dtype, cast(Index, address), scope)
        if not guards:
            return element
        return f"{self.value(guards[0], scope)} ? {element} : {scalars.literal(0, load.dtype)}"

    def _element(self, buffer: int, dtype: DType, address: Index, scope: Scope) -> str:
        return f"{self.source.buffer(buffer, dtype)}[{self.index(address, scope, self.common)}]"

    def reduced(self, fold: Expr, scope: Scope) -> str:
        axes = self.work.nested(fold.detail[1])
        self.hoist(fold.operands, scope, axes)
        total = self.accumulator(fold)
        for inside in self.in_turn(axes, scope):
            self.accumulate(fold, total, inside)
        return self.cast(total, total_dtype(fold), fold.dtype)

    def _scanned(self, scan: Expr, scope: Scope) -> str:
        # A scan of one step has lost its loop.
        total, dtype = self._running.get(scan) or self.accumulator(scan), total_dtype(scan)
        for factor in scan.operands[1:]:
            widened = self.cast(self.value(factor, scope), scan.dtype, dtype)
            self.source.line(f"{total} = {scalars.compute('mul', dtype, total, widened)}")
        self.accumulate(scan, total, scope)
        return self.cast(total, dtype, scan.dtype)

    def assignment(self, store: Store, scope: Scope, *conditions: str) -> str:
        """The statement that stores. All that it needs is computed here and now."""
        dtype, value = store.value.dtype, self.value(store.value, scope)
        if store.guard is not None:
            conditions += (self.value(store.guard, scope),)
        test = " && ".join(conditions) or "true"
        element = self._element(store.buffer, dtype, store.address, scope)
        if self.work.atomic:
            return f"if ({test}) {self.source.atomic(self.work.atomic, dtype)}(&{element}, {value})"
        if store.adds:
            zero = scalars.literal(0, dtype)
            old = self.source.let(scalars.type_of(dtype), f"{test} ? {element} : {zero}")
            terms = [self.cast(term, dtype, dtype.widened) for term in (value, old)]
            added = scalars.compute("add", dtype.widened, *terms)
            total = self.source.let(scalars.type_of(dtype.widened), added)
            value = self.cast(total, dtype.widened, dtype)
        return f"if ({test}) {element} = {value}"

    def store(self, stores: Sequence[Store], scope: Scope, *conditions: str) -> None:
        """Every value first: an update may overwrite what another one reads."""
        for statement in [self.assignment(store, scope, *conditions) for store in stores]:
            self.source.line(statement)


def combined(fold: Expr, earlier: str, later: str) -> str:
    return scalars.compute(fold.detail[0], total_dtype(fold), earlier, later)


def first_siblings(work: Pass, reductions: Sequence[Expr]) -> list[Expr]:
    """The first of some reductions, and those that can share its loops since they wait for none."""
    axes, waiting = work.live(reductions[0].detail[1]), set(reductions)
    return [
        fold
        for fold in reductions
        if work.live(fold.detail[1]) == axes and waiting.isdisjoint(below(*fold.operands))
    ]
