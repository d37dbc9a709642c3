"""The run as one web page that needs no other file. Its script shows all data as plain text."""

import base64
import hashlib
import json
import os
from importlib import resources
from string import Template
from typing import Any

from oarlock import system
from oarlock.check.outcome import Outcome, Verdict
from oarlock.check.reports.groups import Group, Tally, clipped
from oarlock.check.reports.outputs import writing
from oarlock.check.runner import Identity
from oarlock.check.settings import Settings

MAX_SCRIPT_BYTES, MAX_BYTES_OF_SCRIPTS = 256 << 10, 24 << 20
_MAX_CASE = 4_000

_MEANINGS = {
    Verdict.MALFORMED: "The line could not be read.",
    Verdict.CRASH: "The subject's process died.",
    Verdict.TIMEOUT: "The subject gave no result in time.",
    Verdict.SUBJECT_WRONG: "The subject's result is wrong.",
    Verdict.ERROR: "The subject raised, and nothing says that the call is invalid.",
    Verdict.DISAGREE: "The two differ, and nothing tells which is right.",
    Verdict.REFERENCE_WRONG: "The reference is at fault.",
    Verdict.INVALID_CASE: "The call is invalid, and was refused.",
    Verdict.UNSUPPORTED: "The subject lacks this API, dtype, mode or device.",
    Verdict.NOT_COMPARED: "The call ran, but its values were not checked.",
    Verdict.DESIGN_DIFFERENCE: "The two differ on purpose.",
    Verdict.ROUNDING: "The two differ by no more than rounding explains.",
    Verdict.PASS: "Results and gradients agree.",
}


class Page:
    """A sink that shows what others have put in `tally` by the time that it finishes."""

    def __init__(
        self, path: str, tally: Tally, settings: Settings, identities: dict[str, Identity]
    ) -> None:
        self._path, self._tally = path, tally
        self._facts = {role: str(identity) for role, identity in identities.items()}
        self._facts["run"] = str(settings)
        self._title = f"{settings.subject} against {settings.against}"
        self._room = MAX_BYTES_OF_SCRIPTS

    def add(self, outcome: Outcome) -> None:
        pass

    def finish(self) -> None:
        style, script = _asset("page.css"), _asset("page.js")
        page = Template(_asset("page.html")).substitute(
            style=style,
            script=script,
            style_hash=_digest(style),
            script_hash=_digest(script),
            # Only `<` can end a script element, or start a comment inside one.
            data=json.dumps(self._data()).replace("<", "\\u003c"),
        )
        with writing(self._path), system.atomic_file(self._path) as file:
            file.write(page.encode())

    def _data(self) -> dict[str, Any]:
        tally = self._tally
        groups = [*tally.groups(), *tally.groups(findings=False)]
        return {
            "title": self._title,
            "facts": self._facts,
            "verdicts": [
                {"name": verdict, "isFinding": verdict.is_finding, "meaning": _MEANINGS[verdict]}
                for verdict in Verdict
            ],
            "apis": [{"name": api, "counts": counts} for api, counts in tally.by_api.items()],
            "causes": [self._cause(group) for group in groups],
            "ungrouped": tally.ungrouped.total(),
        }

    def _cause(self, group: Group) -> dict[str, Any]:
        found = group.reproduction or group.smallest or group.examples[0]
        return {
            "api": group.api,
            "verdict": group.verdict,
            "cause": group.cause,
            "count": group.count,
            "case": clipped(group.case, _MAX_CASE),
            "detail": clipped(found.detail),
            "examples": [
                {"place": each.place, "sweep": each.sweep, "case": each.case}
                for each in group.examples
            ],
            **self._script(group),
        }

    def _script(self, group: Group) -> dict[str, str]:
        path = group.script_path
        if not path:
            return (
                {"note": f"No script: {found.obstacle}."} if (found := group.reproduction) else {}
            )
        with writing(self._path), open(path, "rb") as file:
            script = file.read(MAX_SCRIPT_BYTES + 1)
        if len(script) > min(MAX_SCRIPT_BYTES, self._room):
            return {"note": f"The script does not fit in this page. It is {os.path.abspath(path)}"}
        self._room -= len(script)
        return {"script": script.decode(), "file": os.path.basename(path)}


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
