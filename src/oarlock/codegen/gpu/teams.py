"""The schedule of maps, reductions, scans and scatters: each cell goes to a *team* of threads.

    cell = this team's step of the outer loops
    for reductions, those with the same loops together:
        for step in lane, lane + team, ...:    each thread folds its share
        fold the shares in a tree, through the group's memory
    for step in lane, lane + team, ...:
        store

A team's size is a power of two, and passed at run time, as is whether neighbouring threads are
in one team (rows) or in neighbouring ones (columns). So one text reads either with coalesced
accesses. Threads past the last cell repeat it and store nothing, so all reach every barrier.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.codegen.gpu import scalars
from oarlock.codegen.gpu.dialects import GROUP, Limits
from oarlock.codegen.gpu.evaluation import Evaluator, Scope, combined, first_siblings
from oarlock.codegen.gpu.passes import Pass, below, is_short, roots_of, total_dtype
from oarlock.codegen.gpu.source import Program, Source
from oarlock.loops import Axes, Axis, Expr, Index, Store

_WARP = 32
_STEPS_PER_LANE = 8
_LEAST_STRETCH = 16  # steps of each lane in a chunk
_MOST_SIBLINGS = 4  # with arrays of every type they fit in the 32 KiB that OpenCL promises
_SMALL = 1 << 16  # elements; below it a launch costs more than its spare arithmetic
_COMMON_RANK = 3
_CELLS_PER_THREAD = 4  # of a large map, so that enough loads are in flight
_TILE = 32  # the side of a group's share of a map that transposes
_RUN = 8  # neighbouring threads in a row of it: 32 bytes of float32 are one transaction
_GOLDEN = 0x9E3779B1


class Layout(NamedTuple):
    team: int
    is_adjacent: bool
    """Whether neighbouring threads are in one team."""
    cells_per_thread: int = 1

    def groups(self, work: Pass) -> int:
        return -(-work.cells * self.team // (GROUP * self.cells_per_thread))


def can_reorder(scan: Expr) -> bool:
    """A product of later factors alone could overflow, where the running one does not."""
    return len(scan.operands) == 1 and not (scan.detail[0] == "mul" and scan.dtype.is_float)


def has_teams(work: Pass) -> bool:
    return not all(map(is_short, work.nests)) and all(map(can_reorder, work.scans))


def layout_of(work: Pass, limits: Limits) -> Layout:
    if not has_teams(work):
        is_large_map = not work.nests and work.cells >= max(_SMALL, 4 * limits.threads)
        return Layout(1, False, _CELLS_PER_THREAD if is_large_map else 1)
    depth, longest = work.depth // work.chunks, max(work.nests, key=work.count)
    is_adjacent = work.cost(longest) < work.cost(work.outer)
    if is_adjacent and not work.ordered:
        return Layout(_power(max(min(depth, _WARP), depth // _STEPS_PER_LANE)), True)
    wanted = _power(min(limits.threads // (work.cells * work.chunks), depth // 2))
    most = GROUP if is_adjacent else GROUP // _power(min(work.cells, _WARP))
    return Layout(min(wanted, most), is_adjacent)


def useful_chunks(work: Pass, limits: Limits) -> int:
    """Into how many stretches the longest loop must be cut to keep the device busy."""
    layout = layout_of(work, limits)
    idle = limits.threads // (layout.groups(work) * GROUP)
    return min(idle, work.depth // (layout.team * _LEAST_STRETCH))


def _power(count: int) -> int:
    """The least power of two that reaches `count`, as far as a group does."""
    return min(1 << (max(count, 1) - 1).bit_length(), GROUP)


def in_teams(work: Pass, limits: Limits) -> Program:
    return _Schedule(work, limits).program()


class _Schedule:
    def __init__(self, work: Pass, limits: Limits) -> None:
        self.work, self.layout = work, layout_of(work, limits)
        self.source = Source(limits, work.is_narrow(margin=GROUP * _CELLS_PER_THREAD))
        self.evaluator = Evaluator(self.source, work)
        self.outer = work.outer
        if work.cells * work.depth < _SMALL:  # spare loops of one step let small ranks share a text
            spare = [Axis(1) for _ in range(_COMMON_RANK - len(work.outer))]
            self.outer = self.evaluator.common = (*spare, *work.outer)
            self.evaluator.extents |= dict.fromkeys(spare, 1)

    def program(self) -> Program:
        work, groups = self.work, self.layout.groups(self.work)
        across = work.turned() if self.layout.cells_per_thread > 1 else None
        if across is not None and min(work.extents[a] for a in (across, work.outer[-1])) >= _TILE:
            return self._turn(across, work.outer[-1])
        group, scope = self.evaluator.start(groups)
        if has_teams(self.work):
            self._share(group, scope)
        else:
            self._work_alone(group, scope)
        return self.source.program(groups * self.work.chunks)

    def _cell(self, number: str, scope: Scope) -> tuple[Scope, str]:
        """The scope of a cell, and whether it exists."""
        source, count = self.source, self.source.size(self.work.cells)
        cell = source.let("Size", number)
        exists = source.let("bool", f"{cell} < {count}")
        nearest = source.let("Size", f"min({cell}, {count} - 1)")
        return self.evaluator.at(self.outer, nearest, scope.opened({})), exists

    def _by_loops(self) -> dict[Axes, list[Store]]:
        groups: dict[Axes, list[Store]] = {}
        for store in self.work.stores:
            groups.setdefault(self.work.inner(store), []).append(store)
        return groups

    def _work_alone(self, group: str, scope: Scope) -> None:
        evaluator, count = self.evaluator, self.layout.cells_per_thread
        numbers = [f"{group} * {GROUP * count} + thread + {GROUP * at}" for at in range(count)]
        cells = [self._cell(number, scope) for number in numbers]
        if count > 1:
            self._map(cells)
            return
        ((scope, exists),) = cells
        with self.source.block(f"if ({exists})"):
            evaluator.hoist(roots_of(self.work.stores), scope, ())
            for axes, alike in self._by_loops().items():
                for inside in evaluator.in_turn(axes, scope):
                    evaluator.store(alike, inside)

    def _map(self, cells: list[tuple[Scope, str]]) -> None:
        """All loads come before the first store, which the compiler could not move them past."""
        stores = self.work.stores
        for line in [self.evaluator.assignment(s, *cell) for cell in cells for s in stores]:
            self.source.line(line)

    def _turn(self, across: Axis, along: Axis) -> Program:
        """A map in square tiles, so that both its reads and its writes use all that they move."""
        source, work = self.source, self.work
        others = tuple([axis for axis in work.outer if axis not in (across, along)])
        rows, columns = (-(-work.extents[axis] // _TILE) for axis in (across, along))
        rest, right = source.divmod("group", columns)
        rest, down = source.divmod(rest, rows)
        scope = self.evaluator.at(others, rest, Scope({}, {}))
        cells = []
        for start in range(0, _TILE, _RUN):
            places = {
                across: f"{down} * {_TILE} + thread / {_RUN}",
                along: f"{right} * {_TILE} + thread % {_RUN} + {start}",
            }
            ends = {axis: source.size(work.extents[axis]) for axis in places}
            steps = {a: source.let("Size", f"min({places[a]}, {ends[a]} - 1)") for a in places}
            exists = " && ".join(f"{places[axis]} < {ends[axis]}" for axis in places)
            cells.append((scope.opened(steps), exists))
        self._map(cells)
        return source.program(work.count(others) * rows * columns)

    def _share(self, group: str, scope: Scope) -> None:
        source, (team, is_adjacent, _) = self.source, self.layout
        teams = GROUP // team
        shifts = (1, team) if is_adjacent else (teams, 1)
        lane_shift, team_shift = (source.size(each.bit_length() - 1) for each in shifts)
        self.team, self.spacing = source.size(team), source.size(shifts[0])
        self.lane = source.let("Size", f"(thread >> {lane_shift}) & ({self.team} - 1)")
        count = source.size(teams)
        number = f"{group} * {count} + ((thread >> {team_shift}) & ({count} - 1))"
        scope, exists = self._cell(number, scope)
        self._prepare(roots_of(self.work.stores), scope)
        for axes, stores in self._by_loops().items():
            if not axes:
                self.evaluator.store(stores, scope, exists, f"{self.lane} == 0")
            elif self.work.ordered:
                self._scatter(axes, stores, scope, exists)
            elif self.work.scans:
                self._scan(axes, stores, scope, exists)
            else:
                for inside in self._steps(axes, scope):
                    self.evaluator.store(stores, inside, exists)

    def _steps(self, axes: Axes, scope: Scope) -> Iterator[Scope]:
        """This thread's share of some loops."""
        start, stop = self.evaluator.bounds(axes, scope)
        for flat in self.source.range(f"{start} + {self.lane}", stop, self.team):
            yield self.evaluator.at(axes, flat, scope)

    def _prepare(self, roots: Sequence[Expr], scope: Scope) -> None:
        """Compute all that the cell alone decides."""
        ready = self.evaluator.ready(roots, scope)
        waiting = [expr for expr in ready if expr.operation == "reduce"]
        while waiting:
            siblings = first_siblings(self.work, waiting)[:_MOST_SIBLINGS]
            self._reduce(siblings, scope)
            waiting = [fold for fold in waiting if fold not in siblings]
        self.evaluator.hoist(roots, scope, ())

    def _reduce(self, folds: list[Expr], scope: Scope) -> None:
        source, evaluator = self.source, self.evaluator
        axes = self.work.nested(folds[0].detail[1])
        evaluator.hoist([fold.operands[0] for fold in folds], scope, axes)
        totals = [evaluator.accumulator(fold) for fold in folds]
        for inside in self._steps(axes, scope):
            for fold, total in zip(folds, totals, strict=True):
                evaluator.accumulate(fold, total, inside)
        shares = [self._shares(at, fold) for at, fold in enumerate(folds)]
        for share, total in zip(shares, totals, strict=True):
            source.line(f"{share}[thread] = {total}")
        source.barrier()
        with source.block(f"for (Size gap = {self.team} / 2; gap > 0; gap /= 2)"):
            for fold, share in zip(folds, shares, strict=True):
                own, other = f"{share}[thread]", f"{share}[thread + gap * {self.spacing}]"
                source.line(f"if ({self.lane} < gap) {own} = {combined(fold, own, other)}")
            source.barrier()
        for fold, share in zip(folds, shares, strict=True):
            dtype = total_dtype(fold)
            first = f"{share}[thread - {self.lane} * {self.spacing}]"
            total = source.let(scalars.type_of(dtype), first)
            scope.values[fold] = evaluator.cast(total, dtype, fold.dtype)
        source.barrier()  # before the shares are used again

    def _shares(self, number: int, fold: Expr) -> str:
        """An element for each thread, in the group's memory."""
        kind = scalars.stored_type(total_dtype(fold))
        return self.source.shared(f"{kind}_shares{number}", kind, GROUP)

    def _scan(self, axes: Axes, stores: list[Store], scope: Scope, exists: str) -> None:
        """A team's worth of steps at a time, each of which doubles its reach until it has all."""
        source, evaluator, lane = self.source, self.evaluator, self.lane
        needed = below(*roots_of(stores))
        carried = {scan: evaluator.accumulator(scan) for scan in self.work.scans if scan in needed}
        start, stop = evaluator.bounds(axes, scope)
        for first in source.range(start, stop, self.team):
            step = source.let("Size", f"min({first} + {lane}, {stop} - 1)")
            inside = evaluator.at(axes, step, scope)
            for scan, carry in carried.items():
                dtype, share = total_dtype(scan), self._shares(0, scan)
                kind, own = scalars.type_of(dtype), f"{share}[thread]"
                term = evaluator.value(scan.operands[0], inside)
                source.line(f"{own} = {evaluator.cast(term, scan.dtype, dtype)}")
                source.barrier()
                with source.block(f"for (Size gap = 1; gap < {self.team}; gap *= 2)"):
                    back = f"({lane} < gap ? 0 : gap * {self.spacing})"
                    earlier = source.let(kind, f"{share}[thread - {back}]")
                    source.barrier()
                    source.line(f"if ({lane} >= gap) {own} = {combined(scan, earlier, own)}")
                    source.barrier()
                running = source.let(kind, combined(scan, carry, own))
                last = f"{share}[thread + ({self.team} - 1 - {lane}) * {self.spacing}]"
                source.line(f"{carry} = {combined(scan, carry, last)}")
                source.barrier()
                inside.values[scan] = evaluator.cast(running, dtype, scan.dtype)
            evaluator.store(stores, inside, exists, f"{first} + {lane} < {stop}")

    def _scatter(self, axes: Axes, stores: list[Store], scope: Scope, exists: str) -> None:
        """Each lane reads every position, and stores where a hash makes it the owner.

        So an element gets its values from one thread and in the CPU's order, without atomics.
        """
        source, evaluator, (store,) = self.source, self.evaluator, stores
        terms = store.address.terms.items()
        place = Index({term: factor for term, factor in terms if term not in self.outer})
        with source.block(f"if ({exists})"):
            for inside in evaluator.in_turn(axes, scope):
                hashed = f"(u32)({evaluator.index(place, inside)}) * {_GOLDEN}u"
                owner = f"high_product({hashed}, (u32){self.team})"
                with source.block(f"if ({owner} == (u32){self.lane})"):
                    evaluator.store([store], inside)
