"""Products with few rows or columns, and small ones, against float64."""

import itertools

import numpy as np
import pytest

from oarlock import ops, paddle
from oarlock.backends.cpu.templates.products import thin_products
from oarlock.core.mode import ROOT
from oarlock.core.tensor import from_array

SHAPES = [  # batch, rows, columns, depth
    ((), 1, 2501, 37),
    ((), 2, 131, 2100),
    ((), 7, 1100, 19),
    ((), 1, 333, 1001),
    ((), 8, 9, 300),
    ((), 1, 1, 20_001),
    ((2,), 3, 70, 17_000),
    ((), 131, 1, 45),
    ((3,), 700, 5, 33),
    ((), 200, 8, 1),
    ((5, 3), 4, 4, 4),
    ((7,), 37, 61, 23),
]


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def by_columns(x):
    return np.ascontiguousarray(x.mT).mT


@pytest.mark.parametrize(("batch", "rows", "columns", "depth"), SHAPES)
def test_every_layout_matches_float64(batch, rows, columns, depth):
    x, y, bias = draw(*batch, rows, depth), draw(*batch[-1:], depth, columns), draw(columns)
    want = x.astype("float64") @ y

    for left, right in itertools.product([x, by_columns(x)], [y, by_columns(y)]):
        plain = ops.matmul(from_array(left.mT), from_array(right.mT), True, True)
        shifted = ops.linear(*map(from_array, (left, right, bias)))

        np.testing.assert_allclose(plain.buffer, want, atol=3e-6 * depth**0.5)
        np.testing.assert_allclose(shifted.buffer, want + bias, atol=3e-6 * depth**0.5)


@pytest.mark.parametrize(
    ("rows", "columns", "depth"), [(3, 2501, 9), (700, 5, 33), (700, 1, 33), (2, 5, 17_000)]
)
def test_a_compiled_product_gets_its_epilogue(rows, columns, depth):
    x, y, residual = draw(2, rows, depth), draw(2, depth, columns), draw(2, rows, columns)
    compiled = paddle.jit.to_static(lambda x, y, z: paddle.tanh(x @ y + z), full_graph=True)

    got = compiled(*map(paddle.to_tensor, (x, y, residual)))

    want = np.tanh(x.astype("float64") @ y + residual)
    np.testing.assert_allclose(got.numpy(), want, atol=3e-6 * depth**0.5)


def test_the_share_among_threads_changes_no_bit(monkeypatch):
    x, y, found = draw(2, 300), draw(300, 1501), []
    for threads in (1, 7):
        monkeypatch.setattr(thin_products, "thread_count", lambda threads=threads: threads)
        ROOT.clear()
        found.append([ops.matmul(from_array(x), from_array(w)).buffer for w in (y, by_columns(y))])

    np.testing.assert_array_equal(*found)


def test_entries_that_share_a_matrix_may_lie_apart():
    x, y = draw(5, 9, 21).swapaxes(0, 1), draw(21, 70)

    got = ops.matmul(from_array(x), from_array(y))

    np.testing.assert_allclose(got.buffer, x.astype("float64") @ y, atol=1e-5)
