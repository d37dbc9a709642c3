"""Code for processors other than this one, checked by reading its instructions."""

import re

import pytest

from oarlock.backends.cpu import (
    launcher,
    native_calls,
    native_guards,
    native_loans,
    native_plans,
    native_views,
)
from oarlock.backends.cpu.templates.convolution import depthwise_kernels, narrow_kernels
from oarlock.backends.cpu.templates.convolution.depthwise_last import depthwise_last_kernel
from oarlock.backends.cpu.templates.convolution.winograd import products, transforms
from oarlock.backends.cpu.templates.images import batch_norm_kernels, channel_blocks
from oarlock.backends.cpu.templates.images.max_pooling import max_pooling_kernel
from oarlock.backends.cpu.templates.images.plane_sums import plane_sums_kernel
from oarlock.backends.cpu.templates.moves import columns
from oarlock.backends.cpu.templates.moves.frames import frame_kernel
from oarlock.backends.cpu.templates.moves.joins import concat_kernel
from oarlock.backends.cpu.templates.moves.turning import lower_turning
from oarlock.backends.cpu.templates.products.gemm_band import band_routine
from oarlock.backends.cpu.templates.products.gemm_kernel import Layout, gemm_kernel
from oarlock.backends.cpu.templates.rowwise.sorting import sort_kernel
from oarlock.backends.cpu.templates.shared.copies import transpose_kernel
from oarlock.backends.cpu.templates.shared.finishing import epilogue_kernel, flushing_kernel
from oarlock.codegen import jit
from oarlock.codegen.cpu_schedule import lower
from oarlock.codegen.nest import analyse
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import bfloat16, float16, float32, int32
from oarlock.core.spec import Spec
from oarlock.loops import kernels_of
from oarlock.ops.activations import Gelu
from oarlock.ops.arithmetic import Add
from oarlock.ops.softmaxes import Softmax
from oarlock.ops.windows import Window

AVX2 = "+avx,+avx2,+fma,+f16c"
# Each with its multiply-add, its widest register and its spin-loop hint.
TARGETS = {
    "AVX-512": (
        Target("x86_64-unknown-linux-gnu", "skylake-avx512", AVX2 + ",+avx512f"),
        "vfmadd",
        "%zmm",
        "pause",
    ),
    "AVX2": (Target("x86_64-pc-windows-msvc", "haswell", AVX2), "vfmadd", "%ymm", "pause"),
    "NEON": (Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"), "fmla", ".4s", "yield"),
    "Apple": (Target("arm64-apple-darwin", "apple-m1", "+neon"), "fmla", ".4s", "yield"),
}
every_target = pytest.mark.parametrize(
    ("target", "multiply_add", "register", "hint"), TARGETS.values(), ids=TARGETS
)


@every_target
def test_kernels_use_the_vector_unit_and_call_no_library(target, multiply_add, register, hint):
    scalars = [Spec((), float32)]
    functions = [
        band_routine(float32, target),
        depthwise_last_kernel(float32, Window(3), target),
        epilogue_kernel(Gelu(False), 0, scalars, [], target),
    ]
    for op, dtype in [(Gelu(False), float32), (Softmax(1), bfloat16), (Softmax(0), float16)]:
        x = Spec((40, 50), dtype)
        (kernel,) = kernels_of(op, [x], [x])
        functions.append(lower(analyse(kernel).nest, target))
    for function in functions:
        lines = jit.assembly([function], target).splitlines()
        assert any(multiply_add in line and register in line for line in lines)
        assert not [line for line in lines if re.match(r"\s*(callq|bl)\s+[^*\s]", line)]


@every_target
def test_the_moving_kernels_compile(target, multiply_add, register, hint):
    x, turned = Spec((40, 50), float32), Spec((40, 50), float32, strides=(1, 40))
    (kernel,) = kernels_of(Add(), [x, turned], [x])
    functions = [
        lower_turning(analyse(kernel).nest, target),
        gemm_kernel(float32, Layout.WALKED, Layout.COLUMNS, target),
        gemm_kernel(float32, Layout.COLUMNS, Layout.ROWS, target),
        sort_kernel(float32, int32, target),
        columns.columns_kernel(columns._Form(float32, int32, True, True), target),
    ]
    for function in functions:
        assert register in jit.assembly([function], target)
    for function in (frame_kernel(target), concat_kernel(target)):  # of bytes, in whole registers
        assert (register if target.is_x86 else "q0") in jit.assembly([function], target)


@every_target
def test_the_run_time_support_compiles(target, multiply_add, register, hint):
    assert hint in jit.assembly(launcher.functions(has_pool=True), target)
    assert ("ldmxcsr" in jit.assembly([flushing_kernel()], target)) == target.is_x86
    assert "pthread" not in jit.assembly(launcher.functions(has_pool=False), target)
    assert "PyObject_Vectorcall" in jit.assembly([native_plans.plan_function()], target)
    assert "PyWeakref_NewRef" in jit.assembly([native_views.view_function()], target)
    assert "PyDict_SetItem" in jit.assembly([native_loans.lend_function()], target)
    assert "PyIter_Next" in jit.assembly([native_guards.guard_function()], target)
    assert "PyDict_GetItem" in jit.assembly(native_calls.functions(), target)
    assert register in jit.assembly([transpose_kernel(float32, target)], target)


@pytest.mark.parametrize(
    ("variable", "read"),
    [("OARLOCK_VECTOR_UNIT", host_target), ("OARLOCK_NUM_THREADS", launcher.thread_count)],
)
def test_a_wrong_setting_is_refused(variable, read, monkeypatch):
    monkeypatch.setenv(variable, "many")
    with pytest.raises(ValueError, match=f"{variable} must be .* but got 'many'"):
        read.__wrapped__()


@pytest.mark.parametrize("name", ["AVX-512", "NEON", "SSE2"])
def test_the_kernels_for_images_use_the_vector_unit(name):
    sse2 = Target("x86_64-unknown-linux-gnu", "x86-64", "+sse2"), "", "%xmm"
    target, _, register, *_ = TARGETS.get(name, sse2)
    for build, *settings in [
        (channel_blocks.reader,),
        (channel_blocks.writer,),
        (transforms.spreader, transforms.Tile.INPUT, 4),
        (transforms.gatherer, transforms.Tile.FILTER, 2),
        (products.multiplier, False),
        (depthwise_kernels.stencil_kernel,),
        (depthwise_kernels.weight_grad_kernel,),
        (narrow_kernels.correlation_kernel, float32, 4, target.lanes(float32)),
        (narrow_kernels.weight_grad_kernel, float32, 1),
        (max_pooling_kernel,),
        (batch_norm_kernels.training_kernel,),
        (plane_sums_kernel,),
    ]:
        code = jit.assembly([build(*settings, target)], target)
        assert register in code, build
        assert not re.search(r"^\s*(callq|bl)\s+[^*\s]", code, re.MULTILINE), build
