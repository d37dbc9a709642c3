"""`oarlock run --record` writes a program's own Paddle calls, and changes nothing else."""

import collections
import signal

import numpy as np
import pytest
from processes import OARLOCK_RUN, output_of, run, write

from oarlock import paddle
from oarlock.check import cases
from oarlock.record import describe, journal

TRAIN = """
    import os, pickle
    import numpy as np
    import paddle
    import paddle.nn.functional as F
    from paddle import concat

    os.chdir("..")
    paddle.seed(0)
    model = paddle.nn.Sequential(paddle.nn.Linear(3, 2), paddle.nn.ReLU())
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    for step in range(3):
        x = paddle.to_tensor(np.ones((4, 3), "float32"))
        y = model(x)
        y.register_hook(lambda grad: grad.abs())
        loss = (2 * y[1:, None]).mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    concat([x, paddle.zeros([1, 3], dtype=paddle.float32)], axis=0).unsqueeze_(0)
    paddle.save(x, "x.pdtensor")
    assert pickle.loads(pickle.dumps(F.relu)) is F.relu
    print(loss.numpy())
"""


def record(folder, source):
    script = write(folder / "work" / "program.py", source)
    process = run(*OARLOCK_RUN, "--record", "calls.txt", script, cwd=script.parent)
    return process, (script.parent / "calls.txt").read_text().splitlines()


def test_each_outermost_call_is_written_once_and_the_program_is_unchanged(tmp_path):
    process, lines = record(tmp_path, TRAIN)

    assert process.returncode == 0, process.stderr
    assert lines[0] == "# left out: paddle.to_tensor: a case line cannot hold a numpy.ndarray"
    assert lines[1].startswith('paddle.nn.functional.linear(Tensor([4, 3],"float32"), ')
    assert lines[2].startswith('paddle.nn.functional.relu(Tensor([4, 2],"float32"), ')
    assert lines[3:] == [
        'paddle.Tensor.__getitem__(Tensor([4, 2],"float32"), tuple(slice(1,None,None),None,), )',
        'paddle.Tensor.__rmul__(Tensor([3, 1, 2],"float32"), 2, )',
        'paddle.Tensor.mean(Tensor([3, 1, 2],"float32"), )',
        'paddle.Tensor.abs(Tensor([4, 2],"float32"), )',
        "paddle.zeros(list[1,3,], dtype=Dtype(float32), )",
        'paddle.concat(list[Tensor([4, 3],"float32"),Tensor([1, 3],"float32"),], axis=0, )',
        'paddle.Tensor.unsqueeze_(Tensor([5, 3],"float32"), 0, )',
        'paddle.Tensor.numpy(Tensor([],"float32"), )',
    ]
    assert "3 calls could not be recorded" in process.stderr
    assert process.stdout.strip() == output_of(*OARLOCK_RUN, "program.py", cwd=tmp_path / "work")


def test_a_failing_call_and_a_kill_lose_nothing(tmp_path):
    process, lines = record(
        tmp_path,
        """
        import os, signal, paddle
        x = paddle.ones([2])
        try:
            x.reshape([3])
        except ValueError as error:
            print(error, flush=True)
        paddle.scale(x, 2)
        os.kill(os.getpid(), signal.SIGKILL)
        """,
    )

    assert process.returncode == -signal.SIGKILL
    assert process.stdout.startswith("paddle.reshape: ")
    assert [cases.parse(line).name for line in lines] == ["ones", "reshape", "scale"]


def test_threads_and_child_processes_share_the_file_without_repeats(tmp_path):
    process, lines = record(
        tmp_path,
        """
        import multiprocessing, threading, paddle

        def work(own):
            for size in [*range(200), own]:
                paddle.empty([size])

        if __name__ == "__main__":
            kinds = [multiprocessing.get_context(way).Process for way in ("fork", "spawn")]
            kinds += [threading.Thread] * 2
            workers = [kind(target=work, args=[200 + at]) for at, kind in enumerate(kinds)]
            [each.start() for each in workers]
            [each.join() for each in workers]
        """,
    )

    assert process.returncode == 0, process.stderr
    assert sorted(lines) == sorted(f"paddle.empty(list[{size},], )" for size in range(204))


def test_nothing_of_the_recorder_is_loaded_otherwise():
    program = "import sys, paddle; print([m for m in sys.modules if 'oarlock.record' in m])"

    assert output_of(*OARLOCK_RUN, "-", stdin=program) == "[]"


@pytest.mark.parametrize("target", ["train.py", ".", "missing/calls.txt"])
def test_an_unusable_file_is_refused_before_anything_is_lost(tmp_path, target):
    script = write(tmp_path / "train.py", "print('ran')")

    process = run(*OARLOCK_RUN, "--record", target, "train.py", cwd=tmp_path)

    assert (process.returncode, process.stdout) == (2, "")
    assert script.read_text() == "print('ran')"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.int64(3), "3"),
        (np.float32, "type(numpy.float32)"),
        (int, "type(int)"),
        (np.dtype("int8"), '"int8"'),
        (-np.inf, "-math.inf"),
        (collections.namedtuple("Pair", "a b")(1j, ...), "tuple(complex(0.0,1.0),Ellipsis,)"),
        (paddle.CPUPlace(), "Place(cpu)"),
        (paddle.ones([2, 3]).T, 'Tensor([3, 2],"float32",is_contiguous=False,strides=[1, 3])'),
    ],
)
def test_values_are_spelled_as_case_lines_spell_them(value, text):
    line = describe.line_of("paddle.f", [value], {})

    assert line == f"paddle.f({text}, )" == cases.parse(line).line


@pytest.mark.parametrize("value", ['a"b', "a\nb", len, {}, [0] * 5000, np.float64(1)])
def test_a_value_that_would_change_is_refused(value):
    with pytest.raises(describe.Inexpressible):
        describe.line_of("paddle.to_tensor", [value], {})


def test_memory_is_bounded_without_losing_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MAX_REMEMBERED", 4)
    calls = journal.Journal(str(tmp_path / "calls.txt"))
    lines = [str(number) for number in range(10)]

    for line in lines:
        calls.add(line)

    assert sum(line in calls for line in lines) <= 4
    assert (tmp_path / "calls.txt").read_text().split() == lines


def test_a_file_that_cannot_be_written_is_reported_once(tmp_path, capsys):
    calls = journal.Journal(str(tmp_path / "gone" / "calls.txt"))

    calls.add("first")
    calls.add("second")

    assert capsys.readouterr().err.count("recording stopped") == 1
