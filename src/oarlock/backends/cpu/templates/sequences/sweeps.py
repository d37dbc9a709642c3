"""Plans a recurrent cell's run over a sequence: its packed weight, and the threads' shares."""

from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.launcher import bind, is_shared, thread_count
from oarlock.backends.cpu.templates.sequences import sweep_kernel
from oarlock.backends.cpu.templates.sequences.sweep_kernel import Sizes, group_units
from oarlock.backends.cpu.templates.shared import blocks
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.staging import copied
from oarlock.backends.cpu.templates.shared.tiles import LOW_TILE_ROWS, TILE_ROWS, panel_columns
from oarlock.codegen.target import host_caches, host_target
from oarlock.core.spec import Spec
from oarlock.ops.cells import GATE_COUNTS
from oarlock.ops.sweeps import KeepingSweep, Sweep, SweepGrad

_MOST_ROWS = 16 * TILE_ROWS
_FEW_ROWS = 3
_PRODUCTS_PER_WORK = 5
_CELL_PRODUCTS = 32  # what a gate's activation costs, in multiply-adds


def sweep(op: Sweep, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
    driven, weight, bias, active, first = specs
    keeps, (steps, batch, size) = isinstance(op, KeepingSweep), results[0].shape
    if not keeps and steps == 1 and batch == 1:
        return None  # packing would cost more than the product
    stages, count = new_stages(), len(specs)
    wanted = [(0, driven.dense()), (2, driven.dense(weight.shape[1:])), (4, first.dense())]
    positions = [copied(stages, at, specs[at], goal) for at, goal in wanted]
    positions += range(count, count + len(results))
    if not keeps:
        positions.append(stages.temporary(driven.dense((2, batch, size))))
    kernel = compiled(sweep_kernel.sweep_kernel, op.kind, keeps, driven.dtype)
    return _Run(op, stages, results[0]).launch(kernel, (1, weight), (3, active), positions)


def sweep_gradient(op: SweepGrad, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch:
    stages, count = new_stages(), len(specs)
    positions = [copied(stages, at, specs[at], specs[at].dense()) for at in (0, 1, 4, 5)]
    positions += count, count + 1
    kernel = compiled(sweep_kernel.sweep_gradient_kernel, op.kind, specs[0].dtype)
    return _Run(op, stages, specs[1]).launch(kernel, (2, specs[2]), (3, specs[3]), positions)


class _Run:
    def __init__(self, op: Sweep | SweepGrad, stages: Stages, hidden: Spec) -> None:
        shape: Any = hidden.shape
        self.op, self.stages, self.dtype = op, stages, hidden.dtype
        self.steps, self.batch, self.size = shape
        self.gates, self.units = GATE_COUNTS[op.kind], group_units(self.dtype, host_target())
        self.groups, width = -(-self.size // self.units), panel_columns(self.dtype, host_target())
        # A few rows take several panels at once, which must then lie side by side.
        self.layout = (self.units, width) if self.batch <= _FEW_ROWS else (width, self.size * width)

    def launch(
        self, kernel: int, weight: tuple[int, Spec], active: tuple[int, Spec], others: list[int]
    ) -> Launch:
        """`weight` and `active` are each a position and its Spec."""
        flags = copied(self.stages, *active, active[1].dense())
        positions = [self._packed(*weight), flags, *others]
        products = self.gates * self.size * (self.size + _CELL_PRODUCTS)
        work = max(self.batch, _FEW_ROWS) * products / _PRODUCTS_PER_WORK
        turns = self.steps + isinstance(self.op, SweepGrad)
        row_cuts, unit_cuts = self._cuts(work, turns)
        rows, groups = -(-self.batch // row_cuts), -(-self.groups // unit_cuts)
        unit_blocks = -(-self.groups // groups)
        sizes = Sizes(
            0, 0, self.steps, self.batch, self.size, self.op.backwards, not active[1].is_number,
            rows, groups * self.units, unit_blocks, self.layout[0], self.layout[1],
            compiled(blocks.prefetching_multiply_routine, self.dtype),
        )  # fmt: skip
        items, stride = -(-self.batch // rows) * unit_blocks, turns if unit_blocks == 1 else 1
        for turn in range(0, turns, stride):
            own = sizes._replace(first_turn=turn, last_turn=turn + stride)
            self.stages.add(
                bind(kernel, range(len(positions)), own, items, work * stride), *positions
            )
        return self.stages

    def _cuts(self, work: float, turns: int) -> tuple[int, int]:
        """Of the batch, and of the units. They change no bit of the result."""
        threads = thread_count() if is_shared(work * turns) else 1
        least = -(-self.batch // _MOST_ROWS)
        # Sharing the samples needs no meeting at each step, but each thread reads all the weight.
        is_near = self.gates * self.size**2 * self.dtype.itemsize <= 2 * host_caches().second
        enough = threads * LOW_TILE_ROWS * (1 if is_near else 2)
        if self.batch >= enough or self.groups == 1 or not is_shared(work):
            return min(-(-least // threads) * threads, self.batch), 1
        unit_cuts = min(self.groups, threads)
        return max(least, min(threads // unit_cuts, self.batch // TILE_ROWS)), unit_cuts

    def _packed(self, position: int, weight: Spec) -> int:
        strides: Any = weight.strides
        down, across = strides[::-1] if isinstance(self.op, SweepGrad) else strides
        pack = compiled(blocks.pack_routine, self.dtype, self.dtype)
        sizes = self.size, self.size * strides[1], down, across, *self.layout, pack
        kernel, items = (
            compiled(sweep_kernel.weight_packer, self.dtype),
            self.gates * self.groups,
        )
        launch = bind(kernel, [0, 1], sizes, items, 2 * self.gates * self.size**2)
        return self.stages.derived(
            launch, position, weight.dense((items, self.size, self.units)), sizes
        )
