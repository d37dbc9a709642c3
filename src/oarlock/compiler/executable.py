"""The passes in their order, and a graph that is ready to run."""

from collections.abc import Sequence
from typing import Any

from oarlock.compiler.epilogues import finish_products
from oarlock.compiler.fusion import fuse
from oarlock.compiler.products import fold_into_products
from oarlock.compiler.segments import draw_early, segment
from oarlock.compiler.simplify import simplify
from oarlock.compiler.writes import lower_writes, own_results
from oarlock.core.dim import Symbolic
from oarlock.core.errors import blame
from oarlock.core.mode import ROOT, current_mode
from oarlock.core.tensor import Tensor, spec_of
from oarlock.core.tracing import current_tracer
from oarlock.ir.interpreter import interpret, learn_sizes
from oarlock.ir.program import Block, needed
from oarlock.ir.rewriter import PassManager
from oarlock.ir.structural import Sizes, Store

_MOST_SIGNATURES = 64


def remove_dead_code(block: Block) -> Block:
    return block.running(needed(block.operations, block.outputs))


optimise = PassManager(
    remove_dead_code, simplify, fold_into_products, simplify, fuse, finish_products
)
_lower = PassManager(lower_writes)
_plan = PassManager(draw_early, segment)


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
        self._fitting: dict[tuple[Any, ...], Sizes] = {}

    def __call__(self, inputs: Sequence[Tensor], sizes: Sizes | None = None) -> list[Tensor]:
        """The outputs. `sizes` may hold symbols' values, and gets those that the run learns."""
        sizes = {} if sizes is None else sizes
        key = *map(spec_of, inputs), *sizes.items()
        learnt = self._fitting.get(key)
        if learnt is None:
            self._require_fit(inputs, sizes)
            if len(self._fitting) == _MOST_SIGNATURES:
                self._fitting.clear()
            learnt = self._fitting[key] = dict(sizes)
        sizes.update(learnt)
        eager, untraced = current_mode.set(ROOT.recording(False)), current_tracer.set(None)
        try:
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
