"""`oarlock check`: find a framework's wrong answers, and say who is wrong."""

import argparse
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from oarlock import system
from oarlock.cli import options

if TYPE_CHECKING:
    from oarlock.check.checker import Checker
    from oarlock.check.outcome import Job
    from oarlock.check.settings import Settings


def add_parser(new_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = new_parser(
        "check",
        help="compare a framework's results and gradients with a reference",
        description="Run case lines on a subject and a reference, and say who is wrong.",
        epilog="The exit status is 0 for a clean run, 1 for findings and 2 for bad usage.",
        allow_abbrev=False,
    )
    _add_case_options(parser.add_argument_group("cases").add_argument)
    _add_framework_options(parser.add_argument_group("what is compared").add_argument)
    _add_run_options(parser.add_argument_group("running and output").add_argument)
    parser.set_defaults(execute=partial(options.exit_status, parser, _check))


def _add_case_options(add: Callable[..., object]) -> None:
    options.add_case_options(add)
    add(
        "--sweep",
        action="extend",
        type=options.names,
        default=[],
        metavar="KIND,...",
        help="also derive edge cases: zero-size, zero-dim, dtypes, strides, values, bad-args, big",
    )
    add("--seed", type=options.at_least(0), default=0, help="of the inputs (default: 0)")


def _add_framework_options(add: Callable[..., object]) -> None:
    add("--subject", choices=("oarlock", "paddle"), default="oarlock", help="default: oarlock")
    add("--python", metavar="PATH", help="the interpreter of another environment that has Paddle")
    add("--mode", choices=("eager", "static", "compiled"), default="eager", help="default: eager")
    add("--device", default="cpu", help="the subject's device, such as gpu:0 (default: cpu)")
    add("--amp", action="store_true", help="run the subject under paddle.amp.auto_cast")
    add("--amp-dtype", choices=("float16", "bfloat16"), help="implies --amp (default: float16)")
    add(
        "--against",
        choices=("torch", "paddle", "eager", "float64", "none"),
        default="torch",
        help="the reference (default: torch)",
    )
    add("--rules", action="append", default=[], metavar="FILE", help="more design differences")
    add("--exceptions", action="store_true", help="demand the reference's exception classes too")


def _add_run_options(add: Callable[..., object]) -> None:
    add(
        "--workers",
        type=options.at_least(1),
        metavar="N",
        help="cases at once (default: the cores)",
    )
    options.add_limit_options(add)
    add("--jsonl", metavar="FILE", help="write one JSON object for each case")
    add("--resume", action="store_true", help="go on after the cases that --jsonl already holds")
    add(
        "--show",
        action="extend",
        type=options.names,
        default=[],
        metavar="VERDICT,...",
        help="print the cases with these verdicts, or `all`, beside the findings",
    )


def _check(arguments: argparse.Namespace) -> bool:
    from oarlock.check.checker import Checker
    from oarlock.check.console import Console
    from oarlock.check.journal import Journal
    from oarlock.check.outcome import Verdict
    from oarlock.check.pool import LocalPool
    from oarlock.check.run import Sink, run

    _verify(arguments)
    settings = _settings(arguments)
    named = {verdict for verdict in Verdict if {verdict, "all"} & set(arguments.show)}
    shown = named | {verdict for verdict in Verdict if verdict.is_finding}
    with contextlib.ExitStack() as stack:
        checker = stack.enter_context(Checker(settings))
        _introduce(checker, settings)
        journal = None
        if arguments.jsonl:
            journal = stack.enter_context(Journal(arguments.jsonl, settings, arguments.resume))
        sinks: list[Sink] = [Console(shown, _total(arguments))]
        executor = LocalPool(checker, arguments.workers or system.usable_cores())
        return run(_jobs(arguments), executor, sinks, journal)


def _verify(arguments: argparse.Namespace) -> None:
    """Refuse what is plainly wrong before any framework is imported or any file is written."""
    from oarlock.check.outcome import Verdict
    from oarlock.check.settings import UsageError

    if arguments.sweep:
        from oarlock.check.sweeps import KINDS

        _require_among("--sweep", arguments.sweep, KINDS)
    _require_among("--show", arguments.show, [*Verdict, "all"])
    if arguments.resume and not arguments.jsonl:
        raise UsageError("--resume needs the --jsonl FILE of the run to go on with")
    output = arguments.jsonl
    for file in arguments.files:
        if not os.path.exists(file) or os.path.isdir(file):
            raise UsageError(f"cannot read {file}: there is no such file")
        if output and os.path.exists(output) and os.path.samefile(file, output):
            raise UsageError(f"--jsonl would overwrite the cases in {file}")
    if _can_read_twice(arguments) and next(_jobs(arguments), None) is None:
        raise UsageError("no case matches --api" if arguments.api else "there are no cases")


def _require_among(option: str, names: Sequence[str], known: Sequence[str]) -> None:
    from oarlock.check.settings import UsageError

    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"{option} takes {', '.join(known)}, but got {unknown[0]!r}")


def _settings(arguments: argparse.Namespace) -> "Settings":
    from oarlock.check.settings import Settings

    same = [
        "subject",
        "python",
        "mode",
        "device",
        "against",
        "timeout",
        "memory",
        "seed",
        "exceptions",
    ]
    return Settings(
        **{name: getattr(arguments, name) for name in same},
        amp=arguments.amp_dtype or ("float16" if arguments.amp else None),
        rules=tuple(arguments.rules),
    )


def _jobs(arguments: argparse.Namespace) -> Iterator["Job"]:
    from oarlock.check.jobs import read_jobs

    files = options.case_files(arguments)
    return read_jobs(files, arguments.case, arguments.api, list(dict.fromkeys(arguments.sweep)))


def _can_read_twice(arguments: argparse.Namespace) -> bool:
    return all(map(os.path.isfile, arguments.files))  # a pipe is read once


def _total(arguments: argparse.Namespace) -> int | None:
    """How many cases there are, if a progress bar shows and counting is cheap."""
    if not sys.stderr.isatty() or arguments.sweep or not _can_read_twice(arguments):
        return None
    return sum(1 for _ in _jobs(arguments))


def _introduce(checker: "Checker", asked: "Settings") -> None:
    for role, identity in checker.identities.items():
        print(f"{role}: {identity}")
    if lacks := checker.identities["subject"].lacks:
        print(f"the subject cannot run like this: {lacks}")
    elif asked.amp and not checker.settings.amp:
        print(f"AMP has no effect on {asked.device} in this subject")
    sys.stdout.flush()
