"""`oarlock check`: find a framework's wrong answers, and say who is wrong."""

import argparse
import contextlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from oarlock import system
from oarlock.cli import engine_v2, options, reports

if TYPE_CHECKING:
    from oarlock.check.outcome import Job
    from oarlock.check.pool import Executor
    from oarlock.check.reproducers import Investigator
    from oarlock.check.runner import Identity
    from oarlock.check.settings import Settings

# The parser leaves these None, so that an option of engineV2 can tell if it contradicts one.
_DEFAULTS = {"subject": "oarlock", "mode": "eager", "device": "cpu", "against": "torch", "seed": 0}


class _Crew(NamedTuple):
    """What checks the cases, here or on a cluster, and what it found itself to be."""

    executor: "Executor"
    investigate: "Investigator"
    settings: "Settings"
    identities: "dict[str, Identity]"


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
    reports.add_options(parser.add_argument_group("reports").add_argument)
    title, note = "PaddleAPITest's engineV2", "With any of these, the default subject is paddle."
    engine_v2.add_options(parser.add_argument_group(title, note).add_argument)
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
    add("--seed", type=options.at_least(0), help="of the inputs (default: 0)")


def _add_framework_options(add: Callable[..., object]) -> None:
    add("--subject", choices=("oarlock", "paddle"), help="default: oarlock")
    add("--python", metavar="PATH", help="the interpreter of another environment that has Paddle")
    add("--mode", choices=("eager", "static", "compiled"), help="default: eager")
    add("--device", help="the subject's device, such as gpu:0 (default: cpu)")
    add("--amp", action="store_true", help="run the subject under paddle.amp.auto_cast")
    add("--amp-dtype", choices=("float16", "bfloat16"), help="implies --amp (default: float16)")
    add(
        "--against",
        choices=("torch", "paddle", "eager", "float64", "none"),
        help="the reference (default: torch)",
    )
    add("--rules", action="append", default=[], metavar="FILE", help="more design differences")
    add("--exceptions", action="store_true", help="demand the reference's exception classes too")
    add("--atol", type=_tolerance, metavar="X", help="replaces the absolute tolerance by dtype")
    add("--rtol", type=_tolerance, metavar="X", help="replaces the relative tolerance by dtype")


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number, 0 or more, but got {text}")


def _add_run_options(add: Callable[..., object]) -> None:
    add(
        "--workers",
        type=options.at_least(1),
        metavar="N",
        help="cases at once (default: the cores)",
    )
    add("--ray", metavar="ADDRESS", help="run on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto")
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
    from oarlock.check.console import Console
    from oarlock.check.journal import Journal
    from oarlock.check.outcome import Verdict
    from oarlock.check.reports.result_lists import ResultLists
    from oarlock.check.run import run

    engine_v2.restate(arguments)
    for name, default in _DEFAULTS.items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, default)
    _verify(arguments)
    settings = _settings(arguments)
    named = {verdict for verdict in Verdict if {verdict, "all"} & set(arguments.show)}
    shown = named | {verdict for verdict in Verdict if verdict.is_finding}
    with contextlib.ExitStack() as stack:
        crew = _start(arguments, settings, stack)
        _introduce(crew, settings)
        journal = None
        if arguments.jsonl:
            journal = stack.enter_context(Journal(arguments.jsonl, settings, arguments.resume))
        jobs = _jobs(arguments)
        sinks = reports.sinks(arguments, crew.settings, crew.identities, crew.investigate, stack)
        if arguments.log_dir:
            lists = stack.enter_context(contextlib.closing(ResultLists(arguments.log_dir)))
            jobs = lists.unchecked(jobs)
            sinks.append(lists)
        return run(jobs, crew.executor, [*sinks, Console(shown, _total(arguments))], journal)


def _start(
    arguments: argparse.Namespace, settings: "Settings", stack: contextlib.ExitStack
) -> _Crew:
    from oarlock.check.checker import Checker
    from oarlock.check.cluster import RayPool
    from oarlock.check.pool import LocalPool
    from oarlock.check.reproducers import investigate

    if arguments.ray is not None:
        cluster = stack.enter_context(RayPool(arguments.ray, settings))
        return _Crew(cluster, cluster.investigate, cluster.settings, cluster.identities)
    checker = stack.enter_context(Checker(settings))
    pool = LocalPool(checker, arguments.workers or system.usable_cores())
    return _Crew(pool, partial(investigate, checker), checker.settings, checker.identities)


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
    if arguments.ray is not None and arguments.workers:
        raise UsageError("--ray takes no --workers: Ray runs a case on each core that it has")
    for file in arguments.files:
        if not os.path.exists(file) or os.path.isdir(file):
            raise UsageError(f"cannot read {file}: there is no such file")
    if _can_read_twice(arguments) and next(_jobs(arguments), None) is None:
        raise UsageError("no case matches --api" if arguments.api else "there are no cases")
    reports.verify(arguments)


def _require_among(option: str, names: Sequence[str], known: Sequence[str]) -> None:
    from oarlock.check.settings import UsageError

    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"{option} takes {', '.join(known)}, but got {unknown[0]!r}")


def _settings(arguments: argparse.Namespace) -> "Settings":
    from oarlock.check.settings import Settings

    same = [*_DEFAULTS, "python", "timeout", "memory", "exceptions", "atol", "rtol"]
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
    if (
        not sys.stderr.isatty()
        or arguments.sweep
        or arguments.log_dir
        or not _can_read_twice(arguments)
    ):
        return None
    return sum(1 for _ in _jobs(arguments))


def _introduce(crew: _Crew, asked: "Settings") -> None:
    for role, identity in crew.identities.items():
        print(f"{role}: {identity}")
    if lacks := crew.identities["subject"].lacks:
        print(f"the subject cannot run like this: {lacks}")
    elif asked.amp and not crew.settings.amp:
        print(f"AMP has no effect on {asked.device} in this subject")
    sys.stdout.flush()
