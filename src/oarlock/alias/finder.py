"""The import hook that gives each `oarlock.paddle.x.y` the second name `paddle.x.y`."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

_PREFIX = "oarlock."
CANONICAL = f"{_PREFIX}paddle"


def add_finder() -> None:
    """Go first, or the path finder would load each submodule again under its second name."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _AliasFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "paddle":
            return None
        canonical = importlib.util.find_spec(_PREFIX + name)
        if canonical is None:
            return None
        # Deriving the loader from `importlib.abc.Loader` would slow every start.
        spec = ModuleSpec(name, _AliasLoader(canonical), origin=canonical.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = canonical.submodule_search_locations
        spec.has_location = canonical.has_location
        return spec


class _AliasLoader:
    def __init__(self, canonical: ModuleSpec) -> None:
        self._canonical = canonical

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = importlib.import_module(_PREFIX + spec.name)
        self._canonical = module.__spec__ or self._canonical
        return module

    def exec_module(self, module: ModuleType) -> None:
        # The import system has just replaced it with the alias's own.
        module.__spec__ = self._canonical
        _alias_loaded_modules()

    def get_code(self, name: str) -> CodeType | None:
        """What `python -m paddle.x` runs."""
        code: CodeType | None = self._canonical.loader.get_code(self._canonical.name)  # type: ignore[union-attr]
        return code


def _alias_loaded_modules() -> None:
    """Name every finished module now.

    A first import binds a submodule on its parent, so a later `import paddle.x.f` would
    otherwise overwrite a function `f` that the package took from its module `f`.
    """
    for name, module in sys.modules.copy().items():
        if name.startswith(f"{CANONICAL}.") and not _is_loading(module):
            sys.modules.setdefault(name.removeprefix(_PREFIX), module)


def _is_loading(module: ModuleType) -> bool:
    return getattr(getattr(module, "__spec__", None), "_initializing", False)


_FINDER = _AliasFinder()
