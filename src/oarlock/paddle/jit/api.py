"""`to_static` and its switches."""

import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.capture import conversion
from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.jit.static_function import StaticFunction, settings
from oarlock.paddle.nn import Layer

__all__ = [
    "enable_to_static", "ignore_module", "not_to_static", "set_code_level", "set_verbosity",
    "to_static",
]  # fmt: skip

_PACKAGE = "paddle.jit"


@public(_PACKAGE)
def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = "CINN",
    **kwargs: Any,
) -> Any:
    """Compile a function, or a layer's `forward`, when it is first called.

    With `full_graph=True`, `if`, `while` and `for` on tensors become part of the graph. Without
    it, such a function runs eagerly. `build_strategy` and `backend` tune Paddle's own engine, and
    change nothing here.
    """
    full_graph = bool(kwargs.pop("full_graph", None))
    if kwargs.pop("property", False):
        raise NotImplementedError(blame("`property=True` is not implemented"))
    for name in kwargs:
        raise TypeError(blame(f"there is no argument `{name}`"))
    if input_spec is not None and not isinstance(input_spec, list | tuple):
        raise TypeError(blame(f"`input_spec` must be a list or a tuple, but got {input_spec!r}"))

    def decorate(target: Any) -> Any:
        if not callable(target):
            raise TypeError(blame(f"`function` must be a function or a Layer, but got {target!r}"))
        if not isinstance(target, Layer):
            return StaticFunction(target, input_spec, full_graph)
        vars(target)["forward"] = StaticFunction(target.forward, input_spec, full_graph)
        return target

    return decorate if function is None else decorate(function)


@public(_PACKAGE)
def not_to_static(func: Callable[..., Any] | None = None) -> Any:
    """Leave a function's source as it is when a converted function calls it."""
    if func is None:
        return not_to_static
    setattr(func, conversion.KEEP, True)
    return func


@public(_PACKAGE)
def ignore_module(modules: Sequence[types.ModuleType]) -> None:
    """Treat every function of these modules as `not_to_static` does."""
    conversion.ignored_modules.update(module.__name__ for module in modules)


@public(_PACKAGE)
def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, functions under `to_static` run eagerly, which helps to debug them."""
    if not isinstance(enable_to_static_bool, bool):
        got = enable_to_static_bool
        raise TypeError(blame(f"`enable_to_static_bool` must be a bool, but got {got!r}"))
    settings.is_enabled = enable_to_static_bool


@public(_PACKAGE)
def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """Above 0, report each new trace on standard error, and if asked on standard output too."""
    settings.trace_log = _log(level, also_to_stdout)


@public(_PACKAGE)
def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """Above 0, show the rewritten source of a function under `full_graph` when it is traced."""
    settings.code_log = _log(level, also_to_stdout)


def _log(level: int | None, also_to_stdout: bool) -> Callable[[str], None] | None:
    if not isinstance(level, int | None):
        raise TypeError(blame(f"`level` must be an integer, but got {level!r}"))
    return functools.partial(_write, also_to_stdout) if level and level > 0 else None


def _write(also_to_stdout: bool, text: str) -> None:
    for stream in (sys.stderr, sys.stdout)[: 1 + also_to_stdout]:
        print(text, file=stream)
