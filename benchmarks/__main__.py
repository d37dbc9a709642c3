"""Time Oarlock against the faster of Paddle and torch, and print Markdown tables."""

import argparse
import contextlib
import os
import platform
import re
import sys

from benchmarks import report
from benchmarks.contenders import all_contenders, processor
from benchmarks.measure import Measurement, measure, measure_import
from benchmarks.rows import IMPORT, ROWS, Row
from benchmarks.worker import Worker, WorkerError
from oarlock import system


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="rows, e.g. 'tiny|softmax'")
    parser.add_argument("--quick", action="store_true", help="one round instead of five")
    parser.add_argument("--settings", action="store_true", help="also show every setting's time")
    arguments = parser.parse_args()
    try:
        rows = [row for row in ROWS if re.search(arguments.only, row.name)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not rows:
        parser.error(f"--only matches none of: {', '.join(row.name for row in ROWS)}")

    print(describe_machine())
    try:
        measurements = measure_rows(rows, rounds=1 if arguments.quick else 5)
    except WorkerError as error:
        sys.exit(str(error))
    print("", report.best_times(measurements), "", report.summary(measurements), sep="\n")
    if arguments.settings:
        print("", report.all_times(measurements, all_contenders()), sep="\n")
    for measurement in measurements:
        for problem in measurement.problems:
            print(f"\n{measurement.row.name}: {problem}", file=sys.stderr)
    return int(any(measurement.problems for measurement in measurements))


def describe_machine() -> str:
    # One other busy process distorts the threaded times severalfold.
    load = f", load {os.getloadavg()[0]:.1f} at the start" if hasattr(os, "getloadavg") else ""
    return (
        f"{processor()}, {system.usable_cores()} cores{load}. Python {platform.python_version()}."
    )


def measure_rows(rows: list[Row], rounds: int) -> list[Measurement]:
    measurements = []
    if worker_rows := [row for row in rows if row != IMPORT]:
        with contextlib.ExitStack() as stack:
            workers = [stack.enter_context(contextlib.closing(Worker(c))) for c in all_contenders()]
            imported = {each.contender.framework: each.identify() for each in workers}
            print(*(f"{name} imported `{module}`." for name, module in imported.items()))
            for position, row in enumerate(worker_rows, 1):
                print(f"[{position}/{len(worker_rows)}] {row.name}", file=sys.stderr)
                measurements.append(measure(row, workers, rounds))
    if IMPORT in rows:
        measurements.append(measure_import(rounds))
    return measurements


if __name__ == "__main__":
    sys.exit(main())
