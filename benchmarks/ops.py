"""Single calls of 60 APIs at three sizes, each alone and with its backward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from oarlock.check.bench import run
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
    """There are three hundred rows, so each gets few and short rounds."""
    return run.compare(replace(plan, rounds=2, round_seconds=0.003), workloads, processes)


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
    lines = [["API", *columns], ["---", *["--:"] * len(columns)]]
    for api in dict.fromkeys(_api(row) for rows in columns.values() for row in rows):
        cells = [
            ", ".join(_cell(row, results.peers) for row in rows if _api(row) == api)
            for rows in columns.values()
        ]
        lines.append([f"`{api}`", *cells])
    means = [mean_speed_up(rows, results.peers) for rows in columns.values()]
    lines.append(["Geometric mean", *[f"{mean[0].value:.2f}" if mean else "-" for mean in means]])
    return [f"| {' | '.join(cells)} |" for cells in lines]


def _api(row: Row) -> str:
    return row.case.partition("(")[0].removeprefix("paddle.").replace("nn.functional.", "F.")


def _cell(row: Row, peers: Sequence[str]) -> str:
    ratio = row.speed_up(peers)
    if ratio is None:
        return "-"
    return f"**{ratio.value:.2f}**" if ratio.value < FLOOR else f"{ratio.value:.2f}"
