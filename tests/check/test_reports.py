import contextlib
import gc
import sys
from xml.etree import ElementTree

import pytest
from check_runs import check, line, use_planted_paddle
from processes import write

from oarlock.check.outcome import Job, Outcome, Verdict
from oarlock.check.reports import groups, triage
from oarlock.check.reports.groups import Tally
from oarlock.check.reports.junit import JUnit
from oarlock.check.reports.page import Page
from oarlock.check.reports.result_lists import ResultLists
from oarlock.check.reproducers import Reproduction
from oarlock.check.settings import Settings


def outcome(name, shape, verdict=Verdict.CRASH, cause="dies", **fields):
    return Outcome(line(name, shape), verdict, f"paddle.{name}", cause, **fields)


def test_a_run_writes_every_report_and_a_resumed_one_writes_them_whole(tmp_path, monkeypatch):
    use_planted_paddle(monkeypatch)
    monkeypatch.chdir(tmp_path)
    cases = write(tmp_path / "cases.txt", f"{line('log', [2])}\npaddle.oops(\n")
    options = [cases, "--subject=paddle", "--against=float64", "--jsonl=out.jsonl"]
    assert check(*options, "--no-reproducers") == 1
    assert not (tmp_path / "oarlock-reproducers").exists()
    write(cases, cases.read_text() + line("cosh", [2]))

    assert check(*options, "--resume", "--junit=new/out.xml", "--html=new/out.html") == 1

    tests = ElementTree.parse("new/out.xml").findall(".//testcase")
    assert [[each.get("type") for each in test] for test in tests] == [["error"], ["malformed"], []]
    assert "return paddle.log(x)" in (tmp_path / "new/out.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--html", "cases.txt"], "--html would overwrite the cases in cases.txt"),
        (["--jsonl", "./cases.txt"], "--jsonl would overwrite the cases"),
        (["--junit", "out", "--html", "./out"], "--html would overwrite the file of --junit"),
        (["--junit", "."], "it is not a regular file"),
        (["--html", "cases.txt/out.html"], "cannot write"),
        (["--reproducers", "cases.txt"], "cannot write cases.txt"),
        (["--reproducers", "out", "--no-reproducers"], "exclude each other"),
        (["--atol", "-1"], "must be a number, 0 or more"),
        (["--rtol", "nan"], "must be a number, 0 or more"),
    ],
)
def test_outputs_that_cannot_be_written_are_refused_first(
    options, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    cases = write(tmp_path / "cases.txt", line("abs", [2]))

    assert check("cases.txt", *options) == 2

    output = capsys.readouterr()
    assert message in output.err and not output.out
    assert list(tmp_path.iterdir()) == [cases] and cases.read_text() == line("abs", [2])


def test_junit_counts_each_verdict_and_holds_any_text(tmp_path):
    text = "</failure>]]><&\"'\n\x00\udc80\uffff雪"
    with contextlib.closing(JUnit(str(tmp_path / "out.xml"), Settings())) as report:
        for verdict in Verdict:
            report.add(Outcome(text, verdict, text, text, text, "cases.txt", 7))
        report.finish()

    [suite] = ElementTree.parse(tmp_path / "out.xml").getroot()

    counts = {name: int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")}
    assert counts == {"tests": 13, "failures": 2, "errors": 4, "skipped": 4}
    skipped = {each.get("type") for each in suite.findall("*/skipped")}
    assert skipped == {"reference-wrong", "invalid-case", "unsupported", "not-compared"}
    assert {each.get("name") for each in suite} == {"</failure>]]><&\"'\n\\x00\\udc80\\uffff雪"}


def test_a_group_is_shown_by_its_smallest_ordinary_case():
    tally = Tally()
    for each in [
        outcome("abs", [9, 9]),
        outcome("abs", [2, 3]),
        outcome("abs", [0]),
        outcome("abs", [1], invalid="perhaps"),
        outcome("abs", [1], Verdict.PASS),
        outcome("abs", [4], Verdict.ERROR),
        outcome("exp", [5]),
    ]:
        tally.add(each)

    assert [(group.case, group.count) for group in tally.groups()] == [
        (line("abs", [2, 3]), 4),
        (line("exp", [5]), 1),
        (line("abs", [4]), 1),
    ]


def test_whatever_is_past_a_limit_is_still_counted(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(groups, "MAX_APIS", 2)
    monkeypatch.setattr(groups, "MAX_GROUPS", 4)
    monkeypatch.setattr(triage, "MAX_LISTED", 3)
    monkeypatch.setattr(triage, "MAX_SCRIPTS", 2)
    tally = Tally()
    scripts = triage.Scripts(
        lambda found, _: Reproduction(found.case, "", "pass"), Settings(), str(tmp_path), 1
    )
    sink = triage.Triage(tally, scripts)

    for number in range(6):
        sink.add(outcome(f"f{number}", [1], cause="\x1b[2J"))
    sink.finish()

    output = capsys.readouterr().out
    assert "no script: a run writes at most 2" in output and "\x1b" not in output
    assert "and 1 more" in output and "and 2 findings past the limit" in output
    assert len(list(tmp_path.iterdir())) == 2
    assert tally.by_api[groups.OTHER_APIS] == {Verdict.CRASH: 4}


def test_memory_does_not_grow_with_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "MAX_APIS", 50)
    monkeypatch.setattr(groups, "MAX_GROUPS", 50)
    tally, verdicts, blocks = Tally(), list(Verdict), []
    junit, lists = JUnit(str(tmp_path / "out.xml"), Settings()), ResultLists(str(tmp_path))
    page = Page(str(tmp_path / "out.html"), tally, Settings(), {})
    jobs = lists.unchecked(Job(f"paddle.f{number}()") for number in range(6000))

    with contextlib.closing(junit), contextlib.closing(lists):
        for number, job in enumerate(jobs):
            for sink in (tally, junit, lists, page):
                sink.add(Outcome(job.text, verdicts[number % 13], job.text, job.text, job.text))
            if number in (999, 5999):
                gc.collect()
                blocks.append(sys.getallocatedblocks())

    assert blocks[1] - blocks[0] < 1000  # keeping one object for each case would make it 5,000
