"""A loader delivers every batch in order, or raises, and leaves no process behind."""

import multiprocessing
import os
import signal
import subprocess
from functools import partial

import numpy as np
import pytest
from loader_datasets import Made, Shares, doubled, fail_at_three, noise, process_id
from processes import OARLOCK_RUN, environment, output_of, write

from oarlock.paddle.io import DataLoader


@pytest.fixture(autouse=True)
def no_worker_outlives_its_loader():
    yield
    assert multiprocessing.active_children() == []


@pytest.fixture(params=["native", "portable"])
def any_system(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv("OARLOCK_PORTABLE", "1")


def listed(loader):
    return [batch.tolist() for batch in loader]


def test_workers_keep_the_order(any_system):
    loader = DataLoader(Made(11, doubled), batch_size=2, num_workers=2)
    assert [x for batch in listed(loader) for (x,) in batch] == list(range(0, 22, 2))


def test_spawned_workers_of_a_paddle_script_are_on_oarlock(tmp_path):
    script = """
        import paddle

        class Names(paddle.io.IterableDataset):
            def __iter__(self):
                yield paddle.__name__

        if __name__ == "__main__":
            print(*paddle.io.DataLoader(Names(), num_workers=1))
    """
    command = *OARLOCK_RUN, write(tmp_path / "train.py", script)
    assert output_of(*command, OARLOCK_PORTABLE="1") == "['oarlock.paddle']"


def test_streams_of_unequal_length_are_read_to_their_ends():
    loader = DataLoader(Shares(), batch_size=2, num_workers=2)
    assert listed(loader) == [[0], [10, 11], [12, 13], [14]]


def test_requests_and_answers_larger_than_a_pipe_do_not_deadlock():
    loader = DataLoader(range(600_000), batch_size=100_000, num_workers=1, prefetch_factor=4)
    assert sum(batch.sum().item() for batch in loader) == sum(range(600_000))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("collate", "expected"), [(None, [["0", "1"], ["2"]]), (set, [{"0", "1"}, {"2"}])]
)
def test_batches_without_tensors_are_delivered(workers, collate, expected):
    loader = DataLoader(Made(3, str), batch_size=2, collate_fn=collate, num_workers=workers)
    assert list(loader) == expected


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("key", KeyError, "In DataLoader worker 1"),
        ("stop", RuntimeError, "StopIteration"),
        ("odd", RuntimeError, "very odd"),
        ("exit", RuntimeError, "worker 1 died with exit code 7"),
        ("kill", RuntimeError, "worker 1 was ended by signal 9 .* memory runs out"),
    ],
)
def test_a_failure_in_a_worker_reaches_the_caller(how, error, message):
    loader = DataLoader(Made(8, partial(fail_at_three, how)), num_workers=2)
    with pytest.raises(error, match=message):
        list(loader)


def test_a_death_is_noticed_on_any_system(any_system):
    with pytest.raises(RuntimeError, match="exit code 7"):
        list(DataLoader(Made(8, partial(fail_at_three, "exit")), num_workers=1))


def test_a_stop_iteration_in_the_dataset_does_not_end_the_epoch_quietly():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(DataLoader(Made(8, partial(fail_at_three, "stop"))))


def test_a_pass_that_failed_does_not_seem_to_have_ended():
    batches = iter(DataLoader(Made(8, partial(fail_at_three, "key"))))
    with pytest.raises(KeyError):
        list(batches)
    with pytest.raises(RuntimeError, match="ended in an error"):
        next(batches)


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_no_worker_outlives_an_interrupted_or_killed_program(send, number, tmp_path):
    script = """
        import os, signal, threading
        import paddle

        class Stuck(paddle.io.IterableDataset):
            def __iter__(self):
                os.write(1, b"stuck\\n")
                threading.Event().wait()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        list(paddle.io.DataLoader(Stuck(), num_workers=2))
    """
    command = *OARLOCK_RUN, write(tmp_path / "train.py", script)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(), start_new_session=True, **pipes) as program:
        assert [program.stdout.readline() for _ in range(2)] == ["stuck\n"] * 2
        send(program.pid, number)
        _, errors = program.communicate(timeout=60)  # the pipes end with their last holder

    assert errors.count("KeyboardInterrupt") == (number == signal.SIGINT)


def test_a_stuck_worker_meets_the_timeout():
    with pytest.raises(RuntimeError, match="`timeout`"):
        list(DataLoader(Made(8, partial(fail_at_three, "hang")), num_workers=1, timeout=0.2))


def test_leaving_an_epoch_early_ends_even_a_stuck_worker():
    for _ in DataLoader(Made(8, partial(fail_at_three, "hang")), num_workers=2):
        break
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize(("persistent", "processes"), [(True, 2), (False, 4)])
def test_only_persistent_workers_serve_a_second_epoch(persistent, processes):
    loader = DataLoader(Made(4, process_id), num_workers=2, persistent_workers=persistent)
    served = {batch.item() for _ in range(2) for batch in loader}
    assert len(served - {os.getpid()}) == processes


def test_random_numbers_differ_by_worker_and_epoch_and_follow_the_seed():
    def draws():
        np.random.seed(0)
        loader = DataLoader(Made(4, noise), num_workers=2)
        return [field.item() for _ in range(2) for batch in loader for field in batch]

    first = draws()
    assert len(set(first)) == 16
    assert draws() == first


def test_worker_init_fn_runs_before_the_first_sample():
    loader = DataLoader(Made(2, noise), num_workers=2, worker_init_fn=np.random.seed)
    expected = [np.random.RandomState(worker).rand() for worker in range(2)]
    assert [batch[0].item() for batch in loader] == expected


def test_changing_a_batch_leaves_the_dataset_alone():
    rows = np.zeros((2, 3), "float32")
    for batch in DataLoader(rows, batch_size=None):
        batch += 1
    assert not rows.any()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (np.zeros, ValueError, "one shape"),
        (lambda index: [0] * index, RuntimeError, "equally many fields"),
        (lambda index: None, TypeError, "collate_fn"),
    ],
)
def test_samples_that_cannot_be_joined_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(Made(2, make), batch_size=2))
