"""What a run shows in the terminal: a progress bar, each finding, and a summary."""

import re
import sys
import time
from collections import Counter
from collections.abc import Collection

from tqdm import tqdm

from oarlock.check.outcome import Outcome, Verdict

_MAX_SHOWN = 400
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Console:
    """`shown` are the verdicts that get a line. The bar appears only on a terminal."""

    def __init__(self, shown: Collection[Verdict], total: int | None = None) -> None:
        self._shown = shown
        self._counts: Counter[Verdict] = Counter()
        self._start = self._end = time.monotonic()
        self._bar = tqdm(total=total, unit=" cases", disable=None, leave=False, file=sys.stderr)

    def add(self, outcome: Outcome) -> None:
        self._counts[outcome.verdict] += 1
        self._end = time.monotonic()
        self._bar.update()
        if outcome.verdict.is_finding:
            self._bar.set_postfix_str(f"{self._findings} findings", refresh=False)
        if outcome.verdict in self._shown:
            self._bar.write(describe(outcome), file=sys.stdout)

    def finish(self) -> None:
        self._bar.close()
        total, seconds = self._counts.total(), self._end - self._start
        print()
        for verdict in reversed(Verdict):
            if count := self._counts[verdict]:
                print(f"{verdict:>17} {count:>9,} {count / total:7.1%}")
        cases, findings = counted(total, "case"), counted(self._findings, "finding")
        print(f"{cases} in {seconds:.1f} s: {findings}")

    @property
    def _findings(self) -> int:
        return sum(count for verdict, count in self._counts.items() if verdict.is_finding)


def describe(outcome: Outcome) -> str:
    """Where the case is from and what happened, then the case, ready for `--case`."""
    notes = [outcome.detail or outcome.cause]
    if outcome.verdict is Verdict.DESIGN_DIFFERENCE:
        notes.append(outcome.cause)
    sweep = f" ({outcome.sweep} sweep)" if outcome.sweep else ""
    head = ": ".join(filter(None, [outcome.place, outcome.verdict + sweep, "; ".join(notes)]))
    case = outcome.case if len(outcome.case) <= _MAX_SHOWN else outcome.case[:_MAX_SHOWN] + "..."
    return f"{printable(head)}\n    {printable(case)}"


def printable(text: str) -> str:
    """Text from a file or an exception, which must not drive the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
