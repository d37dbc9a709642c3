"""`@public`: derives a function's keyword aliases, `out=`, method and in-place twin."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from oarlock import ops
from oarlock.core.errors import register_api
from oarlock.core.mode import mode
from oarlock.core.tensor import Tensor

_Target = TypeVar("_Target", bound=Callable[..., Any])


def public(
    package: str = "paddle",
    *,
    method: bool = False,
    twin: bool = False,
    out: bool = False,
    aliases: Mapping[str, str] | None = None,
) -> Callable[[_Target], _Target]:
    """Publish a function or class as a member of `package`, such as "paddle.nn.functional".

    `method` attaches it to Tensor, `twin` defines `name_` beside it (list that in `__all__`),
    `out` adds the keyword `out`, and `aliases` maps other keywords to its parameters' names.
    """

    def publish(target: _Target) -> _Target:
        name, home = target.__name__, sys.modules[target.__module__]
        if isinstance(target, type):
            for member in vars(target).values():
                if inspect.isfunction(member):
                    register_api(member.__code__, f"{package}.{name}")
            target.__module__ = f"oarlock.{package}"  # so that pickles survive a file split
            return target
        register_api(target.__code__, f"{package}.{name}")
        functions = {name: _with_keywords(target, aliases or {}, out)}
        if twin:
            functions[f"{name}_"] = _with_keywords(_in_place(target), aliases or {}, False)
            setattr(home, f"{name}_", functions[f"{name}_"])
        for each, function in functions.items():
            function.__module__ = f"oarlock.{package}"
            function.__name__ = function.__qualname__ = each
            if method:
                setattr(Tensor, each, function)
        return cast(_Target, functions[name])

    return publish


def member(function: _Target) -> _Target:
    """Attach a function to Tensor, under its own name, without making it a `paddle` function."""
    register_api(function.__code__, f"paddle.Tensor.{function.__name__}")
    setattr(Tensor, function.__name__, function)
    return function


def attach(**members: object) -> None:
    """Give Tensor methods or properties under the names given."""
    for name, value in members.items():
        setattr(Tensor, name, value)


def _with_keywords(
    function: Callable[..., Any], aliases: Mapping[str, str], takes_out: bool
) -> Callable[..., Any]:
    if not aliases and not takes_out:
        return function
    special = {*aliases, *(["out"] if takes_out else [])}
    name = function.__name__

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if not keywords:
            return function(*args)
        if special.isdisjoint(keywords):
            return function(*args, **keywords)
        for alias in aliases.keys() & keywords.keys():
            if aliases[alias] in keywords:
                raise ValueError(f"paddle.{name}: give `{aliases[alias]}` or `{alias}`, not both")
            keywords[aliases[alias]] = keywords.pop(alias)
        destination = keywords.pop("out", None) if takes_out else None
        result = function(*args, **keywords)
        return result if destination is None else _stored(name, destination, result)

    return call


def _stored(name: str, out: object, result: Tensor) -> Tensor:
    if not isinstance(out, Tensor):
        raise TypeError(f"paddle.{name}: `out` must be a Tensor, but got {type(out).__name__}")
    if (out.spec.shape, out.spec.dtype) == (result.spec.shape, result.spec.dtype):
        return ops.write(out, result)
    return ops.rebind(out, result)


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def twin(x: Tensor, *args: Any, **keywords: Any) -> Tensor:
        source = x
        if mode().records and isinstance(x, Tensor):
            operands = (x, *args, *keywords.values())
            if any(isinstance(each, Tensor) and each.spec.needs_grad for each in operands):
                source = ops.copy(x)  # the gradient may need the values about to be lost
                args = tuple([source if each is x else each for each in args])
        result = function(source, *args, **keywords)
        if result.spec.shape != x.spec.shape:
            got = f"{list(result.spec.shape)} for {list(x.spec.shape)}"
            problem = f"an in-place result must keep the shape of `x`, but got {got}"
            raise ValueError(f"paddle.{function.__name__}_: {problem}")
        return ops.write(x, result) if result.spec.dtype is x.spec.dtype else ops.rebind(x, result)

    twin.__doc__ = f"`{function.__name__}`, written into `x`."
    return twin
