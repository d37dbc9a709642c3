import numpy as np
import pytest

from oarlock import ops
from oarlock.core import mode as modes
from oarlock.core.dtype import float32
from oarlock.core.spec import Spec
from oarlock.core.tensor import from_array
from oarlock.ops.scans import Cumsum


def test_ops_are_immutable_values():
    assert {Cumsum(1, False), Cumsum(axis=1, reverse=False)} == {Cumsum(1, reverse=False)}
    assert Cumsum(1, False) != Cumsum(0, False)
    with pytest.raises(AttributeError, match="immutable"):
        Cumsum(1, False).axis = 0


def test_a_changing_number_plans_nothing_new_and_keeps_its_sign():
    x = from_array(np.ones(3, np.float32))
    x * 0.5
    plans = len(modes.mode())
    products = [(x * factor).buffer[0] for factor in (0.0, -0.0, 7.0)]
    assert len(modes.mode()) == plans
    assert (products, np.signbit(products).tolist()) == ([0, 0, 7], [False, True, False])


def test_the_table_of_plans_is_bounded(monkeypatch):
    monkeypatch.setattr(modes, "MAX_PLANS", 16)
    fresh = modes.Mode(records=True)
    fresh.planner = modes.ROOT.planner
    with modes.using(fresh):
        for size in range(1, 50):
            assert ops.full((size,), 1, float32).buffer.sum() == size
            assert len(fresh) <= 16


def test_switching_gradients_off_and_on_keeps_both_tables():
    off = modes.ROOT.recording(False)
    assert off is modes.ROOT.recording(False)
    assert off.recording(True) is modes.ROOT


@pytest.mark.parametrize(
    ("shape", "problem"),
    [((1,) * 33, "at most 32 axes"), ((2, -1), "negative"), ((2**40, 0, 2**40), r"2\*\*59")],
)
def test_impossible_shapes_are_refused(shape, problem):
    with pytest.raises(ValueError, match=problem):
        Spec(shape, float32)


def test_reshape_is_a_view_exactly_where_numpy_can_make_one():
    random = np.random.default_rng(0)
    shapes = [(24,), (2, 12), (6, 4), (4, 6), (2, 3, 4), (3, 1, 8), (2, 2, 2, 3), (1, 24, 1)]
    for _ in range(400):
        before, after = (shapes[at] for at in random.integers(len(shapes), size=2))
        steps = random.choice([1, 1, 2, -1], len(before))
        whole = random.random(abs(steps) * before)[tuple(slice(None, None, s) for s in steps)]
        array = whole.transpose(random.permutation(len(before))) if random.random() < 0.3 else whole

        result = ops.reshape(from_array(array), after)

        assert np.shares_memory(result.buffer, array) == np.shares_memory(
            array.reshape(after), array
        )
        np.testing.assert_array_equal(ops.copy(result).buffer, array.reshape(after))


def test_arrays_that_kernels_could_not_use_are_copied():
    unaligned = np.frombuffer(bytearray(17), np.float32, offset=1)
    for array in [
        unaligned,
        np.broadcast_to(np.float32(1), (4,)),
        np.frombuffer(bytes(16), np.float32),
    ]:
        tensor = from_array(array)
        assert not np.shares_memory(tensor.buffer, array)
        np.testing.assert_array_equal((tensor + 0).buffer, array)
