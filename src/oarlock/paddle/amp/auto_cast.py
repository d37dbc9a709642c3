"""Blocks in which calls run in mixed precision."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from oarlock.core.dtype import BY_LABEL, DType
from oarlock.core.errors import blame
from oarlock.core.mode import current_mode, mode
from oarlock.paddle._public import public
from oarlock.paddle.amp.amp_lists import LOW_PRECISIONS
from oarlock.paddle.amp.policy import MixedPrecision
from oarlock.paddle.device.places import device_named
from oarlock.paddle.framework import checks

__all__ = [
    "amp_guard", "auto_cast", "autocast", "get_autocast_cpu_dtype", "get_autocast_dtype",
    "get_autocast_gpu_dtype", "is_autocast_enabled", "is_bfloat16_supported",
    "is_float16_supported",
]  # fmt: skip

_latest: MixedPrecision | None = None


def latest_dtype() -> DType | None:
    """The low precision of the last block that was entered, which outlasts the block."""
    return _latest.dtype if _latest else None


def low_precision(dtype: Any) -> DType:
    label = dtype.label if isinstance(dtype, DType) else str(dtype).lower()
    return BY_LABEL[checks.one_of(label, "dtype", LOW_PRECISIONS)]


def _op_names(names: Any, name: str) -> frozenset[str]:
    if isinstance(names, str) or not all(isinstance(each, str) for each in names or ()):
        raise TypeError(blame(f"`{name}` must be a list of op names, but got {names!r}"))
    return frozenset(names or ())


@contextlib.contextmanager
def _under(policy: MixedPrecision | None) -> Iterator[None]:
    global _latest
    _latest, outer = policy or _latest, mode().policy
    current_mode.set(mode().casting(policy))
    try:
        yield
    finally:
        current_mode.set(mode().casting(outer))  # what the block did to `no_grad` stays


@public("paddle.amp", synonyms=("amp_guard",))
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: str | DType = "float16",
    use_promote: bool = True,
) -> contextlib.AbstractContextManager[None]:
    """A `with` block or decorator in which some ops run in `dtype` and others in float32.

    The white list runs in `dtype` and the black list in float32. Other ops follow their widest
    operand, except that "OD" runs them in float32, and "O2" without `use_promote` in `dtype`.
    """
    level = checks.one_of(str(level).upper(), "level", ["O0", "OD", "O1", "O2"])
    narrow = _op_names(custom_white_list, "custom_white_list")
    wide = _op_names(custom_black_list, "custom_black_list")
    if both := narrow & wide:
        raise ValueError(blame(f"an op must be in one custom list, but {sorted(both)} are in both"))
    if not enable or level == "O0":
        return _under(None)
    promotes = bool(use_promote) or level != "O2"
    return _under(MixedPrecision(low_precision(dtype), level, narrow, wide, promotes))


@public()
def autocast(
    device_type: str | None,
    dtype: str | DType = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> contextlib.AbstractContextManager[None]:
    """`auto_cast` at level "O1", on every device. The hint `cache_enabled` does nothing."""
    return auto_cast(enabled, dtype=dtype)


@public("paddle.amp")
def is_autocast_enabled(device_type: Any = None) -> bool:
    """Whether this thread is inside `auto_cast`, which holds for every device."""
    return mode().policy is not None


@public("paddle.amp", synonyms=("get_autocast_cpu_dtype", "get_autocast_gpu_dtype"))
def get_autocast_dtype(device_type: Any = None) -> str:
    """The low precision of the enclosing `auto_cast`, and otherwise "float16"."""
    policy = mode().policy
    return policy.dtype.label if isinstance(policy, MixedPrecision) else "float16"


@public("paddle.amp")
def is_float16_supported(device: Any = None) -> bool:
    """Whether `auto_cast` can use float16 on `device`, as it can on every available one."""
    device_named(device, "device")
    return True


@public("paddle.amp")
def is_bfloat16_supported(device: Any = None) -> bool:
    """Whether `auto_cast` can use bfloat16 on `device`, as it can on every available one."""
    return is_float16_supported(device)
