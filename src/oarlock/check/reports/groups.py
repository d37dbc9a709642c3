"""Outcomes counted by API and by cause, in memory that does not grow with the run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from oarlock.check.cases import parse
from oarlock.check.outcome import Outcome, Verdict
from oarlock.check.reproducers import Reproduction
from oarlock.check.reproducers.shrinking import weight

MAX_APIS = 5_000
MAX_GROUPS = 5_000  # of findings, and as many again of other verdicts
MAX_EXAMPLES = 3
MAX_TEXT = 600
NO_API, OTHER_APIS = "(no API)", "(other APIs)"


@dataclass
class Group:
    """The cases of one API that have one verdict for one cause."""

    api: str
    verdict: Verdict
    cause: str
    count: int = 0
    examples: list[Outcome] = field(default_factory=list)  # the first few, with long text cut
    smallest: Outcome | None = None  # of a finding that can be run again
    reproduction: Reproduction | None = None
    script_path: str = ""
    _weight: tuple[int, ...] = ()

    @property
    def case(self) -> str:
        """The line that shows the cause best."""
        return (self.reproduction or self.smallest or self.examples[0]).case

    def add(self, outcome: Outcome) -> None:
        self.count += 1
        if len(self.examples) < MAX_EXAMPLES:
            line, detail = clipped(outcome.case), clipped(outcome.detail)
            self.examples.append(replace(outcome, case=line, detail=detail, origin=""))
        if self.verdict.is_finding and self.verdict is not Verdict.MALFORMED:
            # An ordinary call makes a better report than a smaller one that is invalid or empty.
            case = parse(outcome.case)
            is_empty = any(not tensor.size for tensor in case.tensors())
            size = (bool(outcome.invalid), is_empty, *weight(case))
            if self.smallest is None or size < self._weight:
                self.smallest, self._weight = replace(outcome, origin=""), size


class Tally:
    """Causes past the limit are still counted under their API and verdict."""

    def __init__(self) -> None:
        self.by_api: defaultdict[str, Counter[Verdict]] = defaultdict(Counter)
        self.ungrouped: Counter[Verdict] = Counter()
        self._findings: dict[tuple[str, Verdict, str], Group] = {}
        self._others: dict[tuple[str, Verdict, str], Group] = {}

    def add(self, outcome: Outcome) -> None:
        api, verdict = clipped(outcome.api, 200) or NO_API, outcome.verdict
        has_row = api in self.by_api or len(self.by_api) < MAX_APIS
        self.by_api[api if has_row else OTHER_APIS][verdict] += 1
        if verdict is Verdict.PASS:
            return
        groups = self._findings if verdict.is_finding else self._others
        key = (api, verdict, clipped(outcome.cause))
        if key not in groups and len(groups) < MAX_GROUPS:
            groups[key] = Group(*key)
        if key in groups:
            groups[key].add(outcome)
        else:
            self.ungrouped[verdict] += 1

    def groups(self, findings: bool = True) -> list[Group]:
        """The gravest first, and among those the most frequent."""
        groups = (self._findings if findings else self._others).values()
        return sorted(groups, key=lambda group: (group.verdict.rank, -group.count, group.api))


def clipped(text: str, limit: int = MAX_TEXT) -> str:
    return text if len(text) <= limit else text[:limit] + "..."
