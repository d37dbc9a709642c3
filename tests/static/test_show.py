"""`oarlock.show`, and the programs of functions under `to_static`."""

import re

import numpy as np
import pytest
from static_runs import batch, classifier

import oarlock
from oarlock import paddle

static = paddle.static


def chain(x):
    return (x * 2 + 1).tanh()


def rows_of(page):
    """For each drawing, each row's op, results and time."""
    tables = re.findall("<tbody>(.*?)</table>", page.read_text("utf-8"))
    cells = [[re.findall("<td[^>]*>([^<]*)", row) for row in t.split("<tr>")[1:]] for t in tables]
    return [[(row[1], row[3], row[4]) for row in table] for table in cells]


def test_a_function_is_printed_and_drawn_before_and_after_fusion(tmp_path, capsys):
    oarlock.show(chain, static.InputSpec([None, 3]), page=tmp_path / "a.html")

    before, after = capsys.readouterr().out.split("After the passes")
    assert "pd_op.tanh" in before and "pd_op.tanh" not in after and "oarlock.fused" in after
    first, (fused,) = rows_of(tmp_path / "a.html")
    assert [name for name, _, _ in first] == ["scale", "scale", "tanh"]
    assert fused[0] == "fused(multiply_by_number, add, tanh)"
    assert re.fullmatch(r"float32\[S\d+, 3\]", fused[1]) and re.fullmatch(r"[\d.]+ .s", fused[2])


def test_showing_a_training_program_changes_no_state(run, tmp_path):
    loss = classifier(paddle) + paddle.nn.functional.dropout(paddle.ones([]))
    paddle.optimizer.SGD(0.1).minimize(loss)
    run.start()
    before = {name: x.get_value().numpy() for name, x in run.main.trace.variables.items()}
    text, draws = str(run.main), paddle.get_rng_state()[0].position

    oarlock.show(run.main, feed=batch(5, 0), page=tmp_path / "a.html")

    assert all(time for table in rows_of(tmp_path / "a.html") for _, _, time in table)
    assert "sgd_" in [name for name, _, _ in rows_of(tmp_path / "a.html")[1]]
    assert (str(run.main), paddle.get_rng_state()[0].position) == (text, draws)
    for name, values in before.items():
        assert (np.array(static.global_scope().find_var(name)) == values).all()


def test_names_stay_text_and_a_program_needs_no_values(run, tmp_path):
    x = static.data('"><script>alert(1)</script>', [None, 2])
    static.nn.cond(x.sum() > 0, lambda: static.nn.fc(x, 2, name="<b>"), lambda: x)

    oarlock.show(run.main, page=tmp_path / "a.html")

    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert rows_of(tmp_path / "a.html")[0][-1][0] == "if" and "http" not in page.replace(
        "http-", ""
    )


def test_inputs_that_fail_end_the_times_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="the times end early"):
        oarlock.show(lambda x: x[x + 5], paddle.ones([2], "int64"), page=tmp_path / "a.html")

    assert rows_of(tmp_path / "a.html")[0][-1][2] == ""


def test_a_compiled_layer_shows_its_latest_graph(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    layer = paddle.jit.to_static(paddle.nn.Sequential(paddle.nn.Linear(2, 7), paddle.nn.ReLU()))
    with paddle.no_grad():
        layer(paddle.ones([5, 2]))

    oarlock.show(layer, page=None)
    assert "builtin.parameter" in capsys.readouterr().out and not list(tmp_path.iterdir())
    oarlock.show(layer)
    assert rows_of(tmp_path / "oarlock-graph.html")[1][0][:2] == ("matmul+relu", "float32[5, 7]")


@pytest.mark.parametrize(
    ("arguments", "options"), [([3], {}), ([static.Program(), 1], {}), ([chain], {"feed": {}})]
)
def test_show_refuses_what_it_cannot_use(arguments, options):
    with pytest.raises(TypeError, match=r"^oarlock\.show: "):
        oarlock.show(*arguments, **options)


def test_a_functions_program_lists_its_ops_and_runs():
    norm, x = paddle.nn.BatchNorm1D(2), np.array([[1, 2], [3, 6], [5, 4]], "float32")
    layer = paddle.jit.to_static(norm, [static.InputSpec([None, 2], name="x")], full_graph=True)

    concrete = layer.forward.concrete_program
    (got,) = static.Executor().run(concrete.main_program, {"x": x}, concrete.outputs)

    assert "pd_op.batch_norm_" in [
        op.name() for op in layer.forward.main_program.global_block().ops
    ]
    assert concrete.inputs[0].shape == [-1, 2] and len(concrete.parameters) == 4
    np.testing.assert_allclose(got, (x - x.mean(0)) / x.std(0), 1e-4, 1e-6)
    np.testing.assert_allclose(norm._mean.numpy(), x.mean(0) * 0.1, 1e-5)


def test_a_function_that_runs_eagerly_has_no_program():
    function = paddle.jit.to_static(lambda x: x.numpy())
    with pytest.warns(UserWarning), pytest.raises(RuntimeError, match="runs eagerly"):
        function.get_concrete_program(static.InputSpec([2]))
