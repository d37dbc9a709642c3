"""The CPU's implementation of the back-end interface."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.api import Backend, Launch, Stages
from oarlock.backends.cpu.buffers import buffers
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.native_plans import MAX_TENSORS, native_plan
from oarlock.backends.cpu.native_views import native_view
from oarlock.backends.cpu.replay import NativeReplay
from oarlock.backends.cpu.templates.convolution.choice import convolution
from oarlock.backends.cpu.templates.convolution.depthwise import sum_pooling
from oarlock.backends.cpu.templates.images.batch_norm import batch_norm, batch_norm_gradient
from oarlock.backends.cpu.templates.images.max_pooling import max_pooling
from oarlock.backends.cpu.templates.images.plane_sums import plane_sums
from oarlock.backends.cpu.templates.moves.columns import blended_columns, indexed_columns
from oarlock.backends.cpu.templates.moves.embeddings import add_rows, look_up
from oarlock.backends.cpu.templates.moves.frames import extended, framed
from oarlock.backends.cpu.templates.moves.joins import concat
from oarlock.backends.cpu.templates.products.matmul import matmul
from oarlock.backends.cpu.templates.rowwise.layer_norms import layer_norm, layer_norm_gradient
from oarlock.backends.cpu.templates.rowwise.softmaxes import softmax
from oarlock.backends.cpu.templates.rowwise.sorting import sorting
from oarlock.backends.cpu.templates.sequences.attention import attention, attention_gradient
from oarlock.backends.cpu.templates.sequences.sweeps import sweep, sweep_gradient
from oarlock.backends.cpu.templates.shared.copies import transposer
from oarlock.backends.cpu.templates.shared.finishing import finished
from oarlock.backends.replay import Replay, Step
from oarlock.codegen.target import host_target
from oarlock.core.dtype import COMPLEXES, FLOAT8S, float16
from oarlock.core.op import Op, View
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.loops import Kernel
from oarlock.ops.attention import Attention, AttentionGrad
from oarlock.ops.batch_norms import BatchNorm
from oarlock.ops.blends import Blend, BlendInputGrad
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.copies import Cast
from oarlock.ops.epilogues import Finished
from oarlock.ops.gathers import GatherNd, PutAlong, ScatterNd, TakeAlong
from oarlock.ops.joins import Concat, SetSlice
from oarlock.ops.norms import Normalize, NormalizeGrad
from oarlock.ops.padding import Extend
from oarlock.ops.pooling import MaxPool, SumPool, SumPoolGrad
from oarlock.ops.products import Matmul
from oarlock.ops.reductions import Mean, Sum
from oarlock.ops.searches import Argsort, ArgTop
from oarlock.ops.softmaxes import CrossEntropy, CrossEntropyGrad, LogSoftmax, Softmax
from oarlock.ops.strided import window
from oarlock.ops.sweeps import Sweep, SweepGrad

_TAKE_ANY_RESULT = (Finished, ConvInputGrad, MaxPool, SumPool)


class CpuBackend(Backend):
    def allocator(self, spec: Spec) -> Callable[[], Array]:
        return buffers.allocator_for(spec)

    def view(self, buffer: Array, spec: Spec, offset: int) -> Array:
        return window(buffer, offset, spec)

    def address(self, buffer: Array) -> int:
        return buffer.ctypes.data

    def viewer(self, op: View, operand: Spec, result: Spec) -> Callable[[Array], Array]:
        return op.reference

    def read(self, buffer: Array, spec: Spec) -> Array:
        return buffer

    def write(self, buffer: Array, spec: Spec, values: Array) -> None:
        np.copyto(buffer, values)

    def synchronize(self) -> None:
        """A launch returns when its work is done."""

    def supports(self, specs: Sequence[Spec]) -> bool:
        lacking = {*COMPLEXES, *FLOAT8S, *(() if host_target().converts_float16 else (float16,))}
        return lacking.isdisjoint(spec.dtype for spec in specs)

    def compile(self, kernel: Kernel) -> Launch:
        return compile_kernel(kernel)

    def replay(self, steps: Sequence[Step]) -> Replay:
        return NativeReplay(steps)

    def view_plan(
        self, op: View, operand: Spec, result: Spec, tracks: bool, plain: Callable[..., Any]
    ) -> Callable[..., Any]:
        if result.dtype is not operand.dtype or result.size == 0:
            return plain
        return native_view(op, operand, result, tracks, plain)

    def plan(
        self,
        launch: Launch,
        arity: int,
        results: Sequence[Spec | int],
        explain: Callable[..., Any],
        watched: Launch,
    ) -> Callable[..., Any] | None:
        fits = arity + len(results) <= MAX_TENSORS
        if fits and isinstance(launch, Stages):
            launch = launch.unrolled(arity + len(results))
        return native_plan(launch, arity, results, explain, watched) if fits else None

    def override(self, op: Op, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
        # A schedule may ask for a result that is channels-last.
        if not (results[0].is_dense or op.updates or isinstance(op, _TAKE_ANY_RESULT)):
            return None
        match op:
            case Cast() if not specs[0].is_dense:
                return transposer(specs[0], results[0])
            case Concat():
                return concat(op, specs, results[0])
            case SetSlice():
                return framed(op, *specs)
            case Extend():
                return extended(op, *specs)
            case GatherNd():
                return look_up(op, *specs)
            case _ if not self.supports([*specs, *results]):
                return None
            case Matmul():
                return matmul(op, specs, results[0])
            case Argsort() | ArgTop():
                return sorting(op, specs[0], results[0])
            case Blend() | BlendInputGrad():
                return blended_columns(op, specs, results[0])
            case TakeAlong() | PutAlong():
                return indexed_columns(op, specs)
            case Attention():
                return attention(op, specs, results)
            case AttentionGrad():
                return attention_gradient(op, specs, results)
            case Sweep():
                return sweep(op, specs, results)
            case SweepGrad():
                return sweep_gradient(op, specs, results)
            case BatchNorm():
                return batch_norm(op, specs, results)
            case Normalize():
                return layer_norm(op, specs)
            case NormalizeGrad():
                return layer_norm_gradient(op, specs) or batch_norm_gradient(op, specs)
            case Softmax() | LogSoftmax() | CrossEntropy() | CrossEntropyGrad():
                return softmax(op, specs)
            case ScatterNd():
                return add_rows(op, specs)
            case Conv() | ConvInputGrad() | ConvWeightGrad():
                return convolution(op, specs, results[0])
            case Sum() | Mean() if tuned := plane_sums(op, specs[0], results[0]):
                return tuned
            case SumPool() | SumPoolGrad():
                return sum_pooling(op, specs[0], results[0])
            case MaxPool():
                return max_pooling(op, specs[0], results)
            case Finished() if op.fills_result(specs, results[0]):
                template = matmul if isinstance(op.product, Matmul) else convolution
                return finished(template, op, specs, results[0])
        return None
