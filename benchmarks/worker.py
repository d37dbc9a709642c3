"""The driver's end of a long-lived worker process (`serve.py` is the other)."""

import contextlib
import json
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from benchmarks.contenders import Contender

_PATIENCE_SECONDS = 120


class WorkerError(Exception):
    """A worker raised, died, hung or imported the wrong framework."""


class Worker:
    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (see close)
        self._process = subprocess.Popen(
            [*contender.python(), "-m", "benchmarks.serve", contender.api],
            cwd=Path(__file__).parents[1],
            env=contender.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def identify(self) -> str:
        """What the worker really imported. Comparing Oarlock with itself is an easy mistake."""
        found = self.ask("identify")
        if found["module"] != self.contender.module:
            raise WorkerError(f"{self.contender.name} imported {found['module']}")
        return f"{found['module']} {found['version']}"

    def ask(self, method: str, *arguments: object) -> Any:
        """Call a method of the worker's `Stopwatch`."""
        assert self._process.stdin and self._process.stdout
        watchdog = threading.Timer(_PATIENCE_SECONDS, self._process.kill)
        watchdog.start()
        try:
            with contextlib.suppress(BrokenPipeError):  # its log says why, below
                print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
            line = self._process.stdout.readline()
        finally:
            watchdog.cancel()
        if not line:
            status = self._process.wait()
            self._log.seek(0)
            raise WorkerError(f"{self.contender.name} ended with {status}:\n{self._log.read()}")
        answer = json.loads(line)
        if "error" in answer:
            raise WorkerError(f"{self.contender.name} raised:\n{answer['error']}")
        return answer["value"]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()
