"""Finding which ops run in which dtype, and which give NaN or infinity."""

import contextlib
import enum
import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.backends.api import from_host
from oarlock.core.dtype import bfloat16, convert, float16, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import ROOT, Mode, Plan, current_mode, mode
from oarlock.core.op import Op, View
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public
from oarlock.paddle.amp.amp_lists import names_of, own_name
from oarlock.paddle.framework import checks

__all__ = [
    "DebugMode", "TensorCheckerConfig", "check_layer_numerics", "check_numerics",
    "collect_operator_stats", "disable_operator_stats_collection", "disable_tensor_checker",
    "enable_operator_stats_collection", "enable_tensor_checker",
]  # fmt: skip
__getattr__ = module_getattr(__name__)

_PACKAGE = "paddle.amp.debugging"
_COLUMNS = {float16: "FP16 Calls", bfloat16: "BF16 Calls", float32: "FP32 Calls"}
_OTHER = "Other Calls"

_Watcher: TypeAlias = Callable[[Op, tuple[Tensor, ...]], None]
_watchers: dict[str, _Watcher] = {}
_calls: Counter[tuple[str, str]] = Counter()


def _plan_watched(planning: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
    plan = ROOT.planner(planning, op, specs)

    def watched(*operands: Tensor) -> Any:
        results = plan(*operands)
        for watcher in _watchers.values():
            watcher(op, results if isinstance(results, tuple) else (results,))
        return results

    return watched


_WATCHED = Mode(records=True)
_WATCHED.planner = _plan_watched


def _watch(purpose: str, watcher: _Watcher | None) -> None:
    """Start or end showing this thread's results to a watcher. Other modes pay nothing."""
    _watchers.pop(purpose, None)
    _watchers.update({purpose: watcher} if watcher else {})
    family = _WATCHED if _watchers else ROOT
    current_mode.set(family.recording(mode().records).casting(mode().policy))


def _count(op: Op, results: tuple[Tensor, ...]) -> None:
    _calls[own_name(op), _COLUMNS.get(results[0].spec.dtype, _OTHER)] += 1


@public(_PACKAGE)
def enable_operator_stats_collection() -> None:
    """Start counting calls by op and by the dtype of their result."""
    _calls.clear()
    _watch("counting", _count)


@public(_PACKAGE)
def disable_operator_stats_collection() -> None:
    """Stop counting, and print the counts."""
    if "counting" in _watchers:
        _watch("counting", None)
        columns = [*_COLUMNS.values(), _OTHER]
        print(f"{'Op Name':<30}", *[f"{column:>12}" for column in columns])
        for name in sorted({name for name, _ in _calls}):
            print(f"{name:<30}", *[f"{_calls[name, column]:>12}" for column in columns])


@contextlib.contextmanager
@public(_PACKAGE)
def collect_operator_stats() -> Iterator[None]:
    """Count the calls in a `with` block, and print the counts at its end."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()


@public(_PACKAGE)
class DebugMode(enum.Enum):
    """Raise on NaN or infinity; print those; also print what float16 cannot hold; print all."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


@public(_PACKAGE)
def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
) -> tuple[Tensor, Tensor]:
    """The counts of NaNs, infinities and zeros; and the largest, smallest and mean value."""
    values = convert(args.values_of(checks.floats(tensor, "tensor")), float64)
    nans, infinities, zeros = (
        int(np.sum(x)) for x in (values != values, np.isinf(values), values == 0)
    )
    with np.errstate(all="ignore"):
        known = values[values == values]
        most, least = (known.max(), known.min()) if known.size else (np.nan, np.nan)
        extremes = np.array([most, least, values.sum() / np.float64(values.size)], np.float32)
    report = (
        f"op={op_type}, tensor={var_name}, dtype={tensor.spec.dtype.label}, numel={values.size}, "
        f"num_nan={nans}, num_inf={infinities}, num_zero={zeros}, "
        f"max={most:e}, min={least:e}, mean={extremes[2]:e}"
    )
    if (nans or infinities) and debug_mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
        raise RuntimeError(blame(f"found NaN or infinity: {report}"))
    overflows = debug_mode is DebugMode.CHECK_ALL_FOR_OVERFLOW and max(most, -least) > 65504
    if nans or infinities or overflows or debug_mode is DebugMode.CHECK_ALL:
        print(f"[PRECISION] {report}")
    counts, device = np.array([nans, infinities, zeros], np.int64), tensor.spec.device
    return from_host(counts, device), from_host(extremes, device)


@public(_PACKAGE)
class TensorCheckerConfig:
    """Which results `enable_tensor_checker` passes to `check_numerics`.

    `debug_step` is a range [start, end) of calls of `enable_tensor_checker`, counted from 0.
    `stack_height_limit` changes nothing, since the error's traceback shows the call.
    """

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Collection[str] | None = None,
        skipped_op_list: Collection[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if output_dir is not None:
            raise checks.unsupported("`output_dir`")
        if debug_step is not None and (len(debug_step) != 2 or debug_step[0] >= debug_step[1]):
            raise AssertionError(blame(f"`debug_step` must be [start, end), but got {debug_step}"))
        self.enable, self.debug_mode, self.debug_step = enable, DebugMode(debug_mode), debug_step
        self.checked_op_list, self.skipped_op_list = checked_op_list, skipped_op_list
        self.current_step_id = 0

    def _check(self, op: Op, results: tuple[Tensor, ...]) -> None:
        names, chosen = names_of(op), self.checked_op_list
        is_chosen = not chosen or not names.isdisjoint(chosen)
        if is_chosen and names.isdisjoint(self.skipped_op_list or ()) and not isinstance(op, View):
            for name, result in zip(op.outputs, results, strict=False):
                if result.spec.dtype.is_float:
                    check_numerics(result, own_name(op), name, self.debug_mode)


@public(_PACKAGE)
def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Check the result of every op from now on, forward and backward."""
    step, steps = checker_config.current_step_id, checker_config.debug_step
    checker_config.current_step_id += 1
    is_on = checker_config.enable and (steps is None or steps[0] <= step < steps[1])
    _watch("checking", checker_config._check if is_on else None)


@public(_PACKAGE)
def disable_tensor_checker() -> None:
    """Stop checking results."""
    _watch("checking", None)


@public(_PACKAGE)
def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a layer's `forward`, so that NaN or infinity from an op in it raises."""

    @functools.wraps(func)
    def checked(*given: Any, **named: Any) -> Any:
        outer = _watchers.get("checking")
        _watch("checking", TensorCheckerConfig(True)._check)
        try:
            return func(*given, **named)
        finally:
            _watch("checking", outer)

    return checked
