"""The names of Paddle's C++ module that programs use for type checks and build checks."""

from types import SimpleNamespace

from oarlock.core import dtype as _dtypes
from oarlock.core import tensor as _tensor
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.device.places import Place as Place

DataType = _dtypes.DType
eager = SimpleNamespace(Tensor=_tensor.Tensor)


class VarDesc:
    """Holds the older names of the dtypes."""

    class VarType:
        BOOL, UINT8, INT8 = _dtypes.bool_, _dtypes.uint8, _dtypes.int8
        INT16, INT32, INT64 = _dtypes.int16, _dtypes.int32, _dtypes.int64
        FP16, BF16, FP32, FP64 = _dtypes.float16, _dtypes.bfloat16, _dtypes.float32, _dtypes.float64
        FP8_E4M3FN, FP8_E5M2 = _dtypes.float8_e4m3fn, _dtypes.float8_e5m2
        COMPLEX64, COMPLEX128 = _dtypes.complex64, _dtypes.complex128


def is_compiled_with_onednn() -> bool:
    """Whether Intel's oneDNN library is used."""
    return False


is_compiled_with_mkldnn = is_compiled_with_onednn

__getattr__ = module_getattr(__name__, rest_from="paddle.device.selection")
