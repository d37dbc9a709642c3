"""Start the checker on sound frameworks, or on one with planted faults."""

import contextlib
import os
from pathlib import Path

import pytest

from oarlock.check.checker import Checker
from oarlock.check.outcome import Invalid, Job
from oarlock.check.settings import Settings

PLANTED = Path(__file__).parent / "check" / "planted"
X = 'Tensor([3, 5],"float32")'
X64 = 'Tensor([3, 5],"float64")'


def planted_path():
    """A PYTHONPATH on which `import paddle` finds the planted faults."""
    return os.pathsep.join(filter(None, [str(PLANTED), os.environ.get("PYTHONPATH")]))


@contextlib.contextmanager
def checking(planted=False, **settings):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        if planted:
            patch.setenv("PYTHONPATH", planted_path())
        checker = stack.enter_context(Checker(Settings(**settings)))
        patch.undo()
        yield checker


def check(checker, call, invalid=Invalid.NO):
    """The outcome of a case line, given without its `paddle.`."""
    return checker.check(Job(f"paddle.{call}", invalid=invalid))


def told(outcome):
    return f"{outcome.verdict}: {outcome.cause}"
