"""Repeated gradient rules and updates run as routines, which must do what their functions do."""

import weakref

import numpy as np
import pytest

from oarlock import ops, paddle
from oarlock.core.mode import ROOT, using
from oarlock.core.routines import Routines, routine
from oarlock.core.tensor import from_array, number
from oarlock.paddle.profiler.events import descendants

X = from_array(np.arange(6, dtype=np.float32).reshape(2, 3))


def test_a_function_runs_only_until_it_has_a_routine():
    calls = []

    @Routines
    def scaled(x, factor):
        calls.append(x.spec.shape)
        return [ops.transpose(x * factor + 1, (1, 0)), None, x]

    with using(ROOT.plain):
        for factor in range(8):
            for x in (X, X[:1]):
                result, nothing, same = scaled(x, number(factor))
                np.testing.assert_array_equal(result.numpy(), x.numpy().T * factor + 1)
                assert nothing is None and same is x
    assert len(calls) == 6
    scaled(X, number(1))  # with gradients on
    assert len(calls) == 7


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [x * x.numpy().max().item()],
        lambda x: [ops.write(ops.copy(x), x)],
        lambda x: [paddle.masked_select(x, x > 1)],
        lambda x: [ops.reshape(X, (6,))],
        lambda x: ops.accumulate(X, x),
    ],
)
def test_values_writes_and_shared_constants_allow_no_routine(function):
    with using(ROOT.plain):
        assert routine(function, [X.spec]) is None


def test_shapes_that_keep_changing_are_not_all_kept():
    doubled = Routines(lambda x: [x * 2])

    with using(ROOT.plain):
        for size in np.repeat(range(2, 150), 3):
            assert doubled(paddle.ones([size]))[0].tolist() == [2] * size

    assert len(doubled) <= 65


def test_repeated_backward_passes_follow_values_strides_and_writes():
    w = paddle.to_tensor(np.ones((3, 3), np.float32), stop_gradient=False)
    for turn in range(8):
        x, seed = paddle.rand([3, 3]), paddle.rand([3, 3])
        seed = seed.T if turn > 4 else seed
        w.clear_gradient(False)
        paddle.autograd.backward([(x @ w).exp()], [seed])
        wanted = x.numpy().T @ (seed.numpy() * np.exp(x.numpy() @ w.numpy()))
        np.testing.assert_allclose(w.grad.numpy(), wanted, rtol=1e-5)
    y = (x @ w).exp()
    x.add_(seed)
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_gradients_never_share_memory_with_each_other_or_the_seed():
    for _ in range(4):
        a, b = (paddle.zeros([6]).requires_grad_() for _ in range(2))
        seed = paddle.ones([2, 3])
        for _ in range(3):
            (a.reshape([2, 3]) + b.reshape([2, 3])).backward(seed)
            ((a + b).reshape([2, 3]) * 2).backward(seed)
        assert a.grad.tolist() == b.grad.tolist() == [9] * 6
        assert seed.tolist() == [[1] * 3] * 2


def test_a_gradient_that_is_the_last_view_of_its_memory_is_not_copied():
    made = []

    class Fresh(paddle.autograd.PyLayer):
        forward = staticmethod(lambda context, x: x + 0)

        @staticmethod
        def backward(context, grad):
            made.append(weakref.ref((fresh := grad * 2).buffer))
            return fresh

    x = paddle.zeros([6]).requires_grad_()
    Fresh.apply(x.reshape([2, 3])).backward()

    assert np.shares_memory(x.grad.buffer, made[0]())


@pytest.mark.parametrize("kind", ["Adam", "Momentum", "RMSProp"])
def test_a_state_without_gradients_fades_to_zero_rather_than_to_subnormals(kind):
    w = paddle.create_parameter([9], "float32")
    optimizer = getattr(paddle.optimizer, kind)(0.1, parameters=[w])
    w.grad = paddle.zeros([9])
    optimizer.step()
    states = [each for each in optimizer.state_dict().values() if each.shape == [9]]
    for state in states:
        state.fill_(1e-44)

    optimizer.step()

    assert not np.any([state.numpy() for state in states])


def test_settings_that_change_after_many_steps_take_effect():
    w = paddle.create_parameter([2], "float64")
    clip, decay = paddle.nn.ClipGradByGlobalNorm(10.0), paddle.regularizer.L2Decay(0.5)
    optimizer = paddle.optimizer.SGD(0.1, [w], decay, clip)
    for turn in range(12):
        limit, factor = (10.0, 1.0) if turn < 5 else (2.5, turn / 4)
        clip.clip_norm, decay._coeff, w.optimize_attr["learning_rate"] = limit, turn / 8, factor
        w.grad, before = paddle.to_tensor([3.0, 4.0], "float64"), w.numpy().copy()

        optimizer.step()

        grad = np.array([3, 4]) * min(limit / 5, 1)
        np.testing.assert_allclose(w.grad.numpy(), grad)
        np.testing.assert_allclose(w.numpy(), before - 0.1 * factor * (grad + turn / 8 * before))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("is_leaf", [True, False])
def test_slices_add_their_gradients_into_one_whole(dtype, is_leaf):
    cuts = [np.s_[0], np.s_[1:], np.s_[...], np.s_[::-2, 1], np.s_[2:2], np.s_[:, :2], np.s_[3, 2]]
    for first in range(len(cuts)):
        leaf, wanted = paddle.ones([4, 3], dtype).requires_grad_(), np.zeros((4, 3))
        x, loss = leaf if is_leaf else leaf.clone(), 0
        for weight, cut in enumerate(cuts[first:] + cuts[:first], 1):
            loss += ((x if cut is ... else x[cut]) * weight).sum()
            wanted[cut] += weight

        (found,) = paddle.grad(loss, leaf, retain_graph=True)
        loss.backward()

        np.testing.assert_array_equal(found.numpy(), wanted)
        np.testing.assert_array_equal(leaf.grad.numpy(), wanted)


def test_the_gradient_of_many_slices_makes_one_whole_tensor():
    x = paddle.ones([50, 4]).requires_grad_()
    loss = sum(row.sum() for row in x.unbind())

    with paddle.profiler.Profiler(on_trace_ready=id, profile_memory=True) as recording:
        loss.backward()

    sizes = [
        event.allocated_bytes for event, _ in descendants(recording.profiler_result.get_data())
    ]
    assert sizes.count(50 * 4 * 4) == 1
