"""The five functions of cuBLAS that are needed. CuPy's binding refuses to join a CUDA graph."""

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_longlong, c_size_t, c_void_p
from typing import Any, NamedTuple

from oarlock.backends.cuda.precision import CUBLAS, allows_tf32
from oarlock.core.dtype import DType, bfloat16, float16, float32, float64

WORKSPACE_BYTES = 32 << 20
DATA_TYPES = {float32: 0, float64: 1, float16: 2, bfloat16: 14}

_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_TF32 = 68, 70, 77
_DEFAULT_ALGORITHM = -1
_NO_NARROW_SUMS = 16  # CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION

_MATRIX = c_void_p, c_int, c_int, c_longlong  # address, data type, leading stride, batch stride
_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "cublasCreate_v2": (ctypes.POINTER(c_void_p),),
    "cublasSetStream_v2": (c_void_p, c_void_p),
    "cublasSetWorkspace_v2": (c_void_p, c_void_p, c_size_t),
    "cublasSetMathMode": (c_void_p, c_int),
    "cublasGemmStridedBatchedEx": (
        c_void_p, c_int, c_int, c_int, c_int, c_int,  # handle, two transpositions, m, n, k
        c_void_p, *_MATRIX, *_MATRIX, c_void_p, *_MATRIX,  # alpha, A, B, beta, C
        c_int, c_int, c_int,  # batches, compute type, algorithm
    ),
}  # fmt: skip


class Matrices(NamedTuple):
    """How a batch of matrices lies in memory. Strides count elements."""

    is_column_major: bool
    leading_stride: int
    batch_stride: int


class Gemm(NamedTuple):
    """`batches` products of [rows, depth] by [depth, columns], into one row-major block."""

    dtype: DType
    batches: int
    rows: int
    depth: int
    columns: int
    left: Matrices
    right: Matrices


def load_library() -> Any:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)


class Cublas:
    """A handle on the current device. Its own workspace keeps it from allocating in a graph."""

    def __init__(self, stream: int, workspace: int) -> None:
        library, self._handle = load_library(), c_void_p()
        self._functions = {name: getattr(library, name) for name in _PARAMETERS}
        for name, function in self._functions.items():
            function.argtypes, function.restype = _PARAMETERS[name], c_int
        self._call("cublasCreate_v2", ctypes.pointer(self._handle))
        self._call("cublasSetStream_v2", self._handle, stream)  # it resets the workspace
        self._call("cublasSetWorkspace_v2", self._handle, workspace, WORKSPACE_BYTES)
        self._call("cublasSetMathMode", self._handle, _NO_NARROW_SUMS)

    def multiplier(self, gemm: Gemm) -> Callable[[int, int, int], None]:
        """A function of the addresses of the two factors and of the result."""
        dtype, batches, rows, depth, columns, left, right = gemm
        kind, scalar = DATA_TYPES[dtype], ctypes.c_double if dtype is float64 else ctypes.c_float
        one, zero = ctypes.pointer(scalar(1)), ctypes.pointer(scalar(0))
        exact = _COMPUTE_64F if dtype is float64 else _COMPUTE_32F

        def multiply(x: int, y: int, result: int) -> None:
            # To cuBLAS, which is column-major, the result is the transpose: y' times x'.
            self._call(
                "cublasGemmStridedBatchedEx", self._handle,
                right.is_column_major, left.is_column_major, columns, rows, depth, one,
                y, kind, right.leading_stride, right.batch_stride,
                x, kind, left.leading_stride, left.batch_stride, zero,
                result, kind, columns, rows * columns, batches,
                _COMPUTE_TF32 if dtype is float32 and allows_tf32[CUBLAS] else exact,
                _DEFAULT_ALGORITHM,
            )  # fmt: skip

        return multiply

    def _call(self, name: str, *arguments: Any) -> None:
        if status := self._functions[name](*arguments):
            raise RuntimeError(f"{name} failed with cuBLAS status {status}")
