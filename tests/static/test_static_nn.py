"""`paddle.static.nn`, and the metrics."""

import numpy as np
import pytest
from static_runs import building, live

from oarlock import paddle

static, nn, F, T = paddle.static, paddle.static.nn, paddle.nn.functional, paddle.to_tensor


def branching(x):
    pair = nn.cond(x.sum() > 0, lambda: (x * 2, {"n": 1.0}), lambda: (x * x, {"n": 3.0}))
    return pair[0] * pair[1]["n"]


def cases(x):
    return nn.case([(x[0] > 1, lambda: x * 5), (x[0] > 0, lambda: x * 7)], lambda: -x)


def switching(x):
    return nn.switch_case(x[0].cast("int32"), {2: lambda: x * 3, 0: lambda: x * x, 1: lambda: x})


def looping(x):
    _, (y,) = nn.while_loop(lambda n, y: n < x[0], lambda n, y: (n + 1, [y[0] * x]), [0.0, [x]])
    return y


def outcomes(function, way):
    inputs = [np.array([first, 0.25], "float32") for first in (2, 0.5, -1)]
    if way == "program":
        with building(paddle) as (main, _):
            x = live(paddle, "x", [2])
            y = function(x)
            fetched = [y, *static.gradients(y, x)]
            return [static.Executor().run(main, {"x": each}, fetched) for each in inputs]
    function = (
        function if way == "eager" else paddle.jit.to_static(function, full_graph=way == "full")
    )
    leaves = [T(each, stop_gradient=False) for each in inputs]
    return [[(y := function(x)).numpy(), paddle.grad(y, x)[0].numpy()] for x in leaves]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", ["eager", "program", "to_static", "full"])
@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (branching, [[4, 2], [1, 2], [3, -6]]),
        (cases, [[10, 5], [3.5, 7], [1, -1]]),
        (switching, [[6, 3], [0.25, 1], [-3, 3]]),
        (looping, [[8, 12], [0.25, 1], [-1, 1]]),
    ],
)
def test_control_flow_works_in_every_mode_with_gradients(function, wanted, way):
    assert np.array(outcomes(function, way))[:, :, 0].tolist() == wanted


def test_a_branch_may_only_write(run):
    count, flag = static.create_global_var([1], 0, "int64", True), static.data("flag", [], "bool")

    def bump():
        paddle.increment(count)

    assert nn.cond(flag, bump) is None
    run.start()
    assert [run(count, flag=each)[0] for each in (True, False, True)] == [1, 1, 2]


def test_bad_control_flow_is_explained(run):
    x, n = static.data("x", [2]), static.data("n", [], "int64")
    for error, message, call in [
        (ValueError, "`pred` must have one element", lambda: nn.cond(x > 0)),
        (TypeError, "`true_fn` must be callable", lambda: nn.cond(n > 0, x)),
        (TypeError, "on one path", lambda: nn.cond(n > 0, lambda: x, lambda: n)),
        (TypeError, "one or more pairs", lambda: nn.case([])),
        (TypeError, "must hold pairs", lambda: nn.case([n > 0])),
        (TypeError, "must hold an integer", lambda: nn.switch_case(x, [print])),
        (ValueError, "must differ", lambda: nn.switch_case(n, [(1, print), (1, print)])),
        (TypeError, "must be a list", lambda: nn.while_loop(print, print, n)),
        (ValueError, "one or more values", lambda: nn.while_loop(print, print, [])),
        (
            ValueError,
            "give 1 values",
            lambda: nn.while_loop(lambda n: n > 0, lambda n: (n, n), [n]),
        ),
        (ValueError, "nested", lambda: nn.while_loop(lambda n: n > 0, lambda n: [[n]], [n])),
    ]:
        with pytest.raises(error, match=message):
            call()


def ahead(x, w):
    x = x[:, 0]
    return x * w[0] + F.pad(x[:, 1:], [0, 0, 0, 1, 0, 0]) * w[1]


def weight_normed(x, v, g):
    assert paddle.allclose(g, v.norm(axis=0, keepdim=True))
    return x @ v


LAYERS = {
    "nn.fc([x, x], 2, 2, activation='relu')": "F.relu(x.flatten(2) @ (p[0] + p[1]) + p[2])",
    "nn.fc(x, 2, -1, static.WeightNormParamAttr(1), False)": "weight_normed(x, *p)",
    "nn.conv2d(x, 2, 3, 2, 1, groups=2, act='tanh')": "F.conv2d(x, *p, 2, 1, groups=2).tanh()",
    "nn.conv3d(x[:, None], 2, [1, 2, 2])": "F.conv3d(x[:, None], *p)",
    "nn.conv2d_transpose(x, 2, [7, 8], None, 1, 2)": "F.conv2d_transpose(x, *p, 2, 1)",
    "nn.conv3d_transpose(x[:, None], 2, None, 2)": "F.conv3d_transpose(x[:, None], *p)",
    "nn.deform_conv2d(x, x * 0, None, 3, 1)": "F.conv2d(x, *p)",
    "nn.batch_norm(x, data_layout='NHWC')": (
        "F.batch_norm(x, *p[2:], *p[:2], True, data_format='NHWC')"
    ),
    "nn.batch_norm(x, is_test=True)": "x / (1 + 1e-5) ** 0.5",
    "nn.layer_norm(x, shift=False, begin_norm_axis=2)": "F.layer_norm(x, [3, 4], *p)",
    "nn.group_norm(x, 1)": "F.group_norm(x, 1, 1e-5, *p)",
    "nn.instance_norm(x)": "F.group_norm(x, 2, 1e-5, *p)",
    "nn.prelu(x, 'all') + nn.prelu(x, 'channel') + nn.prelu(x, 'element')": (
        "F.leaky_relu(x, 0.25) * 3"
    ),
    "nn.row_conv(x[:, 0], 1)": "ahead(x, *p)",
    "nn.embedding((x > 0).cast('int64'), [2, 3], padding_idx=0)": (
        "(x > 0).cast('float32')[..., None] * p[0][1]"
    ),
    "nn.bilinear_tensor_product(x[:, 0, 0], x[:, 1, :, 0], 2)": (
        "paddle.einsum('bi,kij,bj->bk', x[:, 0, 0], p[0], x[:, 1, :, 0])"
    ),
    "nn.spectral_norm(x.sum((0, 1)), 1, 40)": (
        "x.sum((0, 1)) / paddle.linalg.norm(x.sum((0, 1)), 2, [0, 1])"
    ),
}


@pytest.mark.parametrize(("source", "reference"), LAYERS.items())
def test_a_layer_function_computes_its_formula(run, source, reference):
    values = np.random.default_rng(0).normal(size=(2, 2, 3, 4)).astype("float32")
    paddle.seed(0)
    y = eval(source, globals() | {"x": static.data("x", [None, 2, 3, 4])})
    run.start()
    parameters = [each.get_value() for each in run.main.all_parameters()]

    (got,) = run(y, x=values)

    paddle.disable_static()
    wanted = eval(reference, globals() | {"x": T(values), "p": parameters}).numpy()
    np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)


def test_bad_layers_are_explained(run):
    x, open_ = static.data("x", [1, 3, 4, 4]), static.data("open", [1, None, 4, 4])
    normed = static.WeightNormParamAttr()
    for error, message, call in [
        (ValueError, "fc: the input must fix the sizes", lambda: nn.fc(open_, 2)),
        (ValueError, "`weight_attr` must have 1 items", lambda: nn.fc(x, 2, 1, ["a", "b"])),
        (ValueError, "a function's name", lambda: nn.fc(x, 2, activation="rule")),
        (TypeError, "a name or None", lambda: nn.fc(x, 2, activation=F.relu)),
        (ValueError, "conv2d: the number of channels", lambda: nn.conv2d(open_, 2, 1)),
        (ValueError, "`groups` must divide", lambda: nn.conv2d(x, 2, 1, groups=2)),
        (ValueError, "1 or 2 sizes", lambda: nn.conv2d(x, 2, [1, 1, 1])),
        (ValueError, "got neither", lambda: nn.conv2d_transpose(x, 2)),
        (NotImplementedError, "is_distributed", lambda: nn.embedding(x, [2, 2], False, True)),
        (NotImplementedError, "WeightNormParamAttr", lambda: paddle.nn.Linear(2, 2, normed)),
        (NotImplementedError, "`curve`", lambda: static.auc(x, x, "PR")),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_metrics_of_a_batch_and_totals_over_runs(run):
    scores, label = static.data("scores", [None, 2]), static.data("label", [None, 1], "int64")
    area, positives, _ = static.auc(scores, label, ins_tag_weight=T([[1.0]]))
    share = static.accuracy(scores, label)
    totals = static.ctr_metric_bundle(scores[:, 1:], label.cast("float32"))
    chance, truth = np.array([0.1, 0.4, 0.4, 0.8], "float32"), np.array([0, 1, 0, 1])
    feed = {"scores": np.stack([1 - chance, chance], 1), "label": truth[:, None]}
    run.start()

    got = run(area, share, positives.sum(), **feed)

    assert got == [3.5 / 4, 0.75, 2]
    error, sigmoid = chance - truth, 1 / (1 + np.exp(-chance))
    wanted = 2 * np.sum([error**2, abs(error), chance, sigmoid, truth, np.ones(4)], 1)
    np.testing.assert_allclose(np.ravel(run(*totals, **feed)), wanted, 1e-5)
