"""Time whole models beside Paddle and torch, and print the tables of docs/performance.md."""

import argparse
import dataclasses
import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.markdown import table
from benchmarks.models import race
from benchmarks.models.one import ROOT, figures_apart
from benchmarks.models.race import EAGER, STATIC, TORCH_COMPILE
from benchmarks.models.recipes import DECODING, MODELS, RECIPES, Run
from oarlock.check.bench import plot, report
from oarlock.check.bench.contenders import Build, Contender, machine
from oarlock.check.bench.results import Results, Row, Timing, mean_speed_up
from oarlock.cli.options import at_least

PEERS = ("paddle", "torch")
TITLES = {EAGER: "Oarlock", STATIC: "`to_static`", "paddle": "Paddle", "torch": "torch"}
TITLES[TORCH_COMPILE] = "`torch.compile`"
# The geometric mean of (faster peer's eager time / Oarlock's time) that training should reach.
TARGETS = {EAGER: 1.25, STATIC: 1.4}
_BATCH_ROUNDS = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help=f"some of: {', '.join(MODELS)}")
    add("--against", nargs="*", choices=PEERS, default=PEERS, help="the peers (default: both)")
    add("--mode", choices=["eager", "static"], help="only one of Oarlock's")
    add("--compile", action="store_true", help="also torch.compile, which takes minutes")
    add("--memory", action="store_true", help="also each process's peak")
    add("--batches", action="store_true", help="also Oarlock's time at ten times the batch")
    add("--rounds", type=at_least(0), default=5, metavar="N", help="of timing (default: 5)")
    add("--no-tune", action="store_true", help="leave the peers' threads and allocators alone")
    add("--settings", action="store_true", help="also print the time at every setting")
    add("--plot", metavar="FILE.svg", help="draw the ratios")
    options = parser.parse_args()
    try:
        models = [name for name in MODELS if re.search(options.only, name)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not models:
        parser.error(f"--only matches none of: {', '.join(MODELS)}")

    ours = {"eager": [EAGER], "static": [STATIC], None: [EAGER, STATIC]}[options.mode]
    labels = [*ours, *options.against, *[TORCH_COMPILE] * options.compile]
    builds = [Build(label, _framework(label), folder=str(ROOT)) for label in labels]
    print(machine(), flush=True)
    if hasattr(os, "getloadavg"):  # one other busy process distorts threaded times severalfold
        print(f"The load is {os.getloadavg()[0]:.1f} at the start.", flush=True)
    results = Results(ours[0], options.against, machine())
    if options.rounds:
        fields = [race.entries(builds, name, not options.no_tune) for name in models]
        with race.crew_for([entry for field in fields for entry in field]) as crew:
            results.rows = [race.race(crew, field, options.rounds) for field in fields]
        _show(times(results, ours), means(results, ours), list(report.problems(results)))
        _show(report.every_setting(results) if options.settings else [])
    if options.plot:
        rows = [_led_by(label, row) for label in ours for row in results.rows]
        plot.save(dataclasses.replace(results, subject="oarlock", rows=rows), options.plot)
    if options.memory:
        _show(peaks(models, [label for label in labels if label != TORCH_COMPILE]))
    if options.batches:
        _show(larger_batches(models, ours[0]))
    return int(any(timing.problem for row in results.rows for timing in row.timings.values()))


def _framework(label: str) -> str:
    return {STATIC: "oarlock", TORCH_COMPILE: "torch"}.get(label, label)


def _show(*parts: Sequence[str]) -> None:
    for part in filter(None, parts):
        print("", *part, sep="\n", flush=True)


def _led_by(label: str, row: Row) -> Row:
    """`row` with `label` as its subject. Decoding is no training step, so it has its own phase."""
    phase = "eager" if label == EAGER else label
    is_decoding = row.case == RECIPES[DECODING].title
    timings = {label: row.timings[label]} | row.timings
    return Row(row.case + f", {phase}" * is_decoding, "decoding" if is_decoding else phase, timings)


def _time(timing: Timing) -> str:
    return timing.problem.kind if timing.problem else report.duration(timing.seconds)


def times(results: Results, ours: Sequence[str]) -> list[str]:
    compared = ours if results.peers else []
    head = ["Model", *(TITLES[label] for label in results.rows[0].timings)]
    head += [{EAGER: "Eager speed-up", STATIC: "`to_static` speed-up"}[each] for each in compared]
    lines = [
        [row.case, *map(_time, row.timings.values())]
        + [report.speed_up(_led_by(label, row).speed_up(results.peers)) for label in compared]
        for row in results.rows
    ]
    return table(head, lines)


def means(results: Results, ours: Sequence[str]) -> list[str]:
    training = [row for row in results.rows if row.case != RECIPES[DECODING].title]
    lines = []
    for label in ours:
        if mean := mean_speed_up([_led_by(label, row) for row in training], results.peers):
            title, count = "Eager" if label == EAGER else TITLES[label], len(MODELS) - 1
            cells = [f"{mean[1]} of {count}", report.speed_up(mean[0]), f"{TARGETS[label]}x"]
            lines.append([title, *cells])
    head = ["Training steps", "Models", "Geometric mean (95%)", "Target"]
    return table(head, lines) if lines else []


def peaks(models: Sequence[str], labels: Sequence[str]) -> list[str]:
    def peak(model: str, label: str) -> str:
        options = "--on", _framework(label), "--steps", "2", *["--compiled"] * (label == STATIC)
        return f"{figures_apart(model, *options)['peak_mib']:.0f}"

    with ThreadPoolExecutor(2) as pool:  # company changes no peak
        cells = {model: pool.map(partial(peak, model), labels) for model in models}
    head = ["Peak, MiB", *(TITLES[label] for label in labels)]
    return table(head, [[RECIPES[model].title, *cells[model]] for model in models])


def larger_batches(models: Sequence[str], label: str) -> list[str]:
    sizes = {"Usual batch": 1, "Ten times the batch": 10}
    builds = [Build(title, "oarlock", folder=str(ROOT)) for title in sizes]
    lines = []
    for model in models:
        field = [
            (Contender(b), Run(model, label == STATIC, batches=sizes[b.label])) for b in builds
        ]
        with race.crew_for(field) as crew:
            row = race.race(crew, field, _BATCH_ROUNDS, checks=False)
        growth = report.speed_up(row.speed_up([builds[1].label])).partition(" ")[0]
        lines.append([row.case, *map(_time, row.timings.values()), growth])
    return table(["Model", *sizes, "Time"], lines)


if __name__ == "__main__":
    sys.exit(main())
