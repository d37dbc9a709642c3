"""Real Paddle in the modes that build a graph, and subjects that lack a mode or a device."""

import os

import pytest
from checking import X, check, checking, told

from oarlock.check.outcome import Verdict
from oarlock.check.settings import UsageError


@pytest.mark.parametrize("mode", ["static", "compiled"])
def test_paddle_is_checked_in_a_graph_forward_and_backward(mode):
    with checking(subject="paddle", mode=mode, against="float64") as checker:
        for call in (
            'tanh(Tensor([2],"float32"))',
            'Tensor.scale_(Tensor([1],"float32"), 2.0)',
        ):
            assert told(check(checker, call)) == "pass: ", call
        written = check(checker, 'Tensor.__setitem__(Tensor([2],"int32"), 1, 2)')
        missing = check(checker, 'diag_embed(Tensor([1],"float32"))')
        strided = check(checker, 'tanh(Tensor([1],"float32",strides=[2]))')

    assert told(written) == "not-compared: the call has no floats narrower than float64"
    assert told(missing).startswith("subject-wrong: gradient of input")
    assert strided.verdict is (Verdict.UNSUPPORTED if mode == "static" else Verdict.PASS)


def test_a_device_that_the_subject_lacks_is_unsupported():
    with checking(device="npu:7", against="none") as checker:
        assert told(check(checker, f"abs({X})")).startswith("unsupported: no device npu")


def test_a_mode_that_the_subject_lacks_is_unsupported():
    with checking(planted=True, subject="paddle", mode="static", against="eager") as checker:
        assert told(check(checker, f"abs({X})")) == "unsupported: no paddle.enable_static"


def test_amp_is_held_to_the_tolerance_of_its_dtype():
    call = 'matmul(Tensor([3, 5],"float32"), Tensor([5, 2],"float32"))'
    with checking(planted=True, subject="paddle", amp="bfloat16", against="eager") as checker:
        assert checker.identities["subject"].autocasts
        assert check(checker, call).verdict is Verdict.PASS


@pytest.mark.parametrize(
    "settings", [{"against": "paddle"}, {"against": "eager", "amp": "float16"}]
)
def test_a_subject_is_never_compared_with_itself(settings):
    with (
        pytest.raises(UsageError, match="both paddle 0.planted from .*, run alike"),
        checking(planted=True, subject="paddle", **settings),
    ):
        pass


def test_oarlock_is_not_taken_for_paddle(tmp_path, monkeypatch):
    (tmp_path / "paddle.py").write_text(
        "import sys, oarlock.paddle as p; sys.modules[__name__] = p"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    with (
        pytest.raises(UsageError, match="should be paddle, but its worker imported oarlock"),
        checking(subject="paddle", against="none"),
    ):
        pass
