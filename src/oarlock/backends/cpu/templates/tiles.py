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


def multiply_tile(
    a_rows: Sequence[Pointer],
    panel: Panel,
    along_row: Callable[[Value], Value] = lambda k: k,
    ahead: Callable[[Value], Pointer] | None = None,
) -> list[list[Value]]:
    """Each row of A times the panel, as vectors. Step k prefetches `ahead(k)`."""
    f, lanes = panel.first.function, panel.lanes
    zeros = f.constant(0, panel.first.dtype, lanes)
    totals = [[Variable(zeros) for _ in range(panel.vectors)] for _ in a_rows]
    for k in f.range(0, panel.depth):
        row = panel.first + k * panel.stride
        b_row = [(row + vector * lanes).load(lanes) for vector in range(panel.vectors)]
        if ahead is not None:
            ahead(k).prefetch()
        step = along_row(k)
        for a_row, row_totals in zip(a_rows, totals, strict=True):
            element = (a_row + step).load().splat(lanes)
            for b_vector, total in zip(b_row, row_totals, strict=True):
                total.value = element.multiply_add(b_vector, total.value)
    return [[total.value for total in row_totals] for row_totals in totals]
