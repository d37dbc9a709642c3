"""Count how often `oarlock bench --baseline` flags a planted slowdown, and an unchanged build.

Three copies of Oarlock get a function of about 3 µs, which in one copy first idles for a tenth of
that time.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import oarlock
from oarlock import paddle

SLOWDOWN = 0.10
CASE = 'paddle.probe(Tensor([4, 8],"float32"), )'
PROBE = """
def probe(x, turns=(None,) * {turns}):
    for _ in turns:
        pass
    return tanh(x) + exp(x)
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sensitivity", description=__doc__)
    parser.add_argument("--planted", type=int, default=10, metavar="RUNS", help="default: 10")
    parser.add_argument("--unchanged", type=int, default=20, metavar="RUNS", help="default: 20")
    parser.add_argument("--saved", action="store_true", help="against a file, and not a build")
    arguments = parser.parse_args()

    turns = turns_for(SLOWDOWN)
    with tempfile.TemporaryDirectory() as folder:
        original, results = build(Path(folder, "original"), 0), Path(folder, "results.json")
        for name, idle in ("planted", turns), ("unchanged", 0):
            subject, runs, flagged = build(Path(folder, name), idle), vars(arguments)[name], 0
            for _ in range(runs):
                baseline = (
                    save(original, Path(folder, "saved.json")) if arguments.saved else original
                )
                status = bench(subject, "--baseline", baseline, "--json", results)
                print(f"{name}: {describe(results)}", flush=True)
                flagged += status
            print(f"{name}: flagged in {flagged} of {runs} runs")


def slowdown_by(turns: int) -> float:
    """Measured apart from `oarlock bench`, by alternating the two functions."""
    timers = []
    for each in (0, turns):
        names = {"tanh": paddle.tanh, "exp": paddle.exp, "x": paddle.ones([4, 8])}
        exec(PROBE.format(turns=each), names)
        timers.append(timeit.Timer("probe(x)", globals=names))
    times = [[timer.timeit(50) for timer in timers] for _ in range(2000)]
    plain, slowed = np.quantile(times, 0.05, axis=0)  # when nothing else disturbs them
    return float(slowed / plain - 1)


def turns_for(slowdown: float) -> int:
    """The most idle turns that add no more than `slowdown`."""
    turns = round(50 * slowdown / slowdown_by(50)) + 2
    while (found := slowdown_by(turns)) > slowdown:
        turns -= 1
    print(f"{turns} idle turns add {found:.1%} within one process")
    return turns


def build(folder: Path, turns: int) -> Path:
    shutil.copytree(Path(oarlock.__file__).parent, folder / "oarlock")
    with open(folder / "oarlock/paddle/__init__.py", "a") as source:
        source.write(PROBE.format(turns=turns))
    return folder


def save(subject: Path, file: Path) -> Path:
    bench(subject, "--against", "none", "--processes", "8", "--json", file)
    return file


def bench(subject: Path, *options: str | Path) -> int:
    command = [sys.executable, "-m", "oarlock", "bench", "--case", CASE, "--phase", "forward"]
    process = subprocess.run([*command, "--python", subject, *options], capture_output=True)
    if process.returncode != (b" slower " in process.stdout):
        sys.exit((process.stdout + process.stderr).decode())
    return process.returncode


def describe(results: Path) -> str:
    (row,) = json.loads(results.read_bytes())["rows"]
    timing = row["times"]["oarlock"]
    processes = len(timing["samples"][timing["setting"]])
    change = row["change"]["value"] - 1
    return (
        f"{timing['seconds'] * 1e6:.2f} µs, {change:+.1%}, {row['verdict']}, {processes} processes"
    )


if __name__ == "__main__":
    main()
