"""Passes, and passes made of patterns. A pass gives a new block and leaves the old one alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.core.mode import mode, using
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.ir.nesting import mapped
from oarlock.ir.program import Block, Operation, Value, needed
from oarlock.ir.tracer import Trace
from oarlock.ir.verifier import verify

Pass: TypeAlias = Callable[[Block], Block]
Pattern: TypeAlias = Callable[[Operation, "Rewriter"], Sequence[Value] | None]
"""Gives the values that replace an operation's results, or None to leave it."""


class PassManager:
    """Runs passes in order, on a block's regions first."""

    verifies = False
    """Whether the block is checked after each pass, as it is in the tests."""

    def __init__(self, *passes: Pass) -> None:
        self.passes = passes

    def __call__(self, block: Block) -> Block:
        block = block.running(
            each.but(op=mapped(self, Block, each.op)) if each.regions else each
            for each in block.operations
        )
        for each in self.passes:
            block = each(block)
            if self.verifies:
                verify(block)
        return block


class Rewriter:
    """Builds a block from the front. What a pattern emits meets the patterns too."""

    def __init__(self, block: Block, patterns: Sequence[Pattern]) -> None:
        self.operations: list[Operation] = []
        self.state: dict[Any, Any] = {}
        """For patterns to remember things in."""
        self._patterns = patterns
        self._producers: dict[Value, Operation] = {}
        self._replaced: dict[Value, Value] = {}
        self._uses = Counter({value: len(users) for value, users in block.uses().items()})
        self._current: Operation | None = None

    def producer(self, value: Value, kind: type[Op] | tuple[type[Op], ...]) -> Any:
        """The operation that gives `value`, if its op is of `kind`."""
        found = self._producers.get(value)
        return found if found is not None and isinstance(found.op, kind) else None

    def is_used_once(self, value: Value) -> bool:
        return self._uses[value] <= 1

    def latest(self, value: Value) -> Value:
        return self._replaced.get(value, value)

    def emit(self, op: Op, *operands: Value) -> Value:
        assert self._current is not None
        (result,) = map(Value, op.results(*[operand.spec for operand in operands]))
        self.add(self._current.but(op=op, operands=operands, results=(result,)))
        return self.latest(result)

    def traced(self, function: Callable[..., Tensor], *operands: Value) -> Value:
        """Emit the ops that `function` calls."""
        assert self._current is not None
        trace, location = Trace(), self._current.location
        trace.locate = lambda: location
        trace.top.defined.update(operands)
        with trace.recording_ops(), using(mode().recording(False).casting(None)):
            result = trace.value_of(function(*map(trace.tensor, operands)))
        for each in trace.top.block.operations:
            self.add(each)
        return self.latest(result)

    def add(self, operation: Operation) -> None:
        operation = self._current = operation.reading(map(self.latest, operation.operands))
        for pattern in self._patterns:
            if (values := pattern(operation, self)) is not None:
                for old, new in zip(operation.results, values, strict=True):
                    self._replaced[old] = new
                    self._uses[new] += self._uses[old] - operation.operands.count(new)
                return
        self.keep(operation)

    def keep(self, operation: Operation) -> None:
        self.operations.append(operation)
        self._producers.update(dict.fromkeys(operation.results, operation))


def rewriting(*patterns: Pattern) -> Pass:
    """A pass that applies the first pattern that matches, and drops what is left unused."""

    def rewrite(block: Block) -> Block:
        rewriter = Rewriter(block, patterns)
        for operation in block.operations:
            rewriter.add(operation)
        outputs = [rewriter.latest(output) for output in block.outputs]
        return block.running(needed(rewriter.operations, outputs), outputs)

    return rewrite
