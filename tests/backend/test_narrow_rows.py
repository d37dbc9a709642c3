"""Kernels that run across narrow rows, or along scattered and reversed ones, against NumPy."""

import numpy as np
import pytest
from fenced import fenced
from scipy.special import softmax

from oarlock import ops, paddle
from oarlock.codegen.nest import LEAST_CROSSWISE, analyse
from oarlock.core.tensor import from_array
from oarlock.loops import kernels_of
from oarlock.ops.reductions import Sum

random = np.random.default_rng(0)
ROWS = LEAST_CROSSWISE // 2 + 3
F = paddle.nn.functional

CALLS = {
    "broadcast": (lambda x: x * x[0] + x[:, :1], lambda x: x * x[0] + x[:, :1]),
    "sum": (lambda x: x.sum(1), lambda x: x.sum(1)),
    "argmax": (lambda x: x.argmax(1), lambda x: x.argmax(1)),
    "softmax": (F.softmax, lambda x: softmax(x, 1)),
    "flip": (lambda x: x.flip(1), lambda x: x[:, ::-1]),
    "transpose": (lambda x: x.T.clone(), lambda x: x.T),
    "stack": (lambda x: paddle.stack([x, -x], -1), lambda x: np.stack([x, -x], -1)),
}


@pytest.mark.parametrize("name", CALLS)
def test_many_narrow_rows(name):
    call, reference = CALLS[name]
    for columns in (2, 3, 7):
        values = random.integers(-9, 9, (ROWS, columns)).astype(np.float32)

        result = call(from_array(fenced(values, at_end=True)))

        np.testing.assert_allclose(result.numpy(), reference(values), rtol=1e-5)


def test_only_many_narrow_rows_get_a_kernel_of_their_own():
    def is_crosswise(*shape):
        op, spec = Sum((1,), False), from_array(np.empty(shape)).spec
        return analyse(*kernels_of(op, [spec], op.results(spec))).nest.crosswise

    assert is_crosswise(ROWS, 3)
    assert not is_crosswise(ROWS, 8)
    assert not is_crosswise(100, 3)


@pytest.mark.parametrize(("count", "columns"), [(ROWS, 3), (40, 1037)])
def test_picked_rows_and_their_gradient(count, columns):
    values, picks = random.random((11, columns)), random.integers(-11, 11, count)
    upstream, wanted = random.random((count, columns)), np.zeros_like(values)
    np.add.at(wanted, picks, upstream)
    x = paddle.to_tensor(values, stop_gradient=False)

    y = x[from_array(picks)]
    y.backward(from_array(fenced(upstream, at_end=True)))

    np.testing.assert_array_equal(y.numpy(), values[picks])
    np.testing.assert_array_equal(x.grad.numpy(), wanted)


@pytest.mark.parametrize("at_end", [True, False])
def test_reversed_rows_are_read_inside_their_buffer(at_end):
    for length in (3, 8, 45):
        values = random.random(length, np.float32)
        mirrored = ops.narrow(from_array(fenced(values, at_end)), 0, length - 1, length, -1)

        np.testing.assert_array_equal(ops.sqrt(mirrored).buffer, np.sqrt(values[::-1]))


def test_a_flip_s_gradient_leaves_the_given_one_alone():
    x, upstream = paddle.zeros([3], requires_grad=True), paddle.to_tensor([1.0, 2.0, 3.0])

    paddle.autograd.backward([x[1:], x[::-1], x[:]], [upstream[1:], upstream, upstream])

    assert (x.grad.tolist(), upstream.tolist()) == ([4, 6, 7], [1, 2, 3])


@pytest.mark.parametrize(("shape", "axis"), [((3, 41), 1), ((3, 41), 0), ((1,), 0)])
def test_more_parts_than_a_launch_has_buffers(shape, axis):
    parts = [random.random(shape, np.float32) for _ in range(130)]

    joined = paddle.stack([from_array(part) for part in parts], axis)

    np.testing.assert_array_equal(joined.numpy(), np.stack(parts, axis))


def test_runs_of_any_length_are_joined():
    parts = [random.integers(0, 255, (2, n), np.uint8) for n in (1, 31, 32, 33, 64, 65, 130, 777)]

    joined = paddle.concat([from_array(fenced(part, at_end=True)) for part in parts], 1)

    np.testing.assert_array_equal(joined.numpy(), np.concatenate(parts, 1))
