"""Counting calls, and finding NaN and infinity."""

import re

import pytest
from against_paddle import agrees, refuses

from oarlock import paddle
from oarlock.core.mode import ROOT, mode
from oarlock.paddle.amp import debugging
from oarlock.paddle.amp.debugging import DebugMode, TensorCheckerConfig

test_statistics = agrees("""
    paddle.amp.debugging.check_numerics(T([1.0, 0.0, -3.0]), "op", "x")
    d = paddle.amp.debugging; x = T([1, 0, np.nan, -3, np.inf])
        d.check_numerics(x, "op", "x", d.DebugMode.CHECK_NAN_INF)
""")

test_refusals = refuses("""
    paddle.amp.debugging.check_numerics(T([np.nan]), "op", "x")
    paddle.amp.debugging.TensorCheckerConfig(False, debug_step=[2, 1])
""")


@pytest.fixture(autouse=True)
def nothing_stays_watched():
    yield
    debugging.disable_tensor_checker()
    assert mode() is ROOT


def test_calls_are_counted_by_dtype(capsys):
    x = paddle.ones([2, 2])
    with debugging.collect_operator_stats():
        with paddle.amp.auto_cast():
            x @ x @ x
        x @ x
    assert re.search(r"matmul +2 +0 +1 +0\n", capsys.readouterr().out)


def test_the_checker_names_the_op_of_a_bad_gradient_in_the_chosen_steps():
    config = TensorCheckerConfig(True, skipped_op_list=["log"], debug_step=[1, 2])
    x = paddle.to_tensor([0.0], stop_gradient=False)
    debugging.enable_tensor_checker(config)
    x.sqrt().backward()
    debugging.enable_tensor_checker(config)
    x.log()
    with pytest.raises(RuntimeError, match="op=unary_grad.*num_inf=1"):
        x.sqrt().backward()


def test_what_float16_could_not_hold_is_printed(capsys):
    config = TensorCheckerConfig(True, DebugMode.CHECK_ALL_FOR_OVERFLOW, checked_op_list=["exp"])
    debugging.enable_tensor_checker(config)
    (paddle.ones([1]).exp() * 5).exp() + 1
    assert capsys.readouterr().out.count("[PRECISION] op=") == 1


def test_only_a_decorated_forward_is_checked():
    with pytest.raises(RuntimeError, match="op=log"):
        debugging.check_layer_numerics(paddle.log)(paddle.zeros([1]))
    assert paddle.zeros([1]).log().isinf()
