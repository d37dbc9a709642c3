"""Blocked attention and its gradient, against float64 formulas in NumPy."""

import numpy as np
import pytest

from oarlock import ops, paddle
from oarlock.backends.cpu.templates.sequences import attention as planning
from oarlock.core.mode import ROOT
from oarlock.core.tensor import from_array, number

F = paddle.nn.functional
SEED = number(0x1234_5678_9ABC)


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def by_formula(query, key, value, grad, mask, causal, kept):
    """The result, and the gradients of the first three."""
    query, key, value, grad = (
        x.astype("float64").swapaxes(1, 2) for x in (query, key, value, grad)
    )
    run, scale = query.shape[1] // key.shape[1], query.shape[3] ** -0.5
    keys, values = key.repeat(run, 1), value.repeat(run, 1)
    scores = query @ keys.mT * scale
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    weights /= weights.sum(3, keepdims=True)
    for_weights = grad @ values.mT * kept
    for_scores = weights * (for_weights - (weights * for_weights).sum(3, keepdims=True)) * scale
    shared = for_scores.mT @ query, (weights * kept).mT @ grad
    totals = [x.reshape(len(x), -1, run, *x.shape[2:]).sum(2) for x in shared]
    return [x.swapaxes(1, 2) for x in ((weights * kept) @ values, for_scores @ keys, *totals)]


def by_kernels(query, key, value, grad, mask, causal, p):
    leaves = [from_array(x) for x in (query, key, value)]
    for leaf in leaves:
        leaf.stop_gradient = False
    given, scale = None if mask is None else from_array(mask), query.shape[3] ** -0.5
    out = ops.attention(*leaves, given, scale, causal, p, SEED if p else None)
    return [x.numpy() for x in (out, *paddle.grad(out, leaves, from_array(grad)))]


def operands(batch, queries, keys, heads, groups, features, value_features):
    return (
        draw(batch, queries, heads, features),
        draw(batch, keys, groups, features, seed=1),
        draw(batch, keys, groups, value_features, seed=2),
        draw(batch, queries, heads, value_features, seed=3),
    )


def late_keys_only(queries, keys):
    """A whole block of keys is hidden before the first one is seen."""
    return np.broadcast_to(np.arange(keys) > 140, (queries, keys)) & (draw(queries, keys) > -1)


CASES = {
    "several blocks": ((1, 275, 301, 2, 2, 13, 21), None, False, 0),
    "causal, with more keys": ((2, 150, 290, 2, 1, 16, 16), None, True, 0),
    "causal, with more queries": ((1, 291, 135, 1, 1, 7, 3), None, True, 0.25),
    "padded keys": ((2, 37, 131, 4, 2, 8, 8), draw(2, 1, 1, 131), False, 0.25),
    "a term for each head": ((2, 19, 23, 3, 3, 5, 70), draw(3, 23, 19).mT, False, 0),
    "a term for each query": ((1, 19, 23, 1, 1, 5, 5), draw(19, 1), False, 0),
    "hidden blocks": ((1, 21, 300, 1, 1, 9, 9), late_keys_only(21, 300), False, 0),
    "one query": ((2, 1, 1100, 4, 2, 21, 32), draw(2, 1, 1, 1100), False, 0.25),
    "one query, hidden blocks": ((1, 1, 700, 1, 1, 8, 16), np.arange(700) > 600, False, 0),
    "two causal queries": ((1, 2, 5, 2, 2, 16, 16), None, True, 0),
    "heads that need smaller blocks": ((1, 70, 70, 1, 1, 1500, 900), None, True, 0),
}


@pytest.mark.parametrize(("sizes", "mask", "causal", "p"), CASES.values(), ids=CASES)
def test_results_and_gradients_match_the_formula(sizes, mask, causal, p):
    batch, queries, keys, heads, *_ = sizes
    ones = paddle.ones([batch, heads, queries, keys])
    kept = ops.dropout(ones, p, 1 / (1 - p), SEED).numpy()

    got = by_kernels(*operands(*sizes), mask, causal, p)

    for mine, want in zip(got, by_formula(*operands(*sizes), mask, causal, kept), strict=True):
        np.testing.assert_allclose(mine, want, atol=3e-6 * np.abs(want).max())


@pytest.mark.parametrize("causal", [False, True])
def test_the_share_among_threads_changes_no_bit(causal, monkeypatch):
    found = []
    for threads in (1, 16):
        monkeypatch.setattr(planning, "thread_count", lambda threads=threads: threads)
        for records in (True, False):
            ROOT.recording(records).clear()
        found.append(by_kernels(*operands(1, 270, 263, 2, 1, 9, 11), None, causal, 0.25))

    for one, many in zip(*found, strict=True):
        np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize("queries", [1, 9])
def test_a_query_that_sees_nothing_gives_nan_unless_its_mask_is_finite(queries):
    query, key, value, _ = map(paddle.to_tensor, operands(2, queries, 6, 1, 1, 16, 16))
    seen = paddle.to_tensor([True, False]).reshape([2, 1, 1, 1])
    value.stop_gradient = False

    hidden = F.scaled_dot_product_attention(query, key, value, seen)
    swamped = F.scaled_dot_product_attention(query, key, value, paddle.full([6], -1e9))
    swamped.sum().backward()

    assert paddle.isnan(hidden).all([1, 2, 3]).tolist() == [False, True]
    mean = np.broadcast_to(value.numpy().mean(1, keepdims=True), swamped.shape)
    np.testing.assert_allclose(swamped.numpy(), mean, atol=1e-6)
    np.testing.assert_allclose(value.grad.numpy(), queries / 6, rtol=1e-6)


def test_a_bool_mask_hides_keys_that_hold_nan():
    query, key, value, _ = operands(1, 9, 6, 1, 1, 16, 16)
    want = by_formula(query, key[:, :4], value[:, :4], query, None, False, 1)[0]
    key[:, 4:] = np.nan

    got = F.scaled_dot_product_attention(
        *map(paddle.to_tensor, (query, key, value, np.arange(6) < 4))
    )

    np.testing.assert_allclose(got.numpy(), want, atol=1e-6)


def test_heads_too_wide_for_any_block_are_expanded():
    tensors = operands(1, 9, 3, 1, 1, 40_000, 2)

    got = by_kernels(*tensors, None, False, 0)

    for mine, want in zip(got, by_formula(*tensors, None, False, 1), strict=True):
        np.testing.assert_allclose(mine, want, atol=2e-5 * np.abs(want).max())


@pytest.mark.parametrize("queries", [1, 2, 9])
def test_the_weights_of_huge_scores_still_add_up_to_one_going_backward(queries):
    query, key, value, grad = operands(2, queries, 70, 2, 2, 64, 64)

    *_, for_value = by_kernels(query - 3000, key - 3000, value, grad, None, False, 0)

    np.testing.assert_allclose(for_value.sum(1), grad.sum(1), atol=1e-4)


def test_a_lone_key_passes_no_gradient_through_the_scores():
    query, key, value, grad = operands(2, 37, 1, 2, 2, 16, 21)

    _, for_query, for_key, _ = by_kernels(query + 3000, key, value, grad, None, False, 0)

    assert not for_query.any()
    assert not for_key.any()
