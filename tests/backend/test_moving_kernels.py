"""The kernels that sort, pick columns, read through tiles and stream, against NumPy."""

import numpy as np
import pytest
from fenced import fenced

from oarlock import ops, paddle
from oarlock.backends.cpu import kernels
from oarlock.backends.cpu.templates.moves.columns import blended_columns, indexed_columns
from oarlock.backends.cpu.templates.moves.frames import extended, framed
from oarlock.codegen.target import Caches
from oarlock.core import dtype as dtypes
from oarlock.core.tensor import from_array
from oarlock.ops.blends import Blend, BlendInputGrad
from oarlock.ops.gathers import TakeAlong
from oarlock.ops.joins import SetSlice
from oarlock.ops.padding import Extend
from oarlock.ops.searches import Argsort

random = np.random.default_rng(0)


def tied_values(shape, dtype):
    """Many ties, values that differ in any of their bytes, and the dtype's extremes."""
    if dtype.is_float:
        rare = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
        pool = [*rare, *random.normal(size=90) * 10.0 ** random.integers(-4, 4, 90)]
    else:
        limits = np.iinfo(dtype.numpy)
        pool = [limits.min, limits.max, *random.integers(limits.min, limits.max, 90).tolist()]
    return random.choice(np.array(pool, dtype.numpy), shape)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8"])
def test_sorting_is_stable_with_nan_largest_for_any_count(dtype):
    for shape, axis in [((3, 64), 1), ((2, 1500), 1), ((2, 700, 3), 1), ((65, 1), 0)]:
        values = tied_values(shape, dtypes.BY_LABEL[dtype])
        x, length = from_array(fenced(values, at_end=True)), shape[axis]
        for descending in (False, True):
            order = Argsort(axis, descending).reference(values)
            np.testing.assert_array_equal(ops.argsort(x, axis, descending).buffer, order)
            for count in {1, 64, min(65, length), length - 1}:
                found = ops.argtop(x, axis, descending, count).buffer
                np.testing.assert_array_equal(found, order.take(range(count), axis))


def test_a_row_too_long_for_scratch_memory_is_sorted():
    values = np.arange(150_000, dtype=np.float32) % 1001

    order = paddle.argsort(paddle.to_tensor(values)).numpy()
    best = paddle.topk(paddle.to_tensor(np.sort(values)), 200)[0].numpy()

    np.testing.assert_array_equal(order, np.argsort(values, kind="stable"))
    np.testing.assert_array_equal(best, np.sort(values)[:-201:-1])


@pytest.mark.parametrize(("rows", "old", "new"), [(16, 16, 32), (19, 21, 13), (9, 1, 3)])
def test_columns_are_blended_and_spread(rows, old, new):
    x, upstream = (random.normal(size=(2, rows, n, 1)).astype(np.float32) for n in (old, new))
    tables = random.integers(-1, old + 1, (2, 3, new)), random.random((2, 3, new), np.float32)
    for op, source in [(Blend(), x), (BlendInputGrad(old), upstream)]:
        wanted = op.reference(source, *tables)
        arrays = [fenced(each, at_end=True) for each in (source, *tables, wanted.astype("float32"))]
        *specs, result = [from_array(each).spec for each in arrays]
        arrays[-1][:] = np.nan

        blended_columns(op, specs, result)(*arrays)

        np.testing.assert_allclose(arrays[-1], wanted, atol=1e-5)


def test_picked_columns_their_gradient_and_a_bad_index():
    values, picks = random.normal(size=(19, 11)).astype(np.float32), [3, -1, 3, 0, 10]
    x = paddle.to_tensor(values, stop_gradient=False)
    index = ops.broadcast_to(paddle.to_tensor(picks), (19, 5))
    assert indexed_columns(TakeAlong(1, False), [x.spec, index.spec]) is not None

    y = x[:, picks]
    y.backward(y.detach())

    np.testing.assert_array_equal(y.numpy(), values[:, picks])
    np.testing.assert_array_equal(x.grad.numpy(), values * [1, 0, 0, 2, *[0] * 6, 2])
    for wrong in (11, -12):
        with pytest.raises(IndexError, match=f"but got {wrong}"):
            x[:, [0, 1, wrong, 2, 3]]


@pytest.mark.parametrize("shape", [(2, 300, 270), (1, 3, 41), (3, 41, 3), (1, 64, 64)])
def test_transposed_operands_of_any_size_of_element(shape):
    wide, narrow, plain = (random.normal(size=shape) for _ in range(3))
    operands = wide > 0, wide, narrow.astype(np.float16)
    turned = [ops.swap_last(from_array(fenced(each, at_end=True))) for each in operands]
    plain = plain.mT.copy()

    np.testing.assert_array_equal(ops.where(*turned).buffer, np.where(*operands).mT)
    np.testing.assert_array_equal((turned[1] - from_array(plain)).buffer, wide.mT - plain)


def test_streamed_results_are_whole(monkeypatch):
    monkeypatch.setattr(kernels, "host_caches", lambda: Caches(1, 1, 1))
    matrix, row = random.random((17, 4133), np.float32), random.random(4133, np.float32)
    x, y = from_array(matrix), from_array(row)

    np.testing.assert_array_equal((x + y).buffer, matrix + row)
    np.testing.assert_array_equal((x < y).buffer, matrix < row)
    np.testing.assert_array_equal(ops.sqrt(x).buffer, np.sqrt(matrix))
    np.testing.assert_array_equal(
        (y[:640].reshape([32, 20]).T * 2).buffer, row[:640].reshape(32, 20).T * 2
    )
    np.testing.assert_array_equal(ops.concat([x, x], 1).buffer, np.tile(matrix, 2))
    np.testing.assert_array_equal(x[[3, 0, -1]].buffer, matrix[[3, 0, -1]])


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_padding_and_the_gradients_of_slices_fill_their_frames(dtype):
    values = random.integers(1, 99, (3, 2, 9, 41)).astype(dtype)
    x = from_array(fenced(values, at_end=True))
    for margins in [(0, 0, 0, 0, 1, 2, 3, 1), (2, 0, 0, 0, 0, 7, 0, 70), (5, 9, 1, 0, 0, 0, 0, 0)]:
        pairs = tuple(zip(margins[::2], margins[1::2], strict=True))
        wanted = np.pad(values, pairs, constant_values=7)
        cuts = tuple([(pair[0], size, 1) for pair, size in zip(pairs, x.shape, strict=True)])
        around = from_array(fenced(np.full_like(wanted, 7), at_end=True))
        assert framed(SetSlice(cuts), around.spec, x.spec) is not None

        np.testing.assert_array_equal(ops.pad(x, pairs, ops.as_operand(7)).buffer, wanted)
        np.testing.assert_array_equal(ops.set_slice(around, x, cuts).buffer, wanted)


@pytest.mark.parametrize(
    ("rule", "mode"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
)
def test_margins_repeat_the_values_inside(rule, mode):
    for width, dtype in [(4, np.float16), (41, np.float64)]:
        values = random.random((2, 3, 5, width)).astype(dtype)
        x, margins = from_array(fenced(values, at_end=True)), ((0, 0), (1, 2), (4, 0), (2, 3))
        assert extended(Extend(margins, rule), x.spec) is not None

        padded = ops.extend(x, margins, rule)

        np.testing.assert_array_equal(padded.buffer, np.pad(values, margins, mode))


def test_an_indexed_write_changes_nothing_if_an_index_is_bad():
    x = paddle.zeros([3, 2])
    saved = (x * paddle.ones([1], requires_grad=True)).sum()
    with pytest.raises(IndexError, match="but got 3"):
        x[[0, 3]] = 1
    assert not x.any()

    x[[2, 0, 2], 1] = paddle.to_tensor([1.0, 2.0, 3.0])

    assert x.tolist() == [[0, 2], [0, 0], [0, 3]]
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        saved.backward()
