"""The register tile at the heart of every matrix product: 6 rows by a few vectors of columns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oarlock.codegen.lowered import Integer, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType

TILE_ROWS = 6


def panel_columns(dtype: DType, target: Target) -> int:
    """As wide as the registers allow, beside one row of B and one element of A."""
    return (target.vector_registers - 2) // (TILE_ROWS + 1) * target.lanes(dtype)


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
    along_row: Callable[[Value], Value] = lambda k: k,
    ahead: Callable[[Value], Pointer] | None = None,
) -> list[list[Value]]:
    """Each row of A times the panel, as vectors. Step k prefetches `ahead(k)`."""
    totals = Totals(len(a_rows), panel)
    for k in panel.first.function.range(0, panel.depth):
        if ahead is not None:
            ahead(k).prefetch()
        step = along_row(k)
        totals.add([a_row + step for a_row in a_rows], panel.first + k * panel.stride)
    return totals.values()
