"""Record which names and flags real Paddle has, so that Oarlock can tell a gap from a typo.

Run it with an interpreter that has Paddle installed: `python tools/list_paddle_names.py`.
"""

import functools
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from types import ModuleType

import paddle

OUTPUT = Path(__file__).parents[1] / "src" / "oarlock" / "paddle" / "_paddle_names.txt"
FLAGS = OUTPUT.parent / "framework" / "paddle_flags.json"
CLASSES = ("Tensor", "nn.Layer", "optimizer.Optimizer")
# Private by name, but model libraries import them.
BORROWED = ("_C_ops", "_legacy_C_ops")
# Files from which programs also take what the file only imported.
HUBS = (
    "paddle.base.core",
    "paddle.base.framework",
    "paddle.nn.modules.container",
    "paddle.nn.modules.module",
    "paddle.nn.parameter",
)


def is_public(name: str) -> bool:
    return name.isidentifier() and (not name.startswith("_") or name in BORROWED)


def module_paths() -> list[str]:
    """Modules that `import paddle` loads, and those that lie on disk until asked for."""
    root = Path(paddle.__file__).parent
    files = (file.relative_to(root.parent).with_suffix("") for file in root.rglob("*.py"))
    on_disk = {".".join(file.parts).removesuffix(".__init__") for file in files}
    loaded = {path for path in sys.modules if path.split(".")[0] == "paddle"}
    return sorted(path for path in on_disk | loaded if all(map(is_public, path.split("."))))


def is_foreign(value: object) -> bool:
    """Whether a module merely imported `value` from NumPy, `typing` or the like."""
    if isinstance(value, ModuleType):
        home = value.__name__
    else:
        home = getattr(value, "__module__", None) or "paddle"
    return not home.startswith(("paddle", "builtins")) or value is sys.modules["builtins"]


def module_names(path: str) -> list[str]:
    """The names of a module that users import from. Inner modules are listed by path alone."""
    module = sys.modules.get(path)
    if module is None or path.removeprefix("paddle.") in BORROWED:
        return []
    exported = set(getattr(module, "__all__", ()))
    deepest = 2 if hasattr(module, "__path__") else 1
    if not exported and path.count(".") > deepest:
        return []
    own = {name for name, value in vars(module).items() if not is_foreign(value)}
    return sorted(filter(is_public, (own | exported) - {"TYPE_CHECKING", "paddle"}))


def definer(value: object) -> str | None:
    """The module that defines a class or function. Programs reach the C++ ones through `core`."""
    path = getattr(value, "__module__", None) if callable(value) else None
    return "paddle.base.core" if str(path).startswith("paddle.base.libpaddle") else path


@functools.cache
def exporters() -> dict[tuple[str, int], str]:
    """The outermost module that exports each object, by the object's name and identity."""
    found: dict[tuple[str, int], str] = {}
    for path in sorted(module_paths(), key=lambda path: path.count(".")):
        module = sys.modules.get(path)
        for name in getattr(module, "__all__", ()) if "_C_ops" not in path else ():
            found.setdefault((name, id(vars(module).get(name))), path)
    return found


def home_of(name: str, value: object) -> str | None:
    """Where Oarlock should look for an object that some module holds under `name`."""
    if isinstance(value, ModuleType):
        # `core` takes on the name of the C++ module.
        path = "paddle.base.core" if value is paddle.base.core else value.__name__
        parent, _, last = path.rpartition(".")
        return parent if last == name and parent.startswith("paddle") else None
    if (name, id(value)) in exporters():
        return exporters()[name, id(value)]
    parts = (definer(value) or "").split(".")
    packages = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
    holders = (path for path in packages if getattr(sys.modules.get(path), name, None) is value)
    return next(holders, None) if parts[0] == "paddle" else None


def held_names(path: str) -> dict[str, list[str]]:
    """A module's names by their homes, without those that a file imports for its own use."""
    if path not in sys.modules or "_C_ops" in path or "libpaddle" in path:
        return {}
    members = {name: each for name, each in vars(sys.modules[path]).items() if is_public(name)}
    own = {name: each for name, each in members.items() if definer(each) == path}
    is_hub = hasattr(sys.modules[path], "__path__") or path in HUBS
    homes = defaultdict(list)
    for name, value in sorted((members if is_hub else own).items()):
        home = home_of(name, value)
        is_listed = isinstance(value, ModuleType) or (name, id(value)) in exporters()
        if home and not (home == path and is_listed):
            homes[home].append(name)
    return homes


def lines() -> Iterator[str]:
    yield f"# The names of Paddle {paddle.__version__}, written by tools/list_paddle_names.py."
    for path in module_paths():
        yield " ".join(["module", path, *module_names(path)])
        if exported := list(filter(is_public, getattr(sys.modules.get(path), "__all__", ()))):
            yield " ".join(["exports", path, *dict.fromkeys(exported)])
        for home, names in sorted(held_names(path).items()):
            yield " ".join(["holds", f"{path}:{home}", *names])
    for path in CLASSES:
        names = [name for name in dir(attrgetter(path)(paddle)) if not name.startswith("__")]
        yield " ".join(["class", f"paddle.{path}", *names])


def flags() -> dict[str, object]:
    """The flags that a program may set, without the paths of this installation."""
    table = paddle.base.core.globals()
    values = {name: table[name] for name in sorted(table.keys()) if table.is_public(name)}
    return {name: "" if "/" in str(value) else value for name, value in values.items()}


if __name__ == "__main__":
    if paddle.__name__ != "paddle":
        sys.exit("`paddle` is Oarlock here; run this with plain `python`, beside real Paddle")
    OUTPUT.write_text("\n".join(lines()) + "\n", encoding="utf-8")
    FLAGS.write_text(json.dumps(flags(), indent=0) + "\n", encoding="utf-8")
