"""Convolutions as graphs of NVIDIA's cuDNN Frontend, where that is installed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.backends.cuda.precision import CUDNN, allows_tf32
from oarlock.core.dtype import bfloat16, float16, float32
from oarlock.core.spec import Spec
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Window

_DATA_TYPES = {float32: "FLOAT", float16: "HALF", bfloat16: "BFLOAT16"}
_NODES = {
    Conv: ("conv_fprop", "image", "weight"),
    ConvInputGrad: ("conv_dgrad", "loss", "filter"),
    ConvWeightGrad: ("conv_wgrad", "image", "loss"),
}


class Planned(NamedTuple):
    run: Callable[[int, int, int, int], None]
    """Takes the addresses of the two operands, the result and the workspace."""
    workspace_bytes: int


def frontend() -> Any:
    """The module, or None if it or the library behind it is missing."""
    try:
        import cudnn

        cudnn.backend_version()
    except (ImportError, OSError, RuntimeError):
        return None
    return cudnn


class Cudnn:
    """A handle on the current device."""

    def __init__(self, module: Any, stream: int) -> None:
        self._cudnn, self._handle = module, module.create_handle()
        module.set_stream(handle=self._handle, stream=stream)

    def plan(
        self, op: Conv | ConvInputGrad | ConvWeightGrad, operands: Sequence[Spec], result: Spec
    ) -> Planned | None:
        """For buffers that are aligned to 16 bytes. None if cuDNN has no engine for the call."""
        cudnn, handle, wide = self._cudnn, self._handle, self._cudnn.data_type.FLOAT
        if result.dtype not in _DATA_TYPES:
            return None
        stored = getattr(cudnn.data_type, _DATA_TYPES[result.dtype])
        graph = cudnn.pygraph(
            io_data_type=stored, intermediate_data_type=wide, compute_data_type=wide, handle=handle
        )
        node, *ports = _NODES[type(op)]
        first, second = (graph.tensor(*_layout(spec), stored) for spec in operands)
        windows = (Window(1), *op.windows)[-max(len(op.windows), 2) :]
        given = getattr(graph, node)(
            **dict(zip(ports, (first, second), strict=True)),
            pre_padding=[window.before for window in windows],
            post_padding=[window.after for window in windows],
            stride=[window.stride for window in windows],
            dilation=[window.dilation for window in windows],
        )
        shape, strides = _layout(result)
        given.set_output(True).set_dim(shape).set_stride(strides).set_data_type(stored)
        try:
            graph.validate()
            graph.build_operation_graph()
            graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
            if result.dtype is float32 and not allows_tf32[CUDNN]:
                graph.deselect_numeric_notes([cudnn.numerical_note.TENSOR_CORE])
            graph.check_support()
            graph.build_plans()
        except cudnn.cudnnGraphNotSupportedError:
            return None

        def run(x: int, y: int, goal: int, workspace: int) -> None:
            graph.execute({first: x, second: y, given: goal}, workspace, handle=handle)

        return Planned(run, graph.get_workspace_size())


def _layout(spec: Spec) -> tuple[list[Any], list[Any]]:
    """cuDNN wants two spatial axes or more, so a row becomes an image of height 1."""
    shape, strides = list(spec.shape), list(spec.strides)
    if spec.rank == 3:
        strides.insert(2, shape[2] * strides[2])
        shape.insert(2, 1)
    return shape, strides
