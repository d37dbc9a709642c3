"""Whether calls execute at once, in dynamic mode, or build a program, in static mode."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.paddle._public import public
from oarlock.paddle.device.selection import set_device

if TYPE_CHECKING:
    from oarlock.paddle.static.program import Program

__all__ = [
    "check_shape", "disable_signal_handler", "disable_static", "enable_static", "in_dynamic_mode",
]  # fmt: skip


def building() -> "Program | None":
    """In static mode, the program that calls are added to."""
    return getattr(tracer(), "program", None)


def lasting(name: str, first: Callable[[], Tensor]) -> Tensor:
    """State that starts as `first()`. In static mode, the startup program computes that."""
    program = building()
    return first() if program is None else program.declare(name, first)


def in_training(result: Tensor, x: Tensor, otherwise: Callable[[Tensor], Tensor]) -> Tensor:
    """`result`, in whose place a graph that is saved or cloned for testing has `otherwise(x)`."""
    if (trace := tracer()) is not None:
        trace.note_inference(result, x, otherwise)
    return result


def dynamically() -> contextlib.AbstractContextManager[None]:
    """Let calls execute at once, even in static mode."""
    if building() is None:
        return contextlib.nullcontext()
    from oarlock.ir.tracer import untraced

    return untraced()


@public()
def in_dynamic_mode() -> bool:
    """Whether calls execute at once, rather than build a static program."""
    return building() is None


@public()
def enable_static() -> None:
    """Make this thread's calls add operations to the default main program."""
    from oarlock.ir.tracer import switch_to
    from oarlock.paddle.static.defaults import default_main_program

    switch_to(default_main_program().trace)


@public()
def disable_static(place: Any = None) -> None:
    """Make calls execute at once, on `place`."""
    if place is not None:
        set_device(place)
    if building() is not None:
        from oarlock.ir.tracer import switch_to

        switch_to(None)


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
