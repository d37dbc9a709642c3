"""Oarlock gives what Paddle gives on the case lines that ship."""

import json
import re

from processes import OARLOCK, UNMEASURED, run

# The only excuse for a line that does not run is that its API is still missing.
MISSING = re.compile(r"forward: no paddle\.[\w.]+")
COMPARED = {"pass", "rounding", "design-difference", "reference-wrong"}


def test_oarlock_agrees_with_paddle(tmp_path):
    journal = tmp_path / "run.jsonl"
    options = ["--against", "paddle", "--no-reproducers", "--workers", "1", "--jsonl", journal]

    process = run(*OARLOCK, "check", *options, **UNMEASURED)

    assert process.returncode == 0, process.stdout + process.stderr
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    others = [each for each in records if each["verdict"] not in COMPARED]
    assert [
        each
        for each in others
        if not (MISSING.fullmatch(each["cause"]) or each["cause"] == "the values are random")
    ] == []
    assert len(records) - len(others) > 1000
