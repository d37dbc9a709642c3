"""Paddle's signatures, and a call's arguments by parameter name.

`signatures.tsv` is written by `tools/list_paddle_signatures.py`. A row holds an API, then one
field for each parameter: `name`, `name|alias`, `name=default`, `*name`, `**name` or a bare `*`.
"""

import enum
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any, Literal, NamedTuple

from oarlock.check.cases.case import Case
from oarlock.check.cases.parser import parse_value


class _Default(enum.Enum):
    NONE = "required"
    OPAQUE = "optional, with a default that no case line can hold"


NO_DEFAULT = _Default.NONE

# Functions written in C++ accept these without declaring them anywhere that Python can read.
_COMMON_ALIASES = {
    "input": ("x",),
    "self": ("x", "input"),
    "x": ("input",),
    "other": ("y",),
    "mat2": ("y",),
    "tensor": ("y",),
    "dim": ("axis",),
    "dims": ("axis", "perm"),
    "size": ("shape",),
    "keepdims": ("keepdim",),
}
# The position from which a list may be spread: `x.reshape(2, 3)` is `x.reshape([2, 3])`.
_SPREAD_FROM = {
    f"paddle.{name}": position
    for position, names in enumerate(
        (
            "zeros ones empty rand randn",
            "reshape view expand permute repeat tile new_zeros new_ones new_empty",
        )
    )
    for name in names.split()
}


class BindError(TypeError):
    """The arguments do not fit the API's signature, or the API is unknown."""


class Parameter(NamedTuple):
    name: str
    kind: Literal["positional", "keyword", "args", "kwargs"]
    default: Any = NO_DEFAULT


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    aliases: Mapping[str, str]

    @functools.cached_property
    def positional(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.parameters if each.kind == "positional")

    def canonical(self, keyword: str) -> str | None:
        """The parameter that `keyword` stands for."""
        names = {each.name for each in self.parameters if each.kind in ("positional", "keyword")}
        candidates = (keyword, self.aliases.get(keyword), *_COMMON_ALIASES.get(keyword, ()))
        return next((name for name in candidates if name in names), None)

    def collector(self, kind: str) -> str | None:
        return next((each.name for each in self.parameters if each.kind == kind), None)


@functools.cache
def _rows() -> dict[str, str]:
    text = resources.files(__package__).joinpath("signatures.tsv").read_text("utf-8")
    return {api: fields for api, _, fields in (row.partition("\t") for row in text.splitlines())}


def known_apis() -> Iterable[str]:
    return _rows().keys()


@functools.lru_cache(maxsize=4096)
def signature(api: str) -> Signature | None:
    if (row := _rows().get(api)) is None:
        return None
    parameters = []
    aliases: dict[str, str] = {}
    kind: Literal["positional", "keyword"] = "positional"
    for field in row.split("\t") if row else ():
        if field.startswith("**"):
            parameters.append(Parameter(field[2:], "kwargs"))
        elif field.startswith("*"):
            kind = "keyword"
            if field != "*":
                parameters.append(Parameter(field[1:], "args"))
        else:
            names, optional, text = field.partition("=")
            name, *others = names.split("|")
            default = parse_value(text) if text else _Default.OPAQUE if optional else NO_DEFAULT
            parameters.append(Parameter(name, kind, default))
            aliases |= dict.fromkeys(others, name)
    return Signature(tuple(parameters), aliases)


def bind(case: Case, defaults: bool = True) -> dict[str, Any]:
    """The case's arguments under Paddle's parameter names, in the signature's order."""
    return bind_arguments(case.api, case.args, case.kwargs, defaults)


def bind_arguments(
    api: str, args: Sequence[Any], kwargs: Mapping[str, Any], defaults: bool = True
) -> dict[str, Any]:
    if (found := signature(api)) is None:
        raise BindError(f"{api} is not a known function of Paddle")
    given = _bind_positional(api, found, args)
    for keyword, value in kwargs.items():
        name = found.canonical(keyword)
        if name in given:
            raise BindError(f"{api} got `{name}` twice")
        if name is not None:
            given[name] = value
        elif rest := found.collector("kwargs"):
            given.setdefault(rest, {})[keyword] = value
        else:
            raise BindError(f"{api} has no parameter `{keyword}`")
    bound = {}
    for name, kind, default in found.parameters:
        if name in given:
            bound[name] = given[name]
        elif default is NO_DEFAULT and kind in ("positional", "keyword"):
            raise BindError(f"{api} needs `{name}`")
        elif defaults and kind == "args":
            bound[name] = ()
        elif defaults and not isinstance(default, _Default):
            bound[name] = default
    return bound


def _bind_positional(api: str, found: Signature, args: Sequence[Any]) -> dict[str, Any]:
    names = found.positional
    if rest := found.collector("args"):
        extra = tuple(args[len(names) :])
        return dict(zip(names, args, strict=False)) | ({rest: extra} if extra else {})
    position = _SPREAD_FROM.get(api.replace(".Tensor", "").removesuffix("_"), len(args))
    if len(spread := args[position:]) > 1 and all(type(each) is int for each in spread):
        args = (*args[:position], tuple(spread))
    if len(args) > len(names):
        raise BindError(f"{api} takes {len(names)} positional arguments, but got {len(args)}")
    given = dict(zip(names, args, strict=False))
    if type(given.get("name")) is int:  # as in `x.transpose(0, 1)`, which has torch's meaning
        raise BindError(f"{api} is called in a form that its signature does not describe")
    return given
