"""The CUDA back end over NumPy stand-ins for CuPy, cuBLAS and cuDNN, whose memory is the host's.

They follow the libraries' documented behaviour. They show that our logic is right, not theirs.
"""

import ctypes
import importlib.util
import sys
import time
from ctypes import POINTER, c_int, c_longlong, c_size_t, c_void_p
from types import SimpleNamespace
from unittest import mock

import ml_dtypes
import numpy as np

from oarlock.backends.api import backend
from oarlock.backends.cuda import cublas
from oarlock.backends.gpu import DeviceBuffer
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Window

calls = []
"""What has been asked of the stand-ins, one name at a time."""

_streams = {}


def array_at(address, shape, strides, dtype):
    size = np.dtype(dtype).itemsize
    reach = size * (1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True)))
    memory = (ctypes.c_char * reach).from_address(address)
    return np.ndarray(shape, dtype, memory, 0, [step * size for step in strides])


class CudaRuntimeError(RuntimeError):
    status = 2


class Memory:
    def __init__(self, size):
        if size > 1 << 40:
            raise CudaRuntimeError
        self.bytes = np.full(size, 0xFF, np.uint8)  # NaN in any float
        self.ptr = self.bytes.ctypes.data


class Stream:
    def __init__(self, non_blocking):
        self.ptr, self.captured = id(self), None
        _streams[self.ptr] = self

    def queue(self, name, work):
        calls.append(name)
        work() if self.captured is None else self.captured.append(work)

    def synchronize(self):
        assert self.captured is None, "a capture cannot wait"

    def begin_capture(self, mode):
        self.captured = []

    def end_capture(self):
        works, self.captured = self.captured, None
        return SimpleNamespace(launch=lambda on: on.queue("graph", lambda: [w() for w in works]))


class Event:
    def record(self, stream):
        self.time = time.perf_counter()


def _copy(goal, source, size, kind, stream):
    assert _streams[stream].captured is None, "the host's memory will be gone by the replay"
    ctypes.memmove(goal, source, size)


_FACTS = {
    "name": b"Stand-in", "major": 8, "minor": 0, "totalGlobalMem": 1 << 36,
    "multiProcessorCount": 108, "maxThreadsPerMultiProcessor": 2048,
}  # fmt: skip
cuda = SimpleNamespace(
    Memory=Memory,
    Stream=Stream,
    Event=Event,
    get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
    runtime=SimpleNamespace(
        CUDARuntimeError=CudaRuntimeError,
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda index: _FACTS,
        setDevice=lambda index: None,
        memcpyAsync=_copy,
        memcpyHostToDevice=1,
        memcpyDeviceToHost=2,
        streamCaptureModeRelaxed=2,
    ),
    driver=SimpleNamespace(
        moduleLoadData=lambda image: image,
        moduleGetFunction=lambda module, name: (module, name),
        launchKernel=lambda *arguments: None,
    ),
)


class _Cublas:
    """Real C function pointers, declared as `cublas_api.h` declares them."""

    TYPES = {0: np.float32, 1: np.float64, 2: np.float16, 14: ml_dtypes.bfloat16}

    def __init__(self):
        factor = c_void_p, c_int, c_int, c_longlong
        gemm = c_void_p, *[c_int] * 5, c_void_p, *factor * 2, c_void_p, *factor, *[c_int] * 3
        self._callbacks = []
        self._export("cublasCreate_v2", lambda handle: 0, POINTER(c_void_p))
        self._export("cublasSetStream_v2", self._set_stream, c_void_p, c_void_p)
        self._export("cublasSetWorkspace_v2", lambda *given: 0, c_void_p, c_void_p, c_size_t)
        self._export("cublasSetMathMode", lambda *given: 0, c_void_p, c_int)
        self._export("cublasGemmStridedBatchedEx", self._gemm, *gemm)

    def _export(self, name, function, *parameters):
        self._callbacks.append(ctypes.CFUNCTYPE(c_int, *parameters)(function))
        setattr(self, name, ctypes.cast(self._callbacks[-1], ctypes.CFUNCTYPE(c_int)))

    def _set_stream(self, handle, stream):
        self._stream = _streams[stream]
        return 0

    def _gemm(self, handle, flips_a, flips_b, m, n, k, alpha, *rest):
        a, b, beta, c, (count, compute, _) = rest[:4], rest[4:8], rest[8], rest[9:13], rest[13:]
        if a[2] < (k if flips_a else m) or b[2] < (n if flips_b else k) or c[2] < m:
            return 7  # CUBLAS_STATUS_INVALID_VALUE
        if compute not in {0: (68, 77), 1: (70,)}.get(c[1], (68,)):
            return 15  # CUBLAS_STATUS_NOT_SUPPORTED
        scalar = ctypes.c_double if compute == 70 else ctypes.c_float
        assert (scalar.from_address(alpha).value, scalar.from_address(beta).value) == (1, 0)

        def matrices(rows, columns, is_flipped, address, kind, leading, stride):
            steps = (leading, 1) if is_flipped else (1, leading)
            return array_at(address, (count, rows, columns), (stride, *steps), self.TYPES[kind])

        x, y, z = matrices(m, k, flips_a, *a), matrices(k, n, flips_b, *b), matrices(m, n, 0, *c)
        name = "gemm in TF32" if compute == 77 else "gemm"
        self._stream.queue(name, lambda: np.copyto(z, _wide(x) @ _wide(y), "unsafe"))
        return 0


def _wide(x):
    return x.astype(np.float64)


class _Unsupported(Exception):
    pass


class _GraphTensor:
    def __init__(self, dim=None, stride=None, data_type=None):
        self.dim, self.stride, self.data_type = dim, stride, data_type

    def __getattr__(self, name):
        return lambda value: setattr(self, name.removeprefix("set_"), value) or self


class _Graph:
    """It has no engine for a dilated convolution."""

    tensor = _GraphTensor

    def __init__(self, io_data_type, intermediate_data_type, compute_data_type, handle):
        self.validate = self.build_operation_graph = self.build_plans = lambda: None
        self.create_execution_plans = lambda modes: None
        self.deselect_numeric_notes = lambda notes: calls.append("no tensor cores")
        self.get_workspace_size = lambda: 64

    def conv_fprop(self, image, weight, **settings):
        return self._node(Conv, image, weight, **settings)

    def conv_dgrad(self, loss, filter, **settings):
        return self._node(ConvInputGrad, loss, filter, **settings)

    def conv_wgrad(self, image, loss, **settings):
        return self._node(ConvWeightGrad, image, loss, **settings)

    def _node(self, kind, first, second, pre_padding, post_padding, stride, dilation):
        self._kind, self._tensors = kind, (first, second, _GraphTensor())
        self._settings = stride, pre_padding, post_padding, dilation
        return self._tensors[2]

    def check_support(self):
        if max(self._settings[3]) > 1:
            raise _Unsupported

    def execute(self, addresses, workspace, handle):
        assert not any(address % 16 for address in [*addresses.values(), workspace])
        x, y, z = (array_at(addresses[t], t.dim, t.stride, t.data_type) for t in self._tensors)
        image, weight = {Conv: (x, y), ConvInputGrad: (z, y), ConvWeightGrad: (x, z)}[self._kind]
        assert image.ndim >= 4
        windows = tuple(map(Window, weight.shape[2:], *self._settings))
        extents = [image.shape[2:]] if self._kind is ConvInputGrad else []
        op = self._kind(windows, image.shape[1] // weight.shape[1], *extents)
        handle.stream.queue("cudnn", lambda: np.copyto(z, op.reference(_wide(x), y), "unsafe"))


_FRONTEND = SimpleNamespace(
    backend_version=lambda: 91000,
    create_handle=SimpleNamespace,
    set_stream=lambda handle, stream: setattr(handle, "stream", _streams[stream]),
    pygraph=_Graph,
    data_type=SimpleNamespace(FLOAT=np.float32, HALF=np.float16, BFLOAT16=ml_dtypes.bfloat16),
    heur_mode=SimpleNamespace(A=0, FALLBACK=1),
    numerical_note=SimpleNamespace(TENSOR_CORE=0),
    cudnnGraphNotSupportedError=_Unsupported,
)


def _backend_over_stand_ins():
    """A module of its own, so that the real one, and so "gpu", never sees the stand-ins."""
    spec = importlib.util.find_spec("oarlock.backends.cuda.backend")
    module, real = importlib.util.module_from_spec(spec), sys.modules.pop("cupy", None)
    sys.modules["cupy"] = SimpleNamespace(cuda=cuda)
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules["cupy"]
        sys.modules.update({"cupy": real} if real else {})
    return module.CudaBackend


class StandIn(_backend_over_stand_ins()):
    """Device 1 has cuDNN, and device 0 does not."""

    def __init__(self, device):
        super().__init__(device)
        frontend = _FRONTEND if self.index else None
        self._library = _Cublas()
        with (
            mock.patch.object(cublas, "load_library", lambda: self._library),
            mock.patch.dict(sys.modules, cudnn=frontend),
        ):
            self._handles = self._cublas, self._cudnn  # made while the stand-ins are in place


class Computing(StandIn):
    """The CPU's kernels stand in for CUDA's."""

    def compile(self, kernel):
        launch = backend("cpu").compile(kernel)
        checks = any(each.operation == "require" for each in kernel.expressions())

        def run(*buffers):
            arrays = [
                x.memory.bytes[x.offset :] if isinstance(x, DeviceBuffer) else x.copy()
                for x in buffers
            ]
            if checks:
                self.synchronize()
                return launch(*arrays)
            return self._stream.queue("kernel", lambda: launch(*arrays))

        return run


class Dry(StandIn):
    """Keeps the source of each kernel, and computes nothing."""

    def __init__(self, device):
        super().__init__(device)
        self.sources = []

    def build(self, source):
        self.sources.append(source)

    def _by_addresses(self, call):
        return lambda *buffers: None
