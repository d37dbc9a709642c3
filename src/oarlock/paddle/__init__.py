"""Paddle's public names. Under `oarlock run`, this is the module that `import paddle` gives."""

from math import e, inf, nan, pi

from oarlock import eager as _eager  # installs the planner
from oarlock.paddle import version
from oarlock.paddle._execution import *
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.autograd.gradients import grad
from oarlock.paddle.autograd.modes import *
from oarlock.paddle.device.names import *
from oarlock.paddle.device.places import *
from oarlock.paddle.device.selection import *
from oarlock.paddle.device.selection import choose_from_environment as _choose_from_environment
from oarlock.paddle.tensor import *

__version__ = version.full_version

newaxis = None

_choose_from_environment()

__getattr__ = module_getattr(
    __name__,
    lazy=(
        "amp",
        "base",
        "callbacks",
        "compat",
        "cuda",
        "distributed",
        "distribution",
        "fft",
        "framework",
        "functional",
        "hapi",
        "incubate",
        "inference",
        "io",
        "jit",
        "linalg",
        "metric",
        "nn",
        "optimizer",
        "pir",
        "profiler",
        "random",
        "regularizer",
        "signal",
        "special",
        "static",
        "sysconfig",
        "utils",
        "vision",
    ),
    borrowed={
        **dict.fromkeys(("ParamAttr", "create_parameter", "load", "save"), "framework"),
        "DataParallel": "distributed.parallel",
        "LazyGuard": "framework",
        **dict.fromkeys(("get_flags", "set_flags"), "framework.flags"),
        **dict.fromkeys(("disable_compat", "enable_compat"), "compat.proxy"),
        **dict.fromkeys(("conv1d", "conv2d", "conv3d", "pdist"), "nn.functional"),
        **dict.fromkeys(("adaptive_avg_pool1d", "group_norm", "layer_norm"), "nn.functional"),
        **dict.fromkeys(("Model", "flops", "summary"), "hapi"),
        **dict.fromkeys(("autocast", "is_autocast_enabled", "get_autocast_dtype"), "amp"),
        **dict.fromkeys(("get_autocast_cpu_dtype", "get_autocast_gpu_dtype"), "amp"),
        **dict.fromkeys(("async_save", "clear_async_save_task_queue"), "framework"),
        "batch": "framework.readers",
    },
)
