"""A worker: it holds one framework, and answers a line of JSON with a line of JSON."""

import importlib
import json
import os
import statistics
import sys
import time
import timeit
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.rows import ROWS

_BATCH_SECONDS = 0.002  # long enough to hide the clock's own cost
_SAMPLE_STRIDE = 1009  # a prime, so that the sample meets every row and column


class Stopwatch:
    def __init__(self, api: str) -> None:
        self._side = importlib.import_module(f"benchmarks.on_{api}")
        self._call: Callable[[], Any]

    def identify(self) -> dict[str, str]:
        framework = self._side.framework
        return {"module": framework.__name__, "version": str(framework.__version__)}

    def prepare(self, name: str) -> dict[str, Any]:
        """Make `name` the row to time, and describe its result."""
        row = next(row for row in ROWS if row.name == name)
        if row.group == "training":
            self._call = self._side.training_step(row)
            # The later losses depend on the gradients and the update.
            result = np.array([self._side.to_numpy(self._call()) for _ in range(3)])
        else:
            self._call = self._side.operation(row)
            result = self._side.to_numpy(self._call())
        sample = result.ravel()[:: _SAMPLE_STRIDE if result.size > 10_000 else 1]
        return {"shape": result.shape, "dtype": str(result.dtype), "sample": sample.tolist()}

    def time(self, seconds: float) -> float:
        """The median time of a call, over batches that take about `seconds` in all."""
        timer = timeit.Timer(self._call, setup="import gc; gc.enable()")
        calls = 1
        while timer.timeit(calls) < _BATCH_SECONDS:  # also wakes threads and warms caches
            calls *= 2
        deadline = time.perf_counter() + seconds
        batches = [timer.timeit(calls)]
        while time.perf_counter() < deadline:
            batches.append(timer.timeit(calls))
        return statistics.median(batches) / calls


def settle() -> None:
    """Wait for this process's threads to stop spinning, which would slow the next worker."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def main(api: str) -> None:
    # Frameworks print from C++, so the answers get a descriptor of their own.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        stopwatch = Stopwatch(api)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            try:
                answer = {"value": getattr(stopwatch, method)(*arguments)}
            except Exception:
                answer = {"error": traceback.format_exc()}
            settle()
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
