"""Write the stubs that show editors and type checkers what `@public` derives at run time."""

import builtins
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from oarlock import paddle
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._tensor_names import TENSOR_NAMES

SOURCE = Path(__file__).parents[1] / "src" / "oarlock"
_HEAD = "# Written by tools/write_stubs.py.\n# ruff: noqa\n# fmt: off\n"
_ALIASES = {"DTypeLike": DTypeLike, "IntsLike": IntsLike, "Array": Array}
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_DOTTED = re.compile(r"\b[a-z][\w.]*\.\w+")


class _Stub:
    """The text of one file. It imports what its annotations name."""

    def __init__(self, shadowed: set[str], reaches: str = "oarlock") -> None:
        self._shadowed = shadowed & vars(builtins).keys()
        self._reaches = reaches
        self.imports = {"import builtins", "from typing import Any, TypeAlias"}

    def _imported(self, found: re.Match[str]) -> str:
        module, _, name = found[0].rpartition(".")
        if not module.startswith("oarlock"):
            self.imports.add(f"import {module}")
            return found[0]
        if name == "Tensor":  # it calls itself `paddle.Tensor`
            module = "oarlock.core.tensor"
        if not module.startswith(self._reaches) or name.startswith("_"):
            return "list[int]" if name == "Size" else "Any"
        self.imports.add(f"from {_home(module, name)} import {name} as {name}")
        return name

    def type_of(self, annotation: Any, aliases: dict[str, Any] = _ALIASES) -> str:
        if annotation is inspect.Parameter.empty:
            return "Any"
        text = _written(annotation)
        for name, value in aliases.items():
            text = text.replace(_written(value), name)
        text = _DOTTED.sub(self._imported, text)
        return re.sub(r"(?<![\w.])\w+", self._unshadowed, text)

    def _unshadowed(self, word: re.Match[str]) -> str:
        return f"builtins.{word[0]}" if word[0] in self._shadowed else word[0]

    def _parameter(self, parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        if default is not parameter.empty and not _is_literal(default):
            default = _Text("...")
        annotation = _Text(self.type_of(parameter.annotation))
        return parameter.replace(default=default, annotation=annotation)

    def function(self, name: str, function: Any, is_method: bool = False) -> str:
        signature = inspect.signature(function)
        parameters = list(map(self._parameter, signature.parameters.values()))
        if is_method and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
            parameters[0] = inspect.Parameter("self", parameters[0].kind)
        result = _Text(self.type_of(signature.return_annotation))
        return f"def {name}{inspect.Signature(parameters, return_annotation=result)}: " + (
            _summary(function)
        )

    def text(self, body: list[str]) -> str:
        aliases = [f"{n}: TypeAlias = {self.type_of(v, {})}" for n, v in _ALIASES.items()]
        return _HEAD + "\n".join([*sorted(self.imports), "", *aliases, "", *body]) + "\n"


class _Text(str):
    __repr__ = str.__str__


def _written(annotation: Any) -> str:
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\btyping\.Any\b", "Any", text)


def _is_literal(value: Any) -> bool:
    return value is None or (type(value) in (bool, int, float, str) and repr(value) != "inf")


def _summary(documented: Any) -> str:
    first = (inspect.getdoc(documented) or "").partition("\n")[0]
    return repr(first) if first else "..."


def _homes() -> Iterator[ModuleType]:
    """The modules that may define a name: those without submodules, the core's first."""
    paths = sorted(path for path in sys.modules if re.match(r"oarlock\.(core|paddle)\.", path))
    return (sys.modules[path] for path in paths if not hasattr(sys.modules[path], "__path__"))


def _home(claimed: str, name: str) -> str:
    """Where a class is written. A public one claims to come from its package."""
    definition = re.compile(rf"^class {name}\b", re.MULTILINE)
    holders = (home for home in _homes() if name in vars(home))
    return next(
        (home.__name__ for home in holders if definition.search(inspect.getsource(home))), claimed
    )


def package_stub(package: ModuleType) -> str:
    stub, body = _Stub(set(package.__all__)), []
    for name in sorted(package.__all__):
        value = getattr(package, name)
        if inspect.isfunction(value):
            body.append(stub.function(name, value))
        else:
            homes = [each for each in _homes() if name in vars(each).get("__all__", ())]
            home = next((h for h in homes if h.__name__.startswith(package.__name__)), homes[0])
            stub.imports.add(f"from {home.__name__} import {name} as {name}")
    return stub.text([f"__all__ = {sorted(package.__all__)}", "", *body])


def _member(stub: _Stub, name: str, value: Any) -> Iterator[str]:
    if inspect.isfunction(value):
        yield stub.function(name, value, is_method=True)
    elif isinstance(value, property):
        known = {"dtype": paddle.dtype, "ndim": int}.get(name, inspect.Parameter.empty)
        kind = stub.type_of(getattr(value.fget, "__annotations__", {}).get("return", known))
        yield from ("@property", f"def {name}(self) -> {kind}: {_summary(value)}")
        if value.fset:
            yield from (f"@{name}.setter", f"def {name}(self, value: {kind}) -> None: ...")
    else:
        yield f"{name}: Any"


def members_stub() -> str:
    """The base class of Tensor for type checkers. It names no type of a higher layer."""
    stub = _Stub(set(TENSOR_NAMES), reaches="oarlock.core")
    body = ["def __init__(self, *given: Any, **named: Any) -> None: ..."]
    for name in sorted(TENSOR_NAMES - {"grad"}):
        if hasattr(Tensor, name):
            body += _member(stub, name, vars(Tensor)[name])
    for name in _ARITHMETIC.split():
        body += [f"def __{side}{name}__(self, other: Any) -> Tensor: ..." for side in ("", "r")]
    body += [f"def __{name}__(self) -> Tensor: ..." for name in ("abs", "invert", "pos")]
    for name, kind in {"len": int, "int": int, "float": float, "bool": bool}.items():
        body.append(f"def __{name}__(self) -> {stub.type_of(kind)}: ...")
    return stub.text(["class TensorMembers:", *(f"    {line}" for line in body)])


def stubs() -> dict[Path, str]:
    return {
        SOURCE / "core" / "tensor_members.pyi": members_stub(),
        SOURCE / "paddle" / "tensor" / "__init__.pyi": package_stub(paddle.tensor),
        SOURCE / "paddle" / "linalg" / "__init__.pyi": package_stub(paddle.linalg),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
