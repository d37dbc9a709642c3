"""Programs print as Paddle's do."""

import re

import pytest
from against_paddle import real_paddle
from static_runs import live, printed

from oarlock import paddle

static = paddle.static

SAME_TEXT = """
    (x + 1) * 2, 1 - x, x / 2, x - 3, -x, x > 0, x >= 1, x <= 2
    x.sum(1), x.mean(), x.max(0, keepdim=True)
    x.cast("float64").reshape([-1]), x.T, x.clone()
    paddle.concat([x, x], 1), paddle.tile(x, [1, 2])
    paddle.full([2, 2], 1, "int64"), F.softmax(x, 1), F.relu(x).exp(), F.gelu(x)
    paddle.matmul(x, x, transpose_y=True), paddle.pow(x, 1.5), x * x, image[0, 1:3]
    F.conv2d(image, image, stride=2, padding=1)
    nn.cond(x.sum() < x.mean(), lambda: x + x, lambda: x * x)
    nn.while_loop(lambda n: n < 3, lambda n: [n + 1], [paddle.full([1], 0, "int64")])
"""
SAME_NAMES = """
    nn.fc(x, 2, activation="tanh"), paddle.nn.Linear(3, 2)(x)
    paddle.nn.BatchNorm2D(3)(paddle.nn.Conv2D(3, 3, 1)(image))
    F.max_pool2d(image, 2), F.layer_norm(image, [4]), F.leaky_relu(x), x.abs(), x.sigmoid()
"""


def comparable(text):
    """Paddle leaves some places undefined, and lists its inputs last first."""
    lines = re.sub(r"place:Place\([^)]*\)|struct_name:[^,}]*,?", "", text).splitlines()
    return [line for line in lines if "pd_op.data" not in line]


@pytest.mark.parametrize("source", SAME_TEXT.strip().split("\n    "))
def test_a_program_prints_as_paddles(source):
    wanted, _ = real_paddle.call(printed, source)

    assert comparable(printed(paddle, source)[0]) == comparable(wanted)


@pytest.mark.parametrize("source", SAME_NAMES.strip().split("\n    "))
def test_layers_list_paddles_ops(source):
    assert sorted(printed(paddle, source)[1]) == sorted(real_paddle.call(printed, source)[1])


def test_inputs_print_as_paddles():
    source = "paddle.nn.Linear(3, 2, 'weight', False)"
    lines = [
        re.findall(r" = (.*)", text)
        for text, _ in (printed(paddle, source), real_paddle.call(printed, source))
    ]

    assert sorted(lines[0]) == sorted(lines[1]) and len(lines[0]) == 2


def test_operations_and_values_know_each_other(run):
    x = live(paddle, "x", [None, 3])
    y = paddle.concat([x, x]).sum(1)
    block, total = run.main.global_block(), y.get_defining_op()

    assert total is block.ops[-1] and total.result(0).is_same(y) and y.block is block
    assert total.attrs()["keepdim"] is False and total.has_attr("keepdim")
    assert (total.num_operands(), total.num_results(), total.num_regions()) == (2, 1, 0)
    assert total.operand_source(1).get_defining_op().attrs()["value"] == [1]
    assert [op.name() for op in x.all_used_ops()] == ["builtin.combine"] * 2
    assert (x.first_use().index(), x.first_use().source() is x) == (1, True)
    assert y.use_empty() and total.operand(0).source().has_one_use() and not x.has_one_use()
    assert len(run.main.list_vars()) == len(block) and block.has_var("x") and not y.has_name
    assert repr(total).startswith('Operation((%0) = "pd_op.sum" (%1, %2) {dtype:Undefined,')
    shown = "Value(define_op_name=pd_op.sum, index=0, dtype=tensor<-1xf32>, stop_gradient=False)"
    assert f"{y}" == repr(y) == shown and "pd_op.sum" in repr(y.detach())
    assert isinstance(y.detach(), paddle.pir.Value) and isinstance(x, static.Variable)
    assert run(total.result(0), x=[[1, 2, 3]])[0].tolist() == [6, 6]


def test_gradients_branches_and_startup_programs_are_listed(run):
    x, weight = live(paddle, "x", [2]), static.create_parameter([2], "float32", "w")
    y = static.nn.cond(
        x.sum() > 0, lambda: (x * weight).tanh(), lambda: x * paddle.to_tensor([1.0, 2])
    )
    paddle.optimizer.SGD(0.1).minimize(y.sum())

    (branch,) = [op for op in run.main.global_block().ops if op.name() == "pd_op.if"]

    assert [op.name() for op in branch.blocks()[0].ops] == [
        "pd_op.multiply",
        "pd_op.tanh",
        "cf.yield",
    ]
    for name in ("oarlock.backward", "pd_op.tanh_grad", "pd_op.sgd_", "values:[1,2]"):
        assert name in str(run.main)
    assert 'set_parameter" (%2) {parameter_name:"w"}' in str(run.startup)
    assert weight.get_defining_op().name() == "builtin.parameter" and weight.is_parameter
