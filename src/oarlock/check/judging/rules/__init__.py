"""Design differences: findings that a rule explains, with a reason."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from oarlock.check.calls import Call
from oarlock.check.cases import format_value
from oarlock.check.judging.findings import ASPECTS, Finding
from oarlock.check.outcome import Verdict
from oarlock.check.settings import Settings, UsageError

_SHIPPED = Path(__file__).parent
_API = r"(.*\.)?({})"
_FIRST_DTYPE = "{input}"
_EXCUSABLE = (Verdict.SUBJECT_WRONG, Verdict.ERROR, Verdict.DISAGREE, Verdict.REFERENCE_WRONG)


@dataclass(frozen=True)
class Rule:
    """Each text is a regular expression for a whole value. An empty one matches anything."""

    reason: str
    api: str  # without its leading modules: `cumprod`, `linalg.norm`, `Tensor.add_`
    aspect: str
    subject: str = ""
    against: str = ""
    involves: str = ""  # the subject or the reference
    part: str = ""
    dtype: str = ""  # of the first tensor
    got: str = ""
    expected: str = ""
    circumstance: str = ""
    case: str = ""  # found anywhere in the line
    arguments: Mapping[str, str] = field(default_factory=dict)
    tolerance: float = float("inf")

    def applies_to(self, settings: Settings) -> bool:
        return (
            _matches(self.subject, settings.subject)
            and _matches(self.against, settings.against)
            and any(_matches(self.involves, side) for side in (settings.subject, settings.against))
        )

    def explains(self, finding: Finding, call: Call) -> bool:
        dtype = call.tensors[0].dtype if call.tensors else ""
        return (
            _matches(self.aspect, finding.aspect or "")
            and _matches(_API.format(self.api), call.case.api)
            and _matches(self.part, finding.part)
            and _matches(self.dtype, dtype)
            and _matches(self.got.replace(_FIRST_DTYPE, dtype), finding.got)
            and _matches(self.expected.replace(_FIRST_DTYPE, dtype), finding.expected)
            and any(_matches(self.circumstance, each) for each in finding.circumstance.split(", "))
            and finding.error <= self.tolerance
            and re.search(self.case, call.case.line) is not None
            and all(_matches(text, _written(call, name)) for name, text in self.arguments.items())
        )


class Rules:
    """The rules that ship and those of the user, for one subject and reference."""

    def __init__(self, settings: Settings) -> None:
        files = [*map(Path, settings.rules), *sorted(_SHIPPED.rglob("*.toml"))]
        every = [rule for file in files for rule in read_rules(file)]
        self._rules = [rule for rule in every if rule.applies_to(settings)]

    def applied(self, findings: Iterable[Finding], call: Call) -> Iterator[Finding]:
        for finding in findings:
            can_excuse = finding.aspect is not None and finding.verdict in _EXCUSABLE
            rules = (rule for rule in self._rules if can_excuse and rule.explains(finding, call))
            rule = next(rules, None)
            if rule is not None:
                finding = replace(finding, verdict=Verdict.DESIGN_DIFFERENCE, cause=rule.reason)
            yield finding


def read_rules(file: Path) -> list[Rule]:
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"cannot read the rules in {file}: {error}") from None
    tables = document.pop("rule", [])
    if document or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
        raise UsageError(f"{file} must hold only [[rule]] tables")
    rules = []
    for number, table in enumerate(tables, 1):
        try:
            rules.append(_rule(table))
        except (ValueError, re.error) as error:
            raise UsageError(f"{file}, rule {number}: {error}") from None
    return rules


def _rule(table: dict[str, Any]) -> Rule:
    known = [each.name for each in fields(Rule)]
    if unknown := sorted(table.keys() - known):
        raise ValueError(f"`{unknown[0]}` is none of {', '.join(known)}")
    if missing := [name for name in ("reason", "api", "aspect") if not table.get(name)]:
        raise ValueError(f"`{missing[0]}` is missing")
    if not isinstance(table.get("arguments", {}), dict):
        raise ValueError("`arguments` must be a table of names and patterns")
    if type(table.get("tolerance", 0)) not in (int, float):
        raise ValueError("`tolerance` must be a number")
    texts = {name: text for name, text in table.items() if name not in ("arguments", "tolerance")}
    for name, text in [*texts.items(), *table.get("arguments", {}).items()]:
        if not isinstance(text, str):
            raise ValueError(f"`{name}` must be a string, but is {text!r}")
        re.compile("" if name == "reason" else text)
    re.compile(_API.format(table["api"]))
    if not set(table["aspect"].split("|")) <= set(ASPECTS):
        raise ValueError(f"`aspect` must be among {', '.join(ASPECTS)}, but is {table['aspect']}")
    return Rule(**table)


def _matches(pattern: str, text: str) -> bool:
    return not pattern or re.fullmatch(pattern, text) is not None


def _written(call: Call, name: str) -> str:
    """An argument as a case line would have it."""
    return format_value(call.specs.get(name))
