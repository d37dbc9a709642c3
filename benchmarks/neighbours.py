"""One thread against all, beside a busy process: `python -m benchmarks.neighbours`."""

import argparse
import contextlib
import itertools
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.markdown import table
from benchmarks.models.one import figures_apart
from benchmarks.models.recipes import RECIPES
from oarlock import system
from oarlock.check.bench.report import duration
from oarlock.cli.options import at_least


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=RECIPES, default="mlp")
    parser.add_argument("--steps", type=at_least(1), default=200, metavar="N")
    parser.add_argument("--rounds", type=at_least(1), default=5, metavar="N")
    options, counts = parser.parse_args(), (1, system.usable_cores())
    companies = {"Alone": contextlib.nullcontext, "Beside it": busy_process}
    times = defaultdict(list)
    for _, title, count in itertools.product(range(options.rounds), companies, counts):
        with companies[title]():
            run = figures_apart(options.model, "--steps", str(options.steps), threads=count)
        times[title, count].append(run["mean_seconds"])
    lines = [
        [title, *(duration(statistics.median(times[title, count])) for count in counts)]
        for title in companies
    ]
    head = [f"{RECIPES[options.model].title}, mean step", "One thread", f"{counts[1]} threads"]
    print(*table(head, lines), sep="\n")


if __name__ == "__main__":
    main()
