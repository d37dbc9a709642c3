"""Wraps the public functions of each module of the API, as soon as the module has loaded."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

from oarlock.alias.finder import CANONICAL
from oarlock.check import cases
from oarlock.core.tensor import Tensor
from oarlock.record.describe import Inexpressible, holds_tensor, line_of
from oarlock.record.journal import Journal

# These act on files or on the tape, so a line of one could not be replayed alone.
_SKIPPED_OWNERS = ("paddle.amp", "paddle.autograd")
_SKIPPED_NAMES = frozenset({
    "__dir__", "async_save", "backward", "clear_grad", "clear_gradient", "clip_grad_norm_",
    "clip_grad_value_", "data_ptr", "flops", "grad", "gradient", "load", "register_hook",
    "retain_grads", "save", "summary",
})  # fmt: skip
# What a layer or a model calls is the program's computation, unlike what a function calls.
_MODEL_CODE = (f"{CANONICAL}.nn.layer.", f"{CANONICAL}.vision.models.")
_BASE_LAYER = f"{CANONICAL}.nn.layer.layers"


class Interceptor:
    """An import hook. Only the namespaces that programs use change, never a function's home."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._wrappers: dict[tuple[object, str], object] = {}
        self._is_root_loaded = False
        self._names: dict[str, list[str]] = {}
        for api in cases.known_apis():
            owner, _, name = api.rpartition(".")
            if owner not in _SKIPPED_OWNERS and name not in _SKIPPED_NAMES:
                self._names.setdefault(owner, []).append(name)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not f"{name}.".startswith(f"{CANONICAL}."):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.loader is not None:
            vars(spec.loader)["exec_module"] = functools.partial(self._load, spec.loader)
        return spec

    def _load(self, loader: Any, module: ModuleType) -> None:
        del loader.exec_module
        loader.exec_module(module)
        owner = module.__name__.removeprefix("oarlock.")
        self._wrap_members(module, "paddle" if owner == "paddle.tensor" else owner)
        self._is_root_loaded |= owner == "paddle"
        if self._is_root_loaded:  # modules that load late attach methods too
            self._wrap_members(Tensor, "paddle.Tensor")

    def _wrap_members(self, holder: Any, owner: str) -> None:
        for name in self._names.get(owner, ()):
            function = vars(holder).get(name)
            if inspect.isfunction(function) and function is not self._wrappers.get((holder, name)):
                wrapper = self._wrappers[holder, name] = self._wrap(function, f"{owner}.{name}")
                # Pickle looks a function up by these two.
                in_class = isinstance(holder, type)
                wrapper.__module__ = holder.__module__ if in_class else holder.__name__
                wrapper.__qualname__ = f"{holder.__name__}.{name}" if in_class else name
                setattr(holder, name, wrapper)

    def _wrap(self, function: Callable[..., Any], api: str) -> Callable[..., Any]:
        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            if not _is_program(sys._getframe().f_back):
                return function(*args, **kwargs)
            if holds_tensor((*args, *kwargs.values())):
                self._record(api, args, kwargs)  # first, since the call may write or crash
                return function(*args, **kwargs)
            result = function(*args, **kwargs)
            if holds_tensor(result):  # `zeros`, but not `seed`
                self._record(api, args, kwargs)
            return result

        return recorded

    def _record(self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        try:
            line = line_of(api, args, kwargs)
            if line not in self._journal:
                cases.parse(line)
                self._journal.add(line)
        except Inexpressible as error:
            self._journal.leave_out(api, str(error))
        except (cases.ParseError, ValueError):
            self._journal.leave_out(api, "an argument is beyond the grammar of case lines")


def _is_program(caller: FrameType | None) -> bool:
    """Going by the caller needs no state, and sees hooks that Oarlock calls back."""
    module = str(caller.f_globals.get("__name__")) if caller else ""
    if module.startswith("oarlock."):
        return module.startswith(_MODEL_CODE) and module != _BASE_LAYER
    return True
