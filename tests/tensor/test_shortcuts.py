"""A call that is replayed must be the call that Python would have made."""

import gc
import os
import random
import sys
import warnings
import weakref

import numpy as np
import pytest
from graph_runs import observed
from traced_cases import InProcess

from oarlock import paddle
from oarlock.check import cases
from oarlock.check.calls import Call
from oarlock.check.default_cases import default_files
from oarlock.eager import shortcuts
from oarlock.paddle.tensor import shapes

F = paddle.nn.functional
OFTEN = range(shortcuts.CALLS_BEFORE_REHEARSAL + 3)
LINES = [
    line
    for file in default_files()
    for line in file.read_text().splitlines()
    if line.startswith("paddle")
]


@pytest.fixture(autouse=True)
def started():
    shortcuts.start()
    shortcuts.forget()


def counting(*shape):
    return paddle.to_tensor(np.arange(np.prod(shape), dtype=np.float32).reshape(shape))


def outcome(call):
    adapter, message = InProcess(), call.message(by_name=False)
    with adapter.conditions(message):
        tensors = adapter.inputs(message, differentiate=True)
        if not all(isinstance(y, paddle.Tensor) for y in adapter.forward(message, tensors)):
            return []
        return [y.tobytes() for y in observed(lambda *x: adapter.forward(message, x), tensors)]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_replays_on_other_values_give_the_bits_of_first_calls(subtests, monkeypatch):
    every = os.environ.get("OARLOCK_COMPILE_EVERY_OP")
    # The slice is the one that graphs are tested on, so it needs no more kernels.
    for line in LINES if every else random.Random(0).sample(LINES, 100):
        with subtests.test(line):
            first, second = (Call.of(cases.parse(line), seed) for seed in (0, 1))
            with monkeypatch.context() as patch:
                patch.setattr(shortcuts, "call", lambda function, a, k: function(*a, **k))
                wanted = outcome(second)
            for _ in OFTEN[::2]:
                outcome(first)
            assert outcome(second) == wanted


def test_a_repeated_call_no_longer_parses_its_arguments(monkeypatch):
    x, weight = counting(2, 3), paddle.create_parameter([2, 3], "float32")
    for _ in OFTEN:
        x.reshape([3, -1]), paddle.reshape(weight, shape=x.shape)
    monkeypatch.setattr(shapes, "args", None)

    assert (x + 1).reshape([3, -1]).tolist() == [[1, 2], [3, 4], [5, 6]]
    assert not paddle.reshape(weight, shape=x.shape).stop_gradient
    with pytest.raises(AttributeError):
        x.reshape([-1, 3])


def test_equal_arguments_of_other_types_or_names_are_other_calls():
    x = counting(2, 3)
    for _ in OFTEN:
        dtypes = [paddle.arange(0, end).dtype for end in (1, 1.0)]
        signs = [np.signbit(paddle.full([1], zero).item()) for zero in (0.0, -0.0)]
        clipped = [paddle.clip(x, **{side: 2}).sum().item() for side in ("min", "max")]
        picked = [x[index].shape for index in ((0, 1), [0, 1], 1, True, slice(0, 1))]

        assert dtypes == [paddle.int64, paddle.float32]
        assert signs == [False, True]
        assert clipped == [18, 9]
        assert picked == [[], [2, 3], [3], [1, 2, 3], [1, 3]]


def test_arguments_too_large_for_a_key_still_work():
    x, nested = counting(1), []
    nested.append(nested)
    for _ in OFTEN:
        assert paddle.concat([x] * 40).shape == [40]
        assert x[[0] * 100].shape == [100]
        assert x[: 2**70].shape == [1]
        pytest.raises(ValueError, paddle.concat, nested)


def test_results_never_share_memory_with_earlier_ones():
    for _ in OFTEN:
        made = [paddle.zeros([2]), paddle.arange(2), paddle.linspace(0, 1, 2), paddle.eye(1)]
        assert [y.sum().item() for y in made] == [0, 1, 1, 1]
        for y in made:
            y.fill_(7)


def test_modes_and_the_default_dtype_are_followed():
    x = paddle.ones([2, 2], requires_grad=True)
    for _ in OFTEN:
        assert not paddle.matmul(x, x).stop_gradient
        with paddle.no_grad():
            assert paddle.matmul(x, x).stop_gradient
        with paddle.amp.auto_cast(dtype="bfloat16"):
            assert paddle.matmul(x, x).dtype == paddle.bfloat16
        assert paddle.zeros([1]).dtype == paddle.float32
    paddle.set_default_dtype("float64")
    try:
        assert paddle.zeros([1]).dtype == paddle.float64
    finally:
        paddle.set_default_dtype("float32")


def test_values_draws_writes_and_warnings_count_on_every_call():
    x, out = counting(64), paddle.zeros([64])
    assert len({F.dropout(x).numpy().tobytes() for _ in OFTEN}) == len(OFTEN)
    for step in OFTEN:
        assert x.reshape(paddle.to_tensor([2**step, -1])).shape[0] == 2**step
        assert paddle.masked_select(x, x < step).shape == [step]
        assert paddle.add(out, x, out=out)[1] == step + 1
        assert paddle.ones([1], requires_grad=True).stop_gradient is False
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            paddle.var(x[:1])
        assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("good_calls", OFTEN)
def test_a_bad_index_names_the_api_whenever_it_comes(good_calls):
    x = counting(3)
    for _ in range(good_calls):
        paddle.gather(x, paddle.to_tensor([1]))

    with pytest.raises(IndexError, match=r"paddle.gather: .* but got 5"):
        paddle.gather(x, paddle.to_tensor([5]))


def test_no_argument_is_kept_or_leaked():
    watched = []
    for _ in OFTEN:
        x = counting(2, 2)
        before = sys.getrefcount(x), sys.getrefcount(x.buffer)
        watched += map(weakref.ref, [paddle.stack([x, x]), x.T, x[0], x.reshape([4])])
        assert (sys.getrefcount(x), sys.getrefcount(x.buffer)) == before
        assert not x.aliases.views
        watched.append(weakref.ref(x))
    del x
    gc.collect()

    assert not any(each() is not None for each in watched)


def test_the_tables_are_bounded(monkeypatch):
    monkeypatch.setattr(shortcuts, "MAX_KEYS", 8)
    shortcuts._known.clear()
    for value in range(40):
        paddle.full([1], -value)
        for _ in OFTEN:
            assert paddle.full([1], value).item() == value

    assert max(len(shortcuts._known), len(shortcuts._sightings)) <= 8
