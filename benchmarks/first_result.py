"""From the start of a process to its first OCR result: `python -m benchmarks.first_result`.

It needs `pip install rapidocr-paddle`, and reads the figures that Linux keeps.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from oarlock import alias
from oarlock.cli.options import at_least

_CLIENT = Path(__file__).parent.parent / "examples" / "read_text.py"
_OARLOCK = [sys.executable, "-m", "oarlock", "run"]


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


def run(python: list[str], cache: str) -> Run:
    environment = alias.without_shim(os.environ) | {"OARLOCK_CACHE_DIR": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [*python, _CLIENT], env=environment, stdout=output, stderr=errors
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{_CLIENT.name} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=at_least(1), default=3)
    runs: dict[str, list[Run]] = {"Paddle": [], "Oarlock, empty cache": [], "Oarlock": []}
    for _ in range(parser.parse_args().rounds):
        with tempfile.TemporaryDirectory() as cache:  # the second run fills it for the third
            for name, python in zip(runs, ([sys.executable], _OARLOCK, _OARLOCK), strict=True):
                runs[name].append(run(python, cache))
    wanted = runs["Paddle"][0].output
    best = {
        name: (min(run.seconds for run in each), min(run.mebibytes for run in each))
        for name, each in runs.items()
    }
    print("| Process | Seconds | Of Paddle's | Peak MiB | Of Paddle's |\n|---|---|---|---|---|")
    for name, (seconds, mebibytes) in best.items():
        slowness, size = seconds / best["Paddle"][0], mebibytes / best["Paddle"][1]
        print(f"| {name} | {seconds:.2f} | {slowness:.0%} | {mebibytes:.0f} | {size:.0%} |")
    different = {run.output for each in runs.values() for run in each} - {wanted}
    for output in different:
        print(f"Paddle read:\n{wanted}but another run read:\n{output}")
    return int(bool(different) or not wanted)


if __name__ == "__main__":
    sys.exit(main())
