"""Splits a Kernel into its structure, which is compiled, and its sizes, which are passed."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from oarlock.core.dtype import DType, int64
from oarlock.loops import Axis, Expr, Index, Kernel, Store

_LEAST_OUTER = 2  # spare loops of one step let ranks 1 to 3 share their code
_MOST_TURNED = 4
STRIDED = 3
"""The step of an index along the vector loop, when it is not -1, 0, 1 or 2."""
NARROW = 8
"""A row of fewer elements fills too little of a vector."""
LEAST_CROSSWISE = 8192
"""So many elements in narrow rows repay a kernel of their own."""


class Node(NamedTuple):
    """An Expr without sizes. Operands are positions in `Nest.nodes`, and loops are numbers."""

    operation: str
    dtype: DType
    operands: tuple[int, ...]
    detail: Any
    free: frozenset[int]


class Form(NamedTuple):
    """The detail of an index node. Its sizes start at `slot`, in this order: the offset,
    a factor for each outer loop if `moves`, for each of `loops`, and for each operand."""

    slot: int
    moves: bool
    loops: tuple[int, ...]
    vector_step: int


class Write(NamedTuple):
    buffer: int
    address: int
    value: int
    guard: int | None
    adds: bool
    loops: tuple[int, ...]


class Nest(NamedTuple):
    """All that a kernel's code depends on.

    `outer` loops have independent steps, and are shared among threads. The others are
    numbered from 0; `vector` is the one whose steps are lanes, and may be independent too.
    The sizes start with the outer loops' extents, then those of the numbered loops.
    `turned` loads are contiguous along the one other numbered loop, and are read through tiles.
    A `crosswise` nest has narrow rows: its lanes are rows, and their loops lie inside.
    A result that the caches cannot hold beside the operands `streams` past them.
    """

    nodes: tuple[Node, ...]
    writes: tuple[Write, ...]
    outer: int
    loops: int
    vector: int | None
    vector_is_outer: bool
    short: frozenset[int]
    sizes: int
    turned: tuple[int, ...]
    crosswise: bool
    streams: bool = False

    def folds(self) -> list[int]:
        return [at for at, node in enumerate(self.nodes) if node.operation in ("reduce", "scan")]

    def gathers(self) -> bool:
        """Whether the lanes of some access lie far apart."""
        return bool(self.far_addresses())

    def far_addresses(self) -> list[Node]:
        """Those whose lanes are moved one by one. A store cannot pass over gaps as a load can."""
        loads = {at for at, node in enumerate(self.nodes) if node.operation == "load"}
        read = [self.nodes[self.nodes[at].operands[0]] for at in loads.difference(self.turned)]
        written = [self.nodes[write.address] for write in self.writes]
        far = [address for address in read if address.detail.vector_step == STRIDED]
        return far + [address for address in written if address.detail.vector_step not in (0, 1)]

    def in_order(self, loops: Sequence[int]) -> list[int]:
        """Some loops as they are nested, outermost first."""
        return sorted(loops, key=lambda loop: loop == self.vector)

    def below(self, position: int) -> set[int]:
        """Every node that one depends on."""
        found = set(self.nodes[position].operands)
        for at in reversed(range(position)):
            if at in found:
                found.update(self.nodes[at].operands)
        return found


class Analysis(NamedTuple):
    nest: Nest
    sizes: list[int]
    buffers: list[int]
    """For each of the nest's buffers, its position among the op's."""


def analyse(kernel: Kernel) -> Analysis:
    exprs = kernel.expressions()
    folds = [expr for expr in exprs if expr.operation in ("reduce", "scan")]
    extents = merged_extents(kernel, exprs, folds)
    folded = {axis for fold in folds for axis in fold.detail[1]}
    independent = [
        axis
        for axis in extents
        if axis not in folded
        and all(axis in s.axes and axis not in s.ordered for s in kernel.stores)
    ]
    vector, inside = _crosswise(kernel, exprs, extents, independent, folds)
    is_map = len(independent) == len(extents) and not (folds or inside)
    turn = _turn(kernel, exprs, independent) if is_map else None
    if turn:
        vector, inside = turn.along, [turn.across]
    elif not inside:
        vector = _vector_axis(kernel, exprs, extents)
    if vector is None and independent and any(fold.operation == "scan" for fold in folds):
        vector = independent[-1]  # a scan waits on its last step, so a few rows run side by side
    outer = [axis for axis in independent if axis not in (vector, *inside)]
    numbered = [axis for axis in extents if axis not in outer]
    spare = max(_LEAST_OUTER - len(outer), 0)
    sizes = [1] * spare + [extents[axis] for axis in outer + numbered]
    builder = _Builder([None] * spare + outer, numbered, vector, sizes)
    writes = tuple([builder.write(store) for store in kernel.stores])
    nest = Nest(
        tuple(builder.nodes),
        writes,
        outer=spare + len(outer),
        loops=len(numbered),
        vector=None if vector is None else numbered.index(vector),
        vector_is_outer=vector in independent,
        short=frozenset(number for number, axis in enumerate(numbered) if axis.short),
        sizes=len(sizes),
        turned=tuple(map(builder.node, turn.loads)) if turn else (),
        crosswise=bool(inside) and not turn,
    )
    return Analysis(nest, sizes, list(builder.buffers))


def merged_extents(kernel: Kernel, exprs: list[Expr], folds: list[Expr]) -> dict[Axis, int]:
    """The loops that are really needed, outermost first.

    An axis of one step is dropped. So is one that every index steps through evenly with the
    next axis of the same role, whose extent then covers both.
    """
    groups = [store.axes for store in kernel.stores] + [fold.detail[1] for fold in folds]
    unmergeable = {axis for fold in folds if fold.operation == "scan" for axis in fold.detail[1]}
    # An axis is an index itself only where it is used as a value.
    indices = [expr for expr in exprs if type(expr) is Index]
    indices += [x for e in exprs if type(e) is not Index for x in e.operands if isinstance(x, Axis)]
    indices += [store.value for store in kernel.stores if isinstance(store.value, Axis)]
    extents: dict[Axis, int] = {}
    latest: dict[Any, Axis] = {}
    for axis in dict.fromkeys(axis for group in groups for axis in group if axis.extent != 1):
        extent = extents[axis] = cast(int, axis.extent)
        ordered = any(axis in store.ordered for store in kernel.stores)
        role = axis.short, ordered, *[axis in group for group in groups]
        before, latest[role] = latest.get(role), axis
        if before is None or axis in unmergeable or before in unmergeable:
            continue
        if all(i.terms.get(before, 0) == i.terms.get(axis, 0) * extent for i in indices):
            extents[axis] *= extents.pop(before)
    return extents


def _step(address: Expr, axis: Axis) -> int:
    """How an address moves from one lane to the next."""
    terms = cast(Index, address).terms
    if any(axis in term.free for term in terms if not isinstance(term, Axis)):
        return STRIDED
    step = terms.get(axis, 0)
    return cast(int, step) if step in (-1, 0, 1, 2) else STRIDED


def _crosswise(
    kernel: Kernel,
    exprs: list[Expr],
    extents: dict[Axis, int],
    independent: list[Axis],
    folds: list[Expr],
) -> tuple[Axis | None, list[Axis]]:
    """For many narrow rows, the vector axis and the axes that go inside it. Otherwise none do."""
    long = [axis for axis in extents if extents[axis] >= NARROW and not axis.short]
    if len(long) in (0, len(extents)) or math.prod(extents.values()) < LEAST_CROSSWISE:
        return None, []
    addresses = [expr.operands[0] for expr in exprs if expr.operation == "load"]
    addresses += [store.address for store in kernel.stores]
    narrow = [
        axis
        for axis in extents
        if axis not in long and not axis.short
        if any(_step(at, axis) in (-1, 1) and long[-1] in at.free for at in addresses)
    ]
    folded = {axis for fold in folds for axis in fold.detail[1] if not axis.short}
    is_scan = any(fold.operation == "scan" for fold in folds)
    if not narrow or is_scan or (folded and not (folded >= {*narrow} and folded.isdisjoint(long))):
        return None, []
    if long[-1] not in independent:  # the rows of a scatter, which come in turn
        return None, [] if folds else narrow
    return long[-1], [*narrow, *independent[independent.index(long[-1]) + 1 :]]


class _Turn(NamedTuple):
    along: Axis
    across: Axis
    loads: list[Expr]


def _turn(kernel: Kernel, exprs: list[Expr], axes: list[Axis]) -> _Turn | None:
    """The loads that are transposed against the stores, if all the others are not."""
    along = next((a for a in axes if all(_step(s.address, a) == 1 for s in kernel.stores)), None)
    if along is None or along.short:
        return None
    loads = [e for e in exprs if e.operation == "load" and _step(e.operands[0], along) == STRIDED]
    is_plain = all(
        len(load.operands) == 1 and all(isinstance(t, Axis) for t in load.operands[0].operands)
        for load in loads
    )
    across = next((a for a in axes if all(_step(e.operands[0], a) == 1 for e in loads)), None)
    fits = is_plain and 0 < len(loads) <= _MOST_TURNED
    return _Turn(along, across, loads) if fits and across is not None else None


def _vector_axis(kernel: Kernel, exprs: list[Expr], extents: dict[Axis, int]) -> Axis | None:
    """The axis along which memory is cheapest to move. Sizes play no part in the choice."""
    barred = {axis for store in kernel.stores for axis in store.ordered}
    barred |= {axis for expr in exprs if expr.operation == "scan" for axis in expr.detail[1]}
    loads = [expr.operands[0] for expr in exprs if expr.operation == "load"]
    accesses = [(address, _LOAD_COSTS) for address in loads]
    accesses += [(store.address, _STORE_COSTS) for store in kernel.stores]
    best, lowest = None, float("inf")
    for axis in extents:
        steps = [_step(address, axis) for address, _ in accesses]
        if axis.short or axis in barred or not {-1, 1, 2}.intersection(steps):
            continue
        # An access inside more loops happens more often.
        cost = sum(
            costs[step] * 8 ** len(address.free & extents.keys())
            for (address, costs), step in zip(accesses, steps, strict=True)
        )
        # Lanes must beat scalars, which cost as much as a gather.
        scalar = sum(_GATHER * 8 ** len(address.free & extents.keys()) for address, _ in accesses)
        if cost <= lowest and cost < 0.9 * scalar:
            best, lowest = axis, cost
    return best


_GATHER = 8
_LOAD_COSTS = {-1: 1, 0: 1, 1: 1, 2: 2, STRIDED: _GATHER}
_STORE_COSTS = {-1: 3, 0: 2, 1: 1, 2: 3, STRIDED: 12}


class _Builder:
    """Numbers a kernel's expressions, loops and buffers, and collects its sizes."""

    def __init__(
        self,
        outer: Sequence[Axis | None],
        numbered: list[Axis],
        vector: Axis | None,
        sizes: list[int],
    ) -> None:
        self.outer, self.vector, self.sizes = outer, vector, sizes
        self.numbers = {axis: number for number, axis in enumerate(numbered)}
        self.nodes: list[Node] = []
        self.buffers: dict[int, int] = {}
        self._positions: dict[Expr, int] = {}

    def write(self, store: Store) -> Write:
        address, value = self.node(store.address), self.node(store.value)
        guard = None if store.guard is None else self.node(store.guard)
        return Write(
            self.buffer(store.buffer), address, value, guard, store.adds, self.loops(store.axes)
        )

    def buffer(self, position: int) -> int:
        return self.buffers.setdefault(position, len(self.buffers))

    def loops(self, axes: Any) -> tuple[int, ...]:
        return tuple([number for axis, number in self.numbers.items() if axis in axes])

    def node(self, expr: Expr) -> int:
        if expr not in self._positions:
            node = self._index(expr) if isinstance(expr, Index) else self._other(expr)
            self._positions[expr] = len(self.nodes)
            self.nodes.append(node)
        return self._positions[expr]

    def _other(self, expr: Expr) -> Node:
        operands = tuple([self.node(operand) for operand in expr.operands])
        detail = expr.detail
        if expr.operation == "load":
            detail = self.buffer(detail)
        elif expr.operation in ("reduce", "scan"):
            detail = detail[0], self.loops(detail[1])
        elif expr.operation == "given":
            self.sizes += struct.unpack("q", struct.pack("d", detail))
            detail = len(self.sizes) - 1
        return Node(expr.operation, expr.dtype, operands, detail, frozenset(self.loops(expr.free)))

    def _index(self, index: Index) -> Node:
        terms = cast(dict[Any, int], index.terms)
        others = [term for term in terms if not isinstance(term, Axis)]
        operands = tuple([self.node(term) for term in others])
        loops = [axis for axis in self.numbers if axis in terms]
        moves = bool(loops) or any(axis in terms for axis in self.outer)
        step = 0 if self.vector is None else _step(index, self.vector)
        form = Form(len(self.sizes), moves, self.loops(loops), step)
        varying = [*(self.outer if moves else ()), *loops, *others]
        self.sizes += cast(int, index.offset), *[terms.get(term, 0) for term in varying]
        return Node("index", int64, operands, form, frozenset(self.loops(index.free)))
