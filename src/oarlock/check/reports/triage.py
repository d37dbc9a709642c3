"""After the last case: shrink each cause, write its script, and list the causes."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from oarlock import system
from oarlock.check.console import counted, printable
from oarlock.check.outcome import Outcome
from oarlock.check.reports.groups import Group, Tally, clipped
from oarlock.check.reproducers import Investigator, Reproduction
from oarlock.check.settings import Settings

MAX_LISTED = 40
MAX_SCRIPTS = 1_000


class Scripts:
    """Writes a script for each group into `folder`. All shrinking gets about `seconds`."""

    def __init__(
        self, investigate: Investigator, settings: Settings, folder: str, seconds: float
    ) -> None:
        self._investigate, self._setup = investigate, str(settings)
        self._folder, self._seconds = folder, seconds

    def write(self, groups: Sequence[Group]) -> None:
        pending = [(group, group.smallest) for group in groups if group.smallest]
        for group, smallest in pending[MAX_SCRIPTS:]:
            obstacle = f"a run writes at most {MAX_SCRIPTS:,}"
            group.reproduction = Reproduction(smallest.case, smallest.detail, obstacle=obstacle)
        del pending[MAX_SCRIPTS:]
        deadline = time.monotonic() + self._seconds
        bar = tqdm(pending, "shrinking", unit=" causes", disable=None, leave=False, file=sys.stderr)
        for done, (group, smallest) in enumerate(bar):
            # Most causes need far less than an equal share, so each may take several.
            left = deadline - time.monotonic()
            found = self._investigate(smallest, min(left, 3 * left / (len(pending) - done)))
            group.reproduction = self._stored(found, group) if found.script else found

    def _stored(self, found: Reproduction, group: Group) -> Reproduction:
        """The same without its script, which the file keeps. A failure spoils no other report."""
        path = os.path.join(self._folder, self._file_name(group))
        try:
            os.makedirs(self._folder, exist_ok=True)
            with system.atomic_file(path) as file:
                file.write(found.script.encode())
        except OSError as error:
            return replace(found, script="", obstacle=f"cannot write {path}: {error.strerror}")
        group.script_path = path
        return replace(found, script="")

    def _file_name(self, group: Group) -> str:
        """The same in every run, so that a folder holds one script for each cause."""
        digest = hashlib.sha256(ascii((self._setup, group.api, group.cause)).encode()).hexdigest()
        api = group.api.removeprefix("paddle.")[-60:]
        return "_".join([*re.findall("[A-Za-z0-9]+", f"{api} {group.verdict}"), digest[:8]]) + ".py"


class Triage:
    """A sink that fills `tally`."""

    def __init__(self, tally: Tally, scripts: Scripts | None) -> None:
        self._tally, self._scripts = tally, scripts

    def add(self, outcome: Outcome) -> None:
        self._tally.add(outcome)

    def finish(self) -> None:
        if groups := self._tally.groups():
            if self._scripts:
                self._scripts.write(groups)
            tqdm.write(self._summary(groups), file=sys.stdout)

    def _summary(self, groups: list[Group]) -> str:
        lines = ["", f"{counted(len(groups), 'cause')}:"]
        for group in groups[:MAX_LISTED]:
            cases = counted(group.count, "case")
            lines.append(f"  {group.api}: {group.cause} ({group.verdict}, {cases})")
            lines.append("      " + clipped(group.case))
            if found := group.reproduction:
                lines.append("      " + (group.script_path or f"no script: {found.obstacle}"))
        if len(groups) > MAX_LISTED:
            lines.append(f"  and {len(groups) - MAX_LISTED:,} more, which --html lists")
        if unlisted := sum(n for verdict, n in self._tally.ungrouped.items() if verdict.is_finding):
            lines.append(f"  and {counted(unlisted, 'finding')} past the limit on causes")
        return "\n".join(map(printable, lines))
