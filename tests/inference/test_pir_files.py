"""Hand-written JSON programs: unusual ones that are sound, and damaged ones."""

import io
import json

import numpy as np
import pytest

from oarlock import paddle
from oarlock.formats.records import write_record


def tensor(*dims, element="f32"):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{element}"}, list(dims), "NCHW", [], 0]}


def op(kind, /, operands=(), results=(), regions=(), declared=(2,), **attributes):
    """An attribute is a tagged value, or else text."""
    tagged = {
        k: v if isinstance(v, dict) else {"#": "0.a_str", "D": v} for k, v in attributes.items()
    }
    return {
        "#": kind if "." in kind else f"1.{kind}",
        "I": [{"%": each} for each in operands],
        "O": [{"%": each, "TT": tensor(*declared)} for each in results],
        "A": [{"N": name, "AT": value} for name, value in tagged.items()],
        "regions": [{"blocks": [{"args": [], "ops": ops}]} for ops in regions],
    }


def stored(name, value, *dims):
    return {"#": "p", "A": [0, 1, 1, name], "O": {"%": value, "TT": tensor(*dims)}, "OA": [1, 0, 1]}


def full(result, shape, value, **options):
    dtype, sizes = {"#": "1.a_dtype", "D": "float32"}, {"#": "1.a_intarray", "D": shape}
    return op(
        "full", (), [result], shape=sizes, value={"#": "0.a_f64"} | value, dtype=dtype, **options
    )


def fetch(value, col=0):
    return op("fetch", [value], [900 + col], name=f"y{col}", col={"#": "0.a_i32", "D": col})


def document(*ops, version=4):
    block = {"args": [], "ops": [op("data", (), [1], name="x"), *ops]}
    header = {"magic": "pir", "version": version}
    return json.dumps({"base_code": header, "program": {"regions": [{"blocks": [block]}]}})


def records(*arrays):
    file = io.BytesIO()
    for array in arrays:
        write_record(np.asarray(array, "float32"), file)
    return file.getvalue()


def loaded(folder, text, parameters=None):
    (folder / "m.json").write_bytes(text.encode())
    if parameters is not None:
        (folder / "m.pdiparams").write_bytes(parameters)
    return paddle.jit.load(folder / "m")


def nested(depth):
    inner = [nested(depth - 1)] if depth else []
    return op("if", [1], (), [inner, []])


X = np.array([1, 2], "float32")


def test_records_go_by_the_bytes_of_their_names_and_outputs_by_column(tmp_path):
    names = ["z", "a_2", "B", "a_10"]
    parameters = [stored(name, at, 1) for at, name in enumerate(names, 2)]
    text = document(*parameters, *[fetch(2 + col, col) for col in (3, 0, 2, 1)], version=1)

    layer = loaded(tmp_path, "\ufeff\r\n" + text + "\r\n", records([0], [1], [2], [3]))

    assert [y.item() for y in layer(X)] == [3, 2, 0, 1]


def test_a_model_needs_no_parameter_file_and_may_hold_infinity(tmp_path):
    text = document(full(2, [2], {"VD": "-INF"}), op("add", [1, 2], [3]), fetch(3), fetch(1, 1))

    assert [y.tolist() for y in loaded(tmp_path, text)(X)] == [[-np.inf] * 2, [1, 2]]


def test_a_buffer_that_is_assigned_keeps_its_state(tmp_path):
    steps = op("add", [1, 2], [3]), op("assign_out_", [3, 2], [4]), fetch(3)
    layer = loaded(tmp_path, document(stored("total", 2, 2), *steps), records([0, 0]))

    assert [layer(X).tolist() for _ in range(3)] == [[1, 2], [2, 4], [3, 6]]


def test_an_op_in_place_changes_a_buffer_for_good(tmp_path):
    steps = op("add_", [2, 1], [3]), op("add_", [3, 1], [4]), op("assign", [2], [5]), fetch(5)
    layer = loaded(tmp_path, document(stored("total", 2, 2), *steps), records([0, 0]))

    assert [layer(X).tolist() for _ in range(2)] == [[2, 4], [4, 8]]


@pytest.mark.parametrize(("start", "wanted"), [(0, 12), (2, 8), (7, 7)])
def test_branches_and_loops_overwrite_the_values_around_them(start, wanted, tmp_path):
    """`while x < 7: x += x if x > 1 else 3`, and a copy of `x` from before it."""
    more, doubled = op("add_", [1, 4], [11]), op("add_", [1, 1], [10])
    turn = [op("greater_than", [1, 3], [9]), op("if", [9], (), [[doubled], [more]])]
    turn += op("less_than", [1, 5], [12]), op("assign_out_", [12, 6], [13]), op("2.yield", [6])
    numbers = [full(at, [1], {"D": value}) for at, value in [(3, 1), (4, 3), (5, 7)]]
    before = op("less_than", [1, 5], [6]), op("assign", [1], [7])
    text = document(*numbers, *before, op("while", [6], (), [turn]), fetch(1), fetch(7, 1))
    x = paddle.full([1], start, "float32")

    assert [y.item() for y in loaded(tmp_path, text)(x)] == [wanted, start]
    assert x.item() == start


def test_parameters_may_have_a_file_each(tmp_path):
    text = document(stored("w.0", 2, 2), op("add", [1, 2], [3]), fetch(3))
    (tmp_path / "__model__.json").write_text(text)
    (tmp_path / "w.0").write_bytes(records([10, 20]))

    assert paddle.jit.load(tmp_path)(X).tolist() == [11, 22]


def test_an_assertion_of_the_model_is_checked(tmp_path):
    layer = loaded(tmp_path, document(op("assert", [1]), fetch(1)))

    assert layer(X).tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"m\.json cannot run: its op 'assert' failed"):
        layer(X - 1)


def test_all_unsupported_ops_are_listed_at_once(tmp_path):
    inner = [op("custom_op.warp", [1], [3])]
    text = document(op("gru", [1], [2]), op("if", [1], (), [inner, []]), fetch(2))

    with pytest.raises(NotImplementedError, match=r"m\.json has ops .*: custom_op\.warp, gru$"):
        loaded(tmp_path, text)


WEIGHT = document(stored("w", 2, 2), fetch(2))


@pytest.mark.parametrize(
    ("text", "parameters", "cause"),
    [
        (WEIGHT[:-9], None, "not valid JSON"),
        ('{"a":' * 100_000, None, "not valid JSON"),
        ('{"architectures": []}', None, "no program that Paddle exported"),
        (document(version=5), None, "version 5, and only versions 1 to 4"),
        (document({"#": "1.relu"}), None, "not laid out as a program is"),
        (document(op("relu", ["1"], [2])), None, "expected int, but got str"),
        (document(op("relu", [3], [2]), op("relu", [2], [3])), None, "reads value 3 before"),
        (document(op("relu", [1], [1])), None, "assigns value 1 twice"),
        (
            document(op("if", [1], (), [[op("relu", [1], [2])], []]), fetch(2)),
            None,
            "an output reads",
        ),
        (document(op("if", [1], [2], [[], []])), None, "bodies of its op 'if' do not fit"),
        (document(nested(30)), None, "nest over 24 deep"),
        (document(op("data", (), [2], name="x")), None, "two of its inputs"),
        (document(op("data", (), [2], declared=[-7], name="y")), None, "impossible shape"),
        (document(op("relu", [1, 1], [2])), None, "'relu' takes 1 operands, but has 2"),
        (document(op("softmax", [1], [2])), None, r"lacks the attributes \['axis'\]"),
        (document(op("cast", [1], [2], dtype="int64")), None, "needs a dtype as 'dtype'"),
        (WEIGHT, None, r"m\.pdiparams is not .* it does not exist"),
        (WEIGHT, records([1, 2])[:-1], r"m\.pdiparams is not .* before its data does"),
        (WEIGHT, records([1, 2], [3]), "names 1 parameters, but it holds more"),
        (WEIGHT, records([1, 2, 3]), r"'w' is float32\[2\], but .* holds float32\[3\]"),
        (WEIGHT, b"\x80\x04}.", "holds no records"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_damage_is_named_at_load(text, parameters, cause, tmp_path):
    with pytest.raises(ValueError, match=cause) as caught:
        loaded(tmp_path, text, parameters)

    assert "m.json" in str(caught.value)


@pytest.mark.parametrize(
    ("ops", "cause"),
    [
        ([full(2, [2**20, 2**20], {"D": 1})], r"would give float32\[1048576, 1048576\], where it"),
        ([op("softmax", [1], [2], axis="last")], "its op 'softmax' failed on"),
        ([op("relu", [1], [3, 2])], "a result of its op 'relu' that Oarlock does not compute"),
        ([op("create_array", (), [2])], "its output 'y0' is no tensor"),
    ],
)
def test_a_false_attribute_is_named_on_the_first_run(ops, cause, tmp_path):
    layer = loaded(tmp_path, document(*ops, fetch(2)))

    with pytest.raises(ValueError, match=rf"m\.json .*{cause}"):
        layer(X)


def test_a_huge_margin_is_refused_on_an_open_axis_too(tmp_path):
    margins = {"#": "1.a_intarray", "D": [0, 2**40]}
    ops = full(2, [1], {"D": 0}), op("pad", [1, 2], [3], declared=[-1], paddings=margins)
    layer = loaded(tmp_path, document(*ops, fetch(3)))

    with pytest.raises(ValueError, match=r"m\.json .* from such small operands"):
        layer(np.ones(3, "float32"))
