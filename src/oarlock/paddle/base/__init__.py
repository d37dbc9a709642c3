"""The older spellings of a few of Paddle's names."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.device.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from oarlock.paddle.device.selection import is_compiled_with_xpu
from oarlock.paddle.framework.flags import get_flags, set_flags
from oarlock.paddle.framework.modes import in_dygraph_mode, in_dynamic_or_pir_mode, in_pir_mode
from oarlock.paddle.framework.parameter import ParamAttr
from oarlock.paddle.static.scopes import DenseTensor, Scope

__getattr__ = module_getattr(__name__, lazy=("core", "data_feeder", "dygraph", "framework"))
