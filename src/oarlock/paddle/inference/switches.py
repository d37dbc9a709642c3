"""The methods of `Config` that tune Paddle's own engine. Oarlock accepts them, to no effect."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock.backends.registry import GPU, count_of
from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.paddle.device.places import device_named
from oarlock.paddle.inference.kinds import PrecisionType

__all__: list[str] = []

_DEFAULTS: dict[str, Any] = {
    "cpu_math_library_num_threads": 1, "ir_optim": True, "mkldnn_enabled": True,
    "mkldnn_int8_enabled": False, "glog_info_disabled": False, "new_ir_enabled": False,
    "onnxruntime_enabled": False, "openvino_engine_enabled": False, "specify_input_name": False,
    "use_feed_fetch_ops_enabled": False, "use_gpu": False, "use_xpu": False, "gpu_device_id": 0,
    "xpu_device_id": 0, "memory_pool_init_size_mb": 100, "fraction_of_gpu_memory_for_pool": 0.0,
    "shape_range_info_collected": False, "shape_range_info_path": "",
    "tensorrt_engine_enabled": False, "tensorrt_dla_enabled": False,
    "tensorrt_dynamic_shape_enabled": False, "tensorrt_explicit_quantization_enabled": False,
    "tensorrt_inspector_enabled": False, "tensorrt_varseqlen_enabled": False,
    "trt_allow_build_at_runtime": False, "tuned_tensorrt_dynamic_shape": False,
    "tensorrt_optimization_level": 3, "tensorrt_precision_mode": PrecisionType.Float32,
}  # fmt: skip
"""What the methods of these names answer."""

_HINTS = (
    "delete_pass", "disable_mkldnn_fc_passes", "disable_onnxruntime", "enable_cinn",
    "enable_custom_passes", "enable_low_precision_io", "enable_memory_optim",
    "enable_mkldnn_bfloat16", "enable_new_executor", "enable_onnxruntime", "enable_openvino_engine",
    "enable_ort_optimization", "enable_profile", "enable_save_optim_model", "enable_tensorrt_dla",
    "enable_tensorrt_explicit_quantization", "enable_tensorrt_inspector",
    "enable_tensorrt_memory_optim", "enable_tensorrt_varseqlen",
    "enable_tuned_tensorrt_dynamic_shape", "exp_disable_mixed_precision_ops",
    "exp_disable_tensorrt_dynamic_shape_ops", "exp_disable_tensorrt_ops",
    "exp_disable_tensorrt_subgraph", "exp_enable_mixed_precision_ops", "exp_enable_use_cutlass",
    "exp_specify_tensorrt_subgraph_precision", "mark_trt_engine_outputs", "set_bfloat16_op",
    "set_mkldnn_cache_capacity", "set_mkldnn_op", "set_optim_cache_dir", "set_optimization_level",
    "set_tensorrt_optimization_level", "set_trt_dynamic_shape_info", "switch_ir_debug",
    "switch_use_feed_fetch_ops", "use_optimized_model",
)  # fmt: skip


class PassBuilder:
    """A list of the names of passes, which starts empty. Oarlock runs its own passes."""

    def __init__(self) -> None:
        self._passes: list[str] = []

    def all_passes(self) -> list[str]:
        return list(self._passes)

    def set_passes(self, passes: list[str]) -> None:
        self._passes = list(passes)

    def append_pass(self, name: str) -> None:
        self._passes.append(name)

    def insert_pass(self, position: int, name: str) -> None:
        self._passes.insert(position, name)

    def delete_pass(self, name: str) -> None:
        self._passes = [each for each in self._passes if each != name]

    def turn_on_debug(self) -> None:
        """It has no effect."""


class Switches:
    def __init__(self) -> None:
        self._answers, self._pass_builder = dict(_DEFAULTS), PassBuilder()
        self._device = CPU

    def set_cpu_math_library_num_threads(self, cpu_math_library_num_threads: int) -> None:
        """It has no effect: the environment variable OARLOCK_NUM_THREADS sets the threads."""
        self._answers["cpu_math_library_num_threads"] = cpu_math_library_num_threads

    def switch_ir_optim(self, x: bool = True) -> None:
        """It has no effect: a model is always compiled."""
        self._answers["ir_optim"] = bool(x)

    def switch_specify_input_names(self, x: bool = True) -> None:
        """It has no effect."""
        self._answers["specify_input_name"] = bool(x)

    def enable_new_ir(self, x: bool = True) -> None:
        """It has no effect."""
        self._answers["new_ir_enabled"] = bool(x)

    def enable_mkldnn(self) -> None:
        """It has no effect."""
        self._answers["mkldnn_enabled"] = True

    def disable_mkldnn(self) -> None:
        """It has no effect."""
        self._answers["mkldnn_enabled"] = False

    def enable_mkldnn_int8(self, mkldnn_int8_enabled_op_types: Any = ()) -> None:
        """It has no effect: a model runs in the dtypes that it was exported in."""
        self._answers["mkldnn_int8_enabled"] = True

    def disable_glog_info(self) -> None:
        """It has no effect: nothing is logged."""
        self._answers["glog_info_disabled"] = True

    def pass_builder(self) -> PassBuilder:
        """Changing it has no effect."""
        return self._pass_builder

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: Any = None
    ) -> None:
        """Run on an NVIDIA GPU. Without any, as in Paddle, this warns and the CPU stands in."""
        self._use(GPU, device_id, precision_mode, "GPU")

    def disable_gpu(self) -> None:
        """Run on the CPU, unless a plug-in's device has been chosen."""
        if self._answers["use_gpu"]:
            self._device, self._answers["use_gpu"] = CPU, False

    def enable_tensorrt_engine(self, *settings: Any, **named_settings: Any) -> None:
        """As in Paddle's builds without TensorRT, this only warns."""
        _warn_of("TensorRT", self._device, 3)

    def enable_custom_device(
        self, device_type: str, device_id: int = 0, precision: Any = None
    ) -> None:
        """Run on a plug-in's device. Without any, this warns and the CPU stands in."""
        self._use(device_type, device_id, precision, f"device {device_type!r}")

    def _use(self, kind: str, number: int, precision: Any, label: str) -> None:
        if not count_of(kind):
            _warn_of(label, self._device, 4)
            return
        if precision not in (None, PrecisionType.Float32):
            raise NotImplementedError(blame(f"a precision of {precision} is not implemented yet"))
        self._device = device_named(f"{kind}:{number}", "device_id")
        self._answers |= {"use_gpu": kind == GPU, "gpu_device_id": number if kind == GPU else 0}

    def enable_xpu(self, *settings: Any, **named_settings: Any) -> None:
        """Raises. A plug-in's device is chosen with `enable_custom_device`."""
        problem = "Oarlock has no XPU or IPU; a plug-in's device needs `enable_custom_device`"
        raise NotImplementedError(blame(problem))

    enable_ipu = load_ipu_config = set_ipu_config = set_ipu_custom_info = enable_xpu
    set_xpu_config = set_xpu_device_id = xpu_config = enable_xpu

    def collect_shape_range_info(self, shape_range_info_path: str) -> None:
        """Raises, since the file that Paddle would write serves only TensorRT."""
        raise NotImplementedError(blame("ranges of shapes serve TensorRT, which Oarlock lacks"))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _warn_of(lacking: str, device: str, level: int) -> None:
    where = "the CPU" if device == CPU else repr(device)
    warnings.warn(
        blame(f"Oarlock has no {lacking}, so the model runs on {where}"), stacklevel=level
    )


def _answering(name: str) -> Callable[[Switches], Any]:
    def answer(self: Switches) -> Any:
        """What the switch was last set to."""
        return self._answers[name]

    return answer


def _hint(self: Switches, *settings: Any, **named_settings: Any) -> None:
    """It tunes Paddle's own engine, and has no effect."""


for _name in _DEFAULTS:
    setattr(Switches, _name, _answering(_name))
for _name in _HINTS:
    setattr(Switches, _name, _hint)
for _name in [name for name in vars(Switches) if "mkldnn" in name]:  # the library was renamed
    setattr(Switches, _name.replace("mkldnn", "onednn"), getattr(Switches, _name))
