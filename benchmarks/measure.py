"""Time one row on every contender, in interleaved rounds, one process at a time."""

import math
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import OARLOCK, PADDLE, Contender
from benchmarks.rows import IMPORT, Row
from benchmarks.worker import Worker, WorkerError

_ROUND_SECONDS = 0.03
_TOLERANCE = 1e-3  # of the largest value; the peers' long float32 sums differ by a tenth of it


@dataclass
class Measurement:
    row: Row
    seconds: dict[Contender, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def record(self, contender: Contender, seconds: float) -> None:
        """Keep the best round, since other load only ever adds time."""
        self.seconds[contender] = min(seconds, self.seconds.get(contender, math.inf))

    def best(self, framework: str) -> Contender | None:
        timed = [contender for contender in self.seconds if contender.framework == framework]
        return min(timed, key=self.seconds.__getitem__, default=None)

    def ratio(self) -> float | None:
        """The faster peer's time over Oarlock's, or None if the row cannot be trusted."""
        if self.problems:
            return None
        peer = min(seconds for who, seconds in self.seconds.items() if who.framework != OARLOCK)
        return peer / self.seconds[Contender(OARLOCK)]

    def is_hopeless(self, contender: Contender) -> bool:
        """Whether another setting of the same framework is more than twice as fast."""
        best = self.best(contender.framework) or contender
        return self.seconds[contender] > 2 * self.seconds[best]


def measure(row: Row, workers: list[Worker], rounds: int) -> Measurement:
    measurement = Measurement(row)
    results = {}
    for worker in workers:
        try:
            results[worker] = worker.ask("prepare", row.name)
        except WorkerError as error:
            measurement.problems.append(str(error))
    # The last is a peer, so that Oarlock is never its own standard.
    for worker, result in results.items():
        standard = list(results)[-1]
        if not agree(result, results[standard]):
            names = worker.contender.name, standard.contender.name
            measurement.problems.append("{} and {} give different results".format(*names))

    running = list(results)
    for finished in range(rounds):
        if finished >= 2:
            running = [each for each in running if not measurement.is_hopeless(each.contender)]
        for worker in list(running):
            try:
                measurement.record(worker.contender, worker.ask("time", _ROUND_SECONDS))
            except WorkerError as error:
                measurement.problems.append(str(error))
                running.remove(worker)
    return measurement


def agree(result: dict[str, Any], standard: dict[str, Any]) -> bool:
    if (result["shape"], result["dtype"]) != (standard["shape"], standard["dtype"]):
        return False
    allowed = _TOLERANCE * np.abs(standard["sample"]).max()
    return bool(np.allclose(result["sample"], standard["sample"], rtol=0, atol=allowed))


def measure_import(rounds: int) -> Measurement:
    """Time the whole process of a script that only imports `paddle`, launcher included."""
    measurement = Measurement(IMPORT)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "only_import.py")
        script.write_text("import paddle\nprint(paddle.__name__)\n")
        for contender in [Contender(OARLOCK), Contender(PADDLE)] * (rounds + 1):
            start = time.perf_counter()
            process = subprocess.run(
                [*contender.python(), script],
                env=contender.environment(),
                capture_output=True,
                text=True,
                timeout=120,
            )
            measurement.record(contender, time.perf_counter() - start)
            if process.stdout.split()[-1:] != [contender.module]:
                output = process.stdout + process.stderr
                measurement.problems.append(f"{contender.name} printed:\n{output}")
                break
    return measurement
