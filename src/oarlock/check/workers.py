"""Worker processes, as their parent sees them: started cheaply, asked, timed and stopped."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import IO, Any

from oarlock import alias, system
from oarlock.check.settings import UsageError
from oarlock.check.worker import wire
from oarlock.check.worker.evaluation import STAGE_MARK

_PROGRAM = os.path.join(os.path.dirname(wire.__file__), "__main__.py")
_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "OARLOCK")
_START_SECONDS, _EXIT_SECONDS, _WATCH_SECONDS = 300.0, 5.0, 0.05
_LOG_TAIL_BYTES = 1 << 16


@dataclass(frozen=True)
class Target:
    """A framework, and how it is to run. `threads=None` leaves it its own number."""

    framework: str
    python: str | None = None
    mode: str = "eager"
    device: str = "cpu"
    amp: str | None = None
    threads: int | None = 1
    variables: tuple[tuple[str, str | None], ...] = ()  # of its environment; None removes one


class WorkerDied(Exception):
    """A worker crashed, or was stopped at its time limit, during `stage`."""

    def __init__(self, how: str, timed_out: bool, stage: str, last_words: str) -> None:
        super().__init__(f"{how} in {stage}" if stage else how)
        self.how, self.timed_out, self.stage, self.last_words = how, timed_out, stage, last_words


class Worker:
    """One process. Only `expire` and `kill` may be called from another thread."""

    def __init__(
        self, requests: IO[bytes], replies: IO[bytes], log: IO[bytes], stop: Callable[[], int]
    ) -> None:
        self._requests, self._replies, self._log, self._stop = requests, replies, log, stop
        self._deadline = float("inf")
        self._timed_out = False
        self._stopping = threading.Lock()
        self.status: int | None = None

    def ask(self, message: wire.Message | None, timeout: float) -> wire.Message:
        """The reply to `message`, or the next reply if there is nothing to send."""
        self._deadline = time.monotonic() + timeout
        try:
            if message is not None:
                self._log.truncate(0)
                wire.send(self._requests, {**message, "timeout": timeout})
            return wire.receive(self._replies)
        except (EOFError, OSError, ValueError):
            raise self._obituary() from None
        finally:
            self._deadline = float("inf")

    def expire(self, now: float) -> None:
        if now > self._deadline:
            self._timed_out = True
            self.kill()

    def kill(self) -> int:
        with self._stopping:
            if self.status is None:
                self.status = self._stop()
            return self.status

    def close(self) -> None:
        """Let an idle worker end by itself, and release what it held."""
        self._deadline = time.monotonic() + _EXIT_SECONDS
        with contextlib.suppress(OSError, ValueError):
            self._requests.close()
        with contextlib.suppress(OSError, ValueError):
            self._replies.read()
        self.kill()
        self._replies.close()
        self._log.close()

    def _obituary(self) -> WorkerDied:
        status = self.kill()
        before, mark, after = _tail(self._log).rpartition(STAGE_MARK)
        stage, _, words = after.partition("\n") if mark else ("", "", after)
        how = f"exit status {status}"
        with contextlib.suppress(ValueError):
            how = signal.Signals(-status).name
        self.close()
        return WorkerDied(how, self._timed_out, stage, _last_line(words))


class _Requests:
    """The sending half of a socket, whose closing the other end sees as the end of input."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._file = connection, connection.makefile("wb")
        self.write, self.flush = self._file.write, self._file.flush

    def close(self) -> None:
        with self._connection, self._file:
            self._connection.shutdown(socket.SHUT_WR)


class Launcher:
    """Starts the workers of one target, and holds them to their time limits.

    Where fork is safe, one process imports the framework and forks every worker, so a crash
    costs milliseconds. Elsewhere each worker imports it anew.
    """

    def __init__(self, target: Target, memory_mib: int = 4096) -> None:
        self.target = target
        self._folder = tempfile.TemporaryDirectory(prefix="oarlock-", ignore_cleanup_errors=True)
        self._forks = system.start_method() == "fork"
        self._options = asdict(target) | {
            "fork": self._forks,
            "memory_mib": memory_mib,
            "folder": self._folder.name,
        }
        self._workers: set[Worker] = set()
        self._closed = threading.Event()
        self._ordering = threading.Lock()
        if self._forks:
            self._control, theirs = socket.socketpair()
            self._control.settimeout(_START_SECONDS)
            self._log = _new_log()
            self._has_forked = False
            with theirs:
                self._forker = self._spawn(theirs.fileno(), self._log)
        threading.Thread(target=self._watch, daemon=True).start()

    def start(self) -> Worker:
        """A worker that is ready. Raises UsageError if the framework cannot be imported."""
        worker = self._fork() if self._forks else self._start_afresh()
        self._workers.add(worker)
        if self._closed.is_set():
            worker.kill()
        try:
            worker.ask(None, _START_SECONDS)
        except WorkerDied as death:
            raise self._cannot_start(death.last_words or death.how) from None
        return worker

    def close(self) -> None:
        """End every process now."""
        self._closed.set()
        for worker in list(self._workers):
            worker.kill()
        if self._forks:
            with contextlib.suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)
            try:
                self._forker.wait(_EXIT_SECONDS if self._has_forked else 0)
            except subprocess.TimeoutExpired:
                os.killpg(self._forker.pid, signal.SIGKILL)
                self._forker.wait()
            self._control.close()
            self._log.close()
        self._folder.cleanup()

    def _spawn(self, channel: int, log: IO[bytes]) -> "subprocess.Popen[bytes]":
        python = self.target.python or sys.executable
        try:
            return subprocess.Popen(
                [python, _PROGRAM, json.dumps(self._options)],
                stdin=channel,
                stdout=channel,
                stderr=log,
                env=_environment(self.target),
                start_new_session=True,  # Ctrl-C is for the parent, who then ends the workers
            )
        except OSError as error:
            raise self._cannot_start(error.strerror or str(error)) from None

    def _start_afresh(self) -> Worker:
        log = _new_log()
        process = self._spawn(subprocess.PIPE, log)
        assert process.stdin and process.stdout

        def stop() -> int:
            # A pipe closes a moment before its process has a status of its own.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_WATCH_SECONDS)
            process.kill()
            return process.wait()

        return Worker(process.stdin, process.stdout, log, stop)

    def _fork(self) -> Worker:
        log = _new_log()
        ours, theirs = socket.socketpair()
        try:
            pid = self._order(wire.START, 0, [theirs.fileno(), log.fileno()])
        except (OSError, EOFError):
            ours.close()
            log.close()
            raise self._cannot_start(_last_line(_tail(self._log))) from None
        finally:
            theirs.close()
        self._has_forked = True

        def stop() -> int:
            try:
                return self._order(wire.STOP, pid, [])
            except (OSError, EOFError):
                with contextlib.suppress(OSError):
                    os.killpg(self._forker.pid, signal.SIGKILL)
                return -signal.SIGKILL

        requests: Any = _Requests(ours)
        return Worker(requests, ours.makefile("rb"), log, stop)

    def _order(self, command: bytes, pid: int, files: list[int]) -> int:
        with self._ordering:
            socket.send_fds(self._control, [wire.ORDER.pack(command, pid)], files)
            answer = self._control.recv(wire.ORDER.size)
        if len(answer) < wire.ORDER.size:
            raise EOFError
        return int(wire.ORDER.unpack(answer)[1])

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            workers = list(self._workers)
            for worker in workers:
                worker.expire(time.monotonic())
            self._workers.difference_update(each for each in workers if each.status is not None)

    def _cannot_start(self, reason: str) -> UsageError:
        python = self.target.python or sys.executable
        return UsageError(f"cannot start {self.target.framework} in {python}: {reason}")


def _environment(target: Target) -> dict[str, str]:
    shim = alias.with_shim if target.framework == "oarlock" else alias.without_shim
    changed = {**os.environ, **dict(target.variables)}
    environment = shim({name: value for name, value in changed.items() if value is not None})
    if target.threads:
        environment |= {f"{name}_NUM_THREADS": str(target.threads) for name in _THREAD_VARIABLES}
    return environment


def _new_log() -> IO[bytes]:
    # Appending lets the parent empty the file while the worker holds it.
    return tempfile.TemporaryFile("a+b", buffering=0)


def _tail(log: IO[bytes]) -> str:
    with contextlib.suppress(ValueError):  # closed by another thread, as the run ends
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return log.read().decode(errors="replace")
    return ""


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:300]
