"""What a device implements, and how devices are found."""

import abc
import functools
import operator
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from oarlock import system
from oarlock.core.errors import blame
from oarlock.core.op import Op, View
from oarlock.core.source import plan_factory
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Kernel

ENTRY_POINTS = "oarlock.backends"

_loading = threading.RLock()
system.hold_across_fork(_loading)  # a child would wait for ever on a half-imported module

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


class Backend(abc.ABC):
    """A device. Kernels and overrides never meet a tensor without elements."""

    @abc.abstractmethod
    def allocator(self, spec: Spec) -> Callable[[], Buffer]:
        """A function that gives a new, uninitialised, row-major buffer on each call."""

    @abc.abstractmethod
    def viewer(self, op: View, operand: Spec, result: Spec) -> Callable[[Buffer], Buffer]:
        """A function that gives `result`'s layout, at `op.offset`, over a buffer's memory."""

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


@functools.cache
def backend(device: str) -> Backend:
    """The back end of a device such as "cpu", loaded on first use."""
    with _loading:
        return _loaded(device)


def on_host(x: Tensor) -> Array:
    """A tensor's values, for reading only."""
    return backend(x.spec.device).read(x.buffer, x.spec)


def _loaded(device: str) -> Backend:
    if device == CPU:
        from oarlock.backends.cpu.backend import CpuBackend

        return CpuBackend()
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=device):
        found: Backend = entry.load()()
        return found
    raise ValueError(blame(f"no back end is installed for the device {device!r}; use 'cpu'"))
