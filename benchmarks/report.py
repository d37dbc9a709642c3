"""Measurements as Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence

from benchmarks.contenders import OARLOCK, PADDLE, TORCH, Contender
from benchmarks.measure import Measurement
from benchmarks.rows import ROWS, TARGETS


def best_times(measurements: Sequence[Measurement]) -> str:
    """Each framework at its best setting, and Oarlock's lead over the faster peer."""
    lines = []
    for measurement in measurements:
        row, ratio = measurement.row, measurement.ratio()
        times = [_best_time(measurement, framework) for framework in (OARLOCK, PADDLE, TORCH)]
        shape = "x".join(map(str, row.shape))
        lines.append([row.name, shape, *times, "failed" if ratio is None else f"{ratio:.2f}x"])
    return _table(["Row", "Input", OARLOCK, PADDLE, TORCH, "Speed-up"], lines)


def all_times(measurements: Sequence[Measurement], contenders: Sequence[Contender]) -> str:
    lines = (
        [each.row.name, *(_duration(each.seconds.get(contender)) for contender in contenders)]
        for each in measurements
    )
    return _table(["Row", *(contender.name for contender in contenders)], lines)


def summary(measurements: Sequence[Measurement]) -> str:
    """Geometric means against the targets. Only a whole group gets a verdict."""
    lines = []
    for group, target in TARGETS.items():
        in_group = (each.ratio() for each in measurements if each.row.group == group)
        if not (ratios := [ratio for ratio in in_group if ratio is not None]):
            continue
        mean, size = statistics.geometric_mean(ratios), sum(row.group == group for row in ROWS)
        verdict = "partial" if len(ratios) < size else "met" if mean >= target else "missed"
        lines.append([group, f"{len(ratios)} of {size}", f"{mean:.2f}x", f"{target}x", verdict])
    return _table(["Group", "Rows", "Geometric mean", "Target", "Verdict"], lines)


def _best_time(measurement: Measurement, framework: str) -> str:
    best = measurement.best(framework)
    if best is None:
        return ""
    time = _duration(measurement.seconds[best])
    return time if best.setting == "default" else f"{time} ({best.setting})"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e6:.2f} µs" if seconds < 1e-4 else f"{seconds * 1e3:.2f} ms"


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    every = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in every)
