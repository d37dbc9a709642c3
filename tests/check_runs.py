"""Run `oarlock check` in this process, as a user would from a shell."""

import json

from checking import planted_path

from oarlock.cli import main


def check(*arguments):
    """The exit status."""
    try:
        return main(["check", *map(str, arguments)])
    except SystemExit as end:
        return end.code


def line(name, *arguments):
    """A case line, in which a list of sizes stands for a float32 tensor."""
    texts = [f'Tensor({a},"float32")' if isinstance(a, list) else str(a) for a in arguments]
    return f"paddle.{name}({''.join(f'{text}, ' for text in texts)})"


def records(path):
    return [json.loads(text) for text in path.read_text().splitlines()]


def use_planted_paddle(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", planted_path())
    leave_workers_unmeasured(monkeypatch)


def leave_workers_unmeasured(monkeypatch):
    """A framework takes twice as long to start while coverage is measured."""
    monkeypatch.setenv("COVERAGE_PROCESS_CONFIG", "")
    monkeypatch.setenv("COVERAGE_PROCESS_START", "")
