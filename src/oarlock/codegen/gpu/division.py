"""Divides a kernel into launches, where its cells alone would leave most of the device idle.

| The kernel                              | Becomes                                              |
|-----------------------------------------|------------------------------------------------------|
| Stores only long totals                 | The totals of stretches, and then their fold         |
| Is one long scan                        | The totals of stretches, and then each one's scan    |
| Uses totals in further loops, as a norm | Its first totals, and then the rest, which reads them|
| Stores results of several shapes        | A launch for each shape                              |
| Is a long scatter that adds             | A map of atomic sums                                 |
| Is a long scatter that sets             | A vote for each element's last step, which then stores |

Only sizes and `Limits` decide, so but for those sums a call gives the same bits each time.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from oarlock import loops
from oarlock.codegen.evaluation import identity
from oarlock.codegen.gpu import teams, tiles
from oarlock.codegen.gpu.dialects import Limits
from oarlock.codegen.gpu.evaluation import first_siblings
from oarlock.codegen.gpu.passes import Pass, is_short, total_dtype
from oarlock.codegen.gpu.source import Program
from oarlock.core.dtype import DType, float32, float64, int32, int64
from oarlock.core.spec import Spec
from oarlock.loops import Axes, Axis, Expr, Index, Kernel, Operand, Store

_MOST_CHUNKS = 1024
_LONGEST_IN_ORDER = 1024  # steps of a scatter, all of which each of its threads must read


class Launches(NamedTuple):
    programs: list[Program]
    temporaries: list[Spec]
    """The buffers that the programs number from -1 down."""


def programs_of(kernel: Kernel, limits: Limits) -> Launches:
    division = _Division(limits)
    programs = [
        tiles.in_tiles(work, product, limits)
        if (product := tiles.product_in(work))
        else teams.in_teams(work, limits)
        for work in division.passes(kernel)
    ]
    return Launches(programs, division.temporaries)


class _Division:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.temporaries: list[Spec] = []

    def passes(self, kernel: Kernel) -> Iterator[Pass]:
        work = Pass(kernel)
        product = tiles.product_in(work)
        useful = product.useful_chunks if product else teams.useful_chunks
        chunks = min(useful(work, self.limits), _MOST_CHUNKS) if teams.has_teams(work) else 1
        # Such a total would be worked out again at each step of a cell's loops.
        is_repeated = any(
            not is_short(fold.detail[1]) and not work.live(fold.free) <= {*work.outer}
            for fold in work.reductions
        )
        if work.ordered:
            yield from self._scattered(work)
        elif len(work.scans) > 1 or not (chunks > 1 or is_repeated):
            yield work
        elif work.scans:
            yield from self._scanned_in_chunks(work, Axis(chunks))
        elif not work.reductions:
            for axes in dict.fromkeys(map(work.inner, work.stores)):
                alike = [store for store in work.stores if work.inner(store) == axes]
                yield Pass(kernel._replace(stores=tuple(alike)))
        elif is_repeated or not _stores_only_totals(work):
            yield from self._totals_first(work)
        else:
            yield from self._reduced_in_chunks(work, Axis(chunks), widens=product is None)

    def _saved(self, value: Expr, axes: Axes, *leading: Axis) -> tuple[Store, Operand]:
        """A store into a new temporary, whose `leading` axes are not loops of the kernel."""
        self.temporaries.append(Spec(tuple([a.extent for a in (*leading, *axes)]), value.dtype))
        goal = Operand(-len(self.temporaries), self.temporaries[-1])
        address = goal.address((*leading, *axes))
        return Store(goal.buffer, address, value, False, None, axes, frozenset()), goal

    def _scattered(self, work: Pass) -> Iterator[Pass]:
        (store,) = work.stores
        dtype, at_once = store.value.dtype, store._replace(ordered=frozenset())

        def only(store: Store, atomic: str | None = None) -> Pass:
            return Pass(work.kernel._replace(stores=(store,)), atomic=atomic)

        atomics = (int32, int64, *(() if self.limits.is_deterministic else (float32, float64)))
        is_long = _LONGEST_IN_ORDER < work.depth < 2**31
        if is_long and store.adds and dtype in atomics:
            yield only(at_once, "add")
        elif is_long and not store.adds and store.room is not None:
            ordered = tuple([axis for axis in store.axes if axis in store.ordered])
            numbering = Operand(0, Spec(tuple([axis.extent for axis in ordered]), int32))
            step = numbering.address(ordered).cast(int32)
            self.temporaries.append(Spec((store.room,), int32))
            votes = Operand(-len(self.temporaries), self.temporaries[-1])
            vote = at_once._replace(buffer=votes.buffer)
            yield only(vote._replace(value=loops.constant(0, int32)))
            yield only(vote._replace(value=step), "max")
            guards = () if store.guard is None else (store.guard,)
            last = Expr("load", (store.address, *guards), int32, votes.buffer)
            yield only(at_once._replace(guard=loops.all_of([*guards, last.equals(step)])))
        else:
            yield work

    def _totals_first(self, work: Pass) -> Iterator[Pass]:
        folds = first_siblings(work, work.reductions)
        axes = _in_order(work, folds[0].free)
        stores, loads = [], {}
        for fold in folds:
            if work.live(fold.free) == work.live(axes):
                store, saved = self._saved(fold, axes)
                stores.append(store)
                loads[fold] = saved[axes]
        yield from self.passes(work.kernel._replace(stores=tuple(stores)))
        yield from self.passes(_with(work.kernel, loads))

    def _stretch_totals(self, work: Pass, fold: Expr, dtype: DType, chunk: Axis) -> "_Totals":
        combine, folded = fold.detail
        axes = _in_order(work, frozenset(work.stores[0].axes).difference(folded))
        total = loops.reduce(combine, fold.operands[0].cast(dtype), *folded)
        store, saved = self._saved(total, axes, chunk)
        return _Totals(store, lambda stretch: saved[stretch, *axes])

    def _reduced_in_chunks(self, work: Pass, chunk: Axis, widens: bool) -> Iterator[Pass]:
        stores, merged, stretch = [], {}, Axis(chunk.extent)
        for fold in work.reductions:
            dtype = total_dtype(fold) if widens else fold.dtype
            store, total_of = self._stretch_totals(work, fold, dtype, chunk)
            stores.append(store)
            merged[fold] = loops.reduce(fold.detail[0], total_of(stretch), stretch).cast(fold.dtype)
        yield Pass(work.kernel._replace(stores=tuple(stores)), chunk, work.reductions[0].detail[1])
        yield Pass(_with(work.kernel, merged))

    def _scanned_in_chunks(self, work: Pass, chunk: Axis) -> Iterator[Pass]:
        (scan,), stretch = work.scans, Axis(chunk.extent)
        (combine, axes), dtype = scan.detail, total_dtype(scan)
        store, total_of = self._stretch_totals(work, scan, dtype, chunk)
        yield Pass(work.kernel._replace(stores=(store,)), chunk, axes)
        earlier = loops.where(stretch < chunk, total_of(stretch), identity(combine, dtype))
        carry = loops.reduce(combine, earlier, stretch)
        own = loops.scan(combine, scan.operands[0].cast(dtype), *axes)
        running = carry.apply(combine, carry, own).cast(scan.dtype)
        yield Pass(_with(work.kernel, {scan: running}), chunk, axes)


class _Totals(NamedTuple):
    store: Store
    of: Callable[[Axis], Expr]


def _stores_only_totals(work: Pass) -> bool:
    is_one_pass = first_siblings(work, work.reductions) == work.reductions
    return is_one_pass and not any(map(work.inner, work.stores))


def _in_order(work: Pass, axes: frozenset[Axis]) -> Axes:
    """Some axes in the kernel's own order, so that a temporary's merge as the others' do."""
    nests: Sequence[Axes] = [s.axes for s in work.stores] + [r.detail[1] for r in work.reductions]
    every = dict.fromkeys(axis for nest in nests for axis in nest)
    return tuple([axis for axis in every if axis in axes and axis.extent != 1])


def _with(kernel: Kernel, replacements: Mapping[Expr, Expr]) -> Kernel:
    @functools.cache
    def rebuilt(expr: Expr) -> Expr:
        if expr in replacements:
            return replacements[expr]
        operands = tuple(map(rebuilt, expr.operands))
        if operands == expr.operands:
            return expr
        if isinstance(expr, Index):
            return Index(dict(zip(operands, expr.terms.values(), strict=True)), expr.offset)
        if expr.operation == "reduce":
            return loops.reduce(expr.detail[0], operands[0], *expr.detail[1])
        return Expr(expr.operation, operands, expr.dtype, expr.detail)

    stores = [
        store._replace(
            address=cast(Index, rebuilt(store.address)),
            value=rebuilt(store.value),
            guard=None if store.guard is None else rebuilt(store.guard),
        )
        for store in kernel.stores
    ]
    return kernel._replace(stores=tuple(stores))
