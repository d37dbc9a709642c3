"""Functions that take float and complex tensors, and compute in float32 at the least."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock import ops
from oarlock.core.dtype import DType, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import promote
from oarlock.paddle import _args as args

_Function = TypeVar("_Function", bound=Callable[..., Any])


def inexact(value: object, name: str = "x") -> Tensor:
    x = args.tensor(value, name)
    if not x.spec.dtype.is_inexact:
        got = x.spec.dtype.label
        raise RuntimeError(blame(f"`{name}` must be float or complex, but got {got}"))
    return x


def not_complex(x: Tensor, name: str) -> Tensor:
    """Refuse a tensor whose imaginary parts a cast would drop."""
    if x.spec.dtype.is_complex:
        raise RuntimeError(blame(f"`{name}` must hold floats, but got {x.spec.dtype.label}"))
    return x


def widened(x: Tensor) -> Tensor:
    return ops.cast(x, x.spec.dtype.widened)


def doubled(x: Tensor) -> Tensor:
    """float32 as float64, and any other dtype as it is."""
    return ops.cast(x, float64) if x.spec.dtype is float32 else x


def through_float32(function: _Function) -> _Function:
    """Require a float or complex first argument. If it is a narrow float, widen the arguments of
    that dtype, and round the results once, at the end."""
    first = function.__code__.co_varnames[0]

    @functools.wraps(function)
    def call(*values: Any, **named: Any) -> Any:
        leader = values[0] if values else named.get(first, args.REQUIRED)
        dtype = inexact(leader, first).spec.dtype
        if dtype.widened is dtype:
            return function(*values, **named)
        named = {key: _recast(value, dtype, float32) for key, value in named.items()}
        return _recast(function(*_recast(values, dtype, float32), **named), float32, dtype)

    return _named_after(function, call)


def promoting(function: _Function) -> _Function:
    """`through_float32`, once the float tensors among the arguments have one dtype."""
    computed = through_float32(function)

    @functools.wraps(function)
    def call(*values: Any, **named: Any) -> Any:
        tensors = [x for x in (*values, *named.values()) if isinstance(x, Tensor)]
        specs = [x.spec for x in tensors if x.spec.dtype.is_float]
        if len(dtypes := {spec.dtype for spec in specs}) > 1:
            for dtype in dtypes - {common := promote(specs)}:
                values = _recast(values, dtype, common)
                named = {key: _recast(value, dtype, common) for key, value in named.items()}
        return computed(*values, **named)

    return _named_after(function, call)


def uncast(function: _Function) -> _Function:
    """Keep `auto_cast` out of a function that computes places, which a narrow float cannot hold."""

    @functools.wraps(function)
    def call(*values: Any, **named: Any) -> Any:
        if mode().policy is None:
            return function(*values, **named)
        with using(mode().casting(None)):
            return function(*values, **named)

    return _named_after(function, call)


def _named_after(function: _Function, call: Callable[..., Any]) -> _Function:
    call.__code__ = call.__code__.replace(co_name=function.__name__)  # errors find it by that
    return cast(_Function, call)


def _recast(value: Any, old: DType, new: DType) -> Any:
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_recast(each, old, new) for each in value])
    return ops.cast(value, new) if isinstance(value, Tensor) and value.spec.dtype is old else value
