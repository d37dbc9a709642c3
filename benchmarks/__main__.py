"""Time Oarlock against the faster of Paddle and torch, and sum up each group of rows."""

import argparse
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import graphs, ops, start_up
from benchmarks.models.recipes import SMALL_MLP
from oarlock.check.bench import plot, report, run, storage
from oarlock.check.bench.contenders import Build
from oarlock.check.bench.results import Results, mean_speed_up
from oarlock.check.bench.session import Plan
from oarlock.check.bench.workloads import CaseWorkload, Workload
from oarlock.check.settings import UsageError
from oarlock.cli.options import at_least

HERE = Path(__file__).parent
# The geometric mean of (faster peer's time / Oarlock's time) that each group should reach.
TARGETS = {
    "tiny": 3.0,
    "medium": 1.0,
    "large": 1.5,
    "chains": 1.2,
    "compiled": 2.0,
    "start-up": 3.0,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="groups or rows, such as 'tiny|softmax'")
    add("--processes", type=at_least(1), default=4, metavar="N", help="for each build (default: 4)")
    add("--no-tune", action="store_true", help="leave the peers' threads and allocators alone")
    add("--settings", action="store_true", help="also print the time at every setting")
    add("--json", metavar="FILE", help="write the results")
    add("--plot", metavar="FILE.svg", help="draw the ratios")
    arguments = parser.parse_args()

    workloads = {size: ops.calls(size) for size in ops.SIZES}
    workloads["chains"] = [graphs.Step(name, "chain") for name in graphs.CHAINS]
    workloads["compiled"] = [graphs.Step(SMALL_MLP, "compiled_step")]
    groups = {group: [each.name for each in members] for group, members in workloads.items()}
    groups["start-up"] = [start_up.NAME]
    try:
        chosen = select(groups, arguments.only)
        every = [each for members in workloads.values() for each in members]
        results = measure([each for each in every if each.name in chosen], arguments)
    except UsageError as error:
        parser.error(str(error))
    if start_up.NAME in chosen:
        results.rows.append(start_up.measure(arguments.processes))

    print(report.report(results, arguments.settings), "", *summary(results, groups), sep="\n")
    print("", *ops.summary(results, groups), "", *ops.table(results, groups), sep="\n")
    if arguments.json:
        storage.save(results, arguments.json)
    if arguments.plot:
        plot.save(results, arguments.plot)
    problems = (timing.problem for row in results.rows for timing in row.timings.values())
    return int(any(problem and problem.kind != "unsupported" for problem in problems))


def select(groups: Mapping[str, Sequence[str]], pattern: str) -> set[str]:
    # Without the prefix, or `add` would be found in every `paddle`.
    rows = {
        f"{group} {name.removeprefix('paddle.')}": name
        for group, names in groups.items()
        for name in names
    }
    try:
        chosen = {name for row, name in rows.items() if re.search(pattern, row)}
    except re.error as error:
        raise UsageError(f"--only is not a regular expression: {error}") from None
    if not chosen:
        raise UsageError("--only matches none of:\n" + "\n".join(rows))
    return chosen


def measure(workloads: Sequence[Workload], arguments: argparse.Namespace) -> Results:
    if hasattr(os, "getloadavg"):  # one other busy process distorts threaded times severalfold
        print(f"The load is {os.getloadavg()[0]:.1f} at the start.", flush=True)
    # The folder lets workers import the training steps.
    builds = [Build(name, name, folder=str(HERE.parent)) for name in ("oarlock", "paddle", "torch")]
    # A round of the usual length would hold only three steps.
    plan = Plan(builds, not arguments.no_tune, round_seconds=0.02, timeout=300)
    calls = [each for each in workloads if isinstance(each, CaseWorkload)]
    results = ops.measure(plan, calls, arguments.processes)
    steps = run.compare(plan, [w for w in workloads if w not in calls], arguments.processes)
    results.rows += steps.rows
    results.identities |= steps.identities
    return results


def summary(results: Results, groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Geometric means against the targets. Only a whole group gets a verdict."""
    lines = [["group", "rows", "geometric mean (95%)", "target", "verdict"]]
    for group, names in groups.items():
        rows = [row for row in results.rows if row.case in names]
        if mean := mean_speed_up(rows, results.peers):
            ratio, target = mean[0], TARGETS[group]
            count = len({row.case for row in rows if row.pair(results.peers)})
            verdict = "met" if ratio.value >= target else "missed"
            cells = [f"{count} of {len(names)}", report.speed_up(ratio), f"{target}x"]
            lines.append([group, *cells, verdict if count == len(names) else "partial"])
    return report.table(lines)


if __name__ == "__main__":
    sys.exit(main())
