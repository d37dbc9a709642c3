"""A block in Paddle's spelling, as it is printed and saved."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from oarlock.ir.program import Operation, Value


class Vector(Value):
    """Several values as one operand or result."""

    def __init__(self, parts: Sequence[Value]) -> None:
        super().__init__(parts[0].spec)
        self.parts = list(parts)


@dataclasses.dataclass(eq=False)
class Listed:
    name: str
    operands: list[Value | None]
    results: list[Value]
    attributes: dict[str, Any]
    source: Operation | None = None
    regions: list["ListedBlock"] = dataclasses.field(default_factory=list)
    problem: str | None = None
    """Why Paddle could not run this line, if it could not."""


class ListedBlock(NamedTuple):
    arguments: list[Value]
    operations: list[Listed]


def walk(lines: Iterable[Listed]) -> Iterator[Listed]:
    """Every line, those in regions included."""
    for line in lines:
        yield line
        for region in line.regions:
            yield from walk(region.operations)


def pruned(lines: Sequence[Listed], used: set[Value | None]) -> list[Listed]:
    """The lines that give the values in `used`, or yield. What they read is added to `used`."""
    kept = []
    for line in reversed(lines):
        if line.name == "cf.yield" or not used.isdisjoint(line.results):
            used.update(line.operands)
            regions = [ListedBlock(r.arguments, pruned(r.operations, used)) for r in line.regions]
            kept.append(dataclasses.replace(line, regions=regions))
    return kept[::-1]
