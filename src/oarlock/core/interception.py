"""Diverts calls of chosen functions while a graph is being built, and costs nothing otherwise.

A function's code is swapped, rather than its name rebound, so every reference to it takes part.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, TypeAlias

from oarlock.core.errors import register_like

Handler: TypeAlias = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]
"""Gets a function that runs the original code, and the call's arguments."""

_lock = threading.RLock()
_waiting: list[tuple[Any, Handler]] = []
_prepared: list[tuple[FunctionType, CodeType, CodeType]] = []
_users: list[None] = []


def divert(function: Callable[..., Any], handler: Handler) -> None:
    """Send calls of `function` to `handler`, in all threads, while any is `intercepting`."""
    with _lock:
        _waiting.append((function, handler))
        if _users:  # its module has loaded during a trace
            _prepare()


@contextlib.contextmanager
def intercepting() -> Iterator[None]:
    with _lock:
        if not _users:
            for function, _, diverted in _prepared:
                function.__code__ = diverted
            _prepare()
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                for function, own, _ in _prepared:
                    function.__code__ = own


def _prepare() -> None:
    while _waiting:
        function, handler = _waiting.pop()
        own = function.__code__
        original = FunctionType(
            own, function.__globals__, None, function.__defaults__, function.__closure__
        )
        original.__kwdefaults__ = function.__kwdefaults__
        original.__annotations__ = function.__annotations__
        vars(function).setdefault("__wrapped__", original)  # where `inspect` finds its signature
        template, target = _template(len(own.co_freevars)), functools.partial(handler, original)
        constants = tuple([target if each == "target" else each for each in template.co_consts])
        function.__code__ = template.replace(co_consts=constants, co_name=own.co_name)
        register_like(function.__code__, own)
        _prepared.append((function, own, function.__code__))


@functools.cache
def _template(free: int) -> CodeType:
    """Code that calls a constant. It must have as many free variables as the code it replaces."""
    names = "".join(f"free{at}," for at in range(free))
    source = (
        f"def outer({names}):\n"
        " def diverted(*args, **keywords):\n"
        "  return 'target'.__call__(args, keywords)\n"
        f"  ({names})\n"
        " return diverted\n"
    )
    scope: dict[str, Any] = {}
    exec(compile(source, "<interception>", "exec"), scope)
    code: CodeType = scope["outer"](*range(free)).__code__
    return code
