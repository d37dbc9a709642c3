"""Write the signatures that `oarlock check` binds case lines with, from an installed Paddle.

Usage: python tools/list_paddle_signatures.py
"""

import ast
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import paddle

from oarlock.check import cases

MODULES = """
    paddle paddle.amp paddle.audio.functional paddle.autograd paddle.compat
    paddle.compat.nn.functional paddle.fft paddle.geometric paddle.incubate
    paddle.incubate.nn.functional paddle.linalg paddle.metric paddle.nn.functional
    paddle.nn.quant paddle.nn.utils paddle.signal paddle.sparse paddle.sparse.nn.functional
    paddle.special paddle.vision.ops
""".split()  # noqa: SIM905
# Helpers that Paddle's modules import for their own use.
INTERNAL = re.compile(
    r"check_|convert_to_|fftn?_[cr]2[cr]|in_\w+_mode|monkey_|overload|param_|\w+_init$"
)
BINARY = "add sub mul div truediv floordiv mod pow matmul and or xor lshift rshift"
UNARY = "neg pos abs invert len bool nonzero int float complex index dir"
# Methods written in C++, which have no signature to inspect.
NATIVE_METHODS = {
    **{f"__{side}{name}__": "x y" for name in BINARY.split() for side in ("", "r", "i")},
    **{f"__{name}__": "x y" for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"__{name}__": "x" for name in UNARY.split()},
    **dict.fromkeys(("__lshift__", "__rshift__"), "x y is_arithmetic=True"),
    "__getitem__": "x index",
    "__setitem__": "x index value",
    "copy_": "x y blocking=True",
    **dict.fromkeys(("contiguous", "detach", "detach_", "element_size", "numpy"), "x"),
    **dict.fromkeys(("is_coalesced", "is_contiguous", "is_dense", "is_sparse"), "x"),
}


def aliases_of(function: object) -> Iterator[tuple[str, str]]:
    """Pairs of names that may be a parameter and its alias, from decorators and the docstring."""
    text = inspect.getdoc(function) or ""
    for alias, name in re.findall(r"``(\w+)`` can be used as an alias for ``(\w+)``", text):
        yield name, alias
    while inspect.isfunction(function) and hasattr(function, "__wrapped__"):
        for held in inspect.getclosurevars(function).nonlocals.values():
            held = getattr(held, "alias_mapping", held)
            if isinstance(held, list) and len(held) == 2:
                yield held[0], held[1]
            elif isinstance(held, dict):
                for key, value in held.items():
                    yield from ((key, each) for each in value if isinstance(value, list))
                    yield value, key
        function = function.__wrapped__


def default_text(default: object) -> str:
    if isinstance(default, paddle.dtype):
        default = cases.DtypeValue(default.name.lower())
    try:
        return cases.format_value(default)
    except ValueError:
        return ""


def documented_signature(function: object) -> inspect.Signature | None:
    """The signature that heads the docstring of a function written in C++."""
    try:
        (header,) = ast.parse(f"def {(function.__doc__ or '').strip().splitlines()[0]}: 0").body
        names = [each.arg for each in header.args.args]
        defaults = [ast.literal_eval(each) for each in header.args.defaults]
    except (SyntaxError, IndexError, ValueError):
        return None
    defaults = [inspect.Parameter.empty] * (len(names) - len(defaults)) + defaults
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    pairs = zip(names, defaults, strict=True)
    return inspect.Signature([inspect.Parameter(n, kind, default=d) for n, d in pairs])


def fields_of(function: object) -> list[str] | None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        if (signature := documented_signature(function)) is None:
            return None
    pairs = [pair for pair in aliases_of(function) if all(isinstance(n, str) for n in pair)]
    fields = []
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            fields.append(("*" if parameter.kind == parameter.VAR_POSITIONAL else "**") + name)
            continue
        if parameter.kind == parameter.KEYWORD_ONLY and not any(f[0] == "*" for f in fields):
            fields.append("*")
        aliases = {alias for owner, alias in pairs if owner == name} - set(signature.parameters)
        receiver = name in ("self", "var") and not fields and "x" not in signature.parameters
        field = "|".join(["x", name] if receiver else [name, *sorted(aliases)])
        if parameter.default is not parameter.empty:
            field += "=" + default_text(parameter.default)
        fields.append(field)
    return fields


def rows() -> dict[str, list[str]]:
    owners = {name: importlib.import_module(name) for name in MODULES}
    found = {}
    for prefix, owner in (owners | {"paddle.Tensor": paddle.Tensor}).items():
        for name in dir(owner):
            function = getattr(owner, name)
            public = not name.startswith("_") and inspect.isroutine(function)
            if public and not INTERNAL.match(name) and (fields := fields_of(function)) is not None:
                if name.endswith("_") and fields == ["*args", "**kwargs"]:
                    fields = found[f"{prefix}.{name[:-1]}"]
                found[f"{prefix}.{name}"] = fields
    return found | {f"paddle.Tensor.{name}": text.split() for name, text in NATIVE_METHODS.items()}


if __name__ == "__main__":
    lines = ["\t".join([api, *fields]) + "\n" for api, fields in sorted(rows().items())]
    Path(cases.__file__).with_name("signatures.tsv").write_text("".join(lines), "utf-8")
