"""The register tile at the heart of every matrix product: 6 rows by a few vectors of columns."""

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.backends.cpu.templates.shared.prefetching import Prefetcher
from oarlock.codegen.lowered import Integer, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType

TILE_ROWS, LOW_TILE_ROWS = 6, 4
_STEPS_PER_TURN = 64
_ROWS_AHEAD = 32


def panel_columns(dtype: DType, target: Target) -> int:
    """As wide as the registers allow, beside one row of B and one element of A."""
    return (target.vector_registers - 2) // (TILE_ROWS + 1) * target.lanes(dtype)


def takes_low_tile(rows: Value) -> Value:
    """With so many rows left. Two low tiles waste less than a full one and a nearly empty one."""
    return (rows <= LOW_TILE_ROWS) | (rows > TILE_ROWS) & (rows <= 2 * LOW_TILE_ROWS)


class Panel(NamedTuple):
    """Columns of B: `vectors` vectors in each of `depth` rows, which lie `stride` apart."""

    first: Pointer
    stride: Integer
    depth: Value
    vectors: int
    lanes: int


class Totals:
    """A tile of C in registers."""

    def __init__(self, rows: int, panel: Panel) -> None:
        self.panel = panel
        zeros = panel.first.function.constant(0, panel.first.dtype, panel.lanes)
        self._rows = [[Variable(zeros) for _ in range(panel.vectors)] for _ in range(rows)]

    def add(self, a_column: Sequence[Pointer], b_row: Pointer) -> None:
        """One step of the depth."""
        lanes = self.panel.lanes
        vectors = [(b_row + vector * lanes).load(lanes) for vector in range(self.panel.vectors)]
        for a, totals in zip(a_column, self._rows, strict=True):
            element = a.load().splat(lanes)
            for vector, total in zip(vectors, totals, strict=True):
                total.value = element.multiply_add(vector, total.value)

    def values(self) -> list[list[Value]]:
        return [[total.value for total in totals] for totals in self._rows]


def multiply_tile(
    a_rows: Sequence[Pointer],
    panel: Panel,
    along_row: Integer | Pointer,
    prefetchers: Sequence[Prefetcher] = (),
    reads_ahead: bool = False,
) -> list[list[Value]]:
    """Each row of A times the panel, as vectors.

    `along_row` is A's step along the depth, or a table of offsets. The prefetchers get
    `turns_in(panel.depth)` turns. With `reads_ahead`, it prefetches the panel's own coming rows.
    """
    f, totals = panel.first.function, Totals(len(a_rows), panel)
    k, in_a, in_b = (Variable(f.constant(0)) for _ in range(3))

    def steps_until(stop: Value) -> None:
        # Running offsets, since LLVM would otherwise multiply on every step.
        with f.repeat_while(lambda: k.value < stop):
            step = (along_row + k.value).load() if isinstance(along_row, Pointer) else in_a.value
            if reads_ahead:
                (panel.first + panel.stride * _ROWS_AHEAD + in_b.value).prefetch()
            totals.add([a_row + step for a_row in a_rows], panel.first + in_b.value)
            in_a.value += 0 if isinstance(along_row, Pointer) else along_row
            in_b.value += panel.stride
            k.value += 1

    if not prefetchers:
        steps_until(panel.depth)
        return totals.values()
    with f.repeat_while(lambda: k.value < panel.depth):
        for prefetcher in prefetchers:
            prefetcher.turn()
        steps_until((k.value + _STEPS_PER_TURN).minimum(panel.depth))
    return totals.values()


def turns_in(depth: Value) -> Value:
    return (depth + (_STEPS_PER_TURN - 1)) // _STEPS_PER_TURN
