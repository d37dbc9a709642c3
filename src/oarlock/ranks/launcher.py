"""Running a command as the ranks of a job on this machine."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

from oarlock import system
from oarlock.ranks import supervision
from oarlock.ranks.rendezvous import Rendezvous
from oarlock.ranks.supervision import Failure

_SHOWN_BYTES = 8192  # of the log of a rank that failed


class LogFolder(NamedTuple):
    """Where each rank writes to a file. Only that of rank 0 is shown."""

    path: str
    overwrites: bool


def run_job(
    command: Sequence[str],
    environments: Sequence[Mapping[str, str]],
    restarts: int = 0,
    log_folder: LogFolder | None = None,
) -> int:
    """Run a rank in each environment, again after a failure, and give the job's exit status."""
    with _noting_signals() as signals:
        for attempt in range(restarts + 1):
            with contextlib.ExitStack() as files:
                logs = _Logs(log_folder, len(environments), files) if log_folder else None
                failure = _run_once(command, environments, logs, signals)
            if signals:
                return 128 + signals[0]
            if failure is None:
                return 0
            sequel = f"restarts ({attempt + 1} of {restarts})" if attempt < restarts else "ends"
            print(f"oarlock: {failure}, so the job {sequel}", file=sys.stderr, flush=True)
    assert failure is not None
    return failure.exit_status


def _run_once(
    command: Sequence[str],
    environments: Sequence[Mapping[str, str]],
    logs: "_Logs | None",
    signals: list[int],
) -> Failure | None:
    rendezvous, failure = Rendezvous(len(environments)), None
    processes: list[subprocess.Popen[bytes]] = []
    try:
        for rank, environment in enumerate(environments):
            output = logs.files[rank] if logs else None
            with rendezvous.connect(rank) as connection:
                own = rendezvous.variables(rank) | {"PMI_FD": str(connection.fileno())}
                process = subprocess.Popen(
                    command,
                    env={**environment, **own},
                    stdin=subprocess.DEVNULL if rank else None,
                    stdout=output,
                    stderr=output,
                    pass_fds=[connection.fileno()],
                    preexec_fn=system.orphan_killer(),
                )
            processes.append(process)
        have_ended = False
        while not (have_ended or failure or signals):
            time.sleep(supervision.POLL_SECONDS)
            have_ended = supervision.have_ended(processes)
            failure = supervision.first_failure(processes, rendezvous)
            if logs:
                logs.show_first()
        if signals == [signal.SIGINT]:  # the terminal has sent it to the ranks too
            supervision.await_end(processes, lambda: len(signals) > 1)
    finally:
        supervision.stop(processes)
    if logs:
        logs.show_first()
        if failure and failure.rank:
            logs.show_end(failure.rank)
    return failure


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Collect the requests to end, except for those that are ignored, as under `nohup`."""
    received: list[int] = []
    before = {
        each: signal.signal(each, lambda number, _: received.append(number))
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(each) != signal.SIG_IGN
    }
    try:
        yield received
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


class _Logs:
    """The files `workerlog.0` and so on."""

    def __init__(self, folder: LogFolder, count: int, closing: contextlib.ExitStack) -> None:
        os.makedirs(folder.path, exist_ok=True)
        self._paths = [os.path.join(folder.path, f"workerlog.{rank}") for rank in range(count)]
        self.files: list[IO[bytes]] = []
        mode = "wb" if folder.overwrites else "ab"
        for path in self._paths:
            self.files.append(closing.enter_context(open(path, mode)))  # noqa: SIM115
        self._shown = [file.tell() for file in self.files]

    def _unshown(self, rank: int, most: int | None = None) -> bytes:
        with open(self._paths[rank], "rb") as file:
            file.seek(max(self._shown[rank], file.seek(0, os.SEEK_END) - most if most else 0))
            text = file.read()
            self._shown[rank] = file.tell()
        return text

    def show_first(self) -> None:
        sys.stdout.buffer.write(self._unshown(0))
        sys.stdout.buffer.flush()

    def show_end(self, rank: int) -> None:
        text = self._unshown(rank, _SHOWN_BYTES).decode(errors="replace")
        print(f"The end of {self._paths[rank]}:\n{text}", end="", file=sys.stderr)
