"""Programs that are built first and run later."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.parameter import Parameter, create_parameter
from oarlock.paddle.static.backward import *
from oarlock.paddle.static.calls import *
from oarlock.paddle.static.defaults import *
from oarlock.paddle.static.executor import *
from oarlock.paddle.static.input_spec import *
from oarlock.paddle.static.program import *
from oarlock.paddle.static.saving import *
from oarlock.paddle.static.scopes import *
from oarlock.paddle.static.values import *
from oarlock.paddle.static.variables import *

__getattr__ = module_getattr(
    __name__,
    lazy=("nn",),
    borrowed={
        **dict.fromkeys(("accuracy", "auc", "ctr_metric_bundle"), "metrics"),
        **dict.fromkeys(("deserialize_persistables", "deserialize_program"), "loading"),
        **dict.fromkeys(("load_from_file", "load_inference_model"), "loading"),
        **dict.fromkeys(("normalize_program", "save_inference_model", "save_to_file"), "exporting"),
        **dict.fromkeys(("serialize_persistables", "serialize_program"), "exporting"),
        "ExponentialMovingAverage": "averages",
        "WeightNormParamAttr": "nn.parameters",
    },
)
