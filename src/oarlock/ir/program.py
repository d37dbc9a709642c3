"""Typed values that are assigned once, the operations on them, and blocks of operations."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.core.dim import Symbolic, symbols_of
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.ir.nesting import leaves


class Value:
    """A tensor in a graph. It has no strides: layouts are chosen when the graph runs."""

    __slots__ = ("name", "spec")

    def __init__(self, spec: Spec, name: str | None = None) -> None:
        self.spec = spec if spec.is_number else spec.dense().with_grad(spec.needs_grad)
        self.name = name

    def __repr__(self) -> str:
        return f"Value({self.spec})"


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f'File "{self.file}", line {self.line}'


@dataclasses.dataclass(eq=False)
class Origin:
    """A public call that Paddle has as one op. It is printed and saved as that op."""

    name: str
    arguments: dict[str, Any]
    """By parameter, with an `Argument` for each tensor."""
    operands: tuple[Value, ...]
    results: tuple[Value, ...] = ()
    predicts: bool = False
    """Whether it must act as after `eval()`, whatever its arguments say."""


@dataclasses.dataclass(frozen=True, eq=False)
class Operation:
    """One call of an op. It is pure: a result that the op `updates` is a new value."""

    op: Op
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    location: Location | None = None
    role: str = "forward"
    origin: Origin | None = None

    def __post_init__(self) -> None:
        """Fill the caches below in one walk, unless there are regions, which may still grow."""
        found = leaves(_BLOCK_OR_SIZE, self.op)
        if Block not in map(type, found):
            symbols = symbols_of(found) if found else _NO_SYMBOLS
            vars(self).update(regions=[], has_effect=self.op.has_effect, symbols=symbols)

    @functools.cached_property
    def regions(self) -> list["Block"]:
        return leaves(Block, self.op)

    @functools.cached_property
    def has_effect(self) -> bool:
        """Whether it must run, and in its turn, even if its results are unused."""
        inside = (each for region in self.regions for each in region.operations)
        return self.op.has_effect or any(each.has_effect for each in inside)

    @functools.cached_property
    def symbols(self) -> frozenset[Symbolic]:
        """Those that its attributes and regions name."""
        inside = [each.symbols for region in self.regions for each in region.operations]
        return symbols_of(leaves(Symbolic, self.op)).union(*inside)

    @functools.cached_property
    def new_symbols(self) -> frozenset[Symbolic]:
        """The sizes that only running it decides."""
        given = symbols_in(self.results)
        known = () if self.regions else self.symbols
        return given and given.difference(symbols_in(self.operands), known)

    def reading(self, operands: Iterable[Value]) -> "Operation":
        given = tuple(operands)
        if given == self.operands:
            return self
        twin = object.__new__(Operation)  # with what is known of its op
        vars(twin).update(vars(self), operands=given)
        vars(twin).pop("new_symbols", None)
        return twin

    def but(self, **changes: Any) -> "Operation":
        own = vars(self)
        return Operation(**{name: own[name] for name in self.__dataclass_fields__} | changes)


@dataclasses.dataclass(eq=False)
class Block:
    """A function of `inputs` alone: a region takes what it uses from outside as inputs too.

    The last outputs are those that a gradient needs, and `kept` has their names.
    """

    inputs: list[Value]
    operations: list[Operation]
    outputs: list[Value]
    kept: list[Value] = dataclasses.field(default_factory=list)

    @property
    def results(self) -> list[Value]:
        return self.outputs[: len(self.outputs) - len(self.kept)]

    def keep(self, value: Value) -> None:
        if value not in self.kept:
            self.kept.append(value)
            self.outputs.append(value)

    def producers(self) -> dict[Value, Operation]:
        return {result: each for each in self.operations for result in each.results}

    def uses(self) -> Mapping[Value, list[Operation | None]]:
        """The operations that read each value, in order. None stands for an output."""
        found: dict[Value, list[Operation | None]] = defaultdict(list)
        for operation in self.operations:
            for operand in operation.operands:
                found[operand].append(operation)
        for output in self.outputs:
            found[output].append(None)
        return found

    def running(
        self, operations: Iterable[Operation], outputs: Iterable[Value] | None = None
    ) -> "Block":
        given = self.outputs if outputs is None else outputs
        return Block(list(self.inputs), list(operations), list(given), list(self.kept))


_BLOCK_OR_SIZE: Any = Block, Symbolic
_NO_SYMBOLS: frozenset[Symbolic] = frozenset()
_symbols_of_shape = functools.lru_cache(maxsize=1024)(symbols_of)


def symbols_in(values: Iterable[Value]) -> frozenset[Symbolic]:
    return _NO_SYMBOLS.union(
        *[_symbols_of_shape(v.spec.shape) for v in values if v.spec.is_symbolic]
    )


def free_values(operations: Sequence[Operation], outputs: Iterable[Value] = ()) -> list[Value]:
    """What `operations` and `outputs` use but do not define, in order of first use."""
    defined = {result for each in operations for result in each.results}
    used = [*(operand for each in operations for operand in each.operands), *outputs]
    return [value for value in dict.fromkeys(used) if value not in defined]


def needed(
    operations: Sequence[Operation], outputs: Iterable[Value], effects: bool = True
) -> list[Operation]:
    """The operations that `outputs` depend on, for values or for sizes, and those with effects."""
    values, kept = set(outputs), []
    sizes: set[Symbolic] = set()
    for each in reversed(operations):
        is_used = not values.isdisjoint(each.results) or (sizes and sizes & each.new_symbols)
        if is_used or (effects and each.has_effect):
            kept.append(each)
            values.update(each.operands)
            sizes |= each.symbols
    return kept[::-1]
