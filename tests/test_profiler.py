"""What the profiler records, prints and writes. No time is asserted, only their order."""

import json
import re
import threading
from collections import Counter

import pytest
from processes import output_on_paddle

from oarlock import paddle
from oarlock.paddle import nn, profiler
from oarlock.paddle.profiler import Profiler, ProfilerState, RecordEvent, SummaryView


def quiet(**options):
    return Profiler(on_trace_ready=id, **options)


def paths(result):
    """How often each chain of names occurs."""

    def below(event, outer):
        for child in event.children_node:
            assert event.start_ns <= child.start_ns <= child.end_ns <= event.end_ns
            yield (*outer, child.name)
            yield from below(child, (*outer, child.name))

    return Counter(path for root in result.get_data().values() for path in below(root, ()))


def trainer(compiled):
    model = nn.Sequential(nn.Linear(4, 3), nn.Tanh())
    model = paddle.jit.to_static(model) if compiled else model
    optimizer = paddle.optimizer.SGD(0.1, model.parameters())

    def step(x):
        model(x).sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    for _ in range(5):  # after which calls and gradient rules take their shortcuts
        step(paddle.ones([2, 4]))
    return step


@pytest.mark.parametrize("compiled", [False, True])
def test_a_training_step_is_recorded_in_all_its_phases(compiled):
    step = trainer(compiled)
    loader = paddle.io.DataLoader(paddle.io.TensorDataset([paddle.ones([4, 4])]), batch_size=2)

    with quiet() as recording:
        for (x,) in loader:
            step(x)
            recording.step()

    found = paths(recording.profiler_result)
    for name in ("ProfileStep#0", "ProfileStep#1"):
        assert found[name, "Dataloader"] == found[name, "sum"] == 1
        assert found[name, "backward", "matmul"] == 1
        assert found[name, "Optimization Step", "sgd_step"] == 2
        inside = [path[2:] for path in found if path[:2] == (name, "Sequential")]
        assert "matmul" in str(inside) and "tanh" in str(inside)
        assert (("Linear", "matmul") in inside) is not compiled


def test_nothing_is_recorded_outside_the_scheduled_steps():
    results, x = [], paddle.ones([3])
    schedule = profiler.make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)

    with Profiler(
        scheduler=schedule, on_trace_ready=lambda p: results.append(p.profiler_result)
    ) as p:
        for _ in range(12):
            x.exp()
            p.step()

    assert [[path[0] for path in paths(each) if path[1:] == ("exp",)] for each in results] == [
        ["ProfileStep#3", "ProfileStep#4"],
        ["ProfileStep#7", "ProfileStep#8"],
    ]
    assert [schedule(step).value for step in range(10)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0]


@pytest.mark.parametrize(("steps", "wanted"), [((0, 2), [2, 3, 0, 0]), ([2, 3], [0, 1, 3, 0])])
def test_a_range_of_steps_is_a_schedule(steps, wanted):
    assert [*map(quiet(scheduler=steps).scheduler, range(4))] == [*map(ProfilerState, wanted)]


def test_own_events_nest_recurse_and_keep_to_their_threads():
    @RecordEvent("descend")
    def descend(depth):
        return descend(depth - 1) if depth else paddle.ones([2]).nonzero()

    descend(1)
    with quiet() as recording, paddle.no_grad():
        thread = threading.Thread(target=descend, args=[1])
        thread.start()
        thread.join()
        with pytest.warns(UserWarning, match="event_type"):
            RecordEvent("kernel", profiler.TracerEventType.Kernel).begin()

    found = paths(recording.profiler_result)
    assert [path for path in found if path[0] != "descend"] == [("ProfileStep#0",)]
    assert found["descend", "descend", "full"] == 1


def test_the_summary_splits_ops_by_phase_and_shapes(capsys):
    step = trainer(False)
    with quiet(record_shapes=True, profile_memory=True) as recording, RecordEvent("mine"):
        step(paddle.ones([2, 4]))

    recording.summary(time_unit="ns")
    text = capsys.readouterr().out
    recording.summary(op_detail=False, thread_sep=True, views=SummaryView.OperatorView)
    operators = capsys.readouterr().out

    titles = ["Device", "Overview", "Model", "Operator", "UserDefined", "Memory"]
    assert re.findall(r"(\w+) Summary", text) == titles
    assert re.search(r"^  Forward \[2, 4\] \[4, 3\] \[3\] +1 ", text, re.MULTILINE)
    assert re.search(r"^matmul +2 +72 +48$", text, re.MULTILINE)  # bytes of [2, 3] and [4, 3]
    totals = re.findall(r"^\S+ \(thread \d+\) +\d+ +([\d.]+)", operators, re.MULTILINE)
    assert len(totals) > 4 and totals == sorted(totals, key=float, reverse=True)
    assert "Forward" not in operators and "Model" not in operators


def test_timer_only_gives_the_pace_and_no_result(capsys):
    with Profiler(timer_only=True) as timer:
        for _ in paddle.io.DataLoader(paddle.io.TensorDataset([paddle.ones([12, 1])])):
            timer.step(num_samples=1)
        info = timer.step_info("images")
        assert timer.step_info() == ""

    assert re.fullmatch(r" reader_cost: [\d.]+ s batch_cost: [\d.]+ s ips: [\d.]+ images/s", info)
    assert timer.profiler_result is None
    assert re.findall(r"\| +(\w+) +\| +\d", capsys.readouterr().out) == [
        "reader_cost", "batch_cost", "ips",
    ]  # fmt: skip


def test_the_default_output_is_a_chrome_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = paddle.ones([2, 3])

    with Profiler(record_shapes=True), RecordEvent('a "name"\n'):
        x.exp()

    (file,) = tmp_path.glob("profiler_log/host_*.paddle_trace.json")
    step, own, op = json.loads(file.read_text())["traceEvents"]
    assert (step["cat"], own["name"], op["name"], op["ph"]) == (
        "ProfileStep",
        'a "name"\n',
        "exp",
        "X",
    )
    assert op["args"] == {"input_shapes": {"x": [[2, 3]]}, "dtypes": {"x": ["float32"]}}


def test_protobuf_files_are_exchanged_with_paddle(tmp_path):
    with Profiler(on_trace_ready=profiler.export_protobuf(tmp_path, "ours")) as recording:
        trainer(False)
    (ours,), theirs = tmp_path.glob("ours_time_*.pb"), tmp_path / "theirs.pb"
    rewrite = "import paddle.profiler as p, sys; p.load_profiler_result(sys.argv[1]).save(sys.argv[2], 'pb')"  # noqa: E501

    output_on_paddle("-c", rewrite, ours, theirs)

    assert paths(profiler.load_profiler_result(ours)) == paths(recording.profiler_result)
    assert paths(profiler.load_profiler_result(theirs)) == paths(recording.profiler_result)
    for damaged in (b"", b"{}", ours.read_bytes()[:-3]):
        theirs.write_bytes(damaged)
        with pytest.raises(ValueError, match="profiler's protobuf"):
            profiler.load_profiler_result(theirs)


def test_bad_use_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with quiet() as recording, pytest.raises(RuntimeError, match="another profiler"):
        quiet().start()
    with pytest.warns(UserWarning, match="GPU"):
        quiet(targets=[profiler.ProfilerTarget.CPU, profiler.ProfilerTarget.GPU])
    with pytest.warns(UserWarning, match="ready"):
        profiler.make_scheduler(closed=0, ready=0, record=1)
    for error, name, call in [
        (NotImplementedError, "with_flops", lambda: quiet(with_flops=True)),
        (AssertionError, "scheduler", lambda: quiet(scheduler=(3, 3))),
        (AssertionError, "record", lambda: profiler.make_scheduler(closed=0, ready=1, record=0)),
        (ValueError, "time_unit", lambda: recording.summary(time_unit="h")),
        (ValueError, "format", lambda: recording.export(tmp_path / "trace", "xml")),
        (ValueError, "path", recording.export),
        (TypeError, "name", lambda: RecordEvent(3)),
        (RuntimeError, "folder", lambda: profiler.export_chrome_tracing(tmp_path / "file")),
    ]:
        with pytest.raises(error, match=name):
            call()
