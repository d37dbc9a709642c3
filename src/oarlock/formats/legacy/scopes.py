"""From variables that are assigned again and again, to values that are assigned once."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from oarlock.core.dtype import float32
from oarlock.formats.exported import Body, Node, Slot, Type
from oarlock.formats.legacy.descriptions import Block, Variable
from oarlock.formats.pickles import FormatError


class Values:
    """What all the scopes of a program share."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.entered = {0}
        self.stored: dict[str, int] = {}
        self.types: dict[int, Type] = {}
        self.makers: dict[int, Node] = {}
        self.unset: set[int] = set()
        """Those that Paddle puts in a Python variable that has no value yet."""
        self.new = itertools.count(1).__next__


class Choice(NamedTuple):
    """What a variable holds after a branch. It becomes a result of the branch when it is read."""

    branch: "Branch"
    sides: tuple["Held | None", "Held | None"]


Held: TypeAlias = int | Choice


class Scope:
    """The nodes of one block so far, and what it has assigned."""

    def __init__(self, values: Values, block: Block, outer: "Scope | None" = None) -> None:
        self.values, self.block, self.outer = values, block, outer
        self.depth: int = 0 if outer is None else outer.depth + 1
        self.held: dict[str, Held] = {}
        self.steps: list[Node | Branch | Loop] = []
        for name, variable in block.variables.items():
            if variable.type.is_array:  # no op makes one
                self.held[name] = self.blank(variable.type)

    def variable(self, name: str) -> Variable | None:
        if name in self.block.variables or self.outer is None:
            return self.block.variables.get(name)
        return self.outer.variable(name)

    def find(self, name: str) -> Held | None:
        if name in self.held or name in self.block.variables or self.outer is None:
            return self.held.get(name) or self.values.stored.get(name)
        return self.outer.find(name)

    def read(self, name: str) -> int:
        if (held := self.find(name)) is None:
            raise FormatError(f"it reads the variable {name!r} before anything assigns it")
        return value_of(held)

    def assign(self, name: str, value: int) -> None:
        self.held[name] = value
        if (variable := self.variable(name)) is not None:
            self.values.types.setdefault(value, variable.type)

    def emit(self, op: str, *operands: Slot, **attributes: Any) -> int:
        """Append a node with one result."""
        result = self.values.new()
        self.values.makers[result] = Node(op, operands, (result,), attributes)
        self.steps.append(self.values.makers[result])
        return result

    def blank(self, type_: Type) -> int:
        """Zeros, or an empty list, for a variable that a path leaves without a value."""
        dtype = type_.dtype or float32
        if type_.is_array:
            value = self.emit("create_array", dtype=dtype)
        else:
            value = self.emit("full", shape=[1] * len(type_.dims or ()), value=0, dtype=dtype)
        self.values.types[value] = type_
        return value

    def nodes(self) -> tuple[Node, ...]:
        return tuple([step if isinstance(step, Node) else step.node() for step in self.steps])


@dataclass(eq=False)
class Branch:
    """An `if` that gains results as later ops turn out to need them."""

    condition: int
    scopes: tuple[Scope, Scope]
    results: dict[tuple[int | None, ...], int] = field(default_factory=dict)
    given: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))

    def result(self, sides: Sequence[Held | None]) -> int:
        values = self.scopes[0].values
        found = tuple([None if side is None else value_of(side) for side in sides])
        if found not in self.results:
            self.results[found] = result = values.new()
            real = [each for each in found if each is not None and each not in values.unset]
            types = [values.types[each] for each in real if each in values.types]
            if types:
                values.types[result] = types[0]
            elif not real:
                values.unset.add(result)
            for scope, given, value in zip(self.scopes, self.given, found, strict=True):
                if value is None or value not in real:
                    value = scope.blank(values.types.get(result, Type()))
                given.append(value)
        return self.results[found]

    def node(self) -> Node:
        pairs = zip(self.scopes, self.given, strict=True)
        bodies = tuple([Body((), scope.nodes(), tuple(given)) for scope, given in pairs])
        return Node("if", (self.condition,), tuple(self.results.values()), {}, bodies)


class Loop(NamedTuple):
    operands: tuple[int, ...]
    results: tuple[int, ...]
    scope: Scope
    arguments: tuple[int, ...]
    given: tuple[int, ...]

    def node(self) -> Node:
        body = Body(self.arguments, self.scope.nodes(), self.given)
        return Node("while", self.operands, self.results, {}, (body,))


def value_of(held: Held) -> int:
    return held.branch.result(held.sides) if isinstance(held, Choice) else held
