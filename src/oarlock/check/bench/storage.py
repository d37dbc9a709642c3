"""Results as JSON, and the part of such a file that serves as a baseline."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock import system
from oarlock.check.bench.estimates import Ratio
from oarlock.check.bench.results import Results, Row, Timing, mean_speed_up
from oarlock.check.settings import UsageError

FORMAT, VERSION = "oarlock-bench", 1
_MAX_BYTES = 1 << 28


class SavedRow(NamedTuple):
    samples: Sequence[float]
    pace: float


class Saved(NamedTuple):
    subject: str
    machine: str
    tuned: bool
    rows: Mapping[tuple[str, str], SavedRow]  # by case and phase


def save(results: Results, path: str) -> None:
    means = {
        phase: mean_speed_up([row for row in results.rows if row.phase == phase], results.peers)
        for phase in dict.fromkeys(row.phase for row in results.rows)
    }
    document = {
        "format": FORMAT,
        "version": VERSION,
        "subject": results.subject,
        "machine": results.machine,
        "tuned": results.tuned,
        "builds": results.identities,
        "rows": [_row(row, results.peers) for row in results.rows],
        "geometric_means": {phase: _ratio(mean[0]) for phase, mean in means.items() if mean},
        "scaling": [growth._asdict() for growth in results.growths],
        "unscaled": [
            each._asdict() | {"problem": each.problem._asdict()} for each in results.unscaled
        ],
    }
    with system.atomic_file(path) as file:
        file.write(json.dumps(document, indent=1, allow_nan=False).encode())


def load(path: str) -> Saved:
    try:
        with open(path, "rb") as file:
            document = json.loads(file.read(_MAX_BYTES))
        if document["format"] != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        if document["version"] != VERSION:
            raise ValueError(f"it has version {document['version']}, and this reads {VERSION}")
        subject, rows = document["subject"], {}
        for row in document["rows"]:
            timing = row["times"][subject]
            if timing["seconds"] is not None and timing["problem"] is None:
                samples = [_positive(each) for each in timing["samples"][timing["setting"]]]
                if len(samples) > 1 and row["pace"] is not None:
                    rows[row["case"], row["phase"]] = SavedRow(samples, _positive(row["pace"]))
        if not rows:
            raise ValueError("it holds no times from 2 processes or more, which show their noise")
        return Saved(subject, str(document["machine"]), bool(document["tuned"]), rows)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} is no baseline from `oarlock bench --json`: {reason}") from None


def _positive(value: Any) -> float:
    if not 0 < value < 1e9:
        raise ValueError(f"a time must be a positive number of seconds, but one is {value}")
    return float(value)


def _row(row: Row, peers: Sequence[str]) -> dict[str, Any]:
    return {
        "case": row.case,
        "phase": row.phase,
        "times": {label: _timing(timing) for label, timing in row.timings.items()},
        "pace": statistics.median(row.paces) if row.paces else None,
        "fastest_peer": row.fastest(peers),
        "speed_up": _ratio(row.speed_up(peers)),
        "change": _ratio(row.change),
        "verdict": row.verdict or None,
    }


def _timing(timing: Timing) -> dict[str, Any]:
    return {
        "seconds": timing.seconds if timing.samples else None,
        "setting": timing.ranked()[0] if timing.samples else None,
        "samples": timing.samples,
        "calls": timing.calls,
        "problem": timing.problem._asdict() if timing.problem else None,
    }


def _ratio(ratio: Ratio | None) -> dict[str, float | None] | None:
    if ratio is None:
        return None
    low, high = ratio.interval()
    return {"value": ratio.value, "low": low or None, "high": high if high < math.inf else None}
