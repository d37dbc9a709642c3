"""Programs that only earlier versions of Paddle write, against NumPy."""

import struct

import numpy as np
import pytest
from imported_models import assert_same, outputs_of
from protobuf_programs import SubBlock, field, op, program, records, save, variable

from oarlock import paddle
from oarlock.formats.model_files import locate, read_model

X = np.arange(24, dtype="float32").reshape(1, 2, 3, 4) - 9
SIDES = (0, 0), (0, 0), (1, 0), (2, 1)


def constant(name, value, shape=(1,), dtype=5):
    return op(
        "fill_constant", "", f"Out={name}", shape=list(shape), value=float(value), dtype=dtype
    )


def typed(name, code, value):
    return field(1, name) + field(2, code) + value


@pytest.mark.parametrize(
    ("ops", "wanted"),
    [
        (
            [op("pad2d", "X=x", "Out=y", paddings=[1, 0, 2, 1], mode="edge")],
            np.pad(X, SIDES, "edge"),
        ),
        (
            [
                op("assign_value", "", "Out=p", shape=[4], dtype=2, int32_values=[1, 0, 2, 1]),
                op("pad2d", "X=x Paddings=p", "Out=y", pad_value=7.0, data_format="NHWC"),
            ],
            np.pad(X, [SIDES[at] for at in (0, 2, 3, 1)], constant_values=7),
        ),
        ([op("expand", "X=x", "Out=y", expand_times=[2, 1, 1, 2])], np.tile(X, (2, 1, 1, 2))),
        ([op("flatten", "X=x", "Out=y", axis=4)], X.reshape(24, 1)),
        ([op("squeeze2", "X=x", "Out=y XShape=s", axes=[0, 1])], X[0]),
        ([op("dropout", "X=x", "Out=y Mask=m", dropout_prob=0.25, is_test=True)], X * 0.75),
        ([op("hard_swish", "X=x", "Out=y", scale=1.0)], X * np.clip(X + 3, 0, 6) / 6),
        (
            [
                op(
                    "fill_constant",
                    "",
                    "Out=y",
                    shape=[1],
                    value=0.0,
                    str_value=f"{2**60 + 1}",
                    dtype=3,
                )
            ],
            np.array([2**60 + 1]),
        ),
        (
            [constant("i", 2, (2, 1), 3), op("one_hot", "X=i", "Out=y", depth=3)],
            np.array([[0, 0, 1]] * 2, "float32"),
        ),
        (
            [
                constant("zero", 0, (), 2),
                constant("rest", -1, (1,), 3),
                op("reshape2", "X=x ShapeTensor=zero,zero,rest", "Out=y", shape=[24]),
            ],
            X.reshape(1, 2, 12),
        ),
        (
            [
                op(
                    "strided_slice",
                    "Input=x",
                    "Out=y",
                    axes=[1, 3],
                    starts=[1, 0],
                    ends=[2, 4],
                    strides=[1, 2],
                    decrease_axis=[1],
                )
            ],
            X[:, 1, :, ::2],
        ),
        (
            [
                op("reduce_max", "X=x", "Out=single", reduce_all=True),
                op("concat", "X=single,single", "Out=y"),
            ],
            np.array([14, 14], "float32"),
        ),
        (
            [
                op("relu", "X=x", "Out=y"),
                op("scale", "X=y", "Out=y", scale=2.0),
                op("sum", "X=y,x", "Out=y"),
            ],
            np.maximum(X, 0) * 2 + X,
        ),
        (
            [op("transpose", "X=x", "Out=y", axis=typed("axis", 3, field(6, bytes([3, 2, 1, 0]))))],
            X.T,
        ),
        (
            [
                op(
                    "fill_constant",
                    "",
                    "Out=y",
                    dtype=23,
                    value=typed("value", 16, field(20, field(5, b"\x11" + struct.pack("<d", 2)))),
                )
            ],
            np.array(2j, "complex64"),
        ),
    ],
)
def test_an_op_gives_what_it_gave_in_its_day(ops, wanted, tmp_path):
    path = save(tmp_path, ops, {"x": X}, variables=[variable("single", [1])])

    assert_same(outputs_of(path, {"x": X}, compiled=False), [wanted])


def test_inputs_and_outputs_are_ordered_by_their_columns(tmp_path):
    ops = [op("minus", "X=b Y=a", "Out=y")]
    model = read_model(locate(save(tmp_path, ops, {"b": X, "a": X}, outputs=["y", "a"])))

    assert [[name for name, _ in ports] for ports in (model.inputs, model.outputs)] == [
        ["b", "a"],
        ["y", "a"],
    ]


PARAMETERS = {"fc/w": np.arange(8, dtype="float32").reshape(4, 2), "B": np.ones(2, "float32")}


@pytest.mark.parametrize("layout", ["files", "linked files", "__params__"])
def test_a_folder_of_paddle_1_is_read(layout, tmp_path):
    ops = [op("fc", "Input=x W=fc/w Bias=B", "Out=y", in_num_col_dims=3)]
    # Those programs have a field that is no longer known.
    files = {"__model__": program(ops, {"x": X}, parameters=PARAMETERS) + field(3, b"\x0a\x00")}
    if layout == "__params__":
        files[layout] = records(PARAMETERS["B"], PARAMETERS["fc/w"])
    else:
        files |= {name: records(array) for name, array in PARAMETERS.items()}
    (tmp_path / "model/fc").mkdir(parents=True)
    for at, (name, data) in enumerate(files.items()):
        if layout == "linked files":  # as in a download cache
            (tmp_path / "model" / name).symlink_to(tmp_path / f"blob{at}")
        (tmp_path / "model" / name).write_bytes(data)

    got = outputs_of(tmp_path / "model", {"x": X}, compiled=False)

    assert_same(got, [X @ PARAMETERS["fc/w"] + 1])


def test_a_program_that_starts_like_json_is_read(tmp_path):
    ops = [op("feed", "", "Out=x", col=0), op("fetch", "X=x", "", col=0)]
    body = field(1, 0) + field(3, variable("x", [4])) + field(4, ops)
    (tmp_path / "__model__").write_bytes(field(1, body + field(15, bytes(121 - len(body)))))
    assert (tmp_path / "__model__").read_bytes().startswith(b"\n{")

    assert read_model(locate(tmp_path)).inputs[0].name == "x"


def test_statistics_and_integers_are_not_trainable(tmp_path):
    stored = dict.fromkeys(["mean", "variance", "scale"], np.ones(2, "float32")) | {
        "n": np.array(1)
    }
    ops = [op("batch_norm", "X=x Mean=mean Variance=variance Scale=scale", "Y=y")]

    model = read_model(locate(save(tmp_path, ops, {"x": X}, stored)))

    assert [each.name for each in model.parameters if each.trainable] == ["scale"]


def test_a_stored_variable_that_is_assigned_keeps_its_state(tmp_path):
    ops = [op("elementwise_add", "X=x Y=total", "Out=y"), op("assign", "X=y", "Out=total")]
    layer = paddle.jit.load(save(tmp_path, ops, {"x": X}, {"total": X * 0}))

    assert_same([layer(X).numpy() for _ in range(3)], [X, 2 * X, 3 * X])


def test_unsupported_ops_are_listed_together_under_their_own_names(tmp_path):
    ops = [
        op("gru", "Input=x H0=unassigned", "Hidden=h"),
        op("conditional_block", "Cond=x", "", sub_block=SubBlock(1)),
        op("relu", "X=h Residual=x", "Out=y"),
    ]
    path = save(tmp_path, ops, {"x": X}, blocks=[[op("sequence_pool", "X=h", "Out=h")]])

    with pytest.raises(
        NotImplementedError, match="gru, relu with the input Residual, sequence_pool$"
    ):
        outputs_of(path, {"x": X})


UNSET = op("assign_value", "", "Out=y", shape=[1], dtype=6, fp64_values=[1.77113e27])


@pytest.mark.parametrize("start", [[], [UNSET]], ids=["unassigned", "marked as unset"])
def test_a_variable_may_first_be_set_in_a_branch_in_a_loop(start, tmp_path):
    test = op("less_than", "X=i Y=n", "Out=go")
    loop = [
        op("equal", "X=i Y=one", "Out=now"),
        op("conditional_block", "Cond=now", "", sub_block=SubBlock(2), is_scalar_condition=True),
        op("increment", "X=i", "Out=i"),
        test,
    ]
    branch = [op("elementwise_mul", "X=x Y=i", "Out=product"), op("assign", "X=product", "Out=y")]
    ops = [*start, constant("i", 0), constant("one", 1), test]
    ops.append(op("while", "Condition=go", "", sub_block=SubBlock(1)))
    inputs = {"x": X, "n": np.array([3], "float32")}
    declared = [variable("product", X.shape), variable("now", [1], "bool")]
    path = save(tmp_path, ops, inputs, variables=declared, blocks=[loop, branch])

    assert_same(outputs_of(path, inputs), [X])
