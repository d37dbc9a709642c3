"""An exported model, as the readers of both formats give it and as the writer takes it.

It has the shape of Paddle's PIR. Values are numbered and assigned once, and a node has PIR's name
for its op, PIR's order of operands and results, and PIR's attributes. As there, a size, an axis or
a number that could be a tensor is an operand, which a `full` or `full_int_array` node may make.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.core.dtype import BY_NUMPY, DType
from oarlock.core.spec import MAX_RANK
from oarlock.core.tensor import Array
from oarlock.formats.pickles import FormatError

MAX_PROGRAM_BYTES = 2**28
MAX_NODES = 500_000
MAX_NESTING = 24
OPEN = -1

Slot = int | tuple[int, ...] | None
"""An operand or a result: one value, a list of values, or an absent one."""


class Type(NamedTuple):
    """What a file declares of a value, which may be untrue. None is unknown."""

    dtype: DType | None = None
    dims: tuple[int, ...] | None = None
    is_array: bool = False
    """Whether the value is a list of tensors that grows at run time. `dims` is then an item's."""


class Body(NamedTuple):
    """Nodes in the order in which they run. They may read the values of the bodies around them."""

    arguments: tuple[int, ...]
    nodes: tuple["Node", ...]
    results: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Node:
    """One op, named without its dialect and without the `_` of an op that works in place.

    Attributes are numbers, strings, `DType`s, None, and lists of those. `if` takes a condition and
    has two bodies. `while` takes a condition and then the loop's values. Its one body takes those
    values, and gives the next condition and then the next values.
    """

    op: str
    operands: tuple[Slot, ...]
    results: tuple[Slot, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    bodies: tuple[Body, ...] = ()


class Port(NamedTuple):
    """An input or an output."""

    name: str
    value: int


class Parameter(NamedTuple):
    """A stored tensor. Buffers and constants are those that are not trainable."""

    name: str
    value: int
    array: Array
    trainable: bool = False


@dataclass(frozen=True)
class Model:
    """Making one checks it, and raises `FormatError`. Only inputs need an entry in `types`."""

    inputs: tuple[Port, ...]
    parameters: tuple[Parameter, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Port, ...]
    types: Mapping[int, Type]

    def __post_init__(self) -> None:
        for kind, ports in ("inputs", self.inputs), ("parameters", self.parameters):
            if len({port.name for port in ports}) < len(ports):
                raise FormatError(f"two of its {kind} have the same name")
        for name, value in self.inputs:
            dtype, dims, is_array = self.type_of(value)
            if dtype is None or dims is None or is_array:
                raise FormatError(f"its input {name!r} is not declared as a tensor")
            if len(dims) > MAX_RANK or min(dims, default=0) < OPEN:
                raise FormatError(f"its input {name!r} has the impossible shape {list(dims[:40])}")
        for parameter in self.parameters:
            _require_declared(parameter, self.type_of(parameter.value))
        given = [port.value for port in self.inputs] + [port.value for port in self.parameters]
        results = tuple(port.value for port in self.outputs)
        _require_ordered(Body(tuple(given), self.nodes, results), set(), set(), 0)
        if sum(1 for _ in walk(self.nodes)) > MAX_NODES:
            raise FormatError(f"it has over {MAX_NODES} ops")

    def type_of(self, value: int) -> Type:
        return self.types.get(value, Type())


def values_in(slots: Iterable[Slot]) -> Iterator[int]:
    for slot in slots:
        if isinstance(slot, tuple):
            yield from slot
        elif slot is not None:
            yield slot


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node, those in bodies included."""
    for node in nodes:
        yield node
        for body in node.bodies:
            yield from walk(body.nodes)


def _require_declared(parameter: Parameter, declared: Type) -> None:
    """Records carry no names, so this is how the parameter file of another model shows."""
    dtype, dims, array = declared.dtype, declared.dims, parameter.array
    fits = dims is None or (
        len(dims) == array.ndim
        and all(size in (OPEN, held) for size, held in zip(dims, array.shape, strict=True))
    )
    if not fits or dtype not in (None, BY_NUMPY.get(array.dtype)):
        wanted = f"{dtype.label if dtype else ''}{list((dims or ())[:40])}"
        raise FormatError(
            f"its parameter {parameter.name!r} is {wanted}, "
            f"but the parameter file holds {array.dtype}{list(array.shape)}"
        )


def _require_ordered(body: Body, visible: set[int], assigned: set[int], depth: int) -> None:
    """Each value is assigned once, before it is read, which rules out cycles."""
    if depth > MAX_NESTING:
        raise FormatError(f"its branches and loops nest over {MAX_NESTING} deep")
    own: list[int] = []

    def assign(values: Iterable[int]) -> None:
        for value in values:
            if value in assigned:
                raise FormatError(f"it assigns value {value} twice")
            assigned.add(value)
            visible.add(value)
            own.append(value)

    def read(values: Iterable[int], reader: str) -> None:
        for value in values:
            if value not in visible:
                raise FormatError(f"{reader} reads value {value} before anything assigns it")

    assign(body.arguments)
    for node in body.nodes:
        read(values_in(node.operands), f"its op {node.op!r}")
        _require_fitting_bodies(node)
        for inner in node.bodies:
            _require_ordered(inner, visible, assigned, depth + 1)
        assign(values_in(node.results))
    read(body.results, "a branch or a loop" if depth else "an output")
    visible.difference_update(own)


def _require_fitting_bodies(node: Node) -> None:
    count = len(node.results)
    if node.op == "if":
        operands, bodies = 1, [(0, count), (0, count)]
    elif node.op == "while":
        operands, bodies = 1 + count, [(count, 1 + count)]
    else:
        return
    found = [(len(body.arguments), len(body.results)) for body in node.bodies]
    are_single = all(isinstance(slot, int) for slot in (*node.operands, *node.results))
    if found != bodies or len(node.operands) != operands or not are_single:
        raise FormatError(f"the bodies of its op {node.op!r} do not fit its operands and results")
