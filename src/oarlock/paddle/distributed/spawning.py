"""`spawn`: a job whose ranks each call a function."""

import contextlib
import multiprocessing
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from multiprocessing.connection import Connection
from socket import socket
from typing import Any

from oarlock import system
from oarlock.core.errors import blame
from oarlock.paddle._args import warn
from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import BACKENDS, PACKAGE
from oarlock.paddle.framework import checks
from oarlock.ranks import membership, supervision
from oarlock.ranks.rendezvous import Rendezvous

__all__ = ["spawn"]

_OPTIONS = ("start_method", "ips", "gpus", "xpus", "print_config", "backend")
_RETIRED = ("selected_devices", "started_port", "cluster_node_ips", "node_ip", "use_paddlecloud")
THIS_MACHINE = ("127.0.0.1", "localhost")


@public(PACKAGE)
def spawn(
    func: Callable[..., Any],
    args: Iterable[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> "MultiprocessContext":
    """Call `func(*args)` in `nprocs` new processes, by default one for each of `gpus` or core.

    With `join` it waits, and raises if one fails. `start_method` is that of `multiprocessing`.
    """
    if not callable(func):
        raise TypeError(blame(f"`func` must be callable, but got {func!r}"))
    devices = _devices(options)
    count = len(devices) or system.usable_cores() if nprocs == -1 else nprocs
    if problem := supervision.obstacle(checks.at_least(count, "nprocs", 1), "`nprocs`"):
        raise ValueError(blame(problem))
    if devices and len(devices) != count:
        raise ValueError(blame(f"`gpus` must name {count} devices, but got {devices}"))
    context: Any = multiprocessing.get_context(options.get("start_method") or "spawn")
    job, arguments = MultiprocessContext(count), tuple(args)
    try:
        for rank in range(count):
            chosen = {"FLAGS_selected_gpus": devices[rank]} if devices else {}
            if options.get("print_config"):
                print(f"rank {rank}: {job._rendezvous.variables(rank) | chosen}")
            job._start(context, chosen, func, arguments, daemon)
        if join:
            job.join()
    except BaseException:
        supervision.stop(job._ranks)
        raise
    return job


def _devices(options: dict[str, Any]) -> list[str]:
    for name in options:
        if name in _RETIRED:
            warn(f"the option `{name}` has no meaning any more")
        else:
            checks.one_of(name, "options", _OPTIONS)
    checks.one_of(options.get("backend") or "auto", "backend", BACKENDS)
    if options.get("ips") not in (None, *THIS_MACHINE):
        raise NotImplementedError(blame("`ips` must be this machine; use mpiexec for several"))
    if options.get("xpus") is not None:
        raise checks.unsupported("`xpus`")
    return [] if options.get("gpus") is None else str(options["gpus"]).split(",")


class _Rank:
    """A process of `multiprocessing` as supervision sees it, with its outcome."""

    def __init__(self, process: Any, outcomes: Connection) -> None:
        self.terminate, self.kill, self._process = process.terminate, process.kill, process
        self._outcomes = outcomes
        self._outcome: Any = None

    def poll(self) -> int | None:
        status: int | None = self._process.exitcode
        self.outcome(0)  # the process cannot end while the pipe is full
        return status

    def outcome(self, seconds: float | None) -> tuple[Any, str | None] | None:
        """What the function returned and its traceback, unless the process died without a word."""
        if not self._outcomes.closed and self._outcomes.poll(seconds):
            with self._outcomes, contextlib.suppress(EOFError):
                self._outcome = self._outcomes.recv()
        outcome: tuple[Any, str | None] | None = self._outcome
        return outcome

    def get(self) -> Any:
        """What the function returns."""
        if (outcome := self.outcome(None)) is None or outcome[1] is not None:
            raise RuntimeError(blame("this process has failed, and returned nothing"))
        return outcome[0]

    def empty(self) -> bool:
        """Whether the function has yet to return."""
        return (outcome := self.outcome(0)) is None or outcome[1] is not None


@public(PACKAGE)
class MultiprocessContext:
    """The `processes` of a job. `return_queues[rank].get()` gives what its function returned."""

    def __init__(self, count: int) -> None:
        self._rendezvous = Rendezvous(count)
        self.processes: list[Any] = []
        self.return_queues = self._ranks = list[_Rank]()

    def _start(
        self, context: Any, extra: dict[str, str], func: Any, args: Any, daemon: bool
    ) -> None:
        rank = len(self.processes)
        variables = self._rendezvous.variables(rank) | extra
        outcomes, report = context.Pipe(duplex=False)
        # The child imports the main module, and so NumPy, before it can set variables itself.
        with self._rendezvous.connect(rank) as connection, report, _in_environment(variables):
            given = variables, connection, report, func, args
            process = context.Process(target=_run_rank, args=given, daemon=daemon)
            process.start()
        self.processes.append(process)
        self._ranks.append(_Rank(process, outcomes))

    def join(self, timeout: float | None = None) -> bool:
        """Whether all have ended within `timeout` seconds. If one fails, end all and raise."""
        start = time.monotonic()
        while True:
            have_ended = supervision.have_ended(self._ranks)
            if failure := supervision.first_failure(self._ranks, self._rendezvous):
                supervision.stop(self._ranks)
                trace = (self._ranks[failure.rank].outcome(0) or (None, None))[1]
                raise RuntimeError(blame(f"{failure}:\n\n{trace}" if trace else str(failure)))
            if have_ended or (timeout is not None and time.monotonic() - start >= timeout):
                return have_ended
            time.sleep(supervision.POLL_SECONDS)


@contextlib.contextmanager
def _in_environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _run_rank(
    variables: dict[str, str], connection: socket, report: Connection, func: Any, args: Any
) -> None:
    os.environ.update(variables, PMI_FD=str(connection.detach()))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        report.send((func(*args), None))
    except (Exception, KeyboardInterrupt):
        report.send((None, traceback.format_exc()))
        sys.exit(1)
    finally:
        membership.leave()


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
