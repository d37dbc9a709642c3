"""NVRTC compiles the op suite's CUDA kernels. That needs no GPU, and runs none of them.

A seeded slice is compiled, or all with OARLOCK_COMPILE_EVERY_CUDA_KERNEL=1.
"""

import contextlib
import os
import random

import pytest
from op_cases import LAYOUTS, all_ops, cases_of, computed, emptied, shrunk

from oarlock import ops
from oarlock.autograd.engine import gradients
from oarlock.backends.api import backend
from oarlock.backends.cuda import nvrtc
from oarlock.codegen.gpu import CUDA, ENTRY
from oarlock.core import dtype as dtypes
from oarlock.core.op import View
from oarlock.core.placement import on_device

IS_THOROUGH = bool(os.environ.get("OARLOCK_COMPILE_EVERY_CUDA_KERNEL"))
CAPABILITIES = [(8, 0), (9, 0)]
KERNELS_AT_ONCE = 40  # NVRTC takes longer to start than to compile a small kernel


def calls_of(kind):
    """As the op suite makes them: the case, its layout, and whether gradients are taken."""
    for dtype in kind.dtypes:
        yield from ((case, None, dtype.is_float) for case in cases_of(kind, dtype))
    for case in cases_of(kind, dtypes.float32 if dtypes.float32 in kind.dtypes else None):
        yield from ((case, layout, False) for layout in LAYOUTS.values())
    for case in cases_of(kind):
        yield from ((each, None, True) for each in [*emptied(case), *shrunk(case)])


def plan(case, layout, differentiates):
    tensors = case.tensors(layout or (lambda array: array), differentiates)
    is_view = isinstance(case.op, View)
    try:
        results = [ops.viewed(case.op, *tensors)] if is_view else computed(case.op, tensors)
        roots = [each for each in results if each.spec.needs_grad]
        leaves = [each for each in tensors if each.spec.needs_grad]
        if roots:
            gradients(roots, [*map(ops.zeros_like, roots)], leaves, False, False)
    except (ValueError, IndexError, ArithmeticError, RuntimeError) as error:
        # A derived case may be invalid, and the host may refuse what no kernel has computed.
        assert str(error).startswith("paddle"), f"{case} failed outside any check"


def as_one_text(sources):
    bodies = [each.removeprefix(CUDA.prelude) for each in sources]
    named = [body.replace(ENTRY, f"{ENTRY}_{at}") for at, body in enumerate(bodies)]
    return CUDA.prelude + "".join(f"namespace n{at} {{\n{x}\n}}\n" for at, x in enumerate(named))


def test_kernels_compile_for_sm_80_and_sm_90(capsys):
    with on_device(backend("dry:0").device):
        for kind in all_ops() if IS_THOROUGH else random.Random(0).sample(all_ops(), 20):
            calls = list(calls_of(kind))
            for call in calls if IS_THOROUGH else [random.Random(kind.__name__).choice(calls)]:
                plan(*call)
    sources = backend("dry:0").sources

    assert len(sources) >= (1500 if IS_THOROUGH else 15)
    for capability in CAPABILITIES:
        for start in range(0, len(sources), KERNELS_AT_ONCE):
            some = sources[start : start + KERNELS_AT_ONCE]
            cubin = nvrtc.cubin_of(as_one_text(some), capability)
            assert all(f".text.{ENTRY}_{at}\0".encode() in cubin for at in range(len(some)))
    with capsys.disabled() if IS_THOROUGH else contextlib.nullcontext():
        print(f"{len(sources)} kernels compiled for each of {CAPABILITIES}")


def test_a_fault_in_the_source_is_reported():
    with pytest.raises(RuntimeError, match=r"(?s)sm_90.*nonsense"):
        nvrtc.compiled("nonsense;", (9, 0))
