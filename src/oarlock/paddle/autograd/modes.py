"""Turning the recording of gradients on and off."""

import functools
import inspect
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from oarlock.core.mode import current_mode, mode
from oarlock.paddle._public import public

__all__ = ["enable_grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_outer_settings: ContextVar[Any] = ContextVar("oarlock_outer_grad_settings", default=None)
"""A linked stack. It is not on the switch, which threads and nested blocks may share."""


def _record(records: bool) -> bool:
    """Switch recording, and tell what it was before."""
    before = mode()
    current_mode.set(before.recording(records))
    return before.records


class _Switch:
    """Sets recording for a `with` block, or for each call of a decorated function."""

    records: bool

    def __enter__(self) -> None:
        _outer_settings.set((_record(self.records), _outer_settings.get()))

    def __exit__(self, *exception: object) -> None:
        # A generator may leave its block in another thread than the one that entered it.
        before, outer = _outer_settings.get() or (mode().records, None)
        _outer_settings.set(outer)
        _record(before)

    def __call__(self, function: _Function) -> _Function:
        records = self.records

        def switched(target: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
            before = _record(records)
            try:
                return target(*args, **keywords)
            finally:
                _record(before)

        def stepping(*args: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            # The caller's own setting holds while the generator is suspended.
            steps = function(*args, **keywords)
            resume, given = steps.send, None
            while True:
                try:
                    yielded = switched(resume, given)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, given = steps.send, (yield yielded)
                except BaseException as error:
                    resume, given = steps.throw, error

        def calling(*args: Any, **keywords: Any) -> Any:
            return switched(function, *args, **keywords)

        wrapper = stepping if inspect.isgeneratorfunction(function) else calling
        return cast(_Function, functools.wraps(function)(wrapper))


class _FixedSwitch(_Switch):
    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        switch = super().__new__(cls)
        return switch if function is None else switch(function)  # a decorator without brackets


@public()
class no_grad(_FixedSwitch):
    """Record no gradients in a `with` block or a decorated function."""

    records = False


@public()
class enable_grad(_FixedSwitch):
    """Record gradients in a `with` block or a decorated function, even under `no_grad`."""

    records = True


@public()
class set_grad_enabled(_Switch):
    """Turn recording on or off: from now on, or for a `with` block or a decorated function."""

    def __init__(self, mode: bool) -> None:
        self.records = bool(mode)
        self._before: bool | None = _record(self.records)

    def _undo_construction(self) -> None:
        if self._before is not None:
            _record(self._before)
            self._before = None

    def __enter__(self) -> None:
        self._undo_construction()
        super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        self._undo_construction()
        return super().__call__(function)


@public()
def is_grad_enabled() -> bool:
    """Whether this thread records gradients."""
    return mode().records
