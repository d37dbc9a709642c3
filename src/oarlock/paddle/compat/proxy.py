"""Making `import torch` give Paddle's API.

Only import statements are redirected, and `sys.modules` is left alone, so a real torch that is
already loaded keeps working.
"""

import builtins
import functools
import importlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, TypeAlias

from oarlock.core.errors import blame
from oarlock.paddle._public import public

_Modules: TypeAlias = str | Iterable[str] | None

_FACADE = "oarlock.paddle"
_REAL = ("torch",)  # packages whose imports are never redirected


class _Proxy(ModuleType):
    """A module of the facade, in which the names of its twin under `compat` come first."""

    def __init__(self, inner: str) -> None:
        super().__init__(f"torch{inner}")
        self._module = importlib.import_module(_FACADE + inner)
        try:
            twin = importlib.import_module(f"{_FACADE}.compat{inner}")
        except ModuleNotFoundError:
            return
        vars(self).update({name: getattr(twin, name) for name in getattr(twin, "__all__", ())})

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        is_inner = isinstance(value, ModuleType) and value.__name__.startswith(f"{_FACADE}.")
        if is_inner and not callable(value):
            return _proxy(value.__name__.removeprefix(_FACADE))
        return value


_proxy = functools.cache(_Proxy)


def _listed(modules: _Modules) -> list[str]:
    return [modules] if isinstance(modules, str) else list(modules or ())


def _is_within(module: str, packages: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


class _Redirection:
    """Stands in for `builtins.__import__`."""

    def __init__(self, scope: _Modules, blocked: _Modules) -> None:
        self.previous = builtins.__import__
        self._scope = None if scope is None else _listed(scope)
        self._blocked = [*_REAL, *_listed(blocked)]

    def _serves(self, importer: str) -> bool:
        is_in_scope = self._scope is None or _is_within(importer, self._scope)
        return is_in_scope and not _is_within(importer, self._blocked)

    def __call__(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        is_torch = level == 0 and _is_within(name, _REAL)
        if not is_torch or not self._serves((globals or {}).get("__name__", "")):
            return self.previous(name, globals, locals, fromlist or (), level)
        innermost = _proxy(name.removeprefix("torch"))
        return innermost if fromlist else _proxy("")


@public("paddle.compat", synonyms=("enable_compat",))
def enable_torch_proxy(
    *,
    scope: _Modules = None,
    blocked_modules: _Modules = None,
    backend: str = "torch",
    silent: bool = False,
) -> None:
    """Make `import torch` give this API: in the packages of `scope`, or else everywhere.

    `blocked_modules` keep the real torch. Nothing is ever printed, so `silent` changes nothing.
    """
    if backend != "torch":
        raise AssertionError(blame(f"`backend` must be 'torch', but got {backend!r}"))
    vars(builtins)["__import__"] = _Redirection(scope, blocked_modules)


@public("paddle.compat", synonyms=("disable_compat",))
def disable_torch_proxy() -> None:
    """Undo the last `enable_torch_proxy`."""
    current: object = builtins.__import__
    if isinstance(current, _Redirection):
        vars(builtins)["__import__"] = current.previous
    else:
        warnings.warn("`import torch` is not redirected", stacklevel=2)
