"""`oarlock bench --baseline`, on made-up times."""

import json
from pathlib import Path

import numpy as np
import pytest
from synthetic_timings import fail

EXP = 'paddle.exp(Tensor([2],"float32"), )'
TANH = 'paddle.tanh(Tensor([2],"float32"), )'
VERSION_1 = Path(__file__).with_name("version_1.json").read_text()  # EXP forward, in about 3 µs
BUILD, FILE = "--phase forward --baseline old/python", "--phase forward --baseline old.json"


@pytest.fixture(autouse=True)
def saved(tmp_path):
    (file := tmp_path / "old.json").write_text(VERSION_1)
    return file


def noisy(pretend, slowdown, seed):
    """Processes that differ by 3%, on a machine whose speed halves now and then."""
    offsets = np.exp(np.random.default_rng(seed).normal(0, 0.03, (33, 2)))

    def seconds(contender, request):
        process, is_subject = len(crews.started), contender.build.label != "baseline"
        machine = 2 if process % 3 == 0 else 1
        return 3e-6 * machine * offsets[process, int(is_subject)] * (slowdown if is_subject else 1)

    crews = pretend(seconds)
    return crews


@pytest.mark.parametrize(("slowdown", "flagged"), [(1.1, range(19, 21)), (1.0, range(1))])
def test_a_tenth_slower_is_told_from_noise(pretend, bench, slowdown, flagged):
    statuses = []
    for seed in range(20):
        noisy(pretend, slowdown, seed)
        statuses.append(bench([EXP], BUILD).status)

    assert statuses.count(1) in flagged


def test_an_unclear_row_gets_more_processes_and_then_stays_undecided(pretend, bench):
    crews = pretend(
        lambda c, _: 1.0 if c.build.label == "baseline" else (0.5, 2)[len(crews.started) % 2]
    )

    run = bench([EXP], BUILD)

    assert (run.status, run.rows[0]["verdict"], len(crews.started)) == (0, "undecided", 32)


@pytest.mark.parametrize(
    ("seconds", "pace", "options", "verdict"),
    [
        (3.0e-6, 1e-4, "", "same"),
        (3.3e-6, 1e-4, "", "slower"),
        (3.3e-6, 1e-4, "--tolerance 15%", "same"),
        (2.0e-6, 1e-4, "", "faster"),
        (6.0e-6, 2e-4, "", "undecided"),
    ],
)
def test_a_file_of_version_1_is_a_baseline(pretend, bench, seconds, pace, options, verdict):
    pretend(lambda *_: seconds, pace=pace)

    run = bench([EXP, TANH], f"{FILE} {options} --plot change.svg")

    assert [row["verdict"] for row in run.rows] == [verdict, None]
    assert run.status == (verdict == "slower")
    assert "not compared" in run.text and "saved on another machine" in run.text
    assert "oarlock over the baseline" in Path("change.svg").read_text()


def test_results_serve_as_a_baseline_at_the_settings_they_were_timed_at(pretend, bench, saved):
    pretend(lambda contender, _: 4.0 if contender.setting == "default" else 1.0)
    bench([EXP], "--subject paddle --against torch").file.replace(saved)

    again, untuned = (bench([EXP], f"{FILE} --subject paddle {o}") for o in ("", "--no-tune"))

    assert (again.status, again.rows[0]["change"]["value"]) == (0, 1)
    assert untuned.status == 2


@pytest.mark.parametrize("baseline", [BUILD, FILE])
def test_a_call_that_no_longer_runs_is_a_regression(pretend, bench, baseline):
    pretend(
        lambda *_: 3e-6, lambda c, _: None if c.build.label == "baseline" else fail("unsupported")
    )

    run = bench([EXP], baseline)

    assert (run.status, run.rows[0]["verdict"]) == (1, "broken")


def test_a_baseline_of_other_cases_does_not_pass(pretend, bench):
    pretend(lambda *_: 3e-6)

    run = bench([TANH], FILE)

    assert run.status == 1
    assert "Nothing could be compared" in run.text


def changed(**fields):
    return json.dumps(json.loads(VERSION_1) | fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1[:200], "is no baseline"),
        ("[" * 100_000, "is no baseline"),
        ("[]", "is no baseline"),
        ("{}", "it lacks 'format'"),
        (changed(format="other"), "its format is not oarlock-bench"),
        (changed(version=2), "it has version 2, and this reads 1"),
        (changed(rows=[]), "it holds no times"),
        (VERSION_1.replace("2.98e-06", "NaN"), "a time must be a positive number"),
        (VERSION_1.replace('"oarlock"', '"paddle"'), "the baseline timed 'paddle'"),
    ],
    ids=range(9),
)
def test_a_damaged_or_foreign_file_is_refused(bench, saved, text, message):
    saved.write_text(text)

    run = bench([EXP], FILE)

    assert run.status == 2
    assert message in run.text
