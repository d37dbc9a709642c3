"""Checkpoints pass between Oarlock and real Paddle, and a bad file does no harm."""

import io
import os
import pickle
import random
from collections import OrderedDict

import numpy as np
import pytest
import snippets
from against_paddle import on_paddle, refuses
from observations import Raised, differences

from oarlock import paddle
from oarlock.formats import checkpoints

OBJECTS = [
    "{'w': floats(2, 3), 'i': ints(), 'empty': floats(0, 2), 'b': bools(3), 'inner': {'a': 1}}",
    "{name: floats(3, dtype=name) for name in ('float16', 'bfloat16', 'float64', 'complex64')}",
    "{'model': {'w': floats(2, 3).T}, 'epoch': 3, 'best': np.float32(0.5), 'array': np.ones(2)}",
    "[floats(2), (ints(2, dtype='int8'), 'text', None, 2**70, True)]",
    "{'bare': np.asfortranarray(np.arange(6.0).reshape(2, 3))}",
    "floats(2)",
]


def on_oarlock(source):
    return snippets.run(paddle, source, False)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("source", OBJECTS)
def test_each_framework_reads_the_others_file_as_paddle_reads_its_own(source, protocol, tmp_path):
    ours, theirs = str(tmp_path / "new" / "ours"), str(tmp_path / "theirs")
    on_oarlock(f"paddle.save({source}, {ours!r}, {protocol})")
    on_paddle(f"paddle.save({source}, {theirs!r}, {protocol})")
    load = "paddle.load({0!r}), paddle.load({0!r}, return_numpy=True)".format
    wanted = on_paddle(load(theirs))

    assert not isinstance(wanted, Raised), wanted
    assert not list(differences(on_paddle(load(ours)), wanted))
    assert not list(differences(on_oarlock(load(theirs)), wanted))


@pytest.mark.parametrize(("writer", "reader"), [(on_paddle, on_oarlock), (on_oarlock, on_paddle)])
def test_training_resumes_in_the_other_framework(writer, reader, tmp_path):
    start = (
        f"from training_snippets import Training; t = Training(paddle); at = {str(tmp_path)!r}\n"
        "m = t.net(); o = paddle.optimizer.AdamW(0.1, parameters=m.parameters())\n"
    )
    wanted = writer(
        f"{start}t.trained(m, o)\n"
        "paddle.save(m.state_dict(), at + '/m'); paddle.save(o.state_dict(), at + '/o')\n"
        "t.trained(m, o)"
    )
    got = reader(
        f"{start}m.set_state_dict(paddle.load(at + '/m'))\n"
        "o.set_state_dict(paddle.load(at + '/o')); t.trained(m, o)"
    )

    assert not isinstance(wanted, Raised), wanted
    assert not list(differences(got, wanted))


test_bad_arguments = refuses("""
    paddle.load("no such file")
    paddle.load(3)
    paddle.save(1, "")
    import io; paddle.save(1, io.BytesIO(), protocol=5)
    import io; paddle.save(1, io.BytesIO(), colour="red")
    import io; paddle.save(paddle.nn.Linear(1, 1), io.BytesIO())
""")


def saved(value, protocol=4):
    file = io.BytesIO()
    paddle.save(value, file, protocol)
    return file.getvalue()


def loaded(data, **options):
    return paddle.load(io.BytesIO(data), **options)


def test_tensors_keep_their_names():
    layer = paddle.nn.Linear(1, 1)
    data = saved(layer.state_dict())

    assert loaded(data)["bias"].name == layer.bias.name
    assert loaded(data, keep_name_table=True)[checkpoints.NAME_TABLE]["bias"] == layer.bias.name


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_plain_data_comes_back_equal(protocol):
    data = [
        1j,
        {1},
        frozenset("ab"),
        b"",
        b"\xff",
        OrderedDict(a=(), b={(1, "x"): 2.5}),
        np.str_("text"),
    ]
    assert loaded(saved(data, protocol)) == data


def test_one_stream_holds_several_checkpoints():
    file = io.BytesIO(saved("first") + saved("second"))
    assert [paddle.load(file), paddle.load(file)] == ["first", "second"]


def test_large_tensors_are_cut_into_pieces_that_paddle_joins(monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "MAX_PIECE_BYTES", 16)
    path, values = str(tmp_path / "big"), [[1, 2, 3], [4, 5, 6]]
    paddle.save({"w": paddle.to_tensor(values)}, path, protocol=2)

    with open(path, "rb") as file:
        assert pickle.load(file)["w@@.2"].tolist() == [5, 6]
    assert paddle.load(path)["w"].tolist() == values
    assert on_paddle(f"paddle.load({path!r})['w'].tolist()") == {"result": values}


def test_big_endian_arrays_load_with_their_values():
    assert loaded(pickle.dumps(np.array([1, 2], ">i4"), 4)).tolist() == [1, 2]


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(stored, file, protocol):
        file.write(b"half")
        raise OSError("no space left")

    paddle.save("old", tmp_path / "model")
    monkeypatch.setattr(checkpoints, "write", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        paddle.save("new", tmp_path / "model")

    assert paddle.load(tmp_path / "model") == "old"
    assert os.listdir(tmp_path) == ["model"]


def containing_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "make",
    [
        object,
        containing_itself,
        lambda: np.array([None]),
        lambda: paddle.ones([1]).astype("float8_e5m2"),
        lambda: {checkpoints.PIECE_TABLE: {}},
        lambda: {checkpoints.NAME_TABLE: 3},
    ],
)
def test_what_could_not_be_loaded_is_not_saved(make):
    with pytest.raises(ValueError, match="could not be loaded again"):
        saved(make())


class Call:
    """Pickles as a call."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_loading_runs_no_code(tmp_path):
    marker = str(tmp_path / "ran")
    for call in [Call(os.mkdir, marker), Call(eval, f"open({marker!r}, 'w')", {})]:
        with pytest.raises(ValueError, match="code"):
            loaded(pickle.dumps(call, 4))
    assert not os.path.exists(marker)


def test_a_static_graphs_tensor_loads_without_eval():
    data = pickle.dumps(Call(eval, "data", {"data": np.arange(2)}), 4)
    assert loaded(data).tolist() == [0, 1]


_BLOB = bytes(1000)
_PIECES = {"a": np.ones(2), checkpoints.PIECE_TABLE: {"w": {"OriginShape": [3], "slices": ["a"]}}}
BAD_FILES = {
    "empty": b"",
    "text": b"<html>Not found</html>",
    "huge length": b"\x80\x04\x8e" + (2**60).to_bytes(8, "little"),
    "deep nesting": b"\x80\x04)" + b"\x85" * 5000 + b".",
    "deep key": b"\x80\x04})" + b"\x85" * 5000 + b"Ns.",
    "huge array": pickle.dumps(Call(np.ndarray, (2**40,)), 4),
    "objects": pickle.dumps(np.array([None]), 4),
    "class": pickle.dumps(np.ndarray, 4),
    "cycle": pickle.dumps(containing_itself(), 4),
    "expansion": pickle.dumps([Call(tuple, _BLOB) for _ in range(100)], 4),
    "wrong pieces": pickle.dumps(_PIECES, 4),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused(fault):
    with pytest.raises(ValueError, match="paddle.load: .* is not a usable checkpoint"):
        loaded(BAD_FILES[fault])


@pytest.mark.parametrize("protocol", [2, 4])
def test_damage_gives_a_value_error_or_data(protocol):
    whole = saved({"w": paddle.ones([2, 2]), "meta": {"a": {1}, "b": np.array(["x"])}}, protocol)
    chance, refused = random.Random(0), 0
    for end in range(len(whole)):
        with pytest.raises(ValueError, match="not a usable checkpoint"):
            loaded(whole[:end])
        try:
            loaded(whole[:end] + chance.randbytes(1) + whole[end + 1 :])
        except ValueError as error:
            assert "not a usable checkpoint" in str(error)
            refused += 1
    assert refused > len(whole) / 2
