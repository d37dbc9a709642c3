"""`oarlock infer` and `oarlock show`."""

import os
import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
from imported_models import assert_same, exported
from processes import OARLOCK, output_of
from protobuf_programs import SubBlock, op, save, variable

from oarlock.cli import main

X = np.arange(6, dtype="float32").reshape(2, 3) - 2
ADD = [op("elementwise_add", "X=x Y=w", "Out=y")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net").mkdir()
    save(tmp_path / "net", ADD, {"x": X}, {"w": X[0]}, variables=[variable("y", [-1, 3])])
    np.save("x.npy", X)
    return tmp_path


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    assert ending.value.code == 2
    return capsys.readouterr().err


def infer(model="net", given="x=x.npy", output="out"):
    return "infer", model, "--input", given, "--output", output


@pytest.mark.parametrize("model", ["net", "net/model", "net/model.pdmodel", "net/model.pdiparams"])
def test_infer_takes_a_folder_a_prefix_or_a_file(model, capsys):
    assert main(infer(model)) == 0

    assert capsys.readouterr().out == f"y: float32[2, 3] in {os.path.join('out', 'y.npy')}\n"
    assert os.listdir("out") == ["y.npy"]
    assert_same([np.load("out/y.npy")], [X + X[0]])


def test_infer_gives_paddles_outputs_for_inputs_in_any_order(folder):
    source = "x, n = floats(2, 3), ints(2); nn.Linear(3, 2)(x), n + 1"
    path, feed, wanted = exported(source, folder, "json")
    for name, array in feed.items():
        np.save(name, array)

    assert main(["infer", str(path), "--input=x1=x1.npy", "--input=x0=x0.npy", "--output=a/b"]) == 0

    assert_same([np.load(f"a/b/{name}") for name in sorted(os.listdir("a/b"))], wanted)


def test_infer_reads_any_order_of_bytes_and_axes():
    np.save("x.npy", np.asfortranarray(X.astype(">f4")))

    main(infer())

    assert_same([np.load("out/y.npy")], [X + X[0]])


def test_the_names_of_outputs_stay_in_the_folder_and_apart(folder):
    names = ["../up", f"{folder}/root", "a/b", "a\\b", "A_b", "..", "nul", "n" * 999, "\x1b[2J"]
    ops = [op("scale", "X=x", f"Out={name}", bias=float(at)) for at, name in enumerate(names)]
    save(folder / "net", ops, {"x": X}, outputs=names)

    main(infer())

    assert sorted(os.listdir()) == ["net", "out", "x.npy"]
    assert len({name.lower() for name in os.listdir("out")}) == len(names)
    biases = [np.load(f"out/{name}")[0, 2] for name in os.listdir("out")]
    assert sorted(biases) == list(range(len(names)))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def with_false_shape(path):
    with open(path, "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.save(path, np.array([Trap()])),
        lambda path: path.write_bytes(pickle.dumps(Trap())),
        lambda path: np.save(path, np.array(["text"])),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"\x93NUMPY\x01\x00\x04\x00{((("),
        lambda path: None,
        with_false_shape,
        os.mkfifo,
    ],
)
def test_infer_refuses_what_is_no_array_of_numbers(write, folder, capsys):
    write(folder / "bad.npy")

    assert "cannot read bad.npy" in refusal(capsys, *infer(given="x=bad.npy"))
    assert not os.path.exists("sprung")
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (infer("nowhere"), "no model at nowhere"),
        (infer("x.npy"), "x.npy is not a usable model"),
        (infer(given="x.npy"), "must be NAME=FILE"),
        (infer(given="z=x.npy"), "each of ['x'] once, but names ['z']"),
        ((*infer(), "--input=x=x.npy"), "but names ['x', 'x']"),
        (infer(given="x=double.npy"), "must be float32[2, 3], but got float64[2, 3]"),
        (infer(given="x=y.npy"), "its op 'add' failed on (float32[3, 2], float32[3])"),
        (infer(given="x=y.npy", output="."), "would overwrite the input"),
        (infer(output="x.npy"), "cannot write x.npy"),
        (infer(output="linked"), "not a regular file"),
        (("show", "nowhere"), "no model at nowhere"),
        (("show", "net", "--page", "net/model.pdiparams"), "would overwrite the model's file"),
        (("show", "net", "--page", "net"), "not a regular file"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(arguments, message, folder, capsys):
    np.save("double.npy", X.astype("float64"))
    np.save("y.npy", X.T)
    os.mkdir("linked")
    os.symlink(folder / "double.npy", "linked/y.npy")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}

    assert message in refusal(capsys, *arguments)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_show_lists_a_model_and_draws_it(folder, capsys):
    assert main(["show", "net"]) == 0

    assert capsys.readouterr().out.splitlines()[1:] == [
        "Inputs",
        "  x  float32[2, 3]",
        "Outputs",
        "  y  float32[-1, 3]",
        "Parameters: 1, with 3 values in 12 bytes",
        "  w  float32[3]",
        "Ops: 1",
        "  add  1",
        "The drawing is in oarlock-graph.html",
    ]
    page = Page(folder / "oarlock-graph.html")
    assert (page.tags.count("circle"), page.tags.count("path")) == (3, 2)
    assert "#0, w" in page.texts


def test_show_names_unsupported_ops_and_still_draws_them(folder, capsys):
    ops = [
        op("gru", "Input=x", "Hidden=y"),
        op("conditional_block", "Cond=x", "", sub_block=SubBlock(1), is_scalar_condition=True),
    ]
    inner = [op("crf_decoding", "X=y", "Out=y"), op("concat", "X=y,x", "Out=y", axis=1)]
    save(folder / "net", ops, {"x": X}, blocks=[inner])

    assert main(["show", "net", "--page", "pages/net.html"]) == 0

    assert "Unsupported: crf_decoding, gru\n" in capsys.readouterr().out
    assert {"gru", "│ crf_decoding", "[#4, #0], 1"} <= set(Page(folder / "pages/net.html").texts)
    assert "lacks: crf_decoding, gru" in refusal(capsys, *infer())


def test_names_from_the_file_stay_text(folder, capsys):
    name = '"><script>\x1b[2J\n\u202eé'
    ops = [op(name, f"X={name}", f"Out={name}y")]
    save(folder / "net", ops, {name: X}, {f"{name}w": X}, outputs=[f"{name}y"])

    main(["show", "net"])
    shown = capsys.readouterr().out + refusal(capsys, *infer())

    assert shown.count("<script>\\x1b[2J\\n\\u202eé") == 6
    assert shown.replace("\n", "").isprintable()
    page = Page(folder / "oarlock-graph.html")
    assert "script" not in page.tags
    assert name in page.texts


def test_show_prints_in_a_terminal_that_has_only_ascii(folder):
    save(folder / "net", [], {"图": X}, outputs=["图"])

    assert "\\u56fe" in output_of(*OARLOCK, "show", "net", "--no-page", PYTHONIOENCODING="ascii")
    assert not os.path.exists("oarlock-graph.html")
