"""A program's blocks and operations as Paddle shows them. They can be read, but not edited."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import Placeholder
from oarlock.ir import program as ir
from oarlock.ir.lines import Listed, ListedBlock
from oarlock.ir.printing import printed
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.static.input_spec import open_spec
from oarlock.paddle.static.values import Value

if TYPE_CHECKING:
    from oarlock.paddle.static.program import Program

_ROLES = {"forward": 0, "backward": 1, "optimize": 2}


class Listing:
    """One state of a program, with each value's producer and uses."""

    def __init__(self, program: "Program", block: ListedBlock) -> None:
        self.program, self.block = program, block
        self.producers: dict[ir.Value, Operation] = {}
        self.uses: dict[ir.Value, list[OpOperand]] = defaultdict(list)
        self.operations = [Operation(self, each) for each in block.operations]
        trace = program.trace
        self._shown: dict[ir.Value, Any] = {
            trace.capture_of(x).value: x for x in trace.variables.values()
        }
        self._shown |= {trace.input_values[name]: x for name, x in trace.inputs.items()}

    def shown(self, value: ir.Value | None) -> Any:
        if value is not None and value not in self._shown:
            self._shown[value] = self.program.trace.shown_as(value)
        return value and self._shown[value]


@public("paddle.pir")
class Operation:
    """One line of a printed program."""

    def __init__(self, listing: Listing, listed: Listed) -> None:
        self._listing, self.listed = listing, listed
        self._inner = [[Operation(listing, each) for each in b.operations] for b in listed.regions]
        listing.producers.update(dict.fromkeys(listed.results, self))
        for use, value in zip(self.operands(), listed.operands, strict=True):
            if value is not None:
                listing.uses[value].append(use)

    def name(self) -> str:
        """Its name with its dialect, such as `pd_op.add`."""
        return self.listed.name

    def attrs(self) -> dict[str, Any]:
        """Its attributes by name."""
        return dict(self.listed.attributes)

    def has_attr(self, name: str) -> bool:
        """Whether it has this attribute."""
        return name in self.listed.attributes

    def get_attr_names(self) -> list[str]:
        """The names of its attributes."""
        return list(self.listed.attributes)

    @property
    def op_role(self) -> int:
        """0 in the forward pass, 1 in the backward pass, and 2 in an optimizer's update."""
        return _ROLES[self.listed.source.role if self.listed.source else "forward"]

    def num_operands(self) -> int:
        """How many operands it has."""
        return len(self.listed.operands)

    def operands(self) -> list["OpOperand"]:
        """The places where it uses values."""
        return [OpOperand(self, at) for at in range(self.num_operands())]

    def operand(self, index: int) -> "OpOperand":
        """One place where it uses a value."""
        return self.operands()[index]

    def operands_source(self) -> list[Value | None]:
        """The values that it uses. An optional one that is left out is None."""
        return [*map(self._listing.shown, self.listed.operands)]

    def operand_source(self, index: int) -> Value | None:
        """One value that it uses."""
        return self.operands_source()[index]

    def num_results(self) -> int:
        """How many values it gives."""
        return len(self.listed.results)

    def results(self) -> list[Value]:
        """The values that it gives."""
        return [*map(self._listing.shown, self.listed.results)]

    def result(self, index: int) -> Value:
        """One value that it gives."""
        return self.results()[index]

    def num_regions(self) -> int:
        """How many blocks it holds."""
        return len(self._inner)

    def blocks(self) -> list["Block"]:
        """Its branches, or its body."""
        return [Block(self._listing.program, each) for each in self._inner]

    def __str__(self) -> str:
        return printed(ListedBlock([], [self.listed])).removeprefix("{").removesuffix("}\n").strip()

    def __repr__(self) -> str:
        return f"Operation({self})"


class OpOperand(NamedTuple):
    """One use of a value."""

    operation: Operation
    position: int

    def owner(self) -> Operation:
        """The operation that uses it."""
        return self.operation

    def source(self) -> Value | None:
        """The value."""
        return self.operation.operand_source(self.position)

    def index(self) -> int:  # type: ignore[override]
        """Its position among the operands."""
        return self.position


@public("paddle.pir")
class Block:
    """Operations in order. The global block of a program grows with it."""

    def __init__(self, program: "Program", operations: list[Operation] | None = None) -> None:
        self.program, self._operations = program, operations

    @property
    def ops(self) -> list[Operation]:
        """The operations."""
        return list(self._operations or self.program.listing().operations)

    def num_ops(self) -> int:
        """How many operations there are, outside branches and loops."""
        return len(self.ops)

    __len__ = num_ops

    def all_parameters(self) -> list[Tensor]:
        """The program's parameters."""
        return list(self.program.all_parameters())

    def var(self, name: str) -> Tensor:
        """The value of this name."""
        found = self.program.find(name)
        if found is None:
            raise ValueError(blame(f"the program has no value named {name!r}"))
        return found

    def has_var(self, name: str) -> bool:
        """Whether a value has this name."""
        return self.program.find(name) is not None

    def create_var(self, name: str, shape: Any, dtype: args.DTypeLike = "float32") -> Tensor:
        """A value that nothing gives yet, to serve as the `out` of `py_func`."""
        made = wrap(Placeholder(), open_spec(shape, dtype))
        made.name = name
        return made
