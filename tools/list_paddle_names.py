"""Record which names and flags real Paddle has, so that Oarlock can tell a gap from a typo.

Run it with an interpreter that has Paddle installed: `python tools/list_paddle_names.py`.
"""

import json
import sys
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


def lines() -> Iterator[str]:
    yield f"# The names of Paddle {paddle.__version__}, written by tools/list_paddle_names.py."
    for path in module_paths():
        yield " ".join(["module", path, *module_names(path)])
        if exported := list(filter(is_public, getattr(sys.modules.get(path), "__all__", ()))):
            yield " ".join(["exports", path, *dict.fromkeys(exported)])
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
