"""The run as JUnit XML, with one test for each case."""

import os
import re
import shutil
import tempfile
from collections import Counter
from xml.sax.saxutils import escape, quoteattr

from oarlock import system
from oarlock.check.outcome import Outcome, Verdict
from oarlock.check.reports.groups import NO_API, clipped
from oarlock.check.reports.outputs import writing
from oarlock.check.settings import Settings

_PASSING = (Verdict.PASS, Verdict.ROUNDING, Verdict.DESIGN_DIFFERENCE)
_FAILING = (Verdict.SUBJECT_WRONG, Verdict.DISAGREE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JUnit:
    """A sink. The totals come first in the file, so the cases wait on disk until the end."""

    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._setup = path, str(settings)
        self._counts: Counter[str] = Counter()
        self._cases = tempfile.TemporaryFile(dir=os.path.dirname(os.path.abspath(path)))  # noqa: SIM115

    def add(self, outcome: Outcome) -> None:
        tag = _tag(outcome.verdict)
        self._counts[tag] += 1
        case = _attributes(classname=outcome.api or NO_API, name=clipped(outcome.case))
        place = _attributes(file=outcome.file, line=outcome.line)
        inside = ""
        if tag:
            message = _attributes(
                type=outcome.verdict, message=f"{outcome.verdict}: {outcome.cause}"
            )
            text = escape(f"{outcome.place}: {outcome.detail or outcome.cause}\n{outcome.case}")
            inside = f"<{tag} {message}>{text}</{tag}>"
        with writing(self._path):
            self._cases.write(_encoded(f"<testcase {case} {place}>{inside}</testcase>\n"))

    def finish(self) -> None:
        counts = self._counts
        totals = _attributes(
            tests=counts.total(), failures=counts["failure"], errors=counts["error"]
        )
        suite = _attributes(name=f"oarlock check: {self._setup}", skipped=counts["skipped"])
        with writing(self._path), system.atomic_file(self._path) as file:
            file.write(b'<?xml version="1.0" encoding="utf-8"?>\n')
            file.write(_encoded(f"<testsuites {totals}>\n<testsuite {suite} {totals}>\n"))
            self._cases.seek(0)
            shutil.copyfileobj(self._cases, file)
            file.write(b"</testsuite>\n</testsuites>\n")

    def close(self) -> None:
        self._cases.close()


def _tag(verdict: Verdict) -> str:
    if verdict.is_finding:
        return "failure" if verdict in _FAILING else "error"
    return "" if verdict in _PASSING else "skipped"


def _attributes(**values: object) -> str:
    return " ".join(f"{name}={quoteattr(str(value))}" for name, value in values.items())


def _encoded(xml: str) -> bytes:
    """XML has no way to hold some characters, so they are spelt out."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], xml).encode()
