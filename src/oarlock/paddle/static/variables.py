"""Inputs and variables, and assigning to part of a value."""

import functools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._execution import lasting
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks, names
from oarlock.paddle.static.defaults import require_static
from oarlock.paddle.static.input_spec import open_spec
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["create_global_var", "data", "setitem"]

_PACKAGE = "paddle.static"


@public(_PACKAGE)
def data(
    name: str, shape: Sequence[int | None], dtype: args.DTypeLike | None = None, lod_level: int = 0
) -> Tensor:
    """An input, which `Executor.run` is fed by `name`. A size of None or -1 may be any, even 0."""
    trace = require_static().trace
    if not isinstance(name, str):
        raise TypeError(blame(f"`name` must be text, but got {name!r}"))
    spec = open_spec(shape, dtype_or_default(dtype))
    known = trace.inputs.get(name)
    if known is not None and _declared(known.spec) == _declared(spec):
        return known
    if known is not None or name in trace.variables:
        got = (known if known is not None else trace.variables[name]).spec
        raise ValueError(blame(f"`name` must be new in its program, but {name!r} is a {got}"))
    checks.at_least(lod_level, "lod_level", 0)  # Paddle 3 has no levels, and takes any
    return trace.add_input(name, spec)


def _declared(spec: Any) -> tuple[Any, ...]:
    return spec.dtype, *[size if isinstance(size, int) else -1 for size in spec.shape]


@public(_PACKAGE)
def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: args.DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """A variable that the startup program fills with `value`.

    Unless it is `persistable`, it starts from `value` on every run.
    """
    sizes, parsed = args.integers(shape, "shape"), args.dtype(dtype)
    first = functools.partial(ops.full, sizes, args.number(value, "value"), parsed)
    name = name or names.generate("global_var")
    made = lasting(name, first) if persistable else first()
    made.name, made.persistable = name, bool(persistable)
    return made


@public(_PACKAGE)
def setitem(x: Tensor, index: Any, value: Any) -> Tensor:
    """A copy of `x` in which `x[index]` is `value`."""
    result = ops.copy(args.tensor(x, "x", TypeError))
    result[index] = value
    return result
