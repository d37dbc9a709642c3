"""Norms, softmaxes, concat and embeddings on rows long and many enough to be cut up."""

import numpy as np
import pytest

from oarlock import paddle

F = paddle.nn.functional


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def with_gradients(function, arrays, dtype):
    """float64 takes the ops' plain loops, which the generic suite holds to their references."""
    leaves = [paddle.to_tensor(x, dtype, stop_gradient=False) for x in arrays]
    out = function(*leaves)
    grads = paddle.grad(out, leaves, paddle.to_tensor(draw(*out.shape, seed=9), dtype))
    return [each.numpy() for each in (out, *grads)]


LABELS = paddle.to_tensor([0, 2076, -100, 1000, 7])
IDS = paddle.to_tensor(np.random.default_rng(0).integers(0, 9001, (3, 301)) // 7 * 7)
CALLS = {
    "layer norm": (
        lambda x, w, b: F.layer_norm(x[:, :, 1:], 2077, w, b),
        [draw(7, 5, 2078) + 300, draw(2077), draw(2077, seed=1)],
    ),
    "layer norm of two axes": (lambda x: F.layer_norm(x, [3, 7]), [draw(1501, 3, 7)]),
    "layer norm of huge values": (lambda x: F.layer_norm(x, 19), [draw(3, 19) * 1e30]),
    "rms norm": (lambda x, w: F.rms_norm(x, 131, w), [draw(301, 131), draw(131)]),
    "softmax": (lambda x: F.softmax(x[:, 1:]), [draw(5, 2078) * 5]),
    "log softmax": (F.log_softmax, [draw(5, 2077) * 5]),
    "cross entropy": (lambda x: F.cross_entropy(x, LABELS, reduction="none"), [draw(5, 2077) * 5]),
    "concat": (
        lambda a, b: paddle.concat([a, b[:, :, 1:], a], 2),
        [draw(2, 3, 130, 65), draw(2, 3, 2, 65)],
    ),
    "embedding": (lambda table: F.embedding(IDS, table), [draw(9001, 45)]),
    "rows from the end": (lambda table: table[IDS[0].astype("int32") - 9001], [draw(9001, 45)]),
}


@pytest.mark.parametrize(("function", "arrays"), CALLS.values(), ids=CALLS)
def test_results_and_gradients_match_float64(function, arrays):
    got, wanted = (with_gradients(function, arrays, dtype) for dtype in ("float32", "float64"))

    for mine, want in zip(got, wanted, strict=True):
        np.testing.assert_allclose(mine, want, rtol=1e-6, atol=1e-6 * np.abs(want).max())


def test_concat_puts_each_part_in_its_place():
    parts = [draw(3, count, 41).astype("float16") for count in (500, 1, 333)]

    got = paddle.concat([paddle.to_tensor(part) for part in parts], 1)

    np.testing.assert_array_equal(got.numpy(), np.concatenate(parts, 1))


@pytest.mark.parametrize("wrong", [-1, 40, 2**40])
def test_a_row_or_a_class_that_is_not_there_is_named(wrong):
    x, numbers = paddle.ones([40, 40]), paddle.to_tensor([0] * 39 + [wrong])
    ids = numbers[:, None] * 41 if wrong < 0 else numbers[:, None]

    with pytest.raises(ValueError, match=f"but got {wrong}"):
        F.embedding(numbers, x)
    with pytest.raises(ValueError, match=f"but got {wrong}"):
        F.cross_entropy(x, numbers)
    with pytest.raises(ValueError, match=f"but got {ids[-1].item()}"):
        paddle.scatter_nd(ids, x, [40, 40])
