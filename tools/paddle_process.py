"""Calls functions in a second interpreter, where `import paddle` is real Paddle or Oarlock."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any


class Died(Exception):
    """The interpreter crashed, or was killed for taking too long."""


class PaddleProcess:
    """Starts on the first call, and again after it has died."""

    def __init__(self, real: bool = True) -> None:
        self._launcher = [] if real else ["-m", "oarlock", "run"]
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., Any], *arguments: Any, seconds: float = 60) -> Any:
        """`function(paddle, *arguments)`. The function's module must be on `sys.path`."""
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        watchdog = threading.Timer(seconds, process.kill)
        watchdog.start()
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            raise Died(f"exit status {process.returncode}") from None
        finally:
            watchdog.cancel()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        from oarlock import alias

        path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        environment = alias.without_shim(os.environ | path)
        unmeasured = {k: v for k, v in environment.items() if not k.startswith("COVERAGE_")}
        return subprocess.Popen(
            [sys.executable, *self._launcher, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=unmeasured,
        )


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the called code prints must stay out of the replies
    import paddle

    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(paddle, *arguments), replies)
        replies.flush()


if __name__ == "__main__":
    serve()
