"""What a device implements. This module is public: `docs/backends.md` describes it."""

import abc
import functools
import operator
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

from oarlock.backends.registry import backend
from oarlock.backends.replay import Place, Replay, Step, in_turn
from oarlock.core.dtype import DType
from oarlock.core.op import Op, View
from oarlock.core.placement import current_device
from oarlock.core.source import plan_factory
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Array, Tensor, from_array, wrap
from oarlock.loops import Kernel

__all__ = [
    "Array", "Backend", "Buffer", "DType", "Kernel", "Launch", "MemoryUse", "Op", "Place",
    "Properties", "Replay", "Spec", "Stages", "Step", "backend", "from_host", "on_host",
]  # fmt: skip

Buffer: TypeAlias = Any
Launch: TypeAlias = Callable[..., Any]
"""Takes the operands' buffers, then the results'. Returns true if a check on data failed."""


class Stages:
    """Launches in turn, as one launch. A compiled graph takes them apart and plans their memory.

    A position counts the launch's own buffers from 0 up, and the temporary ones from -1 down.
    """

    def __init__(self, allocator: Callable[[Spec], Callable[[], Buffer]]) -> None:
        self.temporaries: list[Spec] = []
        self.stages: list[tuple[Launch, tuple[int, ...]]] = []
        self.recipes: dict[int, Hashable] = {}
        """Of the stages that `derived` added, by their numbers."""
        self._allocator = allocator
        self._allocations: list[Callable[[], Buffer]] = []

    def temporary(self, spec: Spec) -> int:
        self.temporaries.append(spec)
        self._allocations.insert(0, self._allocator(spec))
        return -len(self.temporaries)

    def add(self, launch: Launch, *positions: int) -> None:
        self.stages.append((launch, positions))

    def derived(self, launch: Launch, source: int, spec: Spec, recipe: Hashable) -> int:
        """A temporary that `launch` makes from one buffer, and that no stage writes to again.

        Equal recipes make equal results of it, so a graph derives from a constant only once.
        """
        position = self.temporary(spec)
        self.recipes[len(self.stages)] = recipe, spec
        self.add(launch, source, position)
        return position

    def simplest(self) -> Launch:
        """Its only stage, if that takes the buffers as they come, and otherwise itself."""
        (launch, positions), *others = self.stages
        return self if others or positions != tuple(range(len(positions))) else launch

    def unrolled(self, count: int) -> Launch:
        """The same launch for `count` buffers, without the cost of its loops."""
        launches = [
            launch.unrolled(len(positions)) if isinstance(launch, Stages) else launch
            for launch, positions in self.stages
        ]
        wiring = tuple([positions for _, positions in self.stages])
        return _unroller(count, len(self.temporaries), wiring)(*launches, *self._allocations)

    def __call__(self, *buffers: Buffer) -> bool:
        every = [*buffers, *map(operator.call, self._allocations)].__getitem__
        for launch, positions in self.stages:  # noqa: SIM110  (a generator would be slower)
            if launch(*map(every, positions)):
                return True
        return False


@functools.lru_cache(1024)
def _unroller(
    count: int, temporaries: int, wiring: tuple[tuple[int, ...], ...]
) -> Callable[..., Launch]:
    names = [f"x{at}" for at in range(count + temporaries)]
    allocators = [f"allocate_{name}" for name in names[count:]]
    body = [f"{name} = allocate_{name}()" for name in names[count:]]
    for stage, positions in enumerate(wiring):
        body.append(f"if launch{stage}({', '.join(names[at] for at in positions)}): return True")
    launches = [f"launch{stage}" for stage in range(len(wiring))]
    return plan_factory(launches + allocators, count, [*body, "return False"], {})


class Properties(NamedTuple):
    name: str
    total_memory: int = 0
    capability: tuple[int, int] = (0, 0)
    processors: int = 0


class MemoryUse(NamedTuple):
    """Bytes in live tensors, bytes taken from the device, and the peak of each."""

    allocated: int
    reserved: int
    peak_allocated: int
    peak_reserved: int


class Backend(abc.ABC):
    """One device, such as "opencl:0". Kernels and overrides never meet a tensor without elements.

    Nothing else looks inside its buffers. A Python number comes as a 0-D NumPy array instead.
    """

    def __init__(self, device: str) -> None:
        self.device, self.index = device, int(device.partition(":")[2] or 0)

    @classmethod
    def count(cls) -> int:
        """How many usable devices of this kind the machine has. It never raises."""
        return 1

    @classmethod
    def why_absent(cls) -> str:
        """What to tell a user who asks for a device while `count` is 0."""
        return "its back end finds no such device"

    @abc.abstractmethod
    def allocator(self, spec: Spec) -> Callable[[], Buffer]:
        """A function that gives a new, uninitialised, row-major buffer on each call."""

    @abc.abstractmethod
    def view(self, buffer: Buffer, spec: Spec, offset: int) -> Buffer:
        """A new buffer of `spec`'s dtype and layout, that starts `offset` bytes after this one."""

    @abc.abstractmethod
    def read(self, buffer: Buffer, spec: Spec) -> Array:
        """The buffer's values on the host, once pending work is done. Do not write to them."""

    @abc.abstractmethod
    def write(self, buffer: Buffer, spec: Spec, values: Array) -> None:
        """Copy host values of the same dtype, broadcast to the buffer's shape, into it."""

    @abc.abstractmethod
    def synchronize(self) -> None:
        """Wait for every launch so far."""

    @abc.abstractmethod
    def supports(self, specs: Sequence[Spec]) -> bool:
        """Whether kernels can handle these buffers. If not, the op runs on the host."""

    @abc.abstractmethod
    def compile(self, kernel: Kernel) -> Launch:
        """Turn a kernel, with the sizes that it holds, into a launch."""

    def override(self, op: Op, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
        """A better launch for the whole op than its `loop` gives, if the device has one.

        It is also asked about buffers that `supports` turns down, since a copy can move any.
        """
        return None

    def replay(self, steps: Sequence[Step]) -> Replay:
        """Run a compiled graph's launches. One thread at a time calls the result."""
        return in_turn(self.view, steps)

    def properties(self) -> Properties:
        return Properties(self.device)

    def memory(self) -> MemoryUse:
        raise NotImplementedError(f"the back end of {self.device!r} does not count its memory")

    def reset_peaks(self) -> None:
        """Start the peaks of `memory` again from the present figures."""
        self.memory()

    def release_memory(self) -> None:  # noqa: B027
        """Give back what a pool holds for later use, if there is one."""

    def address(self, buffer: Buffer) -> int:
        """Where the first element lies in the device's memory."""
        raise NotImplementedError(f"the back end of {self.device!r} shows no addresses")

    def mark(self) -> Any:
        """The point that the launches so far have been queued up to, for `seconds_between`."""
        self.synchronize()
        return time.perf_counter()

    def seconds_between(self, start: Any, end: Any) -> float:
        return float(end - start)

    def viewer(self, op: View, operand: Spec, result: Spec) -> Callable[[Buffer], Buffer]:
        """A function that gives `result`'s layout, at `op.offset`, over a buffer's memory."""
        offset = cast(int, op.offset(operand)) * operand.dtype.itemsize if result.size else 0
        return lambda buffer: self.view(buffer, result, offset)

    def view_plan(
        self, op: View, operand: Spec, result: Spec, tracks: bool, plain: Callable[..., Any]
    ) -> Callable[..., Any]:
        """A quicker way to do what the view's `plain` plan does, if the device has one."""
        return plain

    def plan(
        self,
        launch: Launch,
        arity: int,
        results: Sequence[Spec | int],
        explain: Callable[..., Any],
        watched: Launch,
    ) -> Callable[..., Any] | None:
        """A quicker way than Python's to make result tensors and launch, if the device has one.

        A result is a Spec, or the position of the operand that it is stored into. If the launch
        reports a failure, `explain` takes the operands and raises. While a profiler records,
        `watched` takes the place of `launch`.
        """
        return None


def on_host(x: Tensor) -> Array:
    """A tensor's values, for reading only."""
    return backend(x.spec.device).read(x.buffer, x.spec)


def from_host(values: Array, device: str | None = None) -> Tensor:
    """A leaf of these values, by default on the current device. The CPU takes the array over."""
    made, device = from_array(values), device or current_device()
    return made if device == CPU else placed_now(made, device)


def placed_now(x: Tensor, device: str) -> Tensor:
    """`x` if it is on `device`, and otherwise a leaf that is. No tape or trace sees the copy."""
    if x.spec.device == device or x.spec.is_number:
        return x
    spec, owner = Spec(x.spec.shape, x.spec.dtype, device), backend(device)
    buffer = owner.allocator(spec)()
    owner.write(buffer, spec, on_host(x))
    return wrap(buffer, spec)
