"""The programs that calls are added to, and the blocks of code that change them."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ir.tracer import switch_to
from oarlock.paddle._execution import building
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.static.program import Program

__all__ = [
    "default_main_program", "default_startup_program", "device_guard", "name_scope",
    "program_guard",
]  # fmt: skip

_PACKAGE = "paddle.static"


class _Defaults(threading.local):
    """Threads share the first two programs, but a guard holds for its own thread."""

    main, startup = Program(), Program()


_defaults = _Defaults()


@public(_PACKAGE)
def default_main_program() -> Program:
    """The program that calls are added to in static mode."""
    return _defaults.main


@public(_PACKAGE)
def default_startup_program() -> Program:
    """The program that gives new parameters and other variables their first values."""
    return _defaults.startup


def require_program(value: object, name: str) -> Program:
    if not isinstance(value, Program):
        raise TypeError(blame(f"`{name}` must be a Program, but got {type(value).__name__}"))
    return value


def require_static() -> Program:
    program = building()
    if program is None:
        raise AssertionError(blame("this needs static mode; call paddle.enable_static() first"))
    return program


def _use(main: Program, startup: Program) -> None:
    _defaults.main, _defaults.startup = main, startup
    if building() is not None:
        switch_to(main.trace)


@contextlib.contextmanager
@public(_PACKAGE)
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs for a `with` block."""
    before = _defaults.main, _defaults.startup
    startup = before[1] if startup_program is None else startup_program
    _use(require_program(main_program, "main_program"), require_program(startup, "startup_program"))
    try:
        yield
    finally:
        _use(*before)


def guard_of(x: Tensor, name: str, startup: Any = None) -> contextlib.AbstractContextManager[None]:
    """A guard for the current program if `x` is part of it, and otherwise for the one of `x`."""
    current, value = require_static().trace, getattr(x.buffer, "value", None)
    is_here = value is None or any(region.sees(value) for region in current.regions)
    program = current.program if is_here else vars(x).get("_program")
    if program is None:
        raise ValueError(blame(f"`{name}` must belong to a program, but got {x.spec} of none"))
    return program_guard(program, startup)


@contextlib.contextmanager
@public(_PACKAGE)
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Label the operations of a `with` block for a viewer. It changes nothing that runs."""
    if building() is not None and not (prefix and isinstance(prefix, str)):
        raise AssertionError(blame(f"`prefix` must be some text, but got {prefix!r}"))
    yield


@contextlib.contextmanager
@public(_PACKAGE)
def device_guard(device: str | None = None) -> Iterator[None]:
    """Ask for a device for the operations of a `with` block. As in Paddle, the CPU stands in."""
    if device:
        checks.one_of(str(device).partition(":")[0], "device", ("cpu", "gpu", "xpu"))
    yield
