"""The operations that only graphs have. They run themselves, rather than through a planner."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.backends.api import on_host
from oarlock.core.dim import Dim, Symbolic
from oarlock.core.dtype import bool_
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, number, wrap
from oarlock.ir.nesting import mapped
from oarlock.ir.program import Block, Value

Sizes: TypeAlias = dict[Symbolic, int]
Runner: TypeAlias = Callable[[Block, Sequence[Tensor], Sizes], list[Tensor]]
"""Runs a block. It adds the sizes that it learns to the dict."""

FRAMES = Spec((), bool_)
"""The type of a value whose buffer is a list of `Frame`s."""


class Structural(Op):
    differentiable = 0

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError


class Data:
    """A tensor as an attribute. Numbers compare by value, and arrays by identity."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self._key = repr(tensor.buffer.item()) if tensor.spec.is_number else id(tensor.buffer)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return str(self._key if self.tensor.spec.is_number else self.tensor.spec)


class Constant(Structural):
    data: Data

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        return (self.data.tensor,)


class SizeOf(Structural):
    size: Dim

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        assert isinstance(self.size, int)
        return (number(self.size),)


class Argument(int):
    """Stands for an operand among the arguments of a `HostCall`."""


class HostCall(Structural):
    """A Python function, such as a random draw."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    has_effect = True

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        given = self.function(*mapped(operands.__getitem__, Argument, self.arguments))
        return (given,) if isinstance(given, Tensor) else given or ()


class PureCall(HostCall):
    has_effect = False


class Store(Op):
    """Ends a graph: the memory of an input gets a new value. `lower_writes` replaces it."""

    has_effect = True

    def infer(self, destination: Spec, value: Spec) -> tuple[Spec, ...]:
        return ()


class Frame(NamedTuple):
    """What one run of a region leaves for its gradient."""

    region: int
    kept: dict[Value, Tensor]
    sizes: Sizes


def run_region(
    run: Runner, block: Block, position: int, operands: Sequence[Tensor], sizes: Sizes
) -> tuple[list[Tensor], Frame]:
    own = dict(sizes)
    outputs = run(block, operands, own)
    count = len(outputs) - len(block.kept)
    kept = dict(zip(block.kept, outputs[count:], strict=True))
    return outputs[:count], Frame(position, kept, own)


def _holds(flag: Tensor) -> bool:
    return bool(on_host(flag).item())


class If(Structural):
    """Takes a flag and what its branches use. Gives the chosen one's results, then frames."""

    branches: tuple[Block, Block]

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        chosen = 0 if _holds(operands[0]) else 1
        results, frame = run_region(run, self.branches[chosen], chosen, operands[1:], sizes)
        return *results, wrap([frame], FRAMES)


class While(Structural):
    """Takes a flag, the carried values and what its body uses. Gives those values, then frames.

    The body gives the next flag and the next carried values.
    """

    body: Block

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        count, frames = len(self.body.results), []
        (flag, *carried), captured = operands[:count], operands[count:]
        while _holds(flag):
            (flag, *carried), frame = run_region(run, self.body, 0, [*carried, *captured], sizes)
            frames.append(frame)
        return *carried, wrap(frames, FRAMES)


class Backward(Structural):
    """The gradient of an If or a While. Takes its frames, gradients and what its regions use.

    For each frame, the last first, that region's gradient turns the gradients into new ones.
    It takes them, then what it uses from outside, then the values named in its `reads`.
    """

    gradients: tuple[Block, ...]
    reads: tuple[tuple[Value, ...], ...]

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        frames, *given = operands
        count = len(self.gradients[0].outputs)
        grads, captured = given[:count], given[count:]
        for frame in reversed(frames.buffer):
            kept = [frame.kept[value] for value in self.reads[frame.region]]
            block = self.gradients[frame.region]
            grads = run(block, [*grads, *captured, *kept], sizes | frame.sizes)
        return grads
