"""Routines on blocks that fit the cache. Each is compiled once, and kernels call its address.

`multiply` and `dots` write whole vectors, so their results need rows with room for them, as
`Scratch` gives. No bit of a result depends on where in a block it lies.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from oarlock.backends.cpu.templates.shared.prefetching import LINE_BYTES
from oarlock.backends.cpu.templates.shared.shuffles import transposed
from oarlock.backends.cpu.templates.shared.tiles import (
    TILE_ROWS,
    Panel,
    multiply_tile,
    panel_columns,
)
from oarlock.codegen import scalars
from oarlock.codegen.lowered import Function, Integer, KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64

_AHEAD = 8  # rows; hardware prefetchers lose track of short rows that lie far apart
_DOT_ROWS = 3
_DOT_COLUMNS = 4
CHAINS = 8  # so many independent multiply-adds hide each other's latency


class Block(NamedTuple):
    """A matrix in memory: its first element, and the steps to the next row and the next column."""

    first: Pointer
    down: Integer
    across: Integer = 1

    def at(self, row: Integer, column: Integer = 0) -> Pointer:
        return self.first + (self.down * row + self.across * column)

    def from_(self, row: Integer, column: Integer = 0) -> "Block":
        return self._replace(first=self.at(row, column))

    def transposed(self) -> "Block":
        return Block(self.first, self.across, self.down)


class Scratch:
    """Hands out the calling thread's own memory."""

    def __init__(self, f: KernelFunction, dtype: DType) -> None:
        self._f, self._free, self._line = f, f.scratch.to(dtype), LINE_BYTES // dtype.itemsize

    def block(self, rows: Integer, columns: Integer) -> Block:
        """Its rows are an odd number of cache lines apart, so that they never evict each other."""
        lines = (self._f.integer(columns) + (self._line - 1)) // self._line
        block = Block(self._free, (lines | 1) * self._line)
        self._free = block.at(rows)
        return block


def scratch_bytes(dtype: DType, *shapes: tuple[int, int]) -> int:
    """What `Scratch` takes for blocks of these shapes."""
    return sum(
        rows * (-(-columns * dtype.itemsize // LINE_BYTES) | 1) * LINE_BYTES
        for rows, columns in shapes
    )


def multiply(
    routine: Value,
    c: Block,
    a: Block,
    b: Block,
    shape: Sequence[Integer],
    adds: Integer = 0,
    panel: Integer = 0,
) -> None:
    """C = A B, or C += A B, where `shape` is (rows, columns, depth). B is read in whole vectors.

    If B is cut into panels, of `panel_columns` each, `panel` is the step between them.
    """
    f = routine.function
    f.call(routine, *c[:2], *a, *b[:2], panel, *shape, f.integer(adds).convert(int64))


def prefetching_multiply_routine(dtype: DType, target: Target) -> Function:
    """For a packed B that is larger than the caches."""
    return multiply_routine(dtype, target, prefetches=True)


def multiply_routine(dtype: DType, target: Target, prefetches: bool = False) -> Function:
    """
    for each panel of B, which stays in the first-level cache:
        for each tile of rows:
            multiply in registers
    """
    f, lanes, width = Function("multiply", 12), target.lanes(dtype), panel_columns(dtype, target)
    words = f.parameters
    c, a = (
        Block(f.pointer(words[0], dtype), words[1]),
        Block(f.pointer(words[2], dtype), *words[3:5]),
    )
    b = Block(f.pointer(words[5], dtype), words[6])
    panel, rows, columns, depth, adds = words[7].equals(0).select(width, words[7]), *words[8:]
    per_panel = width // lanes

    def tile(top: Integer, left: Value, height: int, vectors: int) -> None:
        # The minimum changes nothing, but keeps LLVM from chaining the rows' addresses.
        a_rows = [a.at((rows - 1).minimum(top + row)) for row in range(height)]
        columns_of_b = Panel(b.first + left // width * panel, b.down, depth, vectors, lanes)
        totals = multiply_tile(a_rows, columns_of_b, a.across, reads_ahead=prefetches)
        goals = [
            (c.at(top + row, left) + at * lanes, Variable(total))
            for row, row_totals in enumerate(totals)
            for at, total in enumerate(row_totals)
        ]
        with f.when(adds.differs(0)):
            for goal, total in goals:
                total.value += goal.load(lanes)
        for goal, total in goals:
            goal.store(total.value)

    done = Variable(f.constant(0))
    for height in range(1, -(-CHAINS // per_panel)):  # so few rows take several panels at once
        span = min(-(-CHAINS // (height * per_panel)), TILE_ROWS) * width
        if (height + 1) * span // lanes >= target.vector_registers:
            continue
        with f.when(rows.equals(height) & panel.equals(width)):
            done.value = columns // span * span
            for left in f.range(0, done.value, span):
                tile(0, left, height, span // lanes)
    for left in f.range(done.value, columns, width):
        needed = ((columns - left).minimum(width) + (lanes - 1)) // lanes
        for vectors in range(1, per_panel + 1):
            with f.when(needed.equals(vectors)):
                _row_tiles(rows, functools.partial(tile, left=left, vectors=vectors))
    return f


def _row_tiles(rows: Value, tile: Callable[..., None]) -> None:
    """Whole tiles, then what is left. Two rows after a whole tile would be slower than 4 and 4."""
    f, top = rows.function, Variable(rows.like(0))
    with f.repeat_while(lambda: top.value < rows):
        rest = rows - top.value
        is_nearly_one = (rest > TILE_ROWS) & (rest < TILE_ROWS + 4)
        height = is_nearly_one.select((rest + 1) >> 1, rest.minimum(TILE_ROWS))
        for each in range(TILE_ROWS, 0, -1):
            with f.when(height.equals(each)):
                tile(top=top.value, height=each)
        top.value += height


def dots(
    routine: Value, c: Block, a: Block, b: Block, shape: Sequence[Integer], adds: Integer = 0
) -> None:
    """Like `multiply`, with the transpose of B. The rows of A and B are contiguous."""
    f = routine.function
    f.call(routine, *c[:2], *a[:2], *b[:2], *shape, f.integer(adds).convert(int64))


def dots_routine(dtype: DType, target: Target) -> Function:
    """
    for each few rows of B, far apart, so that each follows its own stream of memory:
        for each few rows of A:
            multiply along the depth in lanes, then add the lanes up
    """
    f, lanes = Function("dots", 10), target.lanes(dtype)
    c, a, b = (Block(f.pointer(f.parameters[at], dtype), f.parameters[at + 1]) for at in (0, 2, 4))
    rows, columns, depth, adds = f.parameters[6:]
    count = _DOT_COLUMNS
    apart = (columns + (count - 1)) // count

    def tile(top: Value, left: Value, height: int) -> None:
        a_rows = [a.at(top + row) for row in range(height)]
        b_rows = [b.at((left + apart * row).minimum(columns - 1)) for row in range(count)]
        totals = [[Variable(f.constant(0, dtype, lanes)) for _ in b_rows] for _ in a_rows]
        for k, mask in vectors(depth, lanes):
            factors = [(a_row + k).load(lanes, mask) for a_row in a_rows]
            for column, b_row in enumerate(b_rows):
                vector = (b_row + k).load(lanes, mask)
                for factor, row_totals in zip(factors, totals, strict=True):
                    row_totals[column].value = factor.multiply_add(vector, row_totals[column].value)
        for row, row_totals in enumerate(totals):
            goals = [c.at(top + row, left + apart * column) for column in range(count)]
            sums = Variable(_lane_sums([total.value for total in row_totals]))
            with f.when(adds.differs(0)):
                sums.value += f.vector([goal.load() for goal in goals])
            for lane, goal in enumerate(goals):
                goal.store(sums.value.shuffle([lane]))

    for left in f.range(0, apart):
        for top in f.range(0, rows, _DOT_ROWS):
            for height in range(1, _DOT_ROWS + 1):
                with f.when((rows - top).minimum(_DOT_ROWS).equals(height)):
                    tile(top, left, height)
    return f


def _lane_sums(vectors: list[Value]) -> Value:
    """A lane for each vector, with the sum of its lanes."""
    count = len(vectors)
    if vectors[0].lanes < count:
        return vectors[0].function.vector([vector.fold(Value.__add__) for vector in vectors])
    parts = transposed([vector.fold(Value.__add__, count) for vector in vectors])
    return functools.reduce(Value.__add__, parts)


def pack(routine: Value, goal: Block, source: Block, rows: Integer, columns: Integer) -> None:
    """Copy a block of any strides, and fill the last vector of each row up with zeros."""
    routine.function.call(routine, *goal[:2], *source, rows, columns)


def pack_routine(source_dtype: DType, dtype: DType, target: Target) -> Function:
    f, lanes = Function("pack", 7), target.lanes(dtype)
    goal = Block(f.pointer(f.parameters[0], dtype), f.parameters[1])
    down, across, rows, columns = f.parameters[3:]
    source, whole = Block(f.pointer(f.parameters[2], source_dtype), down, across), columns & -lanes

    def load(place: Pointer, count: int) -> Value:
        return scalars.cast(place.load(count), dtype)

    copied = Variable(f.constant(0))  # the rows whose whole vectors are done
    for step in (0, 1):
        with f.when(across.equals(step)):
            for row in f.range(0, rows):
                for column in f.range(0, whole, lanes):
                    vector = load(source.at(row) + column * step, lanes if step else 1)
                    if step:
                        (source.at(row + _AHEAD) + column).prefetch()
                    goal.at(row, column).store(vector.splat(lanes))
            copied.value = rows
    with f.when(down.equals(1) & copied.value.equals(0)):
        copied.value = rows & -lanes
        for column in f.range(0, whole, lanes):
            for row in f.range(0, copied.value, lanes):
                square = [load(source.at(0, column + at) + row, lanes) for at in range(lanes)]
                for at, vector in enumerate(transposed(square)):
                    goal.at(row + at, column).store(vector)
    for row in f.range((whole < columns).select(0, copied.value), rows):
        with f.when(whole < columns):
            goal.at(row, whole).store(f.constant(0, dtype, lanes))
        for column in f.range((row < copied.value).select(whole, 0), columns):
            goal.at(row, column).store(load(source.at(row, column), 1))
    return f


def unpack(goal: Block, source: Block, rows: Value, columns: Value, lanes: int) -> None:
    """Copy between blocks of contiguous rows. A few scalar stores beat a masked one."""
    f, whole = rows.function, columns & -lanes
    for row in f.range(0, rows):
        for start, stop, count in ((0, whole, lanes), (whole, columns, 1)):
            for column in f.range(start, stop, count):
                goal.at(row, column).store(source.at(row, column).load(count))


def vectors(count: Value, lanes: int) -> Iterator[tuple[Value, Value | None]]:
    """The start and the mask of whole vectors, then of a masked one over what is left."""
    f, whole = count.function, count & -lanes
    for start in f.range(0, whole, lanes):
        yield start, None
    with f.when(whole < count):
        yield whole, f.first_lanes(count - whole, lanes)
