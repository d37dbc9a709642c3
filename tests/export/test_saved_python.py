"""Python's statements and functions over open sizes, and calls that take tensors as sizes."""

import numpy as np
import pytest
from export_runs import by_layer, by_predictor
from exports import InputSpec, assert_exports, eager

from oarlock import paddle

F = paddle.nn.functional
SPECS = [InputSpec([None, None, 4]), InputSpec([], "int64")]
FEEDS = [
    [np.random.default_rng(n).standard_normal((n, 8 - n, 4)).astype("float32"), np.array(n - 1)]
    for n in (2, 3)
]


def gathered_steps(x, n):
    steps, sums = [], []
    for at in range(x.shape[1]):
        steps.append(x[:, at] * at)
        sums += [x[:, at].sum()]
    joined = paddle.concat(steps, axis=-1), paddle.concat(steps)
    return *joined, paddle.stack(steps, 1), paddle.stack(sums), steps[-2] * len(steps)


def growing_prompt(x, n):
    parts = [x[..., 0]]
    while len(parts) < n + 2:
        parts.append(paddle.concat(parts, 1).max(1, keepdim=True) + 1)
    return paddle.concat(parts, 1)


def changed_in_branches(x, n):
    kept, table, total = [], {"x": x}, 0
    if len(x) - 2:
        kept.extend([x[0], x[1]])
        table["x"] = x * 2
    for each in kept:
        total = total + each.sum()
    return table["x"], x + total if kept else x - 1


def walked(x, n):
    total = paddle.zeros([4])
    for at, (rows, others) in enumerate(zip(x, x[1:]), 1):  # noqa: B905
        for row in reversed(rows):
            total = total / 2 + row * at + others[0]
    for at in reversed(range(1, x.shape[1], 2)):
        total = total / 2 + at
    return total


def counted(x, n):
    count, length = len(x), x.shape[1]
    assert count, f"{count} rows"
    factor = 2**count + 20 % length + abs(count - length) + max(n, 2) + x[0, 0].item(1)
    part = x[:, : min([length, 5])] * factor * x.max().item()
    return part, x.reshape([count, np.prod(x.shape[1:])]), paddle.to_tensor([count, 3], "float32")


def sized_by_tensors(x, n):
    moved = paddle.roll(x, -n, 1), F.pad(x, [n, 1], data_format="NCL"), paddle.full([n, 2], x.max())
    cut = *paddle.split(x, [n, -1], 1), paddle.crop(x, [1, 2, 3], [0, n, 1]), *x.tensor_split(3, 1)
    return *moved, *cut, paddle.linspace(0, 1, paddle.shape(x)[1]), paddle.full([n], 2.0)


def indexed(x, n):
    rows, order = x[0], x[0, :, 0].argsort()
    put = rows.scatter(order[1:], rows[1:] * 2), rows.put_along_axis(order[1:, None], 2.0, 0)
    runs = (x > 0).astype("int64").unique_consecutive(return_counts=True)
    return *put, *runs, *x.round().unique(return_inverse=True), *x.median(1, mode="min")


def summed(x, n):
    return x.logcumsumexp(1), x.diff(2, 1), paddle.reduce_as(x, x[0, : 5 * n - 4])


def pooled(x, n):
    last = F.batch_norm(x, paddle.zeros([4]), paddle.ones([4]), data_format="NLC")
    taps = paddle.ones([2, 1, 1, 2]), paddle.ones([2])
    shifts = paddle.concat([x.unsqueeze(1)[..., 1:]] * 4, 1) / 3
    bent = paddle.vision.ops.deform_conv2d(x.unsqueeze(1), shifts, *taps)
    return *F.adaptive_max_pool1d(x, 3, return_mask=True), F.prelu(last, x[0, 0], "NLC"), bent


def repeated(x, n):
    """Paddle's predictor merges what is computed alike."""
    losses = F.smooth_l1_loss(x, x.flip(0)), F.mse_loss(x, x.flip(0))
    return x.argmax(1), x.argmax(1), x.argmax(1), *losses


@pytest.mark.parametrize(
    "function",
    [
        *(gathered_steps, growing_prompt, changed_in_branches, walked, counted),
        *(sized_by_tensors, indexed, summed, pooled, repeated),
    ],
)
def test_paddle_computes_what_eager_calls_do(function, tmp_path):
    runs = [by_layer, by_predictor] if function in (pooled, repeated) else [by_layer]
    on = ["Paddle", "Oarlock"] if function in (gathered_steps, indexed) else ["Paddle"]

    assert_exports(function, tmp_path / "f", SPECS, FEEDS, runs=runs, on=on)


def shared(x, n):
    rows = []
    alias = rows
    for at in range(n):
        rows.append(x * at)
    return paddle.stack(alias)


def returned(x, n):
    rows = []
    for at in range(n):
        rows.append(x * at)
    return rows


def sliced(x, n):
    rows = []
    for at in range(n):
        rows.append(x * at)
    return paddle.stack(rows[1:])


def mixed(x, n):
    rows = []
    for _ in range(n):
        rows.append(x)
    return paddle.stack([*(rows + [n])])  # noqa: RUF005


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (shared, TypeError, "changes a list"),
        (returned, ValueError, "must be stacked"),
        (sliced, TypeError, "length of this list"),
        (mixed, TypeError, "must hold only float32"),
        (lambda x, n: [row for _, row in enumerate(x)], TypeError, "not known until run time"),
    ],
)
def test_what_a_file_cannot_repeat_is_refused(function, error, text, tmp_path):
    with pytest.raises(error, match=text):
        paddle.jit.save(function, str(tmp_path / "f"), SPECS)


def test_lists_that_others_hold_still_change_in_place():
    def function(x, given):
        own, held = [], []
        both = {"held": held}
        for at in range(2):
            own.append(x + at)
            held.append(x * at)
            given.append(x - at)
        return own, both["held"], given

    def outer(x):
        function(x, given := [])
        return function(x, [])[:2], given

    feed = [FEEDS[0][0]]
    got = eager(paddle.jit.to_static(outer, full_graph=True), feed)

    np.testing.assert_array_equal(got, eager(outer, feed))
    assert len(got) == 6
