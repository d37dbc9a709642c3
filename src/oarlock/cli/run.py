"""`oarlock run`: start Python so that `import paddle` gives Oarlock."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from oarlock import alias, system


def add_parser(new_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = new_parser(
        "run",
        help="run a Python script or module on Oarlock",
        usage="%(prog)s [--record FILE] SCRIPT [ARG ...]\n"
        "       %(prog)s [--record FILE] -m MODULE [ARG ...]",
        description="Run a program as `python` would, with `import paddle` giving Oarlock.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--record", metavar="FILE", help="write the program's Paddle calls to FILE as case lines"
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
    system.replace_process(command, environment)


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
