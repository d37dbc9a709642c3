"""Averaging gradients over the ranks: in buckets, while the backward pass goes on."""

import bisect
import contextlib
import functools
import math
import zlib
from collections import deque
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.node import carries_grad, clock
from oarlock.autograd.watching import watch_passes
from oarlock.backends.api import backend, on_host
from oarlock.core.dtype import DType, convert
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, spec_of
from oarlock.core.timeline import span
from oarlock.core.tracing import tracer
from oarlock.paddle import _args as args
from oarlock.paddle.distributed.communication.transfers import fill, transfer
from oarlock.ranks.communicator import Communicator
from oarlock.ranks.tasks import Step, Steps, Task

_REMEMBERED_CALLS = 256


def _described(tensors: Sequence[Tensor]) -> str:
    """Equal on the ranks whose tensors are alike."""
    layout = repr([(x.spec.dtype.label, x.spec.shape) for x in tensors])
    values = sum(x.spec.size for x in tensors)
    return f"{len(tensors)} tensors of {values} values ({zlib.crc32(layout.encode()):08x})"


def broadcast_state(group: Communicator, tensors: Sequence[Tensor]) -> None:
    """Give every rank the values of the group's first."""
    call = f"the first broadcast of a model with {_described(tensors)}"

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        yield from group.agree(call)
        for array in sources or rooms:
            yield from group.broadcast(array, 0)

    transfer(group, exchange, *((tensors, []) if group.rank == 0 else ([], tensors)))


def average(group: Communicator, grads: Sequence[Tensor]) -> None:
    """In place and at once, which also works in a graph. All ranks must have the same ones."""
    call = f"averaging the gradients in {_described(grads)}"

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        for dtype in dict.fromkeys(x.dtype for x in sources):
            chosen = [at for at, x in enumerate(sources) if x.dtype == dtype]
            flat = np.concatenate([sources[at] for at in chosen], axis=None)
            flat = yield from group.all_reduce(flat, "avg", call)
            ends = np.cumsum([sources[at].size for at in chosen])
            for at, part in zip(chosen, np.split(flat, ends[:-1]), strict=True):
                fill(rooms[at], part)

    transfer(group, exchange, grads, grads)


def _size_of(x: Tensor) -> int:
    return math.prod(args.sizes_of(x))


def _version_of(grad: Tensor | None) -> int:
    return 0 if grad is None else grad.aliases.version


class _Bucket:
    """Gradients that travel together, followed by counts of the ranks that have each."""

    def __init__(self, parameters: list[Tensor], dtype: DType) -> None:
        self.parameters = parameters
        ends = np.cumsum([*map(_size_of, parameters)])
        self.flat = np.zeros(ends[-1] + 2 * len(parameters) + 1, dtype.numpy)
        *parts, counts = np.split(self.flat, ends)
        self._parts = [x.reshape(args.sizes_of(p)) for x, p in zip(parts, parameters, strict=True)]
        # `master_grad` gives a narrow parameter a wide gradient, on the ranks that used it.
        self._present, self._wide = np.split(counts[:-1], 2)
        self.awaited: set[int] = set()
        self._packed: list[tuple[Tensor | None, int]] = []

    def pack(self, share: float, is_repeated: bool) -> None:
        grads = [each.accumulated for each in self.parameters]
        self._packed = [(grad, _version_of(grad)) for grad in grads]
        with np.errstate(all="ignore"):
            for grad, part in zip(grads, self._parts, strict=True):
                if grad is None or not part.size:
                    part[...] = 0
                else:
                    np.multiply(convert(on_host(grad), grad.spec.dtype.widened), share, out=part)
        self._present[:] = [grad is not None for grad in grads]
        self._wide[:] = [x is not None and x.spec.dtype.numpy == self.flat.dtype for x in grads]
        self.flat[-1] = is_repeated

    def is_stale(self) -> bool:
        return any(
            parameter.accumulated is not grad or _version_of(grad) != version
            for parameter, (grad, version) in zip(self.parameters, self._packed, strict=True)
        )

    def unpack(self) -> None:
        """A parameter that no rank has used keeps what it has."""
        self._packed = []
        columns = self.parameters, self._parts, self._present.tolist(), self._wide.tolist()
        for parameter, part, present, wide in zip(*columns, strict=True):
            if not present:
                continue
            grad, spec = parameter.accumulated, parameter.spec
            if grad is None:
                dtype = spec.dtype.widened if wide else spec.dtype
                grad = parameter.accumulated = ops.full(spec.shape, 0, dtype, spec.device)
                grad.spec = grad.spec.with_grad(True)
            if part.size:
                backend(spec.device).write(grad.buffer, grad.spec, convert(part, grad.spec.dtype))
                grad.shared_aliases().version += 1


def _in_buckets(parameters: list[Tensor], first_limit: int, limit: int) -> list[_Bucket]:
    """Newest parameters first, as their gradients come. The bucket that comes last is small."""
    lists: list[tuple[list[Tensor], DType]] = []
    filling: dict[DType, tuple[list[Tensor], int]] = {}
    for parameter in parameters:
        dtype = parameter.spec.dtype.widened
        members, room = filling.get(dtype, ([], first_limit))
        if not members:
            lists.append((members, dtype))
        members.append(parameter)
        room -= _size_of(parameter) * dtype.itemsize
        filling[dtype] = (members, room) if room > 0 else ([], limit)
    return [_Bucket(members, dtype) for members, dtype in reversed(lists)]


class Averager:
    """Takes part in each backward pass that leads into a call made under `syncing`.

    Buckets leave in one order on all ranks, through a communicator of their own, so that other
    collectives may come between them. Only a check that all ranks are in a pass uses `group`.
    """

    def __init__(
        self,
        group: Communicator,
        parameters: Sequence[Tensor],
        limits: tuple[int, int],
        skips_unused: bool,
    ) -> None:
        self._group, self._parameters = group, parameters
        self._own: Communicator = group.start(group.duplicate("DataParallel")).result
        self._limits, self._skips_unused = limits, skips_unused
        self._calls: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED_CALLS)
        """The orders of the tape's nodes, from the newest to the oldest, that each call made."""
        self._ran_in_graph = False
        self._specs: list[Spec] = []
        self._buckets: list[_Bucket] = []
        self._tasks: list[Task] = []
        watch_passes(self)

    def reached(self) -> list[object]:
        """A graph's guard has nothing to watch here."""
        return []

    @contextlib.contextmanager
    def syncing(self) -> Iterator[None]:
        if (trace := tracer()) is not None:  # the graph's node will be made later, by others
            trace.call("paddle.DataParallel", functools.partial(self._note_graph, True), (), [])
        oldest = next(clock)
        yield
        self._calls.appendleft((next(clock), oldest))

    def _note_graph(self, has_run: bool) -> None:
        self._ran_in_graph = has_run

    def begin(self, orders: Sequence[int], leaves: Container[int]) -> bool:
        is_due = any(
            bisect.bisect(orders, newest) < bisect.bisect(orders, oldest)
            for newest, oldest in self._calls
        ) or (self._ran_in_graph and any(id(each) in leaves for each in self._parameters))
        if not is_due or tracer() is not None:
            return is_due
        for task in self._tasks:  # of a pass that raised
            with contextlib.suppress(RuntimeError):
                task.wait()
        self._arrange()
        self._ran_in_graph, self._tasks = False, []
        for bucket in self._buckets:
            keys = map(id, bucket.parameters)
            bucket.awaited = {key for key in keys if key in leaves or not self._skips_unused}
        self._check = self._group.start(self._group.agree(self._call), is_sync=False)
        return True

    def _arrange(self) -> None:
        """Parameters may be frozen, thawed or converted between passes."""
        if (specs := [*map(spec_of, self._parameters)]) != self._specs or not specs:
            trained = [each for each in self._parameters if carries_grad(each.spec)]
            self._specs, self._buckets = specs, _in_buckets(trained, *self._limits)
            self._homes = {id(x): bucket for bucket in self._buckets for x in bucket.parameters}
            self._call = f"the backward pass of a DataParallel with {_described(trained)}"

    def take(self, leaf: Tensor) -> None:
        if tracer() is not None or (home := self._homes.get(id(leaf))) is None:
            return
        home.awaited.discard(id(leaf))
        buckets, tasks = self._buckets, self._tasks
        while len(tasks) < len(buckets) - 1 and not buckets[len(tasks)].awaited:
            self._send(buckets[len(tasks)], False)

    def end(self) -> None:
        if (trace := tracer()) is not None:
            grads = [each.accumulated for each in self._parameters]
            average(self._group, [each for each in grads if each is not None])
            trace.call("paddle.DataParallel", functools.partial(self._note_graph, False), (), [])
            return
        with span("Communication", "average gradients"):
            # A pass inside a rule, as in recomputation, may have added to a bucket that has left.
            # The last bucket tells all ranks, which then send everything again.
            self._finish(any(bucket.is_stale() for bucket in self._buckets[: len(self._tasks)]))
            if self._buckets and self._buckets[-1].flat[-1]:
                self._finish(False)
            for bucket in self._buckets:
                bucket.unpack()

    def _finish(self, is_repeated: bool) -> None:
        for bucket in self._buckets[len(self._tasks) :]:
            self._send(bucket, is_repeated)
        for task in [self._check, *self._tasks]:
            task.wait()
        self._tasks = []

    def _send(self, bucket: _Bucket, is_repeated: bool) -> None:
        bucket.pack(1 / self._group.size, is_repeated)
        self._tasks.append(self._own.start(self._summed(self._check, bucket.flat), is_sync=False))

    def _summed(self, check: Task, flat: Array) -> Steps[Any]:
        yield Step(check, is_transfer=False)
        if check.error is None:
            yield from self._own.all_reduce(flat, "sum", "a bucket of gradients")
