"""Whole runs of `oarlock check`: statuses, the journal, streaming and worker processes."""

import itertools
import json
import signal
import subprocess
import sys
import time
import types

import pytest
from checking import X, check, checking, planted_path, told
from processes import OARLOCK, environment

from oarlock.check.console import describe
from oarlock.check.jobs import read_jobs
from oarlock.check.journal import Journal
from oarlock.check.outcome import Invalid, Job, Outcome, Verdict
from oarlock.check.pool import LocalPool
from oarlock.check.run import run
from oarlock.check.settings import Settings, UsageError
from oarlock.cli import main

ALONE = ["check", "--subject", "paddle", "--against", "none", "--no-reproducers"]


@pytest.fixture(autouse=True)
def planted_paddle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", planted_path())


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def passing_pool(seen=None):
    def passed(job):
        if seen is not None:
            seen.append(job.text)
        return Outcome(job.text, Verdict.PASS)

    return LocalPool(types.SimpleNamespace(check=passed), workers=2)


def test_a_malformed_line_is_reported_with_its_place_and_the_run_goes_on(tmp_path, capsys):
    lines = ["# a comment", "paddle.assign(., 1)", "", f"paddle.cos({X})", f"paddle.cosh({X})"]
    (tmp_path / "cases.txt").write_bytes("\r\n".join(lines).encode() + b"\npaddle.\xff()")

    status = main([*ALONE, "cases.txt", "--jsonl", "run.jsonl"])

    printed, written = capsys.readouterr().out, records(tmp_path / "run.jsonl")
    assert status == 1
    assert "cases.txt:2:15: malformed" in printed and "cases.txt:4: crash: SIGSEGV" in printed
    assert "4 cases in" in printed and "3 findings" in printed
    verdicts = ["malformed", "crash", "not-compared", "malformed"]
    assert [each["verdict"] for each in written] == verdicts
    assert written[2]["case"] == lines[4]


def test_a_run_without_findings_has_status_0():
    assert main([*ALONE, "--case", f"paddle.cos({X})", "--case", "paddle.eye(2)", "--api=eye"]) == 0


@pytest.mark.parametrize("portable", ["0", "1"])
@pytest.mark.parametrize("fault", ["no interpreter", "no framework"])
def test_a_subject_that_cannot_start_is_bad_usage(tmp_path, monkeypatch, capsys, portable, fault):
    (tmp_path / "paddle.py").write_text("raise ImportError('libphi.so is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("OARLOCK_PORTABLE", portable)
    python = ["--python", str(tmp_path / "python")] if fault == "no interpreter" else []

    with pytest.raises(SystemExit) as stop:
        main([*ALONE, "--case", "paddle.eye(2)", *python])

    printed = capsys.readouterr().err
    assert stop.value.code == 2 and "cannot start paddle in" in printed
    assert ("No such file" if python else "libphi.so is missing") in printed


def test_the_subject_may_live_in_another_interpreter(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{planted_path()}" exec "{sys.executable}" "$@"')
    python.chmod(0o700)
    monkeypatch.delenv("PYTHONPATH")

    with checking(subject="paddle", python=str(python), against="none") as checker:
        assert checker.identities["subject"].version == "0.planted"


def test_workers_that_are_not_forked_survive_a_crash_too(monkeypatch):
    monkeypatch.setenv("OARLOCK_PORTABLE", "1")
    with checking(subject="paddle", against="none") as checker:
        assert told(check(checker, f"acos({X})")) == "crash: exit status 3 in forward"
        assert check(checker, f"is_tensor({X})").verdict is Verdict.NOT_COMPARED


def test_a_killed_run_resumes_without_losing_or_repeating_a_case(tmp_path):
    lines = [f"paddle.eye({size})" for size in range(40)]
    lines[20] = f"paddle.sqrt({X})"  # hangs, so the kill comes midway
    (tmp_path / "cases.txt").write_text("\n".join(lines))
    journal = tmp_path / "run.jsonl"
    command = [*ALONE, "cases.txt", "--jsonl", "run.jsonl", "--resume", "--workers", "2"]
    with subprocess.Popen([*OARLOCK, *command, "--timeout", "600"], env=environment()) as process:
        while process.poll() is None and not (journal.exists() and len(records(journal)) == 20):
            time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    before = journal.read_bytes()
    journal.write_bytes(before + b'{"case": "paddle.sq')

    assert main([*command, "--timeout", "3"]) == 1

    assert journal.read_bytes().startswith(before)
    assert [each["case"] for each in records(journal)] == lines
    assert records(journal)[20]["verdict"] == "timeout"


def test_resuming_runs_only_the_rest_and_remembers_earlier_findings():
    jobs, seen = [Job("a"), Job("b")], []
    with Journal("run.jsonl", Settings(), resume=False) as journal:
        journal.add(Outcome("a", Verdict.CRASH))

    with Journal("run.jsonl", Settings(), resume=True) as journal:
        assert run(jobs, passing_pool(seen), [], journal)

    assert seen == ["b"]


@pytest.mark.parametrize(
    ("settings", "texts", "extra", "message"),
    [
        (Settings(seed=1), "ab", b"", "seed 0, and this run checks .* seed 1"),
        (Settings(exceptions=True), "ab", b"", "this run checks .* exception classes too"),
        (Settings(), "ba", b"", "run.jsonl:1 is about another case"),
        (Settings(), "", b"", "run.jsonl:1 is about another case"),
        (Settings(), "ab", b"[1]\n", "run.jsonl:2 is not a record"),
    ],
)
def test_the_journal_of_another_run_is_refused_and_kept(tmp_path, settings, texts, extra, message):
    path = tmp_path / "run.jsonl"
    with Journal("run.jsonl", Settings(), resume=False) as journal:
        journal.add(Outcome("a", Verdict.PASS))
    path.write_bytes(before := path.read_bytes() + extra)

    with Journal("run.jsonl", settings, True) as journal, pytest.raises(UsageError, match=message):
        run(map(Job, texts), passing_pool(), [], journal)

    assert path.read_bytes() == before


def test_files_that_cannot_be_opened_are_bad_usage():
    with pytest.raises(UsageError, match="cannot write absent/run.jsonl"):
        Journal("absent/run.jsonl", Settings(), resume=False)
    with pytest.raises(UsageError, match="cannot read absent.txt"):
        next(read_jobs(["absent.txt"]))


def test_an_endless_stream_is_checked_in_order_with_a_bounded_lead():
    numbers = itertools.count()
    outcomes = passing_pool().run(Job(str(number)) for number in numbers)

    first = [int(each.case) for each in itertools.islice(outcomes, 6000)]
    outcomes.close()

    assert first == list(range(6000))
    assert next(numbers) <= 6000 + 2048


def test_derived_cases_follow_their_line_and_say_whether_they_must_raise():
    line = f"paddle.sum({X}, 1, )"

    written, *derived, malformed = read_jobs([], [line, "paddle.sum("], sweeps=["bad-args"])

    assert (written.text, malformed.text) == (line, "paddle.sum(")
    assert {(each.sweep, each.origin) for each in derived} == {("bad-args", line)}
    assert Invalid.SURELY in {each.invalid for each in derived}


def test_text_from_a_case_cannot_drive_the_terminal():
    outcome = Outcome("\x1b[2J" + "x" * 500, Verdict.DESIGN_DIFFERENCE, cause="why", detail="a\nb")

    head, case = describe(outcome).split("\n")

    assert head == "design-difference: a\\nb; why"
    assert case.strip().startswith("\\x1b[2Jxxx") and case.endswith("...")
