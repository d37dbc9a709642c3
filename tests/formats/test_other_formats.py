"""Safetensors, Paddle's binary records, foreign files, and saves that do not finish."""

import errno
import io
import json
import multiprocessing
import os
import pickletools
import resource
import signal
import zipfile

import numpy as np
import pytest
import snippets
from against_paddle import on_paddle
from observations import Raised, differences

from oarlock import paddle
from oarlock.formats import checkpoints


def on_oarlock(source):
    return snippets.run(paddle, source, False)


def saved(obj, **configs):
    file = io.BytesIO()
    paddle.save(obj, file, **configs)
    return file.getvalue()


@pytest.mark.parametrize(("writer", "reader"), [(on_paddle, on_oarlock), (on_oarlock, on_paddle)])
@pytest.mark.parametrize(
    ("source", "option"),
    [
        (
            "{'w': floats(2, 3), 'i': ints(2), 'b': bools(3), 'h': floats(2, dtype='float16')}",
            "safetensors",
        ),
        ("floats(2, 200)", "use_binary_format"),
        ("floats(dtype='bfloat16')", "use_binary_format"),
    ],
)
def test_files_pass_between_the_frameworks(source, option, writer, reader, tmp_path):
    path = str(tmp_path / "file")
    wanted = writer(f"x = {source}; paddle.save(x, {path!r}, {option}=True); x")
    got = reader(f"paddle.load({path!r}, safetensors={option == 'safetensors'})")
    assert not isinstance(wanted, Raised), wanted
    assert not list(differences(got, wanted))


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "complex64"])
def test_safetensors_keeps_dtypes_and_the_order_of_strided_values(dtype):
    x = paddle.arange(6).reshape([2, 3]).astype(dtype)
    tensors = {"empty": x[:0], "point": x[1, 1], "turned": x.T}
    back = paddle.load(io.BytesIO(saved(tensors, safetensors=True)))

    assert [(k, v.dtype, v.shape, v.tolist()) for k, v in back.items()] == [
        (k, v.dtype, v.shape, v.tolist()) for k, v in tensors.items()
    ]


@pytest.mark.parametrize(
    ("obj", "option"),
    [
        ({"inner": {"w": np.ones(1)}}, "safetensors"),
        ({"w": np.ones(1, "complex128")}, "safetensors"),
        ({"__metadata__": np.ones(1)}, "safetensors"),
        (paddle.ones([1], "float8_e5m2"), "use_binary_format"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(obj, option):
    with pytest.raises(ValueError, match="could not be loaded again"):
        saved(obj, **{option: True})


def archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as members:
        members.writestr("data.pkl", "")
    return file.getvalue()


def described(dtype, shape):
    header = json.dumps({"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, 0]}}).encode()
    return len(header).to_bytes(8, "little") + header


@pytest.mark.parametrize(
    ("cause", "data"),
    [
        ("it is empty", b""),
        ("zip archive", archive()),
        ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\n"),
        ("web page", b"\xef\xbb\xbf\r\n<!DOCTYPE html>"),
        ("no tensor can hold `w`, which is U64", described("U64", [0])),
        ("impossible shape", described("U8", [0, 2**63])),
        ("does not describe a tensor", bytes(64)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named_with_its_kind(cause, data, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(ValueError, match=f"model is not a usable checkpoint: .*{cause}"):
        paddle.load(tmp_path / "model")


@pytest.mark.parametrize("option", ["safetensors", "use_binary_format"])
def test_a_file_cut_anywhere_is_refused(option):
    x = paddle.ones([2, 2])
    whole = saved({"w": x} if option == "safetensors" else x, **{option: True})
    for end in range(len(whole)):
        with pytest.raises(ValueError, match="not a usable checkpoint"):
            paddle.load(io.BytesIO(whole[:end]))


def test_a_pickle_is_not_taken_for_safetensors():
    with pytest.raises(ValueError, match="no safetensors file"):
        paddle.load(io.BytesIO(saved({})), safetensors=True)


def test_pickles_name_only_what_numpy_1_has():
    data = saved({"w": paddle.ones([1]), "best": np.float32(1)})
    texts = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    assert "numpy.core.multiarray scalar" in texts
    assert not any("_core" in text for text in texts)


def save_without_room(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    with pytest.raises(OSError, match="model") as raised:
        paddle.save(np.ones(10_000), path)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert raised.value.errno == errno.EFBIG
    assert os.listdir(path.parent) == ["model"]


def die_while_saving(path):
    def write(stored, file, protocol):
        file.write(b"half")
        file.flush()
        signal.raise_signal(signal.SIGKILL)

    checkpoints.write = write
    paddle.save("new", path)


@pytest.mark.parametrize(("mishap", "status"), [(save_without_room, 0), (die_while_saving, -9)])
def test_the_old_file_survives(mishap, status, tmp_path):
    paddle.save("old", tmp_path / "model")
    child = multiprocessing.get_context("fork").Process(target=mishap, args=[tmp_path / "model"])
    child.start()
    child.join()
    assert (child.exitcode, paddle.load(tmp_path / "model")) == (status, "old")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        paddle.save([1], tmp_path / "pipe")
        assert reader.read() == saved([1])


def test_async_save_keeps_the_values_of_its_call_and_reports_a_failure(tmp_path):
    x = paddle.zeros([2])
    paddle.async_save({"x": x}, tmp_path / "model")
    x += 1
    with pytest.warns(UserWarning, match="nothing was saved"), pytest.raises(OSError):
        paddle.async_save(x, tmp_path / "model" / "below a file", sync_other_task=True)
        paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "model")["x"].tolist() == [0, 0]
