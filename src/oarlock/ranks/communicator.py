"""MPI's collectives on NumPy arrays, each after a check that all ranks mean the same call."""

import functools
import hashlib
import math
import os
import pickle
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock.core.dtype import BY_NUMPY, convert
from oarlock.core.tensor import Array
from oarlock.ranks.tasks import Lane, MismatchError, Step, Steps, Task, progress

_SYNCHRONOUS_BYTES = 4096  # a smaller message is sent without waiting for its receiver


@functools.cache
def mpi() -> Any:
    import mpi4py

    mpi4py.rc(thread_level="serialized", finalize=False)
    from mpi4py import MPI

    return MPI


def described(array: Array) -> str:
    return f"{BY_NUMPY[array.dtype].label}{list(array.shape) or [1]}"


def _bytes(array: Array) -> Array:
    """Of a row-major array."""
    return array.reshape(-1).view(np.uint8)


@functools.lru_cache(1024)
def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


class Communicator:
    """Some of a job's ranks. A `root` or a `peer` counts among these alone.

    Its generators are the steps of a task. They take row-major arrays, and a group of one rank
    needs no MPI.
    """

    def __init__(
        self,
        handle: Any,
        key: Hashable,
        ranks: Sequence[int],
        rank: int,
        new_lane: Callable[[Hashable, Sequence[int]], Lane],
    ) -> None:
        self._handle, self._key, self._new_lane = handle, key, new_lane
        self.ranks, self.rank, self.size = ranks, rank, len(ranks)
        self._lanes: dict[tuple[int, int] | None, Lane] = {}
        self._copies = 0
        if handle is not None:  # MPI has room for a few thousand
            weakref.finalize(self, _free, handle, os.getpid()).atexit = False

    def start(
        self, steps: Steps[Any], is_sync: bool = True, route: tuple[int, int] | None = None
    ) -> Task:
        """A task after this group's earlier collectives, or after those from one rank to one."""
        if route not in self._lanes:
            peers = [self.ranks[at] for at in route or range(self.size) if at != self.rank]
            self._lanes[route] = self._new_lane((self._key, route), peers)
        return Task(self._lanes[route], steps, is_sync)

    def unsettled(self) -> list[Task]:
        """Its tasks that are running, or have failed unnoticed."""
        with progress.lock:
            lanes = list(self._lanes.values())
            failed = [task for task in progress.unreported if task.lane in lanes]
            return failed + [task for lane in lanes for task in lane.queue]

    def agree(self, call: str) -> Steps[None]:
        """Wait for all ranks. If they describe their calls differently, all of them raise."""
        if self.size == 1:
            return
        own, digests = _digest(call), bytearray(8 * self.size)
        yield Step(self._handle.Iallgather(own, digests), is_transfer=False)
        if digests != own * self.size:
            callers: dict[str, list[str]] = {}
            for rank, each in zip(self.ranks, (yield from self._objects(call)), strict=True):
                callers.setdefault(each, []).append(str(rank))
            calls = [f"rank {', '.join(ranks)} is at {each}" for each, ranks in callers.items()]
            raise MismatchError(f"all ranks must make the same call, but {'; '.join(calls)}")

    def duplicate(self, purpose: str) -> Steps["Communicator"]:
        """The same ranks, for collectives that are ordered apart from these."""
        yield from self.agree(purpose)
        handle, request = self._handle.Idup()
        yield Step(request)
        self._copies += 1
        key = self._key, self._copies
        return Communicator(handle, key, self.ranks, self.rank, self._new_lane)

    def all_reduce(self, array: Array, how: str, call: str = "all_reduce") -> Steps[Array]:
        """The "sum", "avg", "prod", "max" or "min". It may overwrite `array`."""
        yield from self.agree(f"{call} ({how}) of {described(array)}")
        dtype = BY_NUMPY[array.dtype]
        values = convert(array, dtype.widened)
        if self.size > 1 and array.size:
            flat = _bytes(values) if values.dtype == bool else values.reshape(-1)
            yield Step(self._handle.Iallreduce(mpi().IN_PLACE, flat, _operation(how, values.dtype)))
        if how == "avg" and dtype.is_inexact:
            with np.errstate(all="ignore"):
                values /= self.size
        elif how == "avg" and values.dtype != bool:  # towards zero, as Paddle divides integers
            values = (values - np.fmod(values, np.int64(self.size))) // self.size
        return convert(values, dtype)

    def broadcast(self, array: Array, root: int) -> Steps[None]:
        yield from self.agree(f"broadcast from rank {self.ranks[root]} of {described(array)}")
        if self.size > 1:
            yield Step(self._handle.Ibcast(_bytes(array), root))

    def all_gather(self, array: Array) -> Steps[Array]:
        """The ranks' arrays, stacked."""
        yield from self.agree(f"all_gather of {described(array)}")
        stack = np.empty((self.size, *array.shape), array.dtype)
        stack[self.rank] = array
        if self.size > 1:
            yield Step(self._handle.Iallgather(mpi().IN_PLACE, _bytes(stack)))
        return stack

    def exchange(
        self, call: str, sent: dict[int, Array], received: dict[int, Array]
    ) -> Steps[None]:
        """Send an array to some ranks, and fill one from some. Each pair's sizes must fit."""
        yield from self.agree(call)
        own = [{at: _amount(x) for at, x in arrays.items()} for arrays in (sent, received)]
        plans = yield from self._objects(own)
        for sender, (offers, _) in enumerate(plans):
            for receiver, offer in offers.items():
                self._require_fit(sender, offer, receiver, plans[receiver][1].get(sender))
        if self.rank in sent:
            _bytes(received[self.rank])[:] = _bytes(sent[self.rank])
        requests = [
            *(
                self._handle.Irecv(_bytes(x), at, 1)
                for at, x in received.items()
                if at != self.rank
            ),
            *(self._handle.Isend(_bytes(x), at, 1) for at, x in sent.items() if at != self.rank),
        ]
        yield from map(Step, requests)

    def _require_fit(self, sender: int, offer: str, receiver: int, room: str | None) -> None:
        if offer != room:
            source, target = self.ranks[sender], self.ranks[receiver]
            raise MismatchError(f"rank {source} sends {offer}, but rank {target} expects {room}")

    def gather_objects(self, call: str, value: Any) -> list[Any]:
        """What each rank gives, by pickle."""

        def steps(data: bytes) -> Steps[list[bytes]]:
            yield from self.agree(call)
            return (yield from self._all_bytes(data))

        return [pickle.loads(each) for each in self.start(steps(pickle.dumps(value))).result]

    def _objects(self, value: Any) -> Steps[list[Any]]:
        return [pickle.loads(each) for each in (yield from self._all_bytes(pickle.dumps(value)))]

    def _all_bytes(self, data: bytes) -> Steps[list[Any]]:
        if self.size == 1:
            return [data]
        counts = np.full(self.size, len(data), np.int64)
        yield Step(self._handle.Iallgather(mpi().IN_PLACE, counts))
        joined = np.empty(counts.sum(), np.uint8)
        yield Step(self._handle.Iallgatherv(data, (joined, counts.tolist())))
        return np.split(joined, np.cumsum(counts)[:-1])

    def send(self, array: Array, peer: int, what: str | None = None) -> Steps[None]:
        header = f"{array.nbytes} {what or _amount(array)}".encode()
        send = self._handle.Issend if array.nbytes > _SYNCHRONOUS_BYTES else self._handle.Isend
        yield Step(send(header, peer, 0), is_transfer=False)
        yield Step(self._handle.Isend(_bytes(array), peer, 0))

    def receive(self, array: Array | None, peer: int, what: str | None = None) -> Steps[Array]:
        """Fill `array`, or without one give the bytes of a message that was sent as `what`."""
        header = bytearray(128)
        yield Step(self._handle.Irecv(header, peer, 0), is_transfer=False)
        count, _, offer = header.rstrip(b"\0").decode().partition(" ")
        room = what if array is None else _amount(array)
        # A message that does not fit is taken too, so that the next one is not mistaken for it.
        target = array if array is not None and offer == room else np.empty(int(count), np.uint8)
        yield Step(self._handle.Irecv(_bytes(target), peer, 0))
        self._require_fit(peer, offer, self.rank, room)
        return target


def _free(handle: Any, process: int) -> None:
    if os.getpid() == process:
        with progress.lock:
            if not mpi().Is_finalized():
                handle.Free()


def _amount(array: Array) -> str:
    return f"{math.prod(array.shape)} values of {BY_NUMPY[array.dtype].label}"


@functools.cache
def _operation(how: str, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "b":
        return mpi().MIN if how in ("min", "prod") else mpi().MAX
    if dtype.kind != "f" or how not in ("max", "min"):
        return getattr(mpi(), "SUM" if how == "avg" else how.upper())
    combine = np.maximum if how == "max" else np.minimum

    def keeping_nan(given: Any, kept: Any, datatype: Any) -> None:
        """MPI's own may drop a NaN, and on some ranks only."""
        totals = np.frombuffer(kept, dtype)
        combine(np.frombuffer(given, dtype), totals, out=totals)

    return mpi().Op.Create(keeping_nan, commute=True)
