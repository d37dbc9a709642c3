"""Failed lookups: a name is elsewhere in Oarlock, or only Paddle has it, or it is a typo."""

import functools
import importlib
import sys
from collections.abc import Callable, Collection, Mapping
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any

from oarlock.paddle._inner_paths import (
    InnerLoader,
    found_elsewhere,
    held,
    homes,
    is_offered,
    paddle_names,
)


def module_getattr(
    module: str,
    lazy: Collection[str] = (),
    borrowed: Mapping[str, str] | None = None,
    rest_from: str | None = None,
) -> Callable[[str], Any]:
    """Make the `__getattr__` of a facade module, which imports `lazy` submodules on first use.

    `borrowed` maps names to the submodules that define them, which are also imported late. A module
    without an `__all__` gets Paddle's, less the names that it lacks. Names that Paddle has here
    and Oarlock elsewhere are fetched, and so they are for the files that a package has loaded.
    `rest_from` is the public path of a module to look in for any other name that Paddle has here.
    """
    for name in list(vars(sys.modules[module])):
        file = sys.modules.get(f"{module}.{name}")
        if file is not None and "__getattr__" not in vars(file):
            vars(file)["__getattr__"] = module_getattr(file.__name__)

    def __getattr__(name: str) -> Any:
        if borrowed and name in borrowed:
            home = importlib.import_module(f"{module}.{borrowed[name]}")
            if hasattr(home, name):
                return getattr(home, name)
        submodule, owner = f"{module}.{name}", _public_path(module)
        # A submodule is in `sys.modules` but not yet an attribute during a circular import.
        if name in lazy or submodule in sys.modules:
            return importlib.import_module(submodule)
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_name == "_handle_fromlist":
            # The import system asks before it loads a submodule, which is no miss yet.
            raise AttributeError(name)
        if rest_from and _paddle_has(owner, name):
            others = importlib.import_module(f"oarlock.{rest_from}")
            if name in vars(others):
                return vars(others)[name]
        if not name.startswith("_") and (value := found_elsewhere(owner, name)) is not None:
            return value
        is_own = caller and caller.f_globals.get("__name__", "").startswith("oarlock.")
        if name == "__all__" and not is_own and owner in paddle_names()["exports"]:
            exports = paddle_names()["exports"][owner]
            return [each for each in exports if hasattr(sys.modules[module], each)]
        if name == "__all__" and isinstance(sys.modules[module].__loader__, InnerLoader):
            return [each for each in homes(owner) if held(owner, each) is not None]
        if caller and _paddle_has(owner, name) and _is_importing_from(caller):
            # `from ... import` would replace an AttributeError's message with its own.
            raise ImportError(_not_implemented(f"{owner}.{name}"), name=owner)
        raise missing_attribute(owner, name)

    return __getattr__


def missing_attribute(owner: str, name: str) -> AttributeError:
    """The error for a failed lookup on a module or class, such as "paddle.Tensor"."""
    owner = _public_path(owner)
    if _paddle_has(owner, name):
        return AttributeError(_not_implemented(f"{owner}.{name}"))
    last = owner.rpartition(".")[2]
    subject = f"{last!r} object" if last[:1].isupper() else f"module {owner!r}"
    return AttributeError(f"{subject} has no attribute {name!r}")


class _MissingModuleFinder:
    """Last on `sys.meta_path`, so it is asked only for modules that nothing else found."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        public = _public_path(name)
        if not public.startswith("paddle.") or not _is_in_facade(name):
            return None
        if name != public and is_offered(public):
            return ModuleSpec(name, InnerLoader(module_getattr), is_package=True)  # type: ignore[arg-type]
        # `importlib.util.find_spec` is how clients probe for a module, and must answer None.
        asker = sys._getframe(1).f_back
        is_import = asker is not None and asker.f_code.co_name == "_find_and_load_unlocked"
        if is_import and public in paddle_names()["module"]:
            raise ModuleNotFoundError(_not_implemented(public), name=name)
        return None


def _not_implemented(path: str) -> str:
    return f"Paddle 3.3.1 has `{path}`, but Oarlock does not implement it yet"


def _public_path(path: str) -> str:
    return path.removeprefix("oarlock.")


def _is_in_facade(module: str) -> bool:
    """False for the submodules of a real Paddle that is loaded beside Oarlock."""
    parent = sys.modules.get(module.rpartition(".")[0])
    return getattr(parent, "__name__", "").startswith("oarlock.")


def _is_importing_from(frame: FrameType) -> bool:
    import opcode

    return frame.f_code.co_code[frame.f_lasti] == opcode.opmap["IMPORT_FROM"]


def _paddle_has(owner: str, name: str) -> bool:
    # NumPy, pickle and inspect probe for special names all the time.
    return not name.startswith("__") and name in _names_of(owner)


@functools.cache
def _names_of(owner: str) -> frozenset[str]:
    modules, classes = paddle_names()["module"], paddle_names()["class"]
    children = (path.rpartition(".") for path in modules)
    submodules = [child for parent, _, child in children if parent == owner]
    return frozenset([*modules.get(owner, classes.get(owner, ())), *submodules, *homes(owner)])


sys.meta_path.append(_MissingModuleFinder())
