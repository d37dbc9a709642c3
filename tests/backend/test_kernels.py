"""Compiled kernels against NumPy, at sizes and layouts that reach every path."""

import functools
import platform

import numpy as np
import pytest
import random_calls
from fenced import fenced
from processes import PYTHON, ROOT, UNMEASURED, output_of

from oarlock import ops
from oarlock.backends.cpu import kernels
from oarlock.backends.cpu.buffers import buffers
from oarlock.codegen import jit
from oarlock.core import dtype as dtypes
from oarlock.core.mode import mode
from oarlock.core.tensor import from_array

every_family = pytest.mark.parametrize("family", random_calls.FAMILIES)


@every_family
def test_random_calls_match_the_reference(family):
    for seed in range(40):
        random_calls.check(family, seed)


@pytest.mark.no_cover
@every_family
@pytest.mark.parametrize("at_end", [True, False])
def test_no_kernel_touches_memory_outside_its_buffers(family, at_end, monkeypatch):
    def allocator_for(spec):
        return lambda: fenced(np.full(spec.shape, -7, spec.dtype.numpy), at_end)

    monkeypatch.setattr(buffers, "allocator_for", allocator_for)
    mode().clear()
    try:
        for seed in range(20):
            random_calls.check(family, seed, functools.partial(fenced, at_end=at_end))
    finally:
        mode().clear()


def digest_with(**variables):
    return output_of(*PYTHON, ROOT / "tests" / "random_calls.py", "5", **UNMEASURED, **variables)


@pytest.mark.parametrize(
    "variables",
    [
        {"OARLOCK_NUM_THREADS": "1"},
        {"OARLOCK_NUM_THREADS": "5"},
        {"OARLOCK_NUM_THREADS": "3", "OARLOCK_PORTABLE": "1"},
    ],
    ids=["1 thread", "5 threads", "Python threads"],
)
def test_the_bits_do_not_depend_on_the_threads(variables):
    assert digest_with(**variables) == random_calls.digest(5)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the older units are x86's")
@pytest.mark.parametrize("unit", ["avx2", "sse2"])
def test_older_vector_units_give_right_results(unit):
    assert len(digest_with(OARLOCK_VECTOR_UNIT=unit)) == 64  # it fails on a wrong result


def test_new_sizes_compile_nothing(monkeypatch):
    monkeypatch.setattr(
        kernels, "overflows_caches", lambda *_: False
    )  # such results have their own

    def calls(rows, columns):
        x = from_array(np.ones((rows, columns), np.float32))
        image = ops.reshape(ops.tile(x, (2, 4)), (2, 4, rows, columns))
        row = ops.reduce_mean(x, (0,))
        ops.reduce_sum(ops.gelu(x + row, False) * 3, (0, 1))
        ops.normalize(ops.softmax(ops.cumprod(x, 1), 1), row, row, (1,), (1,), 1 / rows)
        ops.matmul(x, x, False, True)
        filters = from_array(np.ones((columns % 9 + 8, 4, 3, 3), np.float32))
        windows = (ops.Window(3, 1, 1, 1),) * 2
        ops.max_pool(ops.conv(image, filters, None, windows, 1), (ops.Window(2, 2),) * 2)

    calls(5, 7)
    ops.exp(from_array(np.ones(1 << 20, np.float32)))  # a large result loads the cache of buffers
    compiled = set(jit.loaded)
    for rows, columns in [(4, 8), (64, 64), (33, 1000), (700, 301)]:
        calls(rows, columns)
    assert set(jit.loaded) == compiled


def test_a_long_float32_sum_keeps_its_accuracy():
    x = from_array(np.full((4_000_000, 2), 0.1, np.float32))
    np.testing.assert_allclose(ops.reduce_mean(x, (0,)).buffer, np.float32(0.1), rtol=1e-7)
    np.testing.assert_allclose(ops.reduce_mean(x, (0, 1)).buffer, np.float32(0.1), rtol=1e-7)


@pytest.mark.parametrize("wrong", [5, -6, 2**62, -(2**63)])
@pytest.mark.parametrize("count", [1, 100_000])
def test_an_index_out_of_range_raises_and_names_it(wrong, count):
    x, index = from_array(np.ones(5, np.float32)), np.zeros((count, 1), np.int64)
    index[-1] = wrong
    updates = from_array(np.ones(count, np.float32))
    for call in [ops.gather_nd, functools.partial(ops.scatter_nd, updates=updates, adds=True)]:
        with pytest.raises(IndexError, match=rf"\[-5, 5\), but got {wrong}"):
            call(x, from_array(index))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_integer_division_never_traps(dtype):
    lowest = from_array(np.full(19, np.iinfo(dtype).min, dtype))
    assert (ops.floor_divide(lowest, -1).buffer == np.iinfo(dtype).min).all()
    assert not ops.remainder(lowest, -1).buffer.any()
    for divide in (ops.floor_divide, ops.remainder):
        with pytest.raises(ZeroDivisionError, match="must not contain 0"):
            divide(lowest, 0)


def test_casts_round_to_nearest_even_and_are_defined_out_of_range():
    values = np.array(
        [1 + 2.0**-8, 1 + 3 * 2.0**-8, 1 + 2.0**-11, 3.4e38, np.nan, -3.7], np.float32
    )
    for dtype in (dtypes.bfloat16, dtypes.float16):
        got = ops.cast(ops.cast(from_array(values), dtype), dtypes.float32).buffer
        np.testing.assert_array_equal(got, dtypes.convert(values, dtype).astype(np.float32))
    assert ops.cast(from_array(values), dtypes.int32).buffer.tolist() == [
        1,
        1,
        1,
        -(2**31),
        -(2**31),
        -3,
    ]


def test_dropout_masks_are_even_and_independent():
    ones = from_array(np.ones((1000, 1000), np.float32))
    kept, other = (
        ops.dropout(ones, 0.25, 1.0, ops.as_operand(seed)).buffer for seed in (2**40, 2**40 + 2**32)
    )
    assert abs(kept.mean() - 0.75) < 0.002
    for a, b in [(kept, other), (kept[:, 1:], kept[:, :-1]), (kept[1:], kept[:-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.004
