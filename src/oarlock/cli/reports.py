"""The options of `oarlock check` that say what a run leaves behind."""

import argparse
import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from oarlock.cli import options

if TYPE_CHECKING:
    from oarlock.check.reproducers import Investigator
    from oarlock.check.run import Sink
    from oarlock.check.runner import Identity
    from oarlock.check.settings import Settings

_DEFAULT_FOLDER = "oarlock-reproducers"
_FILE_OPTIONS = ("jsonl", "junit", "html")


def add_options(add: Callable[..., object]) -> None:
    add("--junit", metavar="FILE", help="write JUnit XML, with one test for each case")
    add("--html", metavar="FILE", help="write one self-contained page about the run")
    add("--reproducers", metavar="DIR", help=f"for the script of each cause ({_DEFAULT_FOLDER})")
    add("--no-reproducers", action="store_true", help="neither shrink findings nor write scripts")
    add(
        "--shrink",
        type=options.at_least(0),
        default=30,
        metavar="SECONDS",
        help="for shrinking all causes together (default: 30)",
    )


def verify(arguments: argparse.Namespace) -> None:
    """Refuse now what could otherwise fail, or destroy something, hours from now."""
    from oarlock.check.reports.outputs import is_same_file, prepare_file, prepare_folder
    from oarlock.check.settings import UsageError

    if arguments.no_reproducers and arguments.reproducers:
        raise UsageError("--reproducers and --no-reproducers exclude each other")
    if arguments.resume and arguments.log_dir:
        raise UsageError("--resume is not needed: a run goes on from its checkpoint.txt")
    taken = {file: f"the cases in {file}" for file in arguments.files}
    taken |= {file: f"the rules in {file}" for file in arguments.rules}
    for option in filter(vars(arguments).get, _FILE_OPTIONS):
        path = getattr(arguments, option)
        for other, content in taken.items():
            if is_same_file(path, other):
                raise UsageError(f"--{option} would overwrite {content}")
        taken[path] = f"the file of --{option}"
    if arguments.log_dir:
        from oarlock.check.reports.result_lists import is_written

        for file in arguments.files:
            if is_written(file, arguments.log_dir):
                raise UsageError(f"the run would add to {file} as it reads it: use a new --log_dir")
    for path in filter(None, (arguments.junit, arguments.html)):
        prepare_file(path)
    for folder in filter(None, (arguments.reproducers, arguments.log_dir)):
        prepare_folder(folder)


def sinks(
    arguments: argparse.Namespace,
    settings: "Settings",
    identities: "dict[str, Identity]",
    investigate: "Investigator",
    stack: contextlib.ExitStack,
) -> "list[Sink]":
    """In the order in which they must finish: the page holds the scripts."""
    from oarlock.check.reports.groups import Tally
    from oarlock.check.reports.junit import JUnit
    from oarlock.check.reports.page import Page
    from oarlock.check.reports.triage import Scripts, Triage

    found: list[Sink] = []
    if arguments.junit:
        found.append(stack.enter_context(contextlib.closing(JUnit(arguments.junit, settings))))
    tally, scripts = Tally(), None
    if not arguments.no_reproducers:
        folder = arguments.reproducers or os.path.join(arguments.log_dir or "", _DEFAULT_FOLDER)
        scripts = Scripts(investigate, settings, folder, arguments.shrink)
    found.append(Triage(tally, scripts))
    if arguments.html:
        found.append(Page(arguments.html, tally, settings, identities))
    return found
