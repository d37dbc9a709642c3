"""Joining a job, and leaving it so that no rank waits for ever for one that has gone."""

import atexit
import contextlib
import functools
import os
import sys
import time
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from oarlock import system
from oarlock.core.errors import blame
from oarlock.ranks.communicator import Communicator, mpi
from oarlock.ranks.environment import SUPERVISED, own_seat
from oarlock.ranks.tasks import Lane, Task, progress

_FAREWELL = 2  # a tag
_REPORT_SECONDS = 2.0  # for a launcher to name a rank that has failed, before its peers fail too
_LEAVING_SECONDS = 2.0
_POLL_SECONDS = 0.01


def alone(rank: int) -> Communicator:
    """A group of this rank only."""
    return Communicator(None, None, [rank], 0, lambda key, peers: Lane(key, peers, np.inf))


@functools.cache
def job() -> "Job":
    """This process's part in the job. The first call waits for all ranks."""
    return Job()


def leave() -> None:
    """What happens at exit, for a process that will skip its exit handlers."""
    if job.cache_info().currsize:
        job().leave()


class Job:
    def __init__(self) -> None:
        seat = own_seat()
        try:
            everyone = mpi().COMM_WORLD
        except (ImportError, RuntimeError) as error:  # the second if mpi4py finds no library
            advice = "install Oarlock with its extra `distributed`"
            raise RuntimeError(blame(f"several processes need MPI; {advice}: {error}")) from error
        self.rank, self.size = everyone.Get_rank(), everyone.Get_size()
        if (self.rank, self.size) != seat[:2]:
            raise RuntimeError(
                blame(
                    f"the environment makes this rank {seat.rank} of {seat.size}, but MPI rank "
                    f"{self.rank} of {self.size}; start the job with `oarlock run --nproc N`, or "
                    "with the launcher of the MPI that mpi4py uses"
                )
            )
        self._handle = everyone.Dup()
        system.unlink_mapped("/dev/shm/mpich_")  # all have it now, and none may outlive a kill
        self._process, self._lanes = os.getpid(), list[Lane]()
        self._gone: dict[int, tuple[float, dict[Hashable, int]]] = {}
        """For each rank that has left: since when, and how many tasks it finished in each lane."""
        self._control = self._communicator(self._handle, "control", range(self.size), np.inf)
        atexit.register(self.leave)
        # Ranks share an output, and may be killed at any time.
        with contextlib.suppress(AttributeError):
            sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]

    def group(self, number: int, ranks: Sequence[int], timeout: float) -> Communicator:
        """Only the members call this, all with the same `number`."""
        self._meet(f"new_group {number} of {len(ranks)} ranks ({hash(tuple(ranks)):x})", ranks)
        with progress.lock:
            handle = self._handle.Create_group(self._handle.Get_group().Incl(ranks))
        return self._communicator(handle, (number, *ranks), ranks, timeout)

    def _meet(self, call: str, ranks: Sequence[int]) -> None:
        """Making a group blocks, so first wait in the usual way until all members are here."""
        control, first, nothing = self._control, ranks[0], np.empty(0, np.uint8)
        routes = [(each, first) for each in ranks[1:] if self.rank in (each, first)]
        for source, target in [*routes, *[route[::-1] for route in routes]]:
            is_sender = source == self.rank
            steps = (
                control.send(nothing, target, call)
                if is_sender
                else control.receive(None, source, call)
            )
            control.start(steps, route=(source, target))

    def _communicator(
        self, handle: Any, key: Hashable, ranks: Sequence[int], timeout: float
    ) -> Communicator:
        def new_lane(key: Hashable, peers: Sequence[int]) -> Lane:
            self._lanes.append(Lane(key, peers, timeout, self._require_peers))
            return self._lanes[-1]

        return Communicator(handle, key, ranks, ranks.index(self.rank), new_lane)

    def _require_peers(self, task: Task) -> None:
        self._take_farewells()
        for rank in self._gone.keys() & task.lane.peers if self._gone else ():
            since, finished = self._gone[rank]
            is_missing = finished.get(task.lane.key, 0) < task.number
            if is_missing and time.monotonic() - since > _REPORT_SECONDS:
                problem = f"rank {rank} has exited, while rank {self.rank} waits for it here"
                raise RuntimeError(blame(problem))

    def _take_farewells(self) -> None:
        with progress.lock:
            while message := self._handle.improbe(tag=_FAREWELL):
                rank, finished = message.recv()
                self._gone[rank] = time.monotonic(), finished

    def leave(self) -> None:
        atexit.unregister(self.leave)
        if os.getpid() != self._process or mpi().Is_finalized():
            return
        is_supervised = SUPERVISED in os.environ
        if error := getattr(sys, "last_value", None):
            if not is_supervised:  # an exit without `Finalize` makes the launcher end the job
                print(f"oarlock: rank {self.rank} failed with {error!r}", file=sys.stderr)
            return
        deadline = time.monotonic() + _LEAVING_SECONDS
        while progress.lanes and time.monotonic() < deadline:
            progress.advance()
            time.sleep(_POLL_SECONDS / 10)
        for task in progress.unreported:
            print(f"oarlock: a task of rank {self.rank} failed: {task.error}", file=sys.stderr)
        with progress.lock:
            self._abandoned, progress.lanes = progress.lanes, {}  # MPI may still use their memory
            self._say_farewell(is_supervised)

    def _say_farewell(self, is_supervised: bool) -> None:
        words = self.rank, {lane.key: lane.finished for lane in self._lanes}
        others = set(range(self.size)) - {self.rank}
        self._farewells = [self._handle.isend(words, rank, _FAREWELL) for rank in others]
        deadline = time.monotonic() + _LEAVING_SECONDS
        while not mpi().Request.Testall(self._farewells) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if not is_supervised:
            while self._gone.keys() != others:  # `Finalize` would spin
                time.sleep(_POLL_SECONDS)
                self._take_farewells()
            mpi().Finalize()
