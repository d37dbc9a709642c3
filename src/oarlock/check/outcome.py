"""A line to check, and what became of it."""

import enum
from dataclasses import dataclass
from typing import Any


class Verdict(enum.StrEnum):
    """From the gravest down: a case takes the gravest verdict among its parts."""

    MALFORMED = "malformed"
    CRASH = "crash"
    TIMEOUT = "timeout"
    SUBJECT_WRONG = "subject-wrong"
    ERROR = "error"
    DISAGREE = "disagree"
    REFERENCE_WRONG = "reference-wrong"
    INVALID_CASE = "invalid-case"
    UNSUPPORTED = "unsupported"
    NOT_COMPARED = "not-compared"
    DESIGN_DIFFERENCE = "design-difference"
    ROUNDING = "rounding"
    PASS = "pass"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_finding(self) -> bool:
        """Whether someone has to look: the verdicts that fail a run."""
        return self.rank <= Verdict.DISAGREE.rank


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Invalid(enum.StrEnum):
    """What a sweep knows about a call that it derived. None of them may crash."""

    NO = ""
    PERHAPS = "perhaps"  # it may raise
    SURELY = "surely"  # it must


@dataclass(frozen=True)
class Job:
    text: str
    file: str = ""
    line: int = 0
    sweep: str = ""  # the kind of sweep that derived `text`, from the line `origin`
    origin: str = ""
    invalid: Invalid = Invalid.NO


@dataclass(frozen=True)
class Outcome:
    """`cause` holds no sizes or values, so cases that share a fault share it; `detail` does."""

    case: str
    verdict: Verdict
    api: str = ""
    cause: str = ""
    detail: str = ""
    file: str = ""
    line: int = 0
    column: int = 0
    sweep: str = ""
    origin: str = ""
    invalid: Invalid = Invalid.NO

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)

    def to_json(self) -> dict[str, Any]:
        """The fields that have a value."""
        return {name: value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Outcome":
        known = {name: record[name] for name in cls.__dataclass_fields__ if name in record}
        known["verdict"] = Verdict(record["verdict"])
        known["invalid"] = Invalid(record.get("invalid", ""))
        return cls(**known)
