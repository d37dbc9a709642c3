"""Each planted fault gets its verdict, and the same lines on a sound subject get none."""

import pytest
from checking import PLANTED, X64, X, check, checking, told

from oarlock.check.outcome import Invalid, Verdict

FRESH_MEMORY = "changes with the contents of freshly allocated memory"
TIES = 'Tensor([4],"float64",values=list[0.0,])'
DECOMPOSITIONS = ("eig", "eigvals", "eigh", "qr")
FAULTS = {
    f"tanh({X})": "subject-wrong: output 0: wrong values",
    f"tanh({X64})": "subject-wrong: output 0: wrong values",
    'tanh(Tensor([],"float32"))': "subject-wrong: output 0: wrong values",
    f"argmax({X})": "subject-wrong: output 0: wrong values",
    f"argsort({X})": "subject-wrong: output 0: not a valid answer",
    f"exp({X})": "subject-wrong: output 0: wrong dtype",
    f"sum({X}, 1)": "subject-wrong: output 0: wrong shape",
    f"ceil({X})": "subject-wrong: wrong number of outputs",
    f"sin({X})": "subject-wrong: gradient of x: wrong values",
    'sin(Tensor([3],"complex64"))': "subject-wrong: gradient of x: wrong values",
    f"norm({TIES})": "subject-wrong: gradient of x: not finite at a corner",
    f"square({X})": "subject-wrong: gradient of x: missing",
    f"sigmoid({X})": "subject-wrong: output 0: changes when no gradient is recorded",
    f"floor({X})": "subject-wrong: input x: left with other values",
    f"abs({X})": f"subject-wrong: output 0: {FRESH_MEMORY}",
    'abs(Tensor([70001],"float32"))': f"subject-wrong: output 0: {FRESH_MEMORY}",
    f"neg({X})": "subject-wrong: output 0: changes from run to run, as uninitialised memory would",
    f"log({X})": "error: forward: RuntimeError: planted at step N",
    f"log2({X})": "error: backward: RuntimeError: planted at step N",
    f"log10({X})": "error: forward: RuntimeError: planted at step N",
    f"rsqrt({X})": "error: forward: out of memory",
    f"log1p({X})": "unsupported: forward: no kernel",
    f"cos({X})": "crash: SIGSEGV in forward",
    f"acos({X})": "crash: exit status 3 in forward",
    f"unbind({X})": "crash: SIGSEGV in backward from one output alone",
    'cumsum(Tensor([400],"float32"), 0)': "rounding: output 0: rounding errors",
    f"scale({X64}, 0.1)": "rounding: output 0: a scalar argument is rounded to float32",
}


@pytest.fixture(scope="module")
def faulty():
    with checking(planted=True, subject="paddle", memory=512) as checker:
        yield checker


@pytest.fixture(scope="module")
def sound():
    with checking(memory=512) as checker:
        yield checker


@pytest.fixture(scope="module")
def faulty_reference():
    with checking(planted=True, against="paddle", exceptions=True) as checker:
        yield checker


@pytest.mark.parametrize(("call", "verdict"), FAULTS.items())
def test_a_planted_fault_gets_its_verdict(faulty, call, verdict):
    assert told(check(faulty, call)) == verdict


def test_a_sound_subject_passes_the_same_lines(sound):
    assert {call: check(sound, call).verdict for call in FAULTS} == dict.fromkeys(FAULTS, "pass")


def test_each_worker_says_what_it_imported(faulty, sound):
    assert str(faulty.identities["subject"]) == f"paddle 0.planted from {PLANTED.resolve()}"
    assert [each.framework for each in sound.identities.values()] == ["oarlock", "torch"]


def test_a_crash_costs_one_case_and_keeps_the_last_words(faulty):
    assert check(faulty, f"acos({X})").detail == "exit status 3 in forward: giving up"
    assert check(faulty, f"atan({X})").verdict is Verdict.PASS


def test_a_crash_that_an_earlier_case_caused_says_so(faulty):
    assert check(faulty, f"asin({X})").verdict is Verdict.PASS

    outcome = check(faulty, f"atan({X})")

    assert outcome.verdict is Verdict.CRASH
    assert "an earlier case may have corrupted memory" in outcome.cause


def test_memory_that_earlier_cases_leaked_is_not_held_against_a_case(faulty):
    assert {check(faulty, f"erf({X})").verdict for _ in range(7)} == {Verdict.PASS}


def test_a_hang_costs_one_case():
    with checking(planted=True, subject="paddle", against="none", timeout=3) as checker:
        assert told(check(checker, f"sqrt({X})")) == "timeout: too slow in forward"
        assert told(check(checker, f"is_tensor({X})")) == "not-compared: there is no reference"


def test_a_design_difference_is_no_finding_but_hides_none(sound, faulty):
    call = 'cumprod(Tensor([5],"int32"), 0)'

    excused = check(sound, call)

    assert excused.verdict is Verdict.DESIGN_DIFFERENCE and not excused.verdict.is_finding
    assert excused.cause == "torch widens integers to int64, and Paddle keeps their dtype"
    assert told(check(faulty, call)) == "subject-wrong: output 0: wrong values"


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (f'add({X}, Tensor([4],"float32"))', "invalid-case: rejected with ValueError"),
        ('abs(Tensor([3],"int32",values="nan"))', "invalid-case: a tensor of int32 cannot hold"),
        (f"bitwise_and({X}, {X})", "invalid-case: "),
        (f"no_such_function({X})", "unsupported: forward: no paddle.no_such_function"),
        (f"Tensor.no_such_method({X})", "unsupported: forward: no paddle.Tensor.no_such_method"),
        ("rand(list[3,5,])", "not-compared: the values are random"),
        (f"nn.functional.dropout({X}, 0.5)", "not-compared: the values are random"),
        (f"linalg.pca_lowrank({X64})", "not-compared: the values are random"),
        ('abs(Tensor([3],"float32",place=Place(npu:7)))', "unsupported: inputs: no device"),
        ("empty(list[3,5,])", "not-compared: the values are random"),
        ("get_default_dtype()", "not-compared: "),
        ('abs(Tensor([65536, 65536],"float32"))', "not-compared: too large for the memory limit"),
        ("ones(list[65536,65536,])", "not-compared: too large for the memory limit"),
        (f"abs({X}", "malformed: "),
    ],
)
def test_a_case_that_was_not_compared_is_no_pass(sound, call, verdict):
    assert told(check(sound, call)).startswith(verdict)


@pytest.mark.parametrize(
    "call",
    [
        'abs(Tensor([3, 5],"float32",strides=[1, 4]))',
        'cummax(Tensor([3, 5],"bfloat16"), 1)',
        'abs(Tensor([0, 5],"float32",place=Place(cpu)))',
        *(f'linalg.{name}(Tensor([4, 4],"float64"))' for name in DECOMPOSITIONS),
        'linalg.svd(Tensor([5, 3],"float64"), True)',
        'linalg.lu_unpack(Tensor([4, 4],"float64"), Tensor([4],"int32"))',
        'linalg.ormqr(Tensor([3, 3],"float64"), Tensor([3],"float64"), Tensor([3, 2],"float64"))',
        f'add({X}, Tensor([5],"int64"))',
        'topk(Tensor([3, 7],"float32",values=list[0.0,]), 3, sorted=False)',
        f"Tensor.add_(x={X}, y={X})",
        f"Tensor.__getitem__({X}, tuple(Ellipsis,slice(1,None,2),))",
        f"Tensor.astype({X}, VarType(float64))",
        f"Tensor.astype({X}, type(numpy.float64))",
        f"Tensor.__mul__({X}, complex(1.5,2.0))",
    ],
)
def test_any_right_answer_to_any_form_of_argument_is_no_finding(sound, call):
    assert check(sound, call).verdict in (Verdict.PASS, Verdict.DESIGN_DIFFERENCE)


def test_an_invalid_call_must_raise(sound, faulty):
    call = f"flip({X}, 2)"

    assert check(sound, call, Invalid.SURELY).verdict is Verdict.INVALID_CASE
    assert told(check(faulty, call, Invalid.SURELY)) == "subject-wrong: accepts an invalid call"
    assert told(check(faulty, call, Invalid.PERHAPS)).startswith("disagree: accepts a call")
    assert check(faulty, f"flip({X}, 1)", Invalid.PERHAPS).verdict is Verdict.PASS
    assert check(faulty, f"cos({X})", Invalid.SURELY).verdict is Verdict.CRASH


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (f"tan({X})", "reference-wrong: output 0: wrong in the reference"),
        (f"sin({X})", "reference-wrong: gradient of x: wrong in the reference"),
        (f"square({X})", "reference-wrong: gradient of x: wrong in the reference"),
        (f"trunc({X})", f"reference-wrong: the reference's output 0: {FRESH_MEMORY}"),
        (f"norm({TIES})", "reference-wrong: gradient of x: wrong in the reference"),
        (f"cos({X})", "reference-wrong: paddle dies of SIGSEGV in forward"),
        (f"log({X})", "not-compared: paddle gives no result: RuntimeError: planted at step N"),
        (f"transpose({X}, list[0,])", "subject-wrong: raises ValueError for KeyError"),
        # The reference gives no gradient here, so finite differences confirm the subject's.
        (f"unbind({X})", "pass: "),
        (f"log2({X})", "pass: "),
    ],
)
def test_a_fault_of_the_reference_is_not_held_against_the_subject(faulty_reference, call, verdict):
    assert told(check(faulty_reference, call)) == verdict


def test_nobody_is_blamed_where_there_is_no_derivative(faulty, faulty_reference):
    call = f"maximum({TIES}, {TIES})"

    assert check(faulty, call).verdict is Verdict.DESIGN_DIFFERENCE
    assert check(faulty_reference, call).verdict is Verdict.DISAGREE


def test_float64_judges_a_subject_that_has_no_other_reference():
    with checking(planted=True, subject="paddle", against="float64") as checker:
        assert told(check(checker, f"tan({X})")) == "subject-wrong: output 0: wrong values"
        assert told(check(checker, f"sinh({X})")) == "subject-wrong: gradient of x: wrong values"
        assert told(check(checker, f"square({X})")) == "subject-wrong: gradient of x: missing"
        assert check(checker, f"cosh({X})").verdict is Verdict.PASS
        assert check(checker, f"cosh({X64})").verdict is Verdict.NOT_COMPARED


def test_a_fault_of_the_checker_costs_one_case(sound, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("oarlock.check.checker.examine", lambda *_: 1 / 0)
        outcome = check(sound, f"abs({X})")

    assert told(outcome).startswith("error: the checker itself failed with ZeroDivisionError")
    assert check(sound, f"abs({X})").verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        ('inverse(Tensor([5, 5],"float64",values="large-mean"), )', "rounding"),
        ('Tensor.__rpow__(Tensor([22],"float8_e4m3fn"), 10000, )', "rounding"),
        ('linalg.slogdet(Tensor([3, 3, 3],"float32",values="ties"), )', "design-difference"),
        ('isinf(Tensor([3, 7],"float8_e5m2"), )', "pass"),
        ('gcd(Tensor([3, 5],"int32",values="extremes"), Tensor([5],"int32"), )', "pass"),
        ('poisson(Tensor([3],"int32"), )', "invalid-case"),
        ('Tensor.add_(Tensor([],"float32"), Tensor([5],"float32"), )', "invalid-case"),
    ],
)
def test_a_right_answer_at_an_edge_is_no_finding(sound, call, verdict):
    assert check(sound, call).verdict == verdict


def test_the_checkers_own_copies_leave_room_for_a_large_result(sound):
    assert check(sound, 'diag(Tensor([3400],"float64"))').verdict is Verdict.PASS
