"""The file of recorded lines, which several threads and processes append to."""

import atexit
import contextlib
import sys
import threading

from oarlock import system

# About 35 MB of hashes. Past it they are forgotten, so a line may repeat but none is lost.
MAX_REMEMBERED = 500_000


class Journal:
    """Each line reaches the operating system before `add` returns, so a kill loses nothing."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._seen: set[int] = set()
        self._read_to = 0
        self._left_out = 0
        self._is_broken = False
        self._lock = threading.RLock()  # a signal handler may call Paddle
        system.hold_across_fork(self._lock)
        system.after_fork(self._restart_count)
        atexit.register(self._report_left_out)

    def __contains__(self, line: str) -> bool:
        return hash(line) in self._seen

    def add(self, line: str) -> None:
        """Append `line`, unless some process has already."""
        with self._lock:
            if line in self or self._is_broken:
                return
            try:
                self._append(line)
            except OSError as error:  # the program matters more than its record
                self._is_broken = True
                _tell(f"recording stopped, because {self._path} cannot be written: {error}")

    def leave_out(self, api: str, reason: str) -> None:
        """Count a call that has no line, and say why in a comment."""
        with self._lock:
            self._left_out += 1
            self.add(f"# left out: {api}: {reason}")

    def _append(self, line: str) -> None:
        # Opened each time, since programs close descriptors that they do not know.
        with open(self._path, "a+b") as file, system.exclusive(file):
            file.seek(self._read_to)
            is_new = True
            for written in file:
                text = written.decode(errors="replace").rstrip("\n")
                is_new &= text != line
                self._remember(text)
            if is_new:
                file.write(f"{line}\n".encode())
                file.flush()
                self._remember(line)
            self._read_to = file.tell()

    def _remember(self, line: str) -> None:
        if len(self._seen) >= MAX_REMEMBERED:
            self._seen.clear()
        self._seen.add(hash(line))

    def _restart_count(self) -> None:
        self._left_out = 0

    def _report_left_out(self) -> None:
        if self._left_out:
            calls = "1 call" if self._left_out == 1 else f"{self._left_out:,} calls"
            _tell(f"{calls} could not be recorded; the comments in {self._path} say why")


def _tell(message: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # the program may have closed it
        print(f"oarlock: {message}", file=sys.stderr)
