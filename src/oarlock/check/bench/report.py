"""Results as text for a terminal."""

import math
from collections.abc import Iterator, Sequence

from oarlock.check.bench.contenders import BASELINE
from oarlock.check.bench.estimates import Ratio
from oarlock.check.bench.regression import BROKEN, SLOWER
from oarlock.check.bench.results import Growth, Results, Row, Timing, Unscaled, mean_speed_up
from oarlock.check.console import printable

_WIDEST_CASE = 200
_WORSE = (SLOWER, BROKEN)


def report(results: Results, settings: bool = False) -> str:
    """`settings` also lists the time at every setting."""
    builds = [f"{label}: {identity}" for label, identity in results.identities.items()]
    parts = [
        [results.machine, *builds],
        times(results) if results.rows else [],
        every_setting(results) if settings else [],
        means(results),
        growths(results.growths),
        list(problems(results)),
    ]
    return "\n\n".join("\n".join(map(printable, part)) for part in parts if part)


def times(results: Results) -> list[str]:
    labels = list(results.rows[0].timings)
    has_baseline = BASELINE in labels or any(row.verdict for row in results.rows)
    lines = [
        [
            "phase",
            *labels,
            *["speed-up (95%)"] * bool(results.peers),
            *["change (95%)", "verdict"] * has_baseline,
            "case",
        ]
    ]
    for row in results.rows:
        cells = [row.phase, *map(_time, row.timings.values())]
        cells += [speed_up(row.speed_up(results.peers))] * bool(results.peers)
        cells += [_change(row.change), row.verdict or "not compared"] * has_baseline
        lines.append([*cells, shortened(row.case)])
    return table(lines)


def every_setting(results: Results) -> list[str]:
    lines = [["phase", "build", "setting", "processes", "best time", "case"]]
    for row in results.rows:
        for label, timing in row.timings.items():
            for setting, samples in timing.samples.items():
                cells = [setting, str(len(samples)), duration(min(samples))]
                lines.append([row.phase, label, *cells, shortened(row.case)])
    return table(lines)


def means(results: Results) -> list[str]:
    rivals = {peer: [peer] for peer in results.peers}
    if len(rivals) > 1:
        rivals["the fastest"] = list(results.peers)
    lines = []
    for phase in dict.fromkeys(row.phase for row in results.rows):
        rows = [row for row in results.rows if row.phase == phase]
        for name, labels in rivals.items():
            if mean := mean_speed_up(rows, labels):
                lines.append([phase, name, speed_up(mean[0]), f"{mean[1]} of {len(rows)}"])
    return table([["phase", "against", "geometric mean (95%)", "rows"], *lines]) if lines else []


def growths(found: Sequence[Growth]) -> list[str]:
    lines = [["phase", "build", "exponent", "verdict", "reached", "case"]]
    for each in found:
        verdict = "superlinear" if each.is_superlinear else "in proportion"
        cells = [f"{each.exponent:.2f}", verdict, duration(each.points[-1][1])]
        lines.append([each.phase, each.label, *cells, shortened(each.case)])
        if each.is_superlinear:
            lines.append([""] * 5 + [f"  grown to {shortened(each.grown)}"])
    return table(lines) if found else []


def problems(results: Results) -> Iterator[str]:
    told = set()
    for row in results.rows:
        for label, timing in row.timings.items():
            if timing.problem and (key := (row.case, label, timing.problem)) not in told:
                told.add(key)
                yield f"{label}, {row.phase}: {timing.problem.kind}: {timing.problem.detail}"
                yield f"    {shortened(row.case)}"
    for case, phase, label, problem in results.unscaled:
        yield f"{label}, {phase}: not scaled: {problem.kind}: {problem.detail}"
        yield f"    {shortened(case)}"


def findings(results: Results) -> list[Row | Growth | Unscaled]:
    """What is wrong with the subject."""
    rows = [row for row in results.rows if row.verdict in _WORSE or row.is_subject_at_fault]
    steep = [g for g in results.growths if g.is_superlinear and g.label == results.subject]
    died = [u for u in results.unscaled if u.problem.is_fatal and u.label == results.subject]
    return [*rows, *steep, *died]


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def speed_up(ratio: Ratio | None) -> str:
    if ratio is None:
        return "-"
    low, high = ratio.interval()
    return f"{ratio.value:.2f}x" + (f" ({low:.2f} to {high:.2f})" if high < math.inf else "")


def shortened(case: str, width: int = _WIDEST_CASE) -> str:
    return case if len(case) <= width else case[: width - 3] + "..."


def table(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines]


def _change(ratio: Ratio | None) -> str:
    if ratio is None:
        return "-"
    low, high = ratio.interval()
    reach = f" ({low - 1:+.1%} to {high - 1:+.1%})" if high < math.inf else ""
    return f"{ratio.value - 1:+.1%}{reach}"


def _time(timing: Timing) -> str:
    if timing.problem:
        return timing.problem.kind
    return duration(timing.seconds) + (f" [{timing.calls} calls]" if timing.calls > 1 else "")
