"""`oarlock run`: start Python so that `import paddle` gives Oarlock."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from oarlock import alias, system
from oarlock.ranks.environment import under_foreign_launcher


def add_parser(new_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = new_parser(
        "run",
        help="run a Python script or module on Oarlock",
        usage="%(prog)s [OPTION ...] SCRIPT [ARG ...]\n"
        "       %(prog)s [OPTION ...] -m MODULE [ARG ...]",
        description="Run a program as `python` would, with `import paddle` giving Oarlock.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--record", metavar="FILE", help="write the program's Paddle calls to FILE as case lines"
    )
    parser.add_argument(
        "--nproc", type=int, metavar="N", help="run N ranks of a job, which share the cores"
    )
    parser.add_argument(
        "--restarts", type=int, metavar="N", help="with --nproc: start again after up to N failures"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module by name")
    parser.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT | MODULE",
        help="the program (- reads it from standard input); all that follows is passed to it",
    )
    parser.set_defaults(execute=partial(_execute, parser))


def _execute(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> NoReturn:
    if arguments.program in ([], ["--"]):
        parser.error("name a script, or a module after -m")
    # A fresh interpreter, unlike `runpy`, leaves no trace in tracebacks, `__main__` or signals.
    command = [sys.executable, *(["-m"] if arguments.is_module else []), *arguments.program]
    environment = alias.with_shim(os.environ)
    if arguments.record is not None:
        environment["OARLOCK_RECORD"] = _start_record(parser, arguments.record)
    if arguments.nproc is not None or arguments.restarts is not None:
        sys.exit(_run_ranks(parser, arguments, command, environment))
    system.replace_process(command, environment | under_foreign_launcher())


def _run_ranks(
    parser: argparse.ArgumentParser,
    arguments: argparse.Namespace,
    command: list[str],
    environment: dict[str, str],
) -> int:
    from oarlock.ranks import launcher, supervision

    if arguments.nproc is None:
        parser.error("--restarts needs --nproc")
    if (arguments.restarts or 0) < 0:
        parser.error(f"--restarts must be 0 or more, but got {arguments.restarts}")
    if arguments.program[0] == "-":
        parser.error("--nproc needs a script or a module, since only rank 0 reads standard input")
    if problem := supervision.obstacle(arguments.nproc, "--nproc"):
        parser.error(problem)
    return launcher.run_job(command, [environment] * arguments.nproc, arguments.restarts or 0)


def _start_record(parser: argparse.ArgumentParser, path: str) -> str:
    """Empty the file, and give a path that survives a change of working directory."""
    if path.endswith(".py"):  # `--record train.py 3` would destroy the script
        parser.error(f"--record takes the file to write, which cannot be the script {path}")
    if os.path.exists(path) and not os.path.isfile(path):
        parser.error(f"--record needs a regular file, which {path} is not")
    try:
        open(path, "wb").close()
    except OSError as error:
        parser.error(f"--record cannot write {path}: {error.strerror}")
    return os.path.abspath(path)
