"""Finds the Python state that a function could read: through globals, closures and attributes.

An attribute of the user's objects counts if any code that is found spells its name.
"""

import collections
import functools
import inspect
import pathlib
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.dtype import DType
from oarlock.core.tensor import Tensor

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype, DType)
_LIBRARIES = {"oarlock", "numpy", "scipy", "llvmlite", "ml_dtypes", *sys.stdlib_module_names}
_COMPUTED_NAMES = {"getattr", "hasattr", "vars", "__dict__", "attrgetter", "dir"}
_INSTALLED = {"site-packages", "dist-packages"}
_MOST_ITEMS = 10_000  # the items of a longer container are watched, but not what they hold


def is_library(module: str | None) -> bool:
    """Whether a module's code and state are of no concern: it is installed, and uses no Paddle."""
    if _is_foundation(module):
        return True
    namespace = getattr(sys.modules.get(module or ""), "__dict__", {})
    folders = pathlib.PurePath(namespace.get("__file__") or "").parts
    return not _INSTALLED.isdisjoint(folders) and not any(
        map(_is_paddles, list(namespace.values()))
    )


def _is_paddles(value: Any) -> bool:
    if isinstance(value, type):
        return any(owner.__module__.startswith("oarlock.") for owner in value.__mro__)
    if isinstance(value, types.FunctionType):
        return str(value.__module__).startswith("oarlock.")
    return isinstance(value, types.ModuleType) and value.__name__.startswith("oarlock.")


def _is_foundation(module: str | None) -> bool:
    """Python, NumPy or Oarlock itself. A script may have a standard module's name."""
    top = (module or "").partition(".")[0]
    if top not in _LIBRARIES:
        return False
    file = getattr(sys.modules.get(top), "__file__", None)
    return top not in sys.stdlib_module_names or not file or file.startswith(sys.base_prefix)


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


class Reach:
    def __init__(self, roots: Iterable[object]) -> None:
        self.names = {"forward"}
        self.entries: dict[tuple[int, str], tuple[Any, str]] = {}
        """Namespaces, each with one name in it that may be unset."""
        self.containers: list[Any] = []
        self.slots: list[tuple[object, str]] = []
        self.tensors: list[Tensor] = []
        self.arrays: list[np.ndarray[Any, Any]] = []
        self.objects: dict[int, object] = {}
        self._namespaces: list[Any] = []
        self._pending = list(roots)
        spelt = 0
        while self._pending or spelt < len(self.names) + len(self._namespaces):
            while self._pending:
                self._visit(self._pending.pop())
            spelt = len(self.names) + len(self._namespaces)
            for namespace in list(self._namespaces):
                every = not self.names.isdisjoint(_COMPUTED_NAMES) and "__spec__" not in namespace
                special = [name for name in namespace if str(name).startswith("__")]
                chosen = namespace.keys() if every else namespace.keys() & self.names
                self._watch(namespace, [*chosen, *(special if "__module__" in namespace else ())])

    def _watch(self, namespace: Any, names: Iterable[str]) -> None:
        for name in names:
            if (id(namespace), name) not in self.entries:
                self.entries[id(namespace), name] = namespace, name
                self._pending.append(namespace.get(name))

    def _visit(self, value: Any) -> None:
        if isinstance(value, ATOMS) or id(value) in self.objects:
            return
        self.objects[id(value)] = value
        if isinstance(value, Tensor):
            self.tensors.append(value)
        elif isinstance(value, np.ndarray):
            self.arrays.append(value)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.ModuleType | type):
            for owner in getattr(value, "__mro__", [value]) if isinstance(value, type) else [value]:
                if not is_library(owner.__module__ if isinstance(owner, type) else owner.__name__):
                    self._namespaces.append(vars(owner))
        elif isinstance(value, types.MethodType):
            self._pending += value.__func__, value.__self__
        elif isinstance(value, types.BuiltinMethodType):
            self._pending.append(value.__self__)
        elif isinstance(value, functools.partial):
            self._pending += value.func, value.args, value.keywords
        elif isinstance(value, property | staticmethod | classmethod):
            self._pending.append(value.fget if isinstance(value, property) else value.__func__)
        elif hasattr(type(value), "reached"):
            self._pending += value.reached()
        else:
            self._visit_object(value)

    def _visit_function(self, function: types.FunctionType) -> None:
        for cell in function.__closure__ or ():
            self.slots.append((cell, "cell_contents"))
            self._pending.append(getattr_or_none(cell, "cell_contents"))
        if not is_library(function.__globals__.get("__name__")):
            names = set(names_in(function.__code__))
            self.names |= names
            self._watch(function.__globals__, names & function.__globals__.keys())
            self._pending += function.__defaults__, function.__kwdefaults__

    def _visit_object(self, value: Any) -> None:
        kind = type(value)
        if isinstance(value, dict | list | set | collections.deque):
            self.containers.append(value)
        if isinstance(value, dict | list | tuple | collections.deque) and len(value) < _MOST_ITEMS:
            self._pending += value.values() if isinstance(value, dict) else value
        self._pending.append(kind)
        module = kind.__module__
        if (
            kind is types.SimpleNamespace
            or kind.__name__ == "Namespace"
            or not _is_foundation(module)
        ):
            self._visit_attributes(value)
        elif module.startswith("oarlock.paddle"):
            self.containers.append(Attributes(getattr(value, "__dict__", {}), is_all_read=True))
            self._pending += self.containers[-1].namespace.values()

    def _visit_attributes(self, value: Any) -> None:
        for owner in type(value).__mro__:
            for name, member in vars(owner).items():
                if isinstance(member, types.MemberDescriptorType) and not name.startswith("__"):
                    self.slots.append((value, name))
                    self._pending.append(getattr_or_none(value, name))
        if (attributes := getattr(value, "__dict__", None)) is not None:
            self._namespaces.append(attributes)
            self.containers.append(Attributes(attributes, is_all_read=False))
            self._watch(attributes, attributes.keys() & _read_by_oarlock(value.__class__))


@functools.lru_cache(256)
def _read_by_oarlock(kind: type) -> set[str]:
    """The names that the methods which a class inherits from Oarlock spell."""
    inherited = [vars(owner) for owner in kind.__mro__ if owner.__module__.startswith("oarlock.")]
    methods = [inspect.unwrap(each) for members in inherited for each in members.values()]
    return {
        name for each in methods if inspect.isfunction(each) for name in names_in(each.__code__)
    }


class Attributes(NamedTuple):
    """An object's namespace. New names in it count, and with `is_all_read` so do all values."""

    namespace: dict[str, Any]
    is_all_read: bool


def getattr_or_none(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # an empty cell raises the second
        return None
