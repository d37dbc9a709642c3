"""The passes in their order, and a graph that is ready to run."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.compiler.attention import find_attention
from oarlock.compiler.epilogues import finish_products
from oarlock.compiler.fusion import fuse
from oarlock.compiler.products import fold_into_products
from oarlock.compiler.schedule import Schedule
from oarlock.compiler.segments import Segment, draw_early, segment
from oarlock.compiler.simplify import simplify
from oarlock.compiler.slices import join_slices
from oarlock.compiler.writes import lower_writes, own_results
from oarlock.core.dim import Symbolic
from oarlock.core.errors import blame
from oarlock.core.mode import ROOT, current_mode
from oarlock.core.tensor import Tensor, spec_of
from oarlock.core.tracing import current_tracer
from oarlock.ir.interpreter import interpret, learn_sizes
from oarlock.ir.program import Block, needed
from oarlock.ir.rewriter import PassManager, rewriting
from oarlock.ir.structural import Sizes, Store

_MOST_SIGNATURES = 64


def remove_dead_code(block: Block) -> Block:
    return block.running(needed(block.operations, block.outputs))


optimise = PassManager(
    remove_dead_code,
    simplify,
    rewriting(find_attention, join_slices),
    fold_into_products,
    simplify,
    fuse,
    finish_products,
)
_lower = PassManager(lower_writes)
_plan = PassManager(draw_early, segment)


@dataclasses.dataclass(slots=True)
class _Known:
    """What follows from the Specs of a run's inputs."""

    sizes: Sizes
    schedule: Schedule | None = None


class _Only(NamedTuple):
    """A graph that is one segment, and so needs no interpreter."""

    segment: Segment
    operands: list[int]  # among the graph's inputs
    outputs: list[int]  # among the segment's results, and then those inputs


def _only_segment(block: Block) -> _Only | None:
    if len(block.operations) != 1 or not isinstance((only := block.operations[0]).op, Segment):
        return None
    places = {value: at for at, value in enumerate([*only.results, *block.inputs])}
    operands = [places[value] - len(only.results) for value in only.operands]
    return _Only(only.op, operands, [places[value] for value in block.outputs])


class Executable:
    """One compilation, which serves every value of the graph's symbols.

    Without `compiled`, each operation runs as an eager call would.
    """

    def __init__(self, block: Block, compiled: bool = True) -> None:
        self.source = block
        self.optimised = optimise(block) if compiled else remove_dead_code(block)
        lowered = _lower(own_results(self.optimised))
        self.planned = _plan(lowered) if compiled else lowered
        stored = {each.operands[0] for each in block.operations if isinstance(each.op, Store)}
        self._written = [at for at, value in enumerate(block.inputs) if value in stored]
        self._fitting: dict[tuple[Any, ...], _Known] = {}
        self._only = _only_segment(self.planned)

    def __call__(self, inputs: Sequence[Tensor], sizes: Sizes | None = None) -> list[Tensor]:
        """The outputs. `sizes` may hold symbols' values, and gets those that the run learns."""
        sizes = {} if sizes is None else sizes
        key = *map(spec_of, inputs), *sizes.items()
        known = self._fitting.get(key)
        if known is None:
            self._require_fit(inputs, sizes)
            if len(self._fitting) == _MOST_SIGNATURES:
                self._fitting.clear()
            known = self._fitting[key] = _Known(dict(sizes))
        sizes.update(known.sizes)
        eager, untraced = current_mode.set(ROOT.plain), current_tracer.set(None)
        try:
            if (only := self._only) is not None:
                operands = [*map(inputs.__getitem__, only.operands)]
                known.schedule = known.schedule or only.segment.schedule_for(operands, sizes)
                run = known.schedule or functools.partial(interpret, only.segment.body, sizes=sizes)
                return [*map([*run(operands), *inputs].__getitem__, only.outputs)]
            return interpret(self.planned, inputs, sizes, has_input_sizes=True)
        finally:
            current_mode.reset(eager)
            current_tracer.reset(untraced)
            for position in self._written:
                inputs[position].shared_aliases().version += 1

    def _require_fit(self, inputs: Sequence[Tensor], sizes: Sizes) -> None:
        for position, (value, x) in enumerate(zip(self.source.inputs, inputs, strict=True)):
            wanted, got = value.spec, x.spec
            fits = (wanted.rank, wanted.dtype) == (got.rank, got.dtype)
            if fits and wanted.shape != got.shape:
                learn_sizes([value], [x], sizes)
                known = [sizes[n] if isinstance(n, Symbolic) else n for n in wanted.shape]
                fits = tuple(known) == got.shape
            if not fits:
                name = f"`{value.name}`" if value.name else position
                raise ValueError(blame(f"the input {name} must be {wanted}, but got {got}"))
