"""Design differences: what a user's rule excuses, and what is wrong with a bad one."""

import pytest

from oarlock.check.calls import Call
from oarlock.check.cases import parse
from oarlock.check.judging.findings import Finding
from oarlock.check.judging.rules import Rules
from oarlock.check.outcome import Verdict
from oarlock.check.settings import Settings, UsageError

CALL = Call.of(parse('paddle.Tensor.tile(Tensor([3],"float32"), list[2,], )'))
WRONG = Finding(
    Verdict.SUBJECT_WRONG, "cause", "", "values", "output 0", "float32", "float64", error=1e-3
)
RULE = '[[rule]]\nreason = "on purpose"\napi = "tile"\naspect = "values|dtype"\n'


def judged(folder, text, finding=WRONG):
    file = folder / "rules.toml"
    file.write_bytes(text.encode())
    (result,) = Rules(Settings(rules=(str(file),))).applied([finding], CALL)
    return result


@pytest.mark.parametrize(
    ("field", "fitting", "other"),
    [
        ("subject", '"oarlock"', '"paddle"'),
        ("against", '"torch|paddle"', '"float64"'),
        ("involves", '"torch"', '"paddle"'),
        ("part", '"output .*"', '"output"'),
        ("dtype", '"float32"', '"float64"'),
        ("got", '"{input}"', '"int32"'),
        ("expected", '"float64"', '"{input}"'),
        ("case", "'list\\[2'", '"tuple"'),
        ("arguments", "{ repeat_times = 'list.2,.' }", '{ repeat_times = "None" }'),
        ("circumstance", '"overflow|"', '"overflow"'),
        ("tolerance", "1e-2", "1e-4"),
    ],
)
def test_a_rule_excuses_only_what_each_field_describes(tmp_path, field, fitting, other):
    excused = judged(tmp_path, f"{RULE}{field} = {fitting}")

    assert (excused.verdict, excused.cause) == (Verdict.DESIGN_DIFFERENCE, "on purpose")
    assert judged(tmp_path, f"{RULE}{field} = {other}") == WRONG


def test_a_rule_names_a_whole_function_and_an_aspect(tmp_path):
    assert judged(tmp_path, RULE.replace('"tile"', '"ile"')) == WRONG
    assert judged(tmp_path, RULE.replace("values|", "")) == WRONG


def test_no_rule_excuses_a_crash(tmp_path):
    crash = Finding(Verdict.CRASH, "SIGSEGV in forward")

    assert judged(tmp_path, RULE, crash) == crash


def test_rules_saved_on_windows_read_the_same(tmp_path):
    assert judged(tmp_path, "\ufeff" + RULE.replace("\n", "\r\n")).cause == "on purpose"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule", "cannot read the rules in"),
        ("rules = 1", "must hold only"),
        (RULE + 'apis = "x"', "rule 1: `apis` is none of reason, api"),
        (RULE + '[[rule]]\napi = "x"', "rule 2: `reason` is missing"),
        (RULE + 'arguments = "x"', "`arguments` must be a table"),
        (RULE + 'tolerance = "x"', "`tolerance` must be a number"),
        (RULE + "part = 0", "`part` must be a string, but is 0"),
        (RULE + 'part = "("', "rule 1: missing \\)"),
        (RULE.replace("tile", "(?x)tile"), "rule 1: global flags"),
        (RULE.replace("dtype", "crash"), "`aspect` must be among"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        judged(tmp_path, text)
