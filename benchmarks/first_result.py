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


class Figures(NamedTuple):
    seconds_to_result: float
    seconds_to_exit: float
    peak_mebibytes: float


def run(python: list[str], cache: str) -> tuple[Figures, bytes]:
    environment = alias.without_shim(os.environ)
    environment |= {"OARLOCK_CACHE_DIR": cache, "PYTHONUNBUFFERED": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [*python, _CLIENT], env=environment, stdout=subprocess.PIPE, stderr=errors
        )
        assert process.stdout is not None
        with process.stdout as pipe:
            first_line, to_result = pipe.readline(), time.perf_counter() - start
            output = first_line + pipe.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        to_exit = time.perf_counter() - start
        errors.seek(0)
        if process.returncode or not output:
            raise SystemExit(f"{_CLIENT.name} failed:\n{errors.read()}")
        return Figures(to_result, to_exit, usage.ru_maxrss / 1024), output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=at_least(1), default=3)
    runs: dict[str, list[Figures]] = {"Paddle": [], "Oarlock, empty cache": [], "Oarlock": []}
    outputs = set()
    for _ in range(parser.parse_args().rounds):
        with tempfile.TemporaryDirectory() as cache:  # the second run fills it for the third
            for name, python in zip(runs, ([sys.executable], _OARLOCK, _OARLOCK), strict=True):
                figures, output = run(python, cache)
                runs[name].append(figures)
                outputs.add(output)
    best = {name: [*map(min, zip(*each, strict=True))] for name, each in runs.items()}
    print("| Process | Seconds to the result | Seconds to the exit | Peak MiB |\n|---|---|---|---|")
    for name, own in best.items():
        pairs = zip(own, best["Paddle"], strict=True)
        print(f"| {name} |", *[f"{figure:.3g} ({figure / peer:.0%}) |" for figure, peer in pairs])
    if len(outputs) > 1:
        print("The runs read different things:", *outputs, sep="\n")
    return int(len(outputs) > 1)


if __name__ == "__main__":
    sys.exit(main())
