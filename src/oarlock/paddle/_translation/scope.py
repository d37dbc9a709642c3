"""Runs the nodes of a model, eagerly or under a trace."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, substitute, symbols_of
from oarlock.core.tensor import Tensor, detached
from oarlock.core.tracing import UntraceableError, tracer
from oarlock.formats.exported import OPEN, Body, Model, Node, Slot, Type, values_in, walk
from oarlock.formats.legacy import PREFIX
from oarlock.formats.model_files import ModelError
from oarlock.ir import control_flow
from oarlock.ir.tracer import current_trace
from oarlock.paddle import _args as args
from oarlock.paddle._translation import table

_UNCHECKED_ELEMENTS = 2**26
_LARGEST_FROM_LITTLE, _MOST_GROWTH = 2**28, 1024


class FalseSizeError(ModelError):
    """A result would be huge, though its declared type or its operands are small."""


def unsupported_ops(model: Model) -> set[str]:
    used = {node.op for node in walk(model.nodes)}.difference(table.CONTROL_FLOW)
    return {op for op in used if table.find(op) is None}


def require_supported(model: Model, source: str) -> None:
    if names := sorted({op.removeprefix(PREFIX)[:80] for op in unsupported_ops(model)}):
        raise UnsupportedOpsError(f"{source} has ops that Oarlock lacks: {', '.join(names)}")
    for node in walk(model.nodes):
        row = None if node.op in table.CONTROL_FLOW else table.find(node.op)
        if row and (problem := row.misfit(node)):
            raise ModelError(f"{source} is not a usable model: its op {node.op!r} {problem}")


class UnsupportedOpsError(ModelError, NotImplementedError):
    """The model is sound, but cannot run here."""


def reads(nodes: Iterable[Node]) -> Iterator[int]:
    """The values that nodes and their bodies read."""
    for node in walk(nodes):
        yield from values_in(node.operands)
        for body in node.bodies:
            yield from body.results


class Scope:
    """The values of one run or one trace: tensors, and Python lists for the lists that grow."""

    def __init__(self, model: Model, source: str, values: dict[int, Any]) -> None:
        self._model, self._source, self.values = model, source, values

    def trace(self, nodes: Iterable[Node]) -> list[Node]:
        """Trace what can be traced. Gives the other nodes, and those that depend on them."""
        trace, left, late = current_trace(), [], set[int]()
        for node in nodes:
            if not late or late.isdisjoint(reads([node])):
                mark = trace.mark()
                try:
                    self.run([node])
                    continue
                except FalseSizeError:
                    raise
                except ModelError:  # if the node is at fault, its eager run will say so
                    trace.rewind(mark)
            left.append(node)
            late.update(values_in(node.results))
        return left

    def run(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            try:
                self._assign(node, self._results(node))
                if tracer() is not None:
                    self._require_plausible(node)
            except ModelError:
                raise
            except Exception as error:  # attributes are untrusted, so a row may fail in any way
                given = [_described(self.values.get(x)) for x in values_in(node.operands)]
                problem = f"its op {node.op!r} failed on ({', '.join(given[:8])}): {error}"
                raise ModelError(f"{self._source} cannot run: {problem}") from error

    def get(self, slot: Slot) -> Any:
        if isinstance(slot, tuple):
            return [*map(self.get, slot)]
        if slot is not None and slot not in self.values:
            source = next(n.op for n in walk(self._model.nodes) if slot in values_in(n.results))
            problem = f"it reads a result of its op {source!r} that Oarlock does not compute"
            raise ModelError(f"{self._source} cannot run: {problem}")
        return None if slot is None else self.values[slot]

    def _results(self, node: Node) -> Any:
        operands = [*map(self.get, node.operands)]
        if node.op == "if":
            return self._branch(node.bodies, *operands)
        if node.op == "while":
            return self._loop(node.bodies[0], *operands)
        if node.op == "pylayer":  # its own gradient is not exported
            return self._call(node.bodies[0], *operands[: len(node.bodies[0].arguments)])
        row = table.find(node.op)
        assert row is not None
        keywords = {
            name: node.attributes[name] for name in row.attributes if name in node.attributes
        }
        if "declared" in row.attributes:
            keywords["declared"] = [*map(self._model.type_of, values_in(node.results))]
        return row.function(*operands, *[None] * (row.operand_count - len(operands)), **keywords)

    def _assign(self, node: Node, results: Any) -> None:
        given = results if isinstance(results, tuple) else (results,)
        if node.attributes.get("stop_gradient") is True:
            given = tuple(
                [detached(x) if isinstance(x, Tensor) and x.spec.needs_grad else x for x in given]
            )
        for slot, result in zip(node.results, given, strict=False):
            if isinstance(slot, tuple):
                self.values.update(zip(slot, result, strict=True))
            elif slot is not None and result is not None:
                self.values[slot] = result

    def _require_plausible(self, node: Node) -> None:
        """Under a trace, where nothing is allocated yet. Small results may belie their types."""
        for value in values_in(node.results):
            x = self.values.get(value)
            if not isinstance(x, Tensor) or (count := _least_count(x)) < _UNCHECKED_ELEMENTS:
                continue
            declared = self._model.type_of(value).dims or ()
            pairs = zip(x.spec.shape, declared, strict=False)
            operands = [self.values[each] for each in reads([node]) if each in self.values]
            largest = max([_least_count(x) for x in operands if isinstance(x, Tensor)], default=1)
            if any(type(a) is int and b not in (a, OPEN) for a, b in pairs):
                cause = f"where it declares {list(declared[:40])}"
            elif count > max(_LARGEST_FROM_LITTLE, largest * _MOST_GROWTH):
                cause = f"but the limit is {_LARGEST_FROM_LITTLE} elements from such small operands"
            else:
                continue
            problem = f"its op {node.op!r} would give {x.spec}, {cause}"
            raise FalseSizeError(f"{self._source} is not a usable model: {problem}")

    def _call(self, body: Body, *arguments: Any) -> tuple[Any, ...]:
        self.values.update(zip(body.arguments, arguments, strict=True))
        self.run(body.nodes)
        return tuple(map(self.get, body.results))

    def _branch(self, bodies: Sequence[Body], flag: Tensor) -> tuple[Any, ...]:
        try:
            holds = _holds(flag)
        except UntraceableError:
            first, second = (functools.partial(self._call, body) for body in bodies)
            return tuple(control_flow.cond(flag, (first, second), _own_results))
        return self._call(bodies[0 if holds else 1])

    def _loop(self, body: Body, flag: Tensor, *carried: Any) -> tuple[Any, ...]:
        def turn(*arguments: Any) -> tuple[Tensor, Sequence[Any]]:
            results = self._call(body, *arguments)
            return results[0], results[1:]

        if tracer() is None:
            values: Sequence[Any] = carried
            while _holds(flag):
                flag, values = turn(*values)
            return tuple(values)
        used = {*reads(body.nodes), *body.results}
        first = [
            x if argument in used else _placeholder(x, self._model.type_of(result))
            for x, argument, result in zip(carried, body.arguments, body.results[1:], strict=True)
        ]
        return tuple(control_flow.while_loop(flag, turn, first))


def _holds(flag: Tensor) -> bool:
    return bool(args.number(flag, "the condition"))


def _own_results(position: int, returned: list[Any]) -> Any:
    return returned[position]


def _placeholder(x: Tensor, later: Type) -> Tensor:
    """A variable that a loop first sets starts as any number, but a graph needs it in its type."""
    if later.dtype is None or later.dims is None:
        return x
    is_typed = (x.spec.dtype, x.spec.rank) == (later.dtype, len(later.dims))
    return x if is_typed else ops.full((1,) * len(later.dims), 0, later.dtype)


def _least_count(x: Tensor) -> int:
    return math.prod(map(_least_size, x.spec.shape))


@functools.lru_cache(maxsize=4096)
def _least_size(size: Dim) -> int:
    """Where every open size is 1. A false padding or factor shows even there."""
    if isinstance(size, int):
        return size
    try:
        return max(int(substitute(size, dict.fromkeys(symbols_of([size]), 1))), 1)
    except ZeroDivisionError:
        return 1


def _described(value: Any) -> str:
    return str(value.spec) if isinstance(value, Tensor) else "a list"
