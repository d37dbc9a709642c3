"""The arguments that a function is saved for: their types, their names and their nesting."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _nests as nests
from oarlock.paddle.jit.static_function import StaticFunction
from oarlock.paddle.static.input_spec import InputSpec


def declared_in(nest: Any) -> list[InputSpec]:
    return [each for each in nests.leaves(nest) if isinstance(each, InputSpec)]


def _as_declared(nest: Any) -> Any:
    return nests.mapped(lambda x: InputSpec.from_tensor(x) if isinstance(x, Tensor) else x, nest)


def arguments_for(function: Any, input_spec: Sequence[Any] | None) -> tuple[Any, Any]:
    """Positional and keyword arguments, with a named `InputSpec` for each tensor.

    As in Paddle, the `input_spec` of `to_static` comes first, and the latest call last.
    """
    given, keywords = None if input_spec is None else _as_declared(list(input_spec)), {}
    if isinstance(function, StaticFunction):
        if function._input_spec is not None:
            own = _as_declared(list(function._input_spec))
            _require_agreement(declared_in(own), declared_in(given))
            given = own
        elif given is None and (latest := function.latest_arguments()) is not None:
            given, keywords = latest
        function = function.dygraph_function
    try:
        bound = inspect.signature(function).bind(*(given or ()), **keywords)
    except TypeError as error:
        name = getattr(function, "__qualname__", function)
        raise ValueError(
            blame(f"`input_spec` must describe the arguments of {name}: {error}")
        ) from None
    taken = [each.name for each in declared_in([given, keywords]) if each.name]
    if len(set(taken)) < len(taken):
        raise ValueError(blame(f"the names in `input_spec` must differ, but got {taken}"))
    for name, value in bound.arguments.items():
        bound.arguments[name] = _named(value, name, taken)
    return bound.args, bound.kwargs


def _require_agreement(own: list[InputSpec], given: list[InputSpec]) -> None:
    """Fewer specs pick inputs by name."""
    by_name = {each.name: each for each in own}
    for at, spec in enumerate(given):
        known = own[at] if len(own) == len(given) else by_name.get(spec.name) if spec.name else None
        fits = known is not None and (known.dtype, len(known.shape)) == (
            spec.dtype,
            len(spec.shape),
        )
        pairs = zip(known.shape if known else (), spec.shape, strict=False)
        if not fits or any(a != b and -1 not in (a, b) for a, b in pairs):
            wanted = f"agree with that of to_static, {own}"
            raise ValueError(blame(f"`input_spec` must {wanted}, but got {spec}"))


def _named(value: Any, name: str, taken: list[str]) -> Any:
    """As in Paddle, a tensor is named for its parameter, its position in it, or its key."""
    if isinstance(value, dict):
        return {key: _named(each, str(key), taken) for key, each in value.items()}
    if isinstance(value, list | tuple):
        parts = [_named(each, f"{name}_{at}", taken) for at, each in enumerate(value)]
        return getattr(value, "_make", type(value))(parts)
    if not isinstance(value, InputSpec):
        return value
    own = value.name or fresh_name(name, taken)
    return InputSpec(value.shape, value.dtype, own, value.stop_gradient)


def fresh_name(name: str, taken: list[str]) -> str:
    candidates: Iterator[str] = itertools.chain(
        [name], (f"{name}_{at}" for at in itertools.count(1))
    )
    taken.append(next(each for each in candidates if each not in taken))
    return taken[-1]


def called_with(function: Callable[..., Any], arguments: Any, tensors: Sequence[Tensor]) -> Any:
    """`tensors` take the places of the specs, in the order of `declared_in`."""
    by_name = {spec.name: x for spec, x in zip(declared_in(arguments), tensors, strict=True)}
    args, keywords = nests.mapped(
        lambda x: by_name[x.name] if isinstance(x, InputSpec) else x, arguments
    )
    return function(*args, **keywords)
