"""How a program is run. Every call executes at once, which Paddle calls dynamic mode."""

from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.device.places import require_available

__all__ = ["check_shape", "disable_signal_handler", "disable_static", "in_dynamic_mode"]


@public()
def in_dynamic_mode() -> bool:
    """Whether calls execute at once, rather than build a static program."""
    return True


@public()
def disable_static(place: Any = None) -> None:
    """Make calls execute at once, on `place`. They already do."""
    require_available(place, "place")


@public()
def disable_signal_handler() -> None:
    """Leave signals to the program. They already are: Oarlock installs no handler."""


@public()
def check_shape(
    shape: Any,
    op_name: str,
    expected_shape_type: Any = (list, tuple, Tensor),
    expected_element_type: Any = (int, Tensor),
    expected_tensor_dtype: Any = ("int32", "int64"),
) -> None:
    """Raise a TypeError that names `op_name` unless `shape` is made of the expected types."""
    is_right = isinstance(shape, expected_shape_type)
    parts = [shape] if isinstance(shape, Tensor) or not is_right else shape
    for part in parts:
        if isinstance(part, Tensor):
            is_right &= part.spec.dtype.label in (expected_tensor_dtype or [part.spec.dtype.label])
        else:
            is_right &= isinstance(part, expected_element_type or object)
    if not is_right:
        raise TypeError(blame(f"the `shape` of {op_name} must hold integers, but got {shape!r}"))
