"""Run programs in fresh interpreters, on Oarlock or as plain Python."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from oarlock import alias

ROOT = Path(__file__).parents[1]
PYTHON = (sys.executable,)
OARLOCK = (sys.executable, "-m", "oarlock")
OARLOCK_RUN = (*OARLOCK, "run")
UNMEASURED = {"COVERAGE_PROCESS_CONFIG": "", "COVERAGE_PROCESS_START": ""}
"""Variables that spare a process, and its children, the cost of measuring coverage."""


def environment(**variables):
    return alias.without_shim(os.environ) | variables


def run(*command, cwd=None, stdin="", **variables):
    """Run `command` to its end with extra environment variables, capturing its output."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment(**variables),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


def output_of(*command, **options):
    """The standard output of a command that must succeed."""
    process = run(*command, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


def output_on_paddle(*arguments):
    """Like `output_of` for plain Python, without the cost of measuring Paddle's coverage."""
    return output_of(*PYTHON, *arguments, **UNMEASURED)


def write(path, source=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path
