import ast
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from check_runs import check, line, use_planted_paddle
from checking import planted_path
from processes import OARLOCK_RUN, PYTHON, ROOT, UNMEASURED, output_of, write

from oarlock import paddle
from oarlock.check.calls import Call
from oarlock.check.cases import parse
from oarlock.check.checker import Checker
from oarlock.check.judging.findings import Finding
from oarlock.check.outcome import Invalid, Outcome, Verdict
from oarlock.check.reproducers import harness, investigate, spelling
from oarlock.check.reproducers.script import Evidence, write_script
from oarlock.check.reproducers.shrinking import MAX_ATTEMPTS, shrink
from oarlock.check.settings import Settings

RUN_SCRIPTS = ROOT / "tests/check/run_scripts.py"


def scripts_in(folder):
    return {path.stem.rpartition("_")[0]: path for path in sorted(folder.iterdir())}


def results(interpreter, scripts, **variables):
    """The exit status and the output of each script."""
    found = output_of(*interpreter, RUN_SCRIPTS, *scripts.values(), **UNMEASURED, **variables)
    return dict(zip(scripts, map(tuple, json.loads(found)), strict=True))


def assert_all_pass(found):
    assert {name: output for name, (status, output) in found.items() if status} == {}


def test_each_kind_of_fault_gets_a_script_that_fails_until_it_is_fixed(
    tmp_path, monkeypatch, capsys
):
    use_planted_paddle(monkeypatch)
    parts = "list[" + 'Tensor([4, 3],"float32"),' * 5 + "]"
    lines = [
        *(line("tanh", shape) for shape in ([6, 5, 40], [30, 7])),
        *(line(name, [1]) for name in ("sin", "exp", "ceil", "floor", "sigmoid", "log")),
        line("amax", [0]),
        line("sum", [1], 0),
        line("concat", parts, "axis=1"),
        line("kthvalue", [3], 1),
        line("cholesky", [2, 2]),
    ]
    cases = write(tmp_path / "cases.txt", "\n".join(lines))
    folder = tmp_path / "scripts"

    options = ["--subject=paddle", "--workers=1", "--shrink=600", "--reproducers", folder]
    assert check(cases, *options) == 1

    summary = capsys.readouterr().out.partition(" causes:\n")[2]
    assert "paddle.tanh: output 0: wrong values (subject-wrong, 2 cases)" in summary
    assert f" {line('tanh', [1])}\n" in summary
    assert ' paddle.concat(list[Tensor([1],"float32"),Tensor([1],"float32"),], )\n' in summary
    scripts = scripts_in(folder)
    assert not any("oarlock." in path.read_text() for path in scripts.values())
    complaints = {
        "amax_subject_wrong": "values differ",
        "ceil_subject_wrong": "wrong count: got 2, expected 1",
        "cholesky_subject_wrong": "values differ",
        "concat_crash": "signal 11",
        "exp_subject_wrong": "wrong dtype: got float64, expected float32",
        "floor_subject_wrong": "values differ",
        "kthvalue_subject_wrong": "values differ",
        "log_error": "planted at step 17",
        "sigmoid_subject_wrong": "values differ",
        "sin_subject_wrong": "values differ",
        "sum_subject_wrong": "wrong shape: got [1], expected []",
        "tanh_subject_wrong": "1 of 1 values differ",
    }
    faulty = results(PYTHON, scripts, PYTHONPATH=planted_path())
    assert faulty.keys() == complaints.keys()
    for name, (status, output) in faulty.items():
        assert status == 1 and complaints[name] in output, output
    assert_all_pass(results(OARLOCK_RUN, scripts))


def test_hangs_slopes_and_accepted_mistakes_need_no_second_framework(tmp_path, monkeypatch):
    use_planted_paddle(monkeypatch)
    monkeypatch.chdir(tmp_path)
    options = ["--subject=paddle", "--against=float64", "--workers=1"]

    assert check("--case", line("sqrt", [2]), "--timeout=0.5", *options) == 1
    cases = ["--case", line("flip", [2], 0), "--case", line("sinh", [])]
    assert check(*cases, "--sweep=bad-args", *options) == 1

    scripts = scripts_in(tmp_path / "oarlock-reproducers")
    faulty = results(PYTHON, scripts, PYTHONPATH=planted_path())
    assert "no result after 0.5 s" in faulty["sqrt_timeout"][1]
    assert "should have raised" in faulty["flip_subject_wrong"][1]
    assert "1 of 1 values differ" in faulty["sinh_subject_wrong"][1]
    del scripts["sqrt_timeout"]  # whether a sound call meets that limit depends on the machine
    assert_all_pass(results(OARLOCK_RUN, scripts))


def test_a_crash_that_does_not_recur_gets_a_script_only_if_the_call_must_raise(monkeypatch):
    use_planted_paddle(monkeypatch)
    mistake = Outcome(line("matmul", [2], [3]), Verdict.CRASH, invalid=Invalid.PERHAPS)

    with Checker(Settings(subject="paddle", against="float64")) as checker:
        refused = investigate(checker, mistake, 1)
        accepted = investigate(checker, replace(mistake, case=line("matmul", [2], [2])), 1)
        monkeypatch.setattr(checker, "judge", lambda *_: 1 / 0)
        spoilt = investigate(checker, mistake, 1)

    assert "sys.exit(ACCEPTED)" in refused.script and refused.case == mistake.case
    assert (accepted.script, accepted.obstacle) == ("", "it did not happen again")
    assert "the checker itself failed with ZeroDivisionError" in spoilt.obstacle


def script_for(text, verdict=Verdict.ERROR, **settings):
    evidence = Evidence(Call.of(parse(text)), Finding(verdict, text))
    return write_script(evidence, Settings(subject="paddle", **settings))


def test_scripts_spell_every_kind_of_argument_and_mode_as_paddle_takes_it(tmp_path):
    x = 'Tensor([2, 3],"float32")'
    eager = [
        f"paddle.cast({x}, VarType(float64), )",
        f"paddle.Tensor.astype(x={x}, dtype=Dtype(bfloat16), )",
        f"paddle.Tensor.astype({x}, type(numpy.int32), )",
        f"paddle.Tensor.T({x}, )",
        f"paddle.Tensor.__getitem__({x}, tuple(Ellipsis,slice(None,2,1),), )",
        f"paddle.clip({x}, -math.inf, math.inf, )",
        f"paddle.reshape({x}, paddle.Size([3, 2]), )",
        "paddle.to_tensor(complex(1,math.inf), place=Place(cpu), )",
        'paddle.abs(Tensor([2, 3],"float32",strides=[1, 2]), )',
    ]
    in_graphs = [f"paddle.Tensor.__setitem__({x}, 0, 1.0, )", f"paddle.unbind({x}, )"]
    sources = [script_for(text) for text in eager]
    sources += [
        script_for(text, mode=mode) for text in in_graphs for mode in ("static", "compiled")
    ]
    scripts = {at: write(tmp_path / f"{at}.py", source) for at, source in enumerate(sources)}

    assert_all_pass(results(PYTHON, scripts))


def test_text_from_a_case_line_is_only_ever_a_literal():
    hostile = "'''\\'); raise SystemExit(7) # {x} 雪"
    case = f'paddle.lambda.if(Tensor([1],"float32"), "{hostile}", class=1, )'

    tree = ast.parse(script_for(case))

    [function] = [each for each in tree.body if getattr(each, "name", "") == "call"]
    [statement] = function.body
    assert statement.value.args[1].value == hostile
    assert not any(getattr(each, "id", "") == "SystemExit" for each in ast.walk(tree))


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("array", "max_length"),
    [
        (np.array([np.nan, -np.inf, -0.0, 0.1, 1e-45], "float32"), 80),
        (np.array([[1 + 2j, complex(np.nan, -0.0)]], "complex64"), 80),
        (np.array(2**63 - 1), 50),
        (np.zeros((0, 3), bool), 30),
        (np.full((999, 999), 0.3, "float16"), 50),
        (np.resize(RANDOM.random(97), (500, 500)), 3000),
        (RANDOM.random((30, 20)).T, 7000),
    ],
    ids=lambda each: getattr(each, "dtype", each),
)
def test_arrays_come_back_bit_for_bit_from_little_text(array, max_length):
    source = spelling.literal(array)

    copy = eval(source, {"np": np, "unpacked": harness.unpacked})

    assert (copy.shape, copy.dtype, copy.tobytes()) == (array.shape, array.dtype, array.tobytes())
    assert len(source) <= max_length


def test_a_finding_too_large_for_a_script_or_a_folder_that_cannot_be_made_is_still_listed(
    tmp_path, monkeypatch, capsys
):
    use_planted_paddle(monkeypatch)
    monkeypatch.setattr(spelling, "MAX_ARRAY_BYTES", 2000)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "oarlock-reproducers")
    cases = ["--case", line("log", [900]), "--case", line("sigmoid", [1])]

    assert check(*cases, "--subject=paddle", "--against=float64", "--shrink=0") == 1

    output = capsys.readouterr().out
    assert "MiB is too large for a script" in output
    assert "no script: cannot write oarlock-reproducers" in output


def shrunk(text, shows_fault, **options):
    return shrink(parse(text), shows_fault, lambda: True, **options).line


def test_shrinking_keeps_what_the_fault_needs_and_nothing_else():
    def shows_fault(case):
        shapes = [each.shape for each in case.tensors()]
        fits = len(shapes) == 2 and all(shapes) and shapes[0][-1] == shapes[1][0] >= 5
        return fits and "b" in case.kwargs

    found = shrunk(line("f", [64, 9, 100], [100, 33], "a=1", "b=2"), shows_fault)

    assert found == line("f", [5], [5], "b=2")


def test_cautious_shrinking_leaves_sizes_that_an_argument_may_fix():
    original = line("f", [4, 8], 6, [5, 8], "flag=True")

    assert shrunk(original, lambda _: True, cautious=True) == line(
        "f", [1, 1], 6, [5, 1], "flag=True"
    )


def test_shrinking_is_bounded():
    original, tried = parse(line("f", *([size] * 6 for size in range(9, 40)))), []

    assert shrink(original, tried.append, lambda: False) == original and not tried
    assert shrink(original, tried.append, lambda: True) == original
    assert len(set(tried)) == len(tried) == MAX_ATTEMPTS


# Scripts hold copies of the harness, so the tests above do not run the original.


def test_the_harness_gives_the_same_gradient_in_every_mode(tmp_path):
    program = """
        import numpy as np, paddle
        from oarlock.check.reproducers import harness

        harness.paddle = paddle
        tensors = [harness.Input(np.array([1.0, 3.0]), "float64", differentiable=True)]
        for mode in (harness.Eager, harness.Compiled, harness.Static):
            run = mode(lambda x: x * x, tensors, device="cpu").run({0: np.array([1.0, 10.0])})
            print(run.outputs[0].values, run.gradients[0].values)
        print(type(harness.var_type("float32")).__name__)
    """

    output = output_of(*PYTHON, write(tmp_path / "modes.py", program))

    assert output.splitlines() == ["[1. 9.] [ 2. 60.]"] * 3 + ["VarType"]


@pytest.fixture
def on_oarlock(monkeypatch):
    monkeypatch.setattr(harness, "paddle", paddle, raising=False)


def test_the_harness_differentiates_each_output_and_lays_inputs_out(on_oarlock, capsys):
    x = harness.Input(np.array([[1.0, 2.0], [3.0, 4.0]]), "float64", True, strides=(1, 2))
    subject = harness.Eager(lambda x: (x * 2, x * 3, harness.member(x, "ndim")), [x], squared=(1,))

    harness.run_every_way(subject)
    run = subject.run({1: 1.0})

    assert capsys.readouterr().out.count("backward") == 3
    assert run.gradients[0].values.tolist() == (9 * x.array).tolist()
    assert not run.inputs[0].is_contiguous()
    assert run.outputs[2].dtype == "int"
    assert harness.slope(run.gradients[0].values, np.array([[0, 1], [0, 0]])) == 18


def test_expectations_end_the_script_only_when_they_are_not_met(on_oarlock):
    raising, returning = harness.Eager(lambda: [][0], []), harness.Eager(lambda: 1, [])
    one, two = (harness.Array(np.array([value]), "float64") for value in (1.0, 2.0))

    harness.expect_exception(raising, "IndexError")
    harness.expect_same([one, one], 0.0)
    with harness.may_raise():
        raising.run()
    for unmet, complaint in [
        (lambda: harness.expect_exception(raising, "ValueError"), "got IndexError"),
        (lambda: harness.expect_exception(returning), "should have raised"),
        (lambda: harness.expect_same([one, one, two], 0.1), "1 of 1 values differ"),
    ]:
        with pytest.raises(SystemExit, match=complaint):
            unmet()


@pytest.mark.parametrize(("body", "status"), [(int, 0), (sys.exit, 1)])
def test_only_a_check_that_reaches_its_end_passes(body, status):
    assert harness.reproduce(body, seconds=600, memory_mib=4096) == status
