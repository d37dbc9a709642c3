"""The generic suite: every check here is derived from an op's one definition."""

import numpy as np
import pytest
from op_cases import (
    LAYOUTS,
    all_ops,
    assert_close,
    cases_of,
    computed,
    emptied,
    expected,
    is_data,
    shrunk,
)

from oarlock import ops
from oarlock.autograd.engine import gradients
from oarlock.backends.api import backend, from_host, on_host
from oarlock.core import dtype as dtypes
from oarlock.core.dim import UndecidedError, may_equal, substitute, symbol
from oarlock.core.op import View
from oarlock.core.placement import current_device, on_device
from oarlock.core.spec import CPU
from oarlock.core.tensor import set_needs_grad

every_op = pytest.mark.parametrize("kind", all_ops(), ids=lambda kind: kind.__name__)
every_view = pytest.mark.parametrize("kind", [kind for kind in all_ops() if issubclass(kind, View)])


def has_gradient(kind):
    case = cases_of(kind)[0]
    result = case.op.results(*[tensor.spec for tensor in case.tensors()])[0]
    return kind.differentiable > 0 and result.dtype.is_inexact


every_differentiable_op = pytest.mark.parametrize(
    "kind", list(filter(has_gradient, all_ops())), ids=lambda kind: kind.__name__
)


def check_against_reference(case, layout=lambda array: array):
    want = expected(case.op, case.tensors())
    tensors = case.tensors(layout)
    is_view = isinstance(case.op, View)
    got = [ops.viewed(case.op, *tensors)] if is_view else computed(case.op, tensors)
    for result, reference in zip(got, want, strict=True):
        assert result.spec.device == current_device()
        assert_describes(result.spec, on_host(result))
        assert_close(on_host(result), reference, case.dtype, str(case))
    for position, (tensor, before) in enumerate(zip(tensors, case.arrays(), strict=True)):
        if position not in case.op.updates.values():
            assert on_host(tensor).tobytes() == np.asarray(before).tobytes(), (
                f"{case} changed an operand"
            )


def assert_describes(spec, array):
    assert (spec.shape, spec.dtype.numpy) == (array.shape, array.dtype)
    for size, stride, step in zip(spec.shape, spec.strides, array.strides, strict=True):
        assert size == 1 or not array.size or stride * array.itemsize == step


@every_op
def test_results_match_the_reference_in_every_dtype(kind):
    for dtype in kind.dtypes:
        for case in cases_of(kind, dtype):
            check_against_reference(case)


@every_op
def test_strided_operands_give_the_same_results(kind):
    dtype = dtypes.float32 if dtypes.float32 in kind.dtypes else None
    for case in cases_of(kind, dtype):
        for layout in LAYOUTS.values():
            check_against_reference(case, layout)


@every_op
def test_special_values_match_the_reference(kind):
    specials = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0])
    dtype = dtypes.float32 if dtypes.float32 in kind.dtypes else None

    def planted(x):
        x = x.copy()
        if is_data(x) and dtype and x.size:
            x.flat[:: max(x.size // 5, 1) + 1] = specials
        return x

    for case in cases_of(kind, dtype):
        first = [planted(x) if is_data(x) else x for x in case.operands[:1]]
        special = case._replace(operands=(*first, *case.operands[1:]))
        if kind.finite_only:
            with pytest.raises(ValueError, match="must be finite"):
                computed(special.op, special.tensors())
        else:
            check_against_reference(special)


@every_op
def test_sizes_of_0_and_1_and_0d_operands_work_both_ways(kind):
    for sample in cases_of(kind):
        for case in filter(lambda case: case.is_valid(), [*emptied(sample), *shrunk(sample)]):
            check_against_reference(case)
            if has_gradient(kind):
                check_gradients(case)


@every_op
def test_symbolic_shapes_evaluate_to_the_real_ones(kind):
    inferred_once = False
    for case in cases_of(kind):
        tensors = case.tensors()
        sizes = {size for tensor in tensors for size in tensor.spec.shape} - {1}
        # One size at a time, and then all of them.
        for symbols in [*({size: symbol()} for size in sizes), {size: symbol() for size in sizes}]:
            specs = [
                x.spec
                if x.spec.is_number
                else x.spec.dense(tuple(symbols.get(n, n) for n in x.spec.shape))
                for x in tensors
            ]
            try:
                results = case.op.results(*specs)
            except UndecidedError:
                continue  # the rule said that it needs this size, as for an index's depth
            inferred_once |= bool(symbols) or not sizes
            values = {each: size for size, each in symbols.items()}
            for spec, real in zip(results, computed(case.op, case.tensors()), strict=True):
                shape = [substitute(size, values) for size in spec.shape]
                assert all(map(may_equal, shape, real.spec.shape)), str(case)
                assert len(shape) == real.spec.rank, str(case)
                assert spec.dtype is real.spec.dtype
    assert inferred_once


def add_into(x, shift):
    backend(x.spec.device).write(x.buffer, x.spec, np.asarray(on_host(x) + shift))


@every_view
def test_views_show_later_writes(kind):
    for case in cases_of(kind):
        (x,) = case.tensors()
        (view,) = computed(case.op, [x])
        add_into(x, 1)
        np.testing.assert_array_equal(on_host(view), case.op.reference(case.arrays()[0] + 1))


@every_view
def test_views_share_memory_at_their_offset(kind):
    for case in cases_of(kind):
        with on_device(CPU):
            (x,) = case.tensors()
        (view,) = computed(case.op, [x])
        if view.spec.size:
            distance = view.buffer.ctypes.data - x.buffer.ctypes.data
            assert distance == case.op.offset(x.spec) * x.buffer.itemsize


def random_like(tensor, random):
    values = random.normal(size=tensor.spec.shape)
    if tensor.spec.dtype.is_complex:
        values = values + 1j * random.normal(size=tensor.spec.shape)
    return np.array(dtypes.convert(values, tensor.spec.dtype))


def well_posed_results(op, tensors):
    return op.invariants(*computed(op, op.admissible(*tensors))[: op.differentiable])


def differentiable_results(op, tensors):
    results = well_posed_results(op, tensors)
    # A result narrower than float64 is too coarse for finite differences.
    return [result for result in results if result.spec.dtype.real is dtypes.float64]


def check_gradients(case, function=differentiable_results, step=1e-6):
    """Compare each operand's gradient with central differences along a random direction."""
    random = np.random.default_rng(0)
    tensors = case.tensors(needs_grad=True)
    results = function(case.op, tensors)
    weights = [random_like(result, random) for result in results]
    positions = [at for at, tensor in enumerate(tensors) if tensor.spec.needs_grad]
    leaves = [tensors[at] for at in positions]
    grads = gradients(results, [from_host(w) for w in weights], leaves, False, False)

    def objective(position, shift):
        moved = case.tensors(needs_grad=True)
        add_into(moved[position], shift)
        values = function(case.op, moved)
        return sum(np.vdot(w, on_host(v)).real for w, v in zip(weights, values, strict=True))

    for position, leaf, grad in zip(positions, leaves, grads, strict=True):
        direction = random_like(leaf, random)
        rise = objective(position, step * direction) - objective(position, -step * direction)
        slope = rise / (2 * step) if direction.size else 0  # the mean of nothing is NaN
        if grad is not None:
            assert (grad.spec.shape, grad.spec.dtype) == (leaf.spec.shape, leaf.spec.dtype)
        claimed = 0 if grad is None else np.vdot(on_host(grad), direction).real
        np.testing.assert_allclose(
            claimed, slope, rtol=1e-5, atol=1e-5, err_msg=f"{case}, operand {position}"
        )


@every_differentiable_op
def test_gradients_match_finite_differences(kind):
    for case in cases_of(kind):
        check_gradients(case)


@every_differentiable_op
def test_second_gradients_match_finite_differences(kind):
    def first_gradients(op, tensors):
        results = differentiable_results(op, tensors)
        # Seeds that depend on the results make even a linear op's gradient worth differentiating.
        seeds = [ops.sin(result * 0.01) for result in results]
        leaves = [tensor for tensor in tensors if tensor.spec.needs_grad]
        return [grad for grad in gradients(results, seeds, leaves, True, True) if grad is not None]

    for case in cases_of(kind):
        check_gradients(case, first_gradients)


@pytest.mark.parametrize(
    "kind", [k for k in all_ops() if has_gradient(k) and dtypes.complex128 in k.dtypes]
)
def test_complex_gradients_match_finite_differences(kind):
    for case in cases_of(kind, dtypes.complex128):
        check_gradients(case)


@every_differentiable_op
def test_narrow_float_gradients_follow_float64(kind):
    for dtype in {dtypes.float32, dtypes.float16, dtypes.bfloat16} & {*kind.dtypes}:
        for case in cases_of(kind, dtype):
            narrow = case.tensors(needs_grad=True)
            wide = [
                from_host(dtypes.convert(on_host(x), dtypes.float64))
                if x.spec.dtype is dtype and is_data(raw)
                else x
                for x, raw in zip(narrow, case.operands, strict=True)
            ]
            found = []
            for tensors in (narrow, wide):
                leaves = [
                    x for x, model in zip(tensors, narrow, strict=True) if model.spec.needs_grad
                ]
                for leaf in leaves:
                    set_needs_grad(leaf, True)
                result = well_posed_results(case.op, tensors)[0]
                weights = np.cos(np.arange(result.spec.size)).round(1).reshape(result.spec.shape)
                seed = from_host(
                    np.array(
                        dtypes.convert(dtypes.convert(weights, dtypes.bfloat16), result.spec.dtype)
                    )
                )
                found.append(gradients([result], [seed], leaves, False, False))
            for got, want in zip(*found, strict=True):
                assert (got is None) == (want is None)
                if got is not None:
                    assert got.spec.dtype is dtype
                    got, want = on_host(got), on_host(want)
                    error = np.abs(dtypes.convert(got, dtypes.float64) - want).max(initial=0)
                    bound = {dtypes.float32: 1e-5, dtypes.float16: 1e-2, dtypes.bfloat16: 6e-2}[
                        dtype
                    ]
                    assert error <= bound * np.abs(want).max(initial=1), str(case)


@every_op
def test_dtypes_that_an_op_does_not_take_are_refused_or_promoted(kind):
    for dtype in set(dtypes.ALL) - set(kind.dtypes):
        case = cases_of(kind, dtype)[0]
        if getattr(kind, "floats_only", False) and not dtype.is_inexact:
            assert computed(case.op, case.tensors())[0].spec.dtype is dtypes.float32
        else:
            with pytest.raises(RuntimeError, match=f"but got {dtype.label}"):
                computed(case.op, case.tensors())


def seeded_slice(count):
    """Compiling every kernel for OpenCL takes minutes: `--device opencl` does that."""
    random, kinds = np.random.default_rng(0), [kind for kind in all_ops() if kind.has("loop")]
    for kind in sorted(random.choice(kinds, count, replace=False), key=lambda kind: kind.__name__):
        dtype = random.choice([each for each in kind.dtypes if each not in dtypes.FLOAT8S])
        yield pytest.param(kind, dtype, id=f"{kind.__name__}-{dtype.label}")


@pytest.mark.parametrize(("kind", "dtype"), list(seeded_slice(16)))
def test_a_slice_of_the_suite_passes_on_opencl(kind, dtype):
    with on_device("opencl:0"):
        sample = cases_of(kind, dtype)[0]
        check_against_reference(sample, LAYOUTS["reversed"])
        for case in filter(lambda case: case.is_valid(), emptied(sample)):
            check_against_reference(case)
