"""Each work-group schedule against NumPy, on OpenCL, at sizes that reach its branches."""

import numpy as np
import pytest
from op_cases import assert_close, expected, placed

from oarlock import ops
from oarlock.backends.api import backend, on_host
from oarlock.codegen.gpu import CUDA, OPENCL, Limits, passes, programs_of, tiles
from oarlock.compiler.fused import Fused, Step
from oarlock.core import dtype as dtypes
from oarlock.core.mode import run
from oarlock.core.spec import Spec
from oarlock.core.tensor import from_array, number, wrap
from oarlock.eager.planner import launch_for
from oarlock.loops import kernels_of
from oarlock.ops.arithmetic import Add, Multiply, Remainder, Subtract
from oarlock.ops.batch_norms import BatchNorm
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.copies import Cast
from oarlock.ops.gathers import GatherNd, PutAlong, ScatterNd
from oarlock.ops.joins import Concat
from oarlock.ops.pooling import MaxPool
from oarlock.ops.products import Matmul
from oarlock.ops.reductions import ArgMax, Max, Sum
from oarlock.ops.scans import Cumprod, Cumsum, Recurrence, RunningLocation
from oarlock.ops.softmaxes import Softmax
from oarlock.ops.trigonometry import Tanh
from oarlock.ops.windows import Window

DEVICE = "opencl:0"
LIMITS = Limits(OPENCL, threads=8192, argument_bytes=1024)
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def fixed_limits(monkeypatch):
    """The same schedules on any machine."""
    monkeypatch.setattr(backend(DEVICE), "limits", LIMITS)
    monkeypatch.setattr(tiles, "LEAST_TERMS", 0)


def draw(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def tensors_of(operands):
    return [from_array(x) if isinstance(x, np.ndarray) else number(x) for x in operands]


def launched(op, *operands):
    """The results of a launch that is planned afresh, and whether it reported a failure."""
    device = backend(DEVICE)
    tensors = [placed(x, DEVICE) if isinstance(x, np.ndarray) else number(x) for x in operands]
    specs = tuple(x.spec for x in tensors)
    results = [
        tensors[op.updates[at]] if at in op.updates else wrap(device.allocator(spec)(), spec)
        for at, spec in enumerate(op.results(*specs))
    ]
    assert kernels_of(op, specs, op.results(*specs)) or isinstance(op, Concat)
    launch = launch_for(device, op, specs, op.results(*specs))
    failed = launch(*[x.buffer for x in tensors + results])
    return [on_host(result) for result in results], failed


def check(op, *operands, launches=1, exact=False):
    specs = [x.spec for x in tensors_of(operands)]
    kernels = kernels_of(op, specs, op.results(*specs))
    assert sum(len(programs_of(kernel, LIMITS).programs) for kernel in kernels) == launches
    results, failed = launched(op, *operands)
    assert not failed
    for got, want in zip(results, expected(op, tensors_of(operands)), strict=True):
        if exact:
            np.testing.assert_array_equal(got, want, strict=True)
        else:
            assert_close(got, want, specs[0].dtype, str(op))


def whole_numbers(*shape):
    """Sums of these are exact in any order."""
    return RANDOM.integers(-4, 5, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "axes", "launches"),
    [
        ((300, 3), (1,), 1),
        ((37, 1001), (1,), 1),
        ((50, 1001), (0,), 1),
        ((5, 3), (0,), 1),
        ((3, 20_001), (1,), 2),
        ((2001, 37), (0,), 2),
    ],
)
def test_rows_and_columns_are_summed(shape, axes, launches):
    check(Sum(axes, False), whole_numbers(*shape), launches=launches, exact=True)


def test_a_long_float32_sum_keeps_its_small_terms():
    x = np.full(100_003, 0.1, np.float32)
    x[0] = 1e6
    check(Sum((0,), False), x, launches=2, exact=True)


def test_totals_that_wait_for_others_are_divided_in_turn():
    x = draw(2, 20_001)
    x[0, [777, 19_000]], x[1, 20_000] = 9, np.nan
    check(ArgMax((1,), False), x, launches=4)


def test_softmax_of_rows_and_of_columns():
    x = draw(33, 70)
    x[3, 5], x[4] = np.inf, -np.inf
    check(Softmax(1), x)
    check(Softmax(0), x)


def test_a_batch_norm_of_few_channels_is_divided():
    op = BatchNorm(parameter_axes=(1,), epsilon=1e-5, axes=(0, 2, 3))
    parameters = [draw(2) for _ in range(4)]
    check(op, draw(9, 2, 31, 33) + 5, *parameters, 0.9, launches=6)


def test_totals_along_different_axes_are_each_worked_out_once():
    steps = Step(Max((1,), True), (0,)), Step(Subtract(), (0, 2)), Step(Multiply(), (1, 1))
    check(Fused(steps, (3, 4)), draw(40, 50), draw(50), launches=2)


@pytest.mark.parametrize(
    ("shape", "axis", "launches"), [((5, 700), 1, 1), ((70, 9), 0, 1), ((2, 30_001), 1, 2)]
)
def test_running_sums(shape, axis, launches):
    check(Cumsum(axis, True), whole_numbers(*shape), launches=launches, exact=True)


def test_float16_is_converted_between_barriers():
    check(Cumsum(0, False), whole_numbers(70, 9).astype(np.float16), exact=True)


def test_a_scan_of_a_scan():
    check(RunningLocation(1, False, True), draw(3, 600), exact=True)


def test_a_running_product_stays_zero_before_factors_that_would_overflow():
    check(Cumprod(0, False), np.array([0, 1e30, 1e30, 1e30], np.float32), exact=True)
    check(Recurrence(1, False), draw(3, 9), draw(3, 9))


@pytest.mark.parametrize("adds", [False, True])
def test_repeated_rows_are_scattered_in_order(adds):
    op, index = ScatterNd(True, adds), RANDOM.integers(-7, 7, (500, 1))
    operands = draw(7, 33), index, draw(500, 33)
    (got,), _ = launched(op, *operands)
    np.testing.assert_array_equal(got, run(op, *tensors_of(operands)).buffer)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_long_scatter_adds_every_value(dtype):
    x, values = (whole_numbers(count, 3).astype(dtype) for count in (7, 5000))
    index = RANDOM.integers(-7, 7, (5000, 1))
    check(ScatterNd(True, True), x, index, values, launches=2, exact=True)


def test_a_long_scatter_can_be_made_to_add_in_order(monkeypatch):
    monkeypatch.setenv("OARLOCK_DETERMINISTIC", "1")
    assert type(backend(DEVICE))(DEVICE).limits.is_deterministic
    op, operands = ScatterNd(True, True), (draw(7, 33), np.zeros((5000, 1), int), draw(5000, 33))
    specs = [x.spec for x in tensors_of(operands)]
    _, scatter = kernels_of(op, specs, op.results(*specs))
    for is_deterministic in (False, True):
        (program,) = programs_of(scatter, LIMITS._replace(is_deterministic=is_deterministic))[0]
        assert ("atomic" in program.source) != is_deterministic


def test_a_long_scatter_keeps_each_last_value():
    op, index = ScatterNd(True, False), RANDOM.integers(-900, 900, (50, 60, 1))
    check(op, draw(900, 3), index, draw(50, 60, 3), launches=4, exact=True)
    index[7, 7] = 2**40
    assert launched(op, draw(900, 3), index, draw(50, 60, 3))[1]


def test_scatters_along_rows():
    index = RANDOM.integers(-1, 11, (6, 300))
    check(PutAlong(1, True), whole_numbers(6, 9), index, whole_numbers(6, 300), launches=2)


@pytest.mark.parametrize("wrong", [5, -6, 2**62, -(2**63)])
def test_an_index_out_of_range_is_reported_once(wrong):
    x = draw(5, 3)
    assert launched(GatherNd(True), x, np.array([[0], [wrong]]))[1]
    check(GatherNd(True), x, np.array([[4], [-5]]), exact=True)


@pytest.mark.parametrize(
    ("left", "right", "flips", "launches"),
    [
        ((70, 33), (33, 67), (False, False), 1),
        ((33, 70), (67, 33), (True, True), 1),
        ((9, 1100), (1100, 5), (False, False), 2),
        ((390, 17), (17, 401), (False, False), 1),
        ((3, 1, 5, 6), (2, 6, 7), (False, False), 1),
        ((1, 300), (300, 41), (False, False), 2),
    ],
)
def test_matrix_products(left, right, flips, launches):
    check(
        Matmul(*flips), whole_numbers(*left), whole_numbers(*right), launches=launches, exact=True
    )


def test_float16_factors_are_summed_in_float32():
    x, y = np.ones((5, 2100), np.float16), np.ones((2100, 6), np.float16)
    check(Matmul(False, False), x, y, launches=2, exact=True)


def test_infinity_at_the_edge_of_a_tile_meets_no_padding():
    x, y = whole_numbers(70, 33), np.ones((33, 67), np.float32)
    x[-1, -1] = np.inf
    check(Matmul(False, False), x, y, exact=True)


def test_convolution_and_its_gradients():
    windows = Window(3, 1, 1, 1), Window(2, 1, 0, 2, dilation=2)
    x, weight, grad = (whole_numbers(*s) for s in [(5, 8, 9, 13), (10, 4, 3, 2), (5, 10, 9, 13)])
    check(Conv(windows, 2), x, weight, whole_numbers(10), exact=True)
    check(ConvWeightGrad(windows, 2), x, grad, launches=2, exact=True)
    weight[0, 0, 0, 0] = np.nan  # it must not reach the border that this tap misses
    check(ConvInputGrad(windows, 2, (9, 13)), grad, weight, exact=True)


def test_pooling_gives_each_window_one_thread():
    check(MaxPool((Window(3, 2, 1, 1),) * 2), draw(2, 3, 9, 11), exact=True)


def test_large_maps_of_a_broadcast_and_of_a_transposed_operand():
    check(Add(), draw(233, 301), draw(301), exact=True)
    check(Add(), draw(3, 301, 77).mT, draw(301), exact=True)


@pytest.mark.parametrize("dtype", [dtypes.float16, dtypes.bfloat16, dtypes.int8, dtypes.bool_])
def test_casts_give_the_bits_that_the_cpu_gives(dtype):
    edges = [0, -0.0, np.inf, -np.inf, 65520, 1e-7, 2**-25, 1 + 2**-11, 1 + 2**-8, 3e9, -129.5]
    x = np.concatenate([edges, draw(200) * 100], dtype=np.float32)
    (got,), _ = launched(Cast(dtype), x)
    assert got.tobytes() == ops.cast(from_array(x), dtype).buffer.tobytes()


def test_every_float16_is_widened_and_every_tie_rounded_to_even():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    check(Cast(dtypes.float32), every, exact=True)
    finite = np.sort(every[np.isfinite(every)].astype(np.float32))
    ties = (finite[1:] + finite[:-1]) / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    check(Cast(dtypes.float16), np.concatenate([ties, *near, [np.float32("nan")]]), exact=True)


def test_tanh_reaches_1():
    check(Tanh(), np.array([np.inf, -np.inf, 10, -0.0, np.nan], np.float32), exact=True)


def test_integer_division_at_its_edges():
    lowest = np.iinfo(np.int64).min
    check(Remainder(), np.array([lowest, lowest, 7, -7]), np.array([-1, 3, -2, 2]), exact=True)


def test_indices_of_64_bits(monkeypatch):
    monkeypatch.setattr(passes, "NARROW_BELOW", 0)
    check(Softmax(1), draw(3, 70, 5))
    check(Matmul(False, False), whole_numbers(3, 9, 20), whole_numbers(3, 20, 7), exact=True)


@pytest.mark.parametrize(("rows", "size"), [(2**15 - 1, "i32"), (2**15 + 1, "i64")])
def test_32_bits_serve_only_where_they_hold_every_index(rows, size):
    x = Spec((rows, 2**16), dtypes.uint8).strided((rows, 3), (2**16, 1))
    (kernel,) = kernels_of(Cast(dtypes.int8), [x], [x.dense(dtype=dtypes.int8)])
    (program,) = programs_of(kernel, LIMITS._replace(dialect=CUDA)).programs
    assert f"typedef {size} Size;" in program.source


def test_arguments_that_do_not_fit_are_passed_in_memory(monkeypatch):
    monkeypatch.setattr(backend(DEVICE), "limits", LIMITS._replace(argument_bytes=32))
    check(Multiply(), draw(3, 5), 2.5)


def test_new_sizes_and_numbers_compile_nothing():
    def source(shape, other):
        specs = [Spec(shape, dtypes.float32), Spec(other, dtypes.float32)]
        (kernel,) = kernels_of(Add(), specs, Add().results(*specs))
        return programs_of(kernel, LIMITS).programs[0].source

    assert source((3, 5), (5,)) == source((7,), (7,)) == source((), ()) == source((2, 1, 4), (3, 1))


def test_many_parts_are_joined_on_the_device():
    parts = [draw(2, 1 + at % 3) for at in range(40)]
    (got,), _ = launched(Concat(1), *parts)
    np.testing.assert_array_equal(got, np.concatenate(parts, 1))
