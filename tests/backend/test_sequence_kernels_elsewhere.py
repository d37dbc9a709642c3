"""The kernels of sequence models compile for other processors, and stay inside their buffers."""

import numpy as np
import pytest
from fenced import fenced

from oarlock import ops, paddle
from oarlock.backends.cpu.templates.moves import embeddings
from oarlock.backends.cpu.templates.products.thin_products import thin_kernel
from oarlock.backends.cpu.templates.rowwise import layer_norms, softmaxes
from oarlock.backends.cpu.templates.sequences import sweep_kernel
from oarlock.backends.cpu.templates.sequences.attention_gradient_kernel import gradient_kernel
from oarlock.backends.cpu.templates.sequences.attention_kernel import (
    Variant,
    panel_kernel,
    single_kernel,
)
from oarlock.backends.cpu.templates.shared import blocks
from oarlock.codegen import jit
from oarlock.codegen.target import Target
from oarlock.core.dtype import bool_, float32, int64
from oarlock.core.tensor import from_array
from oarlock.ops.softmaxes import CrossEntropyGrad

F = paddle.nn.functional
VARIANT = Variant(float32, bool_, True)
KERNELS = [
    (blocks.multiply_routine, float32),
    (blocks.dots_routine, float32),
    (blocks.pack_routine, bool_, float32),
    (thin_kernel, float32),
    (panel_kernel, VARIANT),
    (single_kernel, VARIANT),
    (gradient_kernel, VARIANT),
    (sweep_kernel.sweep_kernel, "gru", True, float32),
    (sweep_kernel.sweep_gradient_kernel, "gru", float32),
    (layer_norms.norm_kernel, True, False, False),
    (layer_norms.norm_gradient_kernel, True, False),
    (softmaxes.softmax_kernel, CrossEntropyGrad),
    (embeddings.add_rows_kernel, int64),
]
TARGETS = {
    "%zmm": Target("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx2,+fma,+avx512f"),
    ".4s": Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"),
    "%xmm": Target("x86_64-unknown-linux-gnu", "x86-64", "+sse2"),
}


@pytest.mark.parametrize(("sign", "target"), TARGETS.items(), ids=["AVX-512", "NEON", "SSE2"])
def test_they_use_the_vector_unit_and_call_no_library(sign, target):
    for build, *settings in KERNELS:
        words = jit.assembly([build(*settings, target)], target).split()

        assert any(sign in word for word in words), build
        callees = [words[at + 1] for at, word in enumerate(words) if word in ("callq", "bl")]
        assert all(callee.startswith("*") for callee in callees), build


def recurrent(driven, weight, bias, hidden):
    return ops.run_cell(ops.Cell("gru", weight, bias, None), driven, [hidden], None, False)[0]


CALLS = {
    "attention": (F.scaled_dot_product_attention, (1, 19, 2, 13), *[(1, 21, 2, 13)] * 2, (19, 21)),
    "one query": (
        F.scaled_dot_product_attention,
        (1, 1, 2, 13),
        (1, 21, 2, 13),
        (1, 21, 2, 16),
        (21,),
    ),
    "few rows": (F.linear, (3, 37), (37, 101), (101,)),
    "few columns": (F.linear, (101, 37), (37, 3), (3,)),
    "small products": (paddle.matmul, (3, 13, 11), (3, 11, 19)),
    "recurrent": (recurrent, (3, 5, 57), (19, 57), (57,), (5, 19)),
    "layer norm": (lambda x, w, b: F.layer_norm(x, 37, w, b), (3, 37), (37,), (37,)),
    "cross entropy": (lambda x: F.cross_entropy(x, paddle.to_tensor([0, 36])), (2, 37)),
    "embedding": (lambda table: F.embedding(paddle.to_tensor([4, 0]), table), (5, 37)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_they_read_nothing_beside_their_operands(call):
    function, *shapes = call

    def results(placed):
        random = np.random.default_rng(0)
        leaves = [from_array(placed(random.random(shape, np.float32))) for shape in shapes]
        for leaf in leaves:
            leaf.stop_gradient = False
        out = function(*leaves)
        seed = from_array(placed(np.ones(out.shape, np.float32)))
        return [each.numpy().tobytes() for each in (out, *paddle.grad(out, leaves, seed))]

    assert results(fenced) == results(lambda x: fenced(x, False)) == results(np.array)
