"""Single calls of 60 APIs at three sizes, each alone and with its backward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import markdown
from oarlock.check.bench import run
from oarlock.check.bench.report import speed_up
from oarlock.check.bench.results import BACKWARD, FORWARD, Results, Row, mean_speed_up
from oarlock.check.bench.session import Plan
from oarlock.check.bench.workloads import CaseWorkload, Workload
from oarlock.check.cases import parse
from oarlock.check.jobs import read_jobs

SIZES = ("tiny", "medium", "large")
FLOOR = 0.8
"""The least speed-up that any row should have."""


def calls(size: str) -> list[Workload]:
    jobs = read_jobs([str(Path(__file__).with_name(f"{size}.txt"))], [], None)
    return [CaseWorkload(parse(job.text)) for job in jobs]


def measure(plan: Plan, workloads: Sequence[Workload], processes: int) -> Results:
    """Three hundred rows get few and short rounds. In less time, the last cache would not fill."""
    brief = replace(plan, rounds=2, round_seconds=0.008, brief=True)
    return run.compare(brief, workloads, processes)


def summary(results: Results, groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Each size's geometric mean and its slowest row, in Markdown."""
    lines = []
    for size in SIZES:
        rows = [row for row in results.rows if row.case in groups[size]]
        ratios = [(ratio.value, row) for row in rows if (ratio := row.speed_up(results.peers))]
        if mean := mean_speed_up(rows, results.peers):
            least, worst = min(ratios, key=lambda pair: pair[0])
            below = sum(value < FLOOR for value, _ in ratios)
            slowest = f"{least:.2f}x, `{_api(worst)}` {worst.phase}"
            lines.append(
                [size, f"{mean[1]} of {len(rows)}", speed_up(mean[0]), slowest, str(below)]
            )
    head = ["Size", "Rows", "Geometric mean (95%)", "Lowest", f"Rows below {FLOOR}x"]
    return markdown.table(head, lines) if lines else []


def table(results: Results, groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Speed-ups in Markdown, a line for each API. Those below the floor are bold."""
    columns = {
        f"{size}, {phase}": [r for r in results.rows if r.case in groups[size] and r.phase == phase]
        for size in SIZES
        for phase in (FORWARD, BACKWARD)
    }
    columns = {title: rows for title, rows in columns.items() if rows}
    if not columns:
        return []
    lines = []
    for api in dict.fromkeys(_api(row) for rows in columns.values() for row in rows):
        cells = [
            ", ".join(_cell(row, results.peers) for row in rows if _api(row) == api)
            for rows in columns.values()
        ]
        lines.append([f"`{api}`", *cells])
    means = [mean_speed_up(rows, results.peers) for rows in columns.values()]
    lines.append(["Geometric mean", *[f"{mean[0].value:.2f}" if mean else "-" for mean in means]])
    return markdown.table(["API", *columns], lines)


def _api(row: Row) -> str:
    return row.case.partition("(")[0].removeprefix("paddle.").replace("nn.functional.", "F.")


def _cell(row: Row, peers: Sequence[str]) -> str:
    ratio = row.speed_up(peers)
    if ratio is None:
        return "-"
    return f"**{ratio.value:.2f}**" if ratio.value < FLOOR else f"{ratio.value:.2f}"
