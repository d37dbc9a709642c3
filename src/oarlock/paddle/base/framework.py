"""The inner names of modes, parameters and programs, which libraries import."""

from oarlock.paddle._args import dtype as convert_np_dtype_to_dtype_
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.modes import _current_expected_place, dygraph_only, use_pir_api
from oarlock.paddle.framework.parameter import Parameter

__all__ = [
    "EagerParamBase", "Parameter", "_current_expected_place", "convert_np_dtype_to_dtype_",
    "dygraph_only", "use_pir_api",
]  # fmt: skip

EagerParamBase = Parameter

__getattr__ = module_getattr(__name__, rest_from="paddle.static")
