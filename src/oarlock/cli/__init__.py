"""The `oarlock` command.

Each subcommand is a module with `add_parser`, which sets the `execute` that carries it out.
All are imported before every `oarlock run`, so they leave heavy imports to `execute`.
"""

import argparse
from collections.abc import Sequence

from oarlock import __version__
from oarlock.cli import bench, check, infer, run, show

_COMMANDS = (run, infer, show, check, bench)


def main(argv: Sequence[str] | None = None) -> int:
    """Carry out a command line, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="oarlock", description="Run PaddlePaddle programs without Paddle.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"oarlock {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands.add_parser)
    arguments = parser.parse_args(argv)
    status: int = arguments.execute(arguments)
    return status
