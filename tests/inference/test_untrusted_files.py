"""A damaged or hostile model gets an error that names its file and the cause."""

import json
import os
import re
import struct

import numpy as np
import pytest
from imported_models import assert_same, exported, outputs_of
from processes import PYTHON, ROOT, UNMEASURED, run
from protobuf_programs import SubBlock, block, field, op, program, records, save, varint

from oarlock.formats.legacy import descriptions, wire

X = np.ones((2, 3), "float32")
WEIGHTS = {"w": np.ones(3, "float32")}
ADD = [op("elementwise_add", "X=x Y=w", "Out=y")]
SOUND = program(ADD, {"x": X}, parameters=WEIGHTS)


def assert_refused(path, cause, named=None):
    with pytest.raises(ValueError, match=f"{re.escape(str(named or path))}.*{cause}"):
        outputs_of(path, {"x": X})


def branch_to(index):
    return op("conditional_block", "Cond=x", "", sub_block=SubBlock(index))


def loop_over(index):
    return op("while", "Condition=x", "", sub_block=SubBlock(index))


def of(*ops, **parts):
    return program(list(ops), {"x": X}, **parts)


def named_cases(cases):
    return pytest.mark.parametrize(("data", "cause"), cases, ids=[cause for _, cause in cases])


@named_cases(
    [
        (b"", "empty"),
        (b"<html>", "web page"),
        (b"some text", "neither a JSON nor a protobuf"),
        (SOUND[:-9], "cut short"),
        (b"\n" + varint(2**40) + b"\x08\x00", "goes past the end"),
        (SOUND + b"\x08" + b"\xff" * 11, "damaged"),
        (SOUND + b"\x25\x00", "past the end of its message"),
        (SOUND + bytes(100), "has no number"),
        (SOUND + b"\x0b" * 100_000, "wire type 3"),
        (SOUND + field(1, 5), "field 1 has no bytes"),
        (SOUND + block(1, [], [field(1, b"")]), "op without a name"),
        (of(op("relu", "X=x", "Out=y", a=field(1, "a") + field(2, 99))), "unknown type 99"),
        (of(outputs=[]), "no outputs"),
        (of(op("relu", "X=z", "Out=y"), op("relu", "X=y", "Out=z")), "'z' before anything"),
        (of(op("relu", "X=x,x", "Out=y")), "needs one input X"),
        (of(op("assign", "X=x", "")), "needs one output Out"),
        (of(op("cast", "X=x", "Out=y", out_dtype=77)), "unknown dtype 77"),
        (of(op("flip", "X=x", "Out=y")), "lacks the attribute 'axis'"),
        (of(op("flip", "X=x", "Out=y", axis="all")), "needs a list"),
        (of(op("softmax", "X=x", "Out=y", axis=0.5)), "needs an integer"),
        (of(op("fill_constant", "", "Out=y", str_value="exit()")), "needs a number"),
        (of(op("select_input", "X=x Mask=x", "Out=y")), "choose between 2"),
        (of(branch_to(0)), "runs block 0"),
        (of(loop_over(1), blocks=[[loop_over(1)]]), "runs block 1"),
        (of(branch_to(1), blocks=[[branch_to(2), branch_to(2)], []]), "belongs to another op"),
        (of(branch_to(7)), "block 7, which is missing"),
        (of(loop_over(1), blocks=[[loop_over(at + 2)] for at in range(3000)]), "nest over 24"),
        (of(op("fill_constant", "", "Out=y", shape=[30_000, 30_000])), "limit is 268435456"),
        (of(op("tile", "X=x", "Out=y", repeat_times=[20_000, 20_000])), "such small operands"),
        (of(op("randperm", "", "Out=y", n=10**9)), "asks for 1000000000 items"),
        (of(op("assign_value", "", "Out=y", shape=[10**9], fp32_values=[1.0])), "assign_value"),
    ]
)
def test_a_faulty_protobuf_program_is_refused(data, cause, tmp_path):
    (tmp_path / "model.pdmodel").write_bytes(data)

    assert_refused(tmp_path / "model.pdmodel", cause)


@pytest.mark.parametrize(("module", "limit"), [(wire, "MAX_FIELDS"), (descriptions, "MAX_NODES")])
def test_a_program_with_too_many_parts_is_refused(module, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 3)

    assert_refused(save(tmp_path, ADD, {"x": X}, WEIGHTS), "over 3")


def record_of_size(size):
    description = field(1, 5) + field(2, size)
    return struct.pack("<IQII", 0, 0, 0, len(description)) + description + bytes(12)


@named_cases(
    [
        (b"", "empty"),
        (records(WEIGHTS["w"])[:-1], "before its data does"),
        (record_of_size(2**40), "ends at byte"),
        (record_of_size(-3), "does not describe a tensor"),
        (struct.pack("<IQ", 0, 2**60) + bytes(80), "it ends at"),
        (records(WEIGHTS["w"], X), "but it holds more"),
        (records(np.ones(4, "float32")), r"holds float32\[4\]"),
        (records(np.ones(3, "int32")), "holds int32"),
        (b"\x80\x04cos\nsystem\n", "no records"),
    ]
)
def test_a_faulty_parameter_file_is_refused(data, cause, tmp_path):
    path = save(tmp_path, ADD, {"x": X}, WEIGHTS)
    path.with_suffix(".pdiparams").write_bytes(data)

    assert_refused(path, cause, path.with_suffix(".pdiparams"))


def folder_with_parameter(name, tmp_path):
    """A sound record lies outside it, so only the check of the name can refuse the model."""
    (tmp_path / "secret").write_bytes(records(WEIGHTS["w"]))
    (tmp_path / "model/sub").mkdir(parents=True)
    ops = [op("elementwise_add", f"X=x Y={name}", "Out=y")]
    (tmp_path / "model/__model__").write_bytes(of(*ops, parameters={name: WEIGHTS["w"]}))
    return tmp_path / "model"


@pytest.mark.parametrize(
    "name", ["../secret", "sub/../../secret", "..\\secret", "{}/secret", "C:secret", "a\0b"]
)
def test_a_parameter_cannot_be_named_outside_the_folder(name, tmp_path):
    assert_refused(folder_with_parameter(name.format(tmp_path), tmp_path), "leaves the model's")


@pytest.mark.parametrize(
    ("name", "link", "target"), [("w", "w", "secret"), ("up/secret", "up", "")]
)
def test_a_link_cannot_take_a_parameter_outside_the_folder(name, link, target, tmp_path):
    folder = folder_with_parameter(name, tmp_path)
    (folder / link).symlink_to(tmp_path / target)

    assert_refused(folder, "a link takes its parameter")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path)])
def test_a_parameter_must_be_a_regular_file(make, tmp_path):
    folder = folder_with_parameter("w", tmp_path)
    make(folder / "w")

    assert_refused(folder, "(no regular file|does not exist)", folder / "w")


NETWORK = """
x = nn.Conv2D(2, 4, 3, 2, 1)(floats(1, 2, 6, 6, open=True))
x = F.interpolate(F.max_pool2d(F.batch_norm(x, *[paddle.ones([4])] * 4), 2, 1), scale_factor=2)
a, b = paddle.split(x.reshape([paddle.shape(x)[0], 4, -1])[:, 1:], [1, 2], 1)
y = nn.Linear(16, 3)(paddle.concat([paddle.tile(a, [1, 2, 1]), b], 1)).transpose([0, 2, 1])
S.cond(y.mean() > 0, lambda: F.softmax(y), lambda: y * 2).topk(2)[0]
"""


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    """By suffix: the program's file, the inputs and Paddle's outputs."""
    folders = {suffix: tmp_path_factory.mktemp(suffix) for suffix in ("json", "pdmodel")}
    return {suffix: exported(NETWORK, folder, suffix) for suffix, folder in folders.items()}


def with_program(data, networks, folder):
    original = networks["json"][0]
    (folder / "model.pdiparams").write_bytes(original.with_suffix(".pdiparams").read_bytes())
    (folder / "model.json").write_bytes(data)
    return folder / "model.json"


@pytest.mark.parametrize(
    ("start", "ending"), [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff\r\n", "\r\n")]
)
def test_json_from_an_editor_reads_like_a_clean_file(start, ending, networks, tmp_path):
    original, feed, wanted = networks["json"]
    lines = json.dumps(json.loads(original.read_bytes()), indent=1).replace("\n", ending)
    path = with_program(f"{start}{lines}{ending}{ending}".encode(), networks, tmp_path)

    assert_same(outputs_of(path, feed, compiled=False), wanted)


def ops_of(document):
    return document["program"]["regions"][0]["blocks"][0]["ops"]


def with_a_cycle(document):
    convolution = next(each for each in ops_of(document) if each["#"] == "1.conv2d")
    convolution["I"][0]["%"] = convolution["O"][0]["%"]


def with_deep_branches(document):
    inner = []
    for _ in range(40):
        inner = [
            {"#": "1.if", "I": [], "O": [], "regions": [{"blocks": [{"args": [], "ops": inner}]}]}
        ]
    ops_of(document).extend(inner)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (with_a_cycle, "'conv2d' reads value .* before anything assigns it"),
        (with_deep_branches, "nest over 24"),
        (lambda document: ops_of(document).append(7), "not laid out as a program"),
        (lambda document: document["base_code"].update(version=9), "version 9"),
        (lambda document: document.clear(), "no program that Paddle exported"),
    ],
)
def test_a_faulty_json_program_is_refused(damage, cause, networks, tmp_path):
    document = json.loads(networks["json"][0].read_bytes())
    damage(document)

    assert_refused(with_program(json.dumps(document).encode(), networks, tmp_path), cause)


@pytest.mark.parametrize(
    "data", [b'{"base_code": {"ma', b'{"a":' + b"[" * 10**6, b'{"\xff": 1}'], ids=len
)
def test_what_is_not_json_is_refused(data, networks, tmp_path):
    assert_refused(with_program(data, networks, tmp_path), "not valid JSON")


@pytest.mark.parametrize("suffix", ["json", "pdmodel"])
def test_a_mutant_runs_or_is_refused_by_name_in_little_memory(suffix, networks):
    path, feed, _ = networks[suffix]
    np.savez(path.with_name("feed.npz"), **feed)
    count = os.environ.get("OARLOCK_MUTANTS", "100")

    process = run(
        *PYTHON,
        ROOT / "tests/mutated_models.py",
        path,
        count,
        "0",
        OARLOCK_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
        **UNMEASURED,  # measuring would triple its time
    )

    assert process.returncode == 0, process.stdout[-30:] + process.stderr
    tally = json.loads(process.stdout.splitlines()[-1])
    assert set(tally["outcomes"]) == {"ran", "refused at load", "refused at run"}
    assert tally["growth"] < 500
