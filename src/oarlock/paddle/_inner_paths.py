"""Paddle's inner modules, such as `paddle.base.param_attr`, which Oarlock has no files for.

`_paddle_names.txt` says which names each one holds, and the home of each name: the public module
that offers the same object. An inner module exists if Oarlock has any of its names.
"""

import functools
import importlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_NAMES_FILE = os.path.join(os.path.dirname(__file__), "_paddle_names.txt")
_ROOT = os.path.dirname(os.path.dirname(__file__))


@functools.cache
def paddle_names() -> dict[str, dict[str, list[str]]]:
    """Real Paddle's names, by the kind of their line and then by their owner's path."""
    table: dict[str, dict[str, list[str]]] = defaultdict(dict)
    with open(_NAMES_FILE, encoding="utf-8") as file:
        for kind, owner, *names in (line.split() for line in file if line[0] != "#"):
            table[kind][owner] = names
    return table


@functools.cache
def homes(path: str) -> dict[str, str]:
    """The home of each name that Paddle's module at `path` holds."""
    lines = paddle_names()["holds"].items()
    own = ((key.partition(":")[2], names) for key, names in lines if key.startswith(f"{path}:"))
    return {name: home for home, names in own for name in names}


def held(path: str, name: str) -> Any:
    """Oarlock's object for a name of Paddle's module at `path`, or None."""
    home = homes(path).get(name)
    if home is None:
        return None
    if home != path and (_has_file(home) or homes(home).get(name) == home):
        return getattr(_module(home), name, None) if _has_file(home) else held(home, name)
    # No public module offers it, so Oarlock keeps it, if at all, in the package around.
    while (home := home.rpartition(".")[0]).count(".") and name not in _exported_by(path):
        if _has_file(home):
            is_another = name in paddle_names()["module"].get(home, ())
            value = None if is_another else vars(_module(home)).get(name)
            return None if isinstance(value, ModuleType) else value
    return None


def found_elsewhere(path: str, name: str) -> Any:
    """What Paddle's module at `path` has under `name`, be it an inner module, or None."""
    if (value := held(path, name)) is not None:
        return value
    inner = f"{path}.{name}"
    # A file that holds a function of its own name is hidden behind that function.
    is_visible = "__path__" in vars(_module(path)) and name not in homes(inner)
    return _module(inner) if is_visible and is_offered(inner) else None


def is_offered(path: str) -> bool:
    """Whether Oarlock has something that Paddle's module at `path`, or one below it, holds."""
    if path not in paddle_names()["module"] or _comes_later(".".join(path.split(".")[:2])):
        return False
    inner = (each for each in paddle_names()["module"] if f"{each}.".startswith(f"{path}."))
    names = ((each, name) for each in inner for name in homes(each) if not _is_module(each, name))
    return any(held(each, name) is not None for each, name in names)


def _comes_later(package: str) -> bool:
    """Whether Oarlock has none of a package's public names, whatever else its files define."""
    names = _exported_by(package)
    return bool(names) and not _has_file(package) and all(held(package, n) is None for n in names)


class InnerLoader:
    """Makes an empty module, whose `__getattr__` fetches the names."""

    def __init__(self, make_getattr: Callable[[str], Any]) -> None:
        self._make_getattr = make_getattr

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = self._make_getattr(module.__name__)
        package, _, last = module.__name__.rpartition(".")
        if last in homes(module.__name__.removeprefix("oarlock.")):
            _keep_attribute(sys.modules[package], module)


def _keep_attribute(package: ModuleType, module: ModuleType) -> None:
    """Stop the import system from putting `module` in the place of the function of its name."""
    kind = type(package)

    def set_attribute(self: ModuleType, name: str, value: object) -> None:
        if value is not module:
            kind.__setattr__(self, name, value)

    package.__class__ = type(kind.__name__, (kind,), {"__setattr__": set_attribute})


def _exported_by(path: str) -> list[str]:
    return paddle_names()["exports"].get(path, [])


def _is_module(path: str, name: str) -> bool:
    home = homes(path)[name]
    return f"{home}.{name}" in paddle_names()["module"] and name not in homes(f"{home}.{name}")


def _module(path: str) -> ModuleType:
    return importlib.import_module(f"oarlock.{path}")


@functools.cache
def _has_file(path: str) -> bool:
    stem = os.path.join(_ROOT, *path.split("."))
    return os.path.isfile(f"{stem}.py") or os.path.isfile(os.path.join(stem, "__init__.py"))
