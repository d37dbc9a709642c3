"""Metrics give real Paddle's numbers."""

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_accuracy = agrees(
    """
    m = paddle.metric.Accuracy($topk); marks = [m.compute($batch) for _ in range(2)]
        steps = [m.update(marks[0]), m.update(marks[1].numpy())]
        marks, np.array([*steps, m.accumulate(), m.reset() or m.accumulate()]).round(6), m.name()
    """,
    topk=["", "(1, 3), 'top'", "(2, 9)"],
    batch=[
        "floats(9, 4), ints(9, high=4)",
        "floats(9, 4), ints(9, 1, high=4, dtype='int32')",
        "floats(9, 4), floats(9, 4)",
        "floats(2, 5, 4), ints(2, 5, 1, high=4)",
    ],
)

test_binary_metrics = agrees("""
    m = paddle.metric.Precision(); m.update(floats(20, 1, low=0, high=1), ints(20, 1, high=2))
        m.update(np.array([0.5, 0.4]), np.array([1, 1])); m.accumulate(), m.tp, m.name()
    m = paddle.metric.Recall("r"); m.update(floats(20, low=0, high=1), ints(20, high=2))
        m.update(np.array([0.5, 0.6]), np.array([1, 1])); m.accumulate(), m.fn, m.name()
    m = paddle.metric.Auc(num_thresholds=7); m.update(floats(30, 2, low=0, high=1), bools(30, 1))
        float(m.accumulate()), m.reset() or m.accumulate()
    paddle.metric.Precision().accumulate(), paddle.metric.Recall().accumulate()
    paddle.metric.accuracy(floats(9, 4), ints(9, 1, high=4), 2)
""")

test_bad_arguments = refuses("""
    paddle.metric.Metric()
    paddle.metric.Precision().update([1.0], np.ones(1))
    paddle.metric.Auc().update(np.array([[0, 2.0]]), np.ones(1))
    paddle.metric.Auc().update(np.ones(2), np.ones(2))
    paddle.metric.accuracy(floats(4), ints(4, 1))
""")


def test_the_area_under_the_precision_recall_curve():
    metric = paddle.metric.Auc("PR")
    metric.update(np.array([[0, 0.9], [0, 0.8], [0, 0.7], [0, 0.1]]), np.array([1, 0, 1, 0]))
    assert metric.accumulate() == pytest.approx((1 + 2 / 3) / 2)


def test_accuracy_gives_its_counts_and_takes_an_empty_batch():
    correct, total = paddle.zeros([1], "int32"), paddle.zeros([1], "int32")
    paddle.metric.accuracy(paddle.eye(3), paddle.to_tensor([0, 1, 1]), 1, correct, total)
    assert (correct.item(), total.item()) == (2, 3)
    assert paddle.metric.accuracy(paddle.ones([0, 3]), paddle.ones([0, 1], "int64")).item() == 0


def test_scores_and_labels_must_pair_up():
    with pytest.raises(ValueError, match="3 for 2"):
        paddle.metric.Recall().update(np.ones(3), np.ones(2))
