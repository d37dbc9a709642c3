"""Rows for ops that walk along a sequence. A loop serves any length."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor, number
from oarlock.formats.spelling.calls import optional, pir, repeat, speller, spells, wanted
from oarlock.formats.spelling.shapes import selected
from oarlock.ops import lattices, recurrences, sweeps


def with_row(x: Tensor, place: Tensor, row: Tensor) -> Tensor:
    updates = ops.reshape(row, (1, *row.spec.shape))
    return ops.scatter_nd(x, ops.reshape(place, (1, 1)), updates, adds=False, wraps=False)


@spells(recurrences.RunCell)
def _run_cell(op: recurrences.RunCell, driven: Tensor, *operands: Tensor) -> Any:
    weight, bias, projection, active, *first = operands
    cell = recurrences.Cell(op.kind, weight, optional(bias), optional(projection))
    count = driven.spec.shape[0]

    def step(turn: Tensor, outputs: Tensor, *states: Tensor) -> list[Tensor]:
        at = ops.size_of(count - 1) - turn if op.backwards else turn
        new = cell.step(selected(driven, at, 0), states)
        outputs = with_row(outputs, at, new[0])
        if optional(active) is None:
            return [outputs, *new]
        pairs = zip(new, states, strict=True)
        return [outputs, *[ops.where(selected(active, at, 0), *pair) for pair in pairs]]

    return repeat(count, step, [ops.zeros(wanted()), *first])


@spells(lattices.PathSums)
def _path_sums(op: lattices.PathSums, moves: Tensor, start: Tensor) -> Tensor:
    count, _, jumps, width = moves.spec.shape

    def step(turn: Tensor, nodes: Tensor, here: Tensor) -> list[Tensor]:
        chances, there = (
            selected(moves, turn, 0),
            ops.full(here.spec.shape, -math.inf, here.spec.dtype),
        )
        for jump in range(jumps):
            leaving = here + ops.select(chances, (None, jump, None))
            arriving = ops.pad(leaving, ((0, 0), (jump, 0)), number(-math.inf))
            there = ops.logaddexp(there, ops.narrow(arriving, 1, 0, width))
        return [with_row(nodes, turn + 1, there), there]

    return repeat(count, step, [ops.broadcast_to(start, wanted().shape), start])[0]


@spells(lattices.GatherTree)
def _gather_tree(op: lattices.GatherTree, ids: Tensor, parents: Tensor) -> Tensor:
    return pir("gather_tree", ids, ops.cast(parents, ids.spec.dtype))


@spells(sweeps.Sweep, sweeps.KeepingSweep)
def _sweep(op: sweeps.Sweep, driven: Tensor, weight: Tensor, bias: Tensor, *others: Tensor) -> Any:
    active, first = others
    if any(map(speller().is_used, range(2, len(op.outputs)))):  # by a gradient
        return None
    cell = recurrences.Cell(op.kind, weight, optional(bias), None)
    out, *last = ops.run_cell(cell, driven, ops.steps_of(first), optional(active), op.backwards)
    return out, ops.stacked(last), *[None] * len(op.outputs[2:])
