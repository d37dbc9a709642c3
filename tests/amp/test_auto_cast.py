"""Mixed precision, which real Paddle turns off on the CPU: the references are its rules."""

import threading

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle
from oarlock.paddle import amp, nn
from oarlock.paddle.nn import functional as F

test_lists_and_defaults = agrees(
    """
    {d: {k: sorted(v) for k, v in each.items()} for d, each in paddle.amp.$kind_list().items()}
    paddle.is_autocast_enabled(), paddle.get_autocast_dtype(), paddle.get_autocast_cpu_dtype()
    """,
    kind="white black",
)

test_bad_arguments = refuses("""
    paddle.amp.auto_cast(level="O3").__enter__()
    paddle.amp.auto_cast(dtype="float32").__enter__()
    paddle.amp.auto_cast(True, ["exp"], ["exp"]).__enter__()
    paddle.amp.decorate(paddle.nn.ReLU(), level="O3")
""")


def label(x):
    return str(x.dtype).removeprefix("paddle.")


@pytest.mark.parametrize(
    ("settings", "call", "expected"),
    [
        ({}, "wide @ wide", "float16"),
        ({"dtype": paddle.bfloat16}, "F.linear(wide, wide, wide[0])", "bfloat16"),
        ({}, "F.conv2d(wide[None, None], wide[None, None])", "float16"),
        ({}, "paddle.einsum('ij,jk', narrow, wide)", "float16"),
        ({}, "F.scaled_dot_product_attention(wide[None], narrow[None], narrow[None])", "float16"),
        ({}, "F.softmax(narrow)", "float32"),
        ({}, "F.layer_norm(narrow, 2)", "float32"),
        ({}, "F.cross_entropy(narrow, paddle.arange(2))", "float32"),
        ({}, "narrow.sum()", "float32"),
        ({}, "F.relu(narrow) * 2.0", "float16"),
        ({}, "narrow + wide", "float32"),
        ({}, "paddle.concat([narrow, wide])", "float32"),
        ({}, "F.batch_norm(narrow, *paddle.ones([4, 2]), training=True)", "float16"),
        ({}, "wide.astype('float64') @ wide.astype('float64')", "float64"),
        ({}, "paddle.arange(2).sum()", "int64"),
        ({"enable": False}, "wide @ wide", "float32"),
        ({"custom_black_list": ["matmul_v2"]}, "narrow @ narrow", "float32"),
        ({"custom_white_list": {"elementwise_add", "exp"}}, "(wide + wide).exp()", "float16"),
        ({"level": "OD"}, "F.relu(narrow)", "float32"),
        ({"level": "O2"}, "F.softmax(narrow)", "float16"),
        ({"level": "O2"}, "narrow + wide", "float32"),
        ({"level": "O2", "use_promote": False}, "wide + wide", "float16"),
        ({"level": "O2", "use_promote": False}, "wide.T.clone()", "float32"),
    ],
)
def test_a_call_runs_in_the_dtype_of_its_list(settings, call, expected):
    wide = paddle.to_tensor([[1.0, 2.0], [0.5, -1.0]])
    names = {"paddle": paddle, "F": F, "wide": wide, "narrow": wide.astype("float16")}
    with amp.auto_cast(**settings):
        result = eval(call, names)

    assert label(result) == expected
    exact = eval(call, names | {"narrow": wide})
    np.testing.assert_allclose(result.tolist(), exact.tolist(), rtol=1e-2)


@pytest.mark.parametrize(
    "call",
    [
        "add_n([a, b])", "bmm(a[None], b[None])", "addmm(a, b, a)", "dot(a, b)", "mv(a, b[0])",
        "linalg.multi_dot([a, b, a])", "dist(a, b)", "where(a > 0, a, b)", "stack([a, b])",
        "index_add(a, paddle.arange(2), 0, b)", "block_diag([a, b])", "maximum(a, b)",
    ],
)  # fmt: skip
def test_functions_that_want_one_dtype_take_the_mixture(call):
    wide = paddle.to_tensor([[1.0, 2.0], [0.5, -1.0]])
    narrow = wide.astype("float16")
    exact = eval(f"paddle.{call}", {"paddle": paddle, "a": wide, "b": wide}).tolist()
    with amp.auto_cast():
        for a, b in [(wide, narrow), (narrow, wide)]:
            assert eval(f"paddle.{call}", {"paddle": paddle, "a": a, "b": b}).tolist() == exact


def test_operands_are_rounded_and_gradients_keep_their_dtype():
    x = paddle.to_tensor([[1 + 2**-9]], stop_gradient=False)
    with paddle.autocast("cpu", "bfloat16"):
        assert paddle.get_autocast_dtype() == "bfloat16"
        y = x @ x
        y.backward()
    assert (y.item(), x.grad.item(), label(x.grad)) == (1, 2, "float32")


def test_backward_and_optimizers_run_outside_the_policy():
    x = paddle.nn.Parameter(paddle.full([1, 1], 1 + 2**-12))
    optimizer = paddle.optimizer.SGD(1.0, [x], weight_decay=1.0)
    loss = x @ x
    with amp.auto_cast(level="O2", use_promote=False):
        loss.backward()
        optimizer.step()
    assert x.item() == -2 - 2**-11


def test_blocks_nest_with_no_grad_and_stay_in_their_thread():
    seen = []
    block = amp.auto_cast()(lambda: seen.append(paddle.is_autocast_enabled()))
    with amp.auto_cast(), paddle.no_grad():
        with amp.auto_cast(False):
            seen += paddle.is_autocast_enabled(), paddle.is_grad_enabled()
        thread = threading.Thread(target=lambda: seen.append(paddle.is_autocast_enabled()))
        thread.start()
        thread.join()
        seen.append(paddle.is_autocast_enabled())
    block()
    assert [*seen, paddle.is_autocast_enabled()] == [False, False, False, True, True, False]
    assert amp.is_bfloat16_supported("cpu")


def test_a_name_is_no_list_of_names():
    with pytest.raises(TypeError, match="custom_black_list"):
        amp.auto_cast(custom_black_list="exp")


def network():
    paddle.seed(0)
    layers = nn.Linear(4, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.LayerNorm(8), nn.Linear(8, 2)
    return nn.Sequential(*layers)


def loss_curve(level, dtype):
    model = network()
    x = paddle.randn([16, 4])
    optimizer = paddle.optimizer.Momentum(0.05, parameters=model.parameters())
    if level == "O2":
        assert amp.decorate(model, optimizer, level, dtype) == (model, optimizer)
    scaler, curve = amp.GradScaler(level != "O0" and dtype == "float16", 1024), []
    for _ in range(10):
        with amp.auto_cast(level=level, dtype=dtype):
            loss = F.cross_entropy(model(x), (x[:, 0] > 0).astype("int64"))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        curve.append(loss.item())
    return curve


@pytest.mark.parametrize(("dtype", "error"), [("float16", 0.01), ("bfloat16", 0.04)])
@pytest.mark.parametrize("level", ["O1", "O2"])
def test_training_follows_float32(level, dtype, error):
    exact, mixed = loss_curve("O0", dtype), loss_curve(level, dtype)
    assert mixed != exact
    assert mixed == pytest.approx(exact, abs=error)
    assert exact[-1] < exact[0] / 2


@pytest.mark.parametrize(
    ("dtype", "excluded", "expected"),
    [
        ("float16", lambda model: None, "float16 float32 float32 float16"),
        ("bfloat16", lambda model: model[0], "float32 float32 bfloat16 bfloat16"),
        ("bfloat16", lambda model: [nn.Linear], "float32 float32 bfloat16 float32"),
    ],
)
def test_decorate_leaves_norms_and_excluded_layers_wide(dtype, excluded, expected):
    model = network()
    amp.decorate([model], None, "O2", dtype, None, "float32", excluded_layers=excluded(model))

    assert [label(model[at].weight) for at in (0, 1, 3, 4)] == expected.split()
    saved = model.state_dict()["4.weight"]
    assert (label(saved), saved.name) == ("float32", model[4].weight.name)


def test_master_gradients_collect_what_float16_would_lose():
    layer = amp.decorate(nn.Linear(1, 1), level="O2", master_grad=True)
    for slope in (2048, 1):
        (layer.bias * slope).backward()
    assert layer.bias.grad.item() == 2049


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        ({"models": 1}, TypeError),
        ({"optimizers": [1]}, RuntimeError),
        ({"excluded_layers": 1}, TypeError),
    ],
)
def test_decorate_names_a_wrong_argument(wrong, error):
    with pytest.raises(error, match=next(iter(wrong))):
        amp.decorate(**{"models": nn.ReLU(), "level": "O2"} | wrong)
