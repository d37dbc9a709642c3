"""The schedule of sums of products, in tiles: matmul, convolution, and all their gradients.

    for a stretch of 16 steps of the depth:
        each thread computes a few elements of either factor into the group's memory
        each thread multiplies 4x4 or 8x8 of the tile's results in registers
    finish each result, and store it

A factor is any expression, so a convolution's windows and padding are worked out while its tile
is filled, and whatever follows the sum is its epilogue.
"""

from typing import NamedTuple

from oarlock.codegen.gpu import scalars
from oarlock.codegen.gpu.dialects import GROUP, Limits
from oarlock.codegen.gpu.evaluation import Evaluator, Scope
from oarlock.codegen.gpu.passes import Pass, below, distance
from oarlock.codegen.gpu.source import Program, Source
from oarlock.core.dtype import float32, float64
from oarlock.loops import Axes, Expr

LEAST_TERMS = 1 << 16  # of a product; with fewer, its tiles would be mostly padding
_SIDE = 16  # a group's threads form a square, and this is also the depth of a stretch
_LEAST_SIDE = 4
_PADDING = 4  # spreads a column of a tile over the banks, and keeps its rows aligned
_LEAST_STRETCH = 256
_GROUPS_AT_ONCE = 4  # fewer than otherwise fill the device, since each takes so many registers


class Factor(NamedTuple):
    value: Expr
    axes: Axes
    """The outer loops that only this factor varies along."""


class Product(NamedTuple):
    total: Expr
    left: Factor
    right: Factor
    batch: Axes
    depth: Axes
    skips: bool
    """Whether a term counts as 0 wherever a guard makes one factor 0, even if the other is NaN."""

    def per_thread(self, work: Pass, limits: Limits) -> int:
        """The side of a thread's share of a tile."""
        is_wide = min(work.count(self.left.axes), work.count(self.right.axes)) > 4 * _SIDE
        is_busy = work.cells * work.chunks * _GROUPS_AT_ONCE >= 64 * limits.threads
        return 8 if is_wide and is_busy and self.total.dtype is float32 else 4

    def tiles(self, work: Pass, limits: Limits) -> tuple[int, int]:
        side = _SIDE * self.per_thread(work, limits)
        return -(-work.count(self.left.axes) // side), -(-work.count(self.right.axes) // side)

    def useful_chunks(self, work: Pass, limits: Limits) -> int:
        rows, columns = self.tiles(work, limits)
        groups = work.count(self.batch) * rows * columns
        idle = limits.threads // (groups * GROUP * 2)
        return min(idle, work.depth // _LEAST_STRETCH)


def product_in(work: Pass) -> Product | None:
    """The pass as a matrix product, if it is one with enough rows and columns to fill tiles."""
    if len(work.reductions) != 1 or work.scans or any(map(work.inner, work.stores)):
        return None
    if work.cells * work.depth < LEAST_TERMS:
        return None
    (total,) = work.reductions
    term, guard = total.operands[0], None
    if term.operation == "where" and _is_zero(term.operands[2]):
        guard, term, _ = term.operands
    is_float = total.dtype in (float32, float64)
    if not is_float or total.detail[0] != "add" or term.operation != "mul":
        return None
    if guard is not None and not any(_is_guarded(each, guard) for each in term.operands):
        return None
    left, right = (
        Factor(own, work.nested(own.free.intersection(work.outer) - other.free))
        for own, other in (term.operands, term.operands[::-1])
    )
    if min(work.count(left.axes), work.count(right.axes)) < _LEAST_SIDE:
        return None
    address = work.stores[0].address
    if distance(address, left.axes[-1]) < distance(address, right.axes[-1]):
        left, right = right, left  # neighbouring threads store neighbouring columns
    batch = tuple([axis for axis in work.outer if axis not in left.axes + right.axes])
    return Product(total, left, right, batch, work.nested(total.detail[1]), guard is not None)


def _is_zero(expr: Expr) -> bool:
    return expr.operation == "constant" and expr.detail == 0


def _is_guarded(factor: Expr, guard: Expr) -> bool:
    while factor.operation == "cast":
        factor = factor.operands[0]
    return factor.operation == "load" and guard in factor.operands


def in_tiles(work: Pass, product: Product, limits: Limits) -> Program:
    return _Schedule(work, product, limits).program()


class _Schedule:
    def __init__(self, work: Pass, product: Product, limits: Limits) -> None:
        self.work, self.product = work, product
        self.each, self.tiles = product.per_thread(work, limits), product.tiles(work, limits)
        self.source = Source(limits, work.is_narrow(margin=GROUP))
        self.evaluator = Evaluator(self.source, work)
        self.kind = scalars.type_of(product.total.dtype)

    def program(self) -> Program:
        source, evaluator, product, each = self.source, self.evaluator, self.product, self.each
        groups = self.work.count(product.batch) * self.tiles[0] * self.tiles[1]
        group, scope = evaluator.start(groups)
        rest, across = source.divmod(group, self.tiles[1])
        batch, down = source.divmod(rest, self.tiles[0])
        scope = evaluator.at(product.batch, batch, scope)
        top, first = (source.let("Size", f"{tile} * {_SIDE * each}") for tile in (down, across))
        source.line(f"const Size x = thread % {_SIDE}, y = thread / {_SIDE}")
        lefts, rights = (
            source.shared(name, self.kind, _SIDE, _SIDE * each + _PADDING)
            for name in ("lefts", "rights")
        )
        totals = source.array(self.kind, each, each)
        start, stop = evaluator.bounds(product.depth, scope)
        for stretch in source.range(start, stop, _SIDE):
            self._fill(lefts, product.left, top, stretch, stop, scope)
            self._fill(rights, product.right, first, stretch, stop, scope)
            source.barrier()
            # Summing each stretch apart rounds less, but a large tile has no registers for it.
            sums = source.array(self.kind, each, each) if each == 4 else totals
            for step in source.unrolled(_SIDE):
                for row in source.unrolled(each):
                    left = source.let(self.kind, f"{lefts}[{step}][y * {each} + {row}]")
                    for column in source.unrolled(each):
                        total = f"{sums}[{row}][{column}]"
                        right = f"{rights}[{step}][x + {column} * {_SIDE}]"
                        source.line(f"{total} = fma({left}, {right}, {total})")
            if sums != totals:
                self._each_result(totals, "+=", sums)
            source.barrier()
        self._finish(totals, top, first, scope)
        return source.program(groups * self.work.chunks)

    def _each_result(self, goal: str, assignment: str, values: str) -> None:
        for row in self.source.unrolled(self.each):
            for column in self.source.unrolled(self.each):
                self.source.line(f"{goal}[{row}][{column}] {assignment} {values}[{row}][{column}]")

    def _fill(
        self, tile: str, factor: Factor, corner: str, stretch: str, stop: str, scope: Scope
    ) -> None:
        """Neighbouring threads go along the depth or across it, whichever is nearer in memory."""
        source, evaluator, depth = self.source, self.evaluator, self.product.depth
        addresses = [e.operands[0] for e in below(factor.value) if e.operation == "load"]
        along, across = (
            sum(distance(address, axis) for address in addresses for axis in axes[-1:])
            for axes in (depth, factor.axes)
        )
        goes_along = source.size(along < across)
        step = source.let("Size", f"{goes_along} ? x : y")
        nearest = source.let("Size", f"min({stretch} + {step}, {stop} - 1)")
        scope = evaluator.at(depth, nearest, scope)
        last = source.size(self.work.count(factor.axes) - 1)
        for turn in source.unrolled(self.each):
            place = source.let("Size", f"({goes_along} ? y : x) + {turn} * {_SIDE}")
            flat = source.let("Size", f"min({corner} + {place}, {last})")
            value = evaluator.value(factor.value, evaluator.at(factor.axes, flat, scope))
            source.line(f"{tile}[{step}][{place}] = {stretch} + {step} < {stop} ? {value} : 0")

    def _finish(self, totals: str, top: str, first: str, scope: Scope) -> None:
        source, evaluator, product, each = self.source, self.evaluator, self.product, self.each
        # The copy is in memory, so the epilogue is compiled once and `totals` stays in registers.
        copy = source.array(f"volatile {self.kind}", each, each)
        self._each_result(copy, "=", totals)
        rows, columns = (
            source.size(self.work.count(f.axes)) for f in (product.left, product.right)
        )
        top = source.let("Size", f"{top} + y * {each}")
        for row in source.range(top, f"min({top} + {each}, {rows})"):
            in_row = evaluator.at(product.left.axes, row, scope)
            stop = f"min({first} + {_SIDE * each}, {columns})"
            for column in source.range(f"{first} + x", stop, _SIDE):
                inside = evaluator.at(product.right.axes, column, in_row)
                place = f"[{row} - {top}][({column} - {first}) / {_SIDE}]"
                total = source.let(self.kind, f"{copy}{place}")
                if product.skips:  # the NaN may come from a term that does not count
                    with source.block(f"if ({total} != {total})"):
                        exact = evaluator.reduced(product.total, inside.opened({}))
                        source.line(f"{total} = {exact}")
                inside.values[product.total] = total
                evaluator.store(self.work.stores, inside)
