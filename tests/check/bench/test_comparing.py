"""`oarlock bench` against peers, on made-up times."""

import itertools
import xml.etree.ElementTree as ET

import pytest
from synthetic_timings import fail, result

from oarlock.check.bench import agreement
from oarlock.check.bench.contenders import Build
from oarlock.check.bench.run import compare
from oarlock.check.bench.session import Plan
from oarlock.check.bench.workloads import CaseWorkload
from oarlock.check.cases import parse

EXP = 'paddle.exp(Tensor([2],"float32"), )'
TANH = 'paddle.tanh(Tensor([2],"float32"), )'
SVG = "{http://www.w3.org/2000/svg}"


def by_build(**seconds):
    return lambda contender, request: seconds[contender.build.label]


def test_each_row_is_held_against_its_own_fastest_peer(pretend, bench):
    times = {
        "paddle.exp": {"oarlock": 1e-6, "paddle": 2e-6, "torch": 9e-6},
        "paddle.tanh": {"oarlock": 1e-3, "paddle": 2.0, "torch": 8e-3},
    }
    pretend(lambda contender, request: times[request["api"]][contender.build.label])

    run = bench([EXP, TANH, EXP], "--phase forward")

    assert run.status == 0
    assert [row["fastest_peer"] for row in run.rows] == ["paddle", "torch"]
    assert [row["speed_up"]["value"] for row in run.rows] == pytest.approx([2, 8])
    assert run.geometric_means["forward"]["value"] == pytest.approx(4)
    assert f"forward 1.00 ms 2.00 s 8.00 ms 8.00x (8.00 to 8.00) {TANH}" in " ".join(
        run.text.split()
    )


def test_a_peer_counts_at_its_best_setting_and_hopeless_ones_are_dropped(pretend, bench):
    crews = pretend(lambda contender, _: 1.0 if contender.setting == "serial, heap" else 4.0)

    run = bench([EXP], "--against torch --phase forward --processes 3 --settings")

    torch = run.rows[0]["times"]["torch"]
    assert (torch["setting"], run.rows[0]["speed_up"]["value"]) == ("serial, heap", 0.25)
    assert [len(crew) for crew in crews.started] == [4, 2, 2]
    assert "threads, heap" in run.text


def test_a_brief_plan_times_a_hopeless_peer_once(pretend):
    crews = pretend(by_build(oarlock=1.0, paddle=8.0, torch=2.0))
    builds = [Build(name, name) for name in ("oarlock", "paddle", "torch")]

    results = compare(Plan(builds, brief=True), [CaseWorkload(parse(EXP), ["forward"])], 3)

    (row,), first = results.rows, crews.started[0]
    assert {each.setting for each in first[1:]} == {"threads, heap", "serial, heap"}
    assert [len(crew) for crew in crews.started] == [5, 3, 3]
    speed_ups = [row.speed_up(labels).value for labels in (results.peers, ["paddle"])]
    assert speed_ups == pytest.approx([2, 8])


def test_inherited_tuning_is_dropped_unless_asked_for(pretend, bench, monkeypatch):
    monkeypatch.setenv("MKL_NUM_THREADS", "1")
    crews = pretend(lambda *_: 1.0)

    bench([EXP], "--processes 1")
    bench([EXP], "--processes 1 --no-tune")

    tuned, untouched = ([each.target() for each in crew] for crew in crews.started)
    assert all(("MKL_NUM_THREADS", None) in target.variables for target in tuned)
    assert [(target.variables, target.threads) for target in untouched] == [((), None)] * 3


def test_rounds_alternate_and_the_best_counts(pretend, bench):
    clock = itertools.cycle([5.0, 5.0, 2.0, 1.0])
    crews = pretend(lambda *_: next(clock))

    run = bench([EXP], "--against oarlock --phase forward --processes 1 --rounds 2")

    order = [each.build.label for each in crews.timed]
    assert order == ["oarlock", "oarlock 2", "oarlock 2", "oarlock"]
    assert run.rows[0]["speed_up"] == {"value": 2, "low": None, "high": None}


def test_backward_is_left_out_where_there_is_no_gradient(pretend, bench):
    pretend(lambda *_: 1.0, lambda _, r: {"absent": r["backward"] and r["api"] == "paddle.tanh"})

    run = bench([EXP, TANH, 'paddle.abs(Tensor([2],"int32"))'])

    assert [row["phase"] for row in run.rows] == ["forward", "backward", "forward", "forward"]


@pytest.mark.parametrize(("odd_one", "status"), [("oarlock", 1), ("torch", 0)])
def test_a_build_with_other_results_gets_no_ratio(pretend, bench, odd_one, status):
    pretend(
        by_build(oarlock=1.0, paddle=3.0, torch=2.0),
        lambda contender, _: {"results": [result(2 if contender.build.label == odd_one else 1)]},
    )

    run = bench([EXP], "--phase forward")

    assert run.status == status
    assert run.rows[0]["fastest_peer"] == (None if status else "paddle")
    assert "torch, forward: differs: result 0 has other values" in run.text


@pytest.mark.parametrize(
    ("ours", "theirs", "by_value", "agree"),
    [
        ([result(1, 100)], [result(1.01, 100)], True, True),
        ([result(1, 100)], [result(1, 101)], True, False),
        ([result(1, 100, dtype="bfloat16")], [result(1, 101)], True, True),
        ([result(float("nan"))], [result(1)], True, False),
        ([result(1)], [result(2)], False, True),
        ([result(1)], [result(1, 1)], False, False),
        ([], [result(1)], False, False),
        ([None], [result(1)], True, True),
    ],
)
def test_agreement_allows_rounding_and_randomness_only(ours, theirs, by_value, agree):
    found = agreement.difference({"results": ours}, {"results": theirs}, by_value)

    assert (found is None) == agree


@pytest.mark.parametrize(
    ("who", "kind", "status"),
    [
        ({"oarlock"}, "error", 1),
        ({"oarlock"}, "unsupported", 0),
        ({"oarlock", "paddle", "torch"}, "error", 0),
        ({"oarlock", "paddle", "torch"}, "crash", 1),
        ({"paddle"}, "crash", 0),
    ],
)
def test_only_the_subjects_own_failures_are_findings(pretend, bench, who, kind, status):
    def stage(contender, request):
        if contender.build.label in who and request["api"] == "paddle.exp":
            fail(kind)

    pretend(lambda *_: 1.0, stage)

    run = bench([EXP, TANH])

    assert run.status == status
    assert run.text.count(f": {kind}: made up") == len(who)
    assert run.rows[-1]["speed_up"]["value"] == 1


def test_a_call_that_dies_when_repeated_is_a_finding(pretend, bench):
    pretend(lambda contender, _: fail("crash") if contender.build.label == "oarlock" else 1.0)

    run = bench([EXP], "--phase forward")

    assert (run.status, run.rows[0]["times"]["oarlock"]["problem"]["kind"]) == (1, "crash")


def test_a_run_that_timed_nothing_does_not_pass(pretend, bench):
    pretend(lambda *_: 1.0)

    run = bench(['paddle.exp(Tensor([99999, 99999, 99999],"float32"))'])

    assert (run.status, run.text.splitlines()[-1]) == (1, "Nothing could be timed.")


def test_a_malformed_line_is_a_finding_and_the_rest_are_timed(pretend, bench, tmp_path):
    pretend(lambda *_: 1.0)
    (tmp_path / "cases.txt").write_bytes(f"\ufeff{EXP}\r\n\r\npaddle.exp(]\r\n".encode())

    run = bench([], "cases.txt")

    assert (run.status, len(run.rows)) == (1, 2)
    assert "malformed: cases.txt:3:12:" in run.text


def test_plot_puts_gains_right_of_losses_and_keeps_text_as_text(pretend, bench):
    marked = 'paddle.exp(Tensor([2],"float32"), name="</text><script>&", )'
    times = {"paddle.exp": 0.5, "paddle.tanh": 4.0}
    pretend(lambda c, request: times[request["api"]] if c.build.label == "oarlock" else 1.0)

    bench([marked, TANH], "--phase forward --plot ratios.svg")

    rows = ET.parse("ratios.svg").findall(f"{SVG}g")
    assert [row.findtext(f"{SVG}title") for row in rows] == [marked, TANH, "geometric mean"]
    gain, loss, mean = (row.find(f"{SVG}circle").attrib for row in rows)
    assert float(loss["cx"]) < float(mean["cx"]) < float(gain["cx"])
    assert gain["fill"] != loss["fill"] == mean["fill"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--against jax", "--against takes oarlock, paddle, torch or none"),
        ("--api nothing", "no case matches"),
        ("--plot a.png", "needs a name in .svg"),
        ("--plot a.svg --against none", "needs something to compare with"),
        ("--plot missing/a.svg", "cannot write"),
        ("cases.txt --json cases.txt", "would overwrite the cases"),
        ("--python .", "neither an interpreter nor the package oarlock"),
        ("--baseline old --processes 1", "2 processes or more"),
        ("--baseline old --tolerance much", "must be a positive percentage"),
        ("--tolerance 5", "--tolerance needs --baseline"),
        ("--scaling --rounds 5", "--rounds has no effect"),
    ],
)
def test_bad_usage_is_refused_before_anything_starts(pretend, bench, options, message):
    crews = pretend(lambda *_: 1.0)

    run = bench([EXP], options)

    assert (run.status, crews.started) == (2, [])
    assert message in run.text
