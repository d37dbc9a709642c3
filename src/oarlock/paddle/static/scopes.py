"""Where the values of programs' variables live between runs, by name."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.core.tracing import Placeholder
from oarlock.ir.tracer import untraced
from oarlock.paddle._public import public
from oarlock.paddle.device.places import device_named
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["Scope", "global_scope", "scope_guard"]


@public("paddle.base")
class DenseTensor:
    """Holds a variable's values, or a result's. `numpy.array` reads them."""

    def __init__(self, tensor: Tensor | None = None) -> None:
        self.tensor = tensor

    def get_tensor(self) -> "DenseTensor":
        """A scope's variable is its own tensor."""
        return self

    def set(self, array: Any, place: Any = None) -> None:
        """Take a copy of an array, of any shape and dtype."""
        device = device_named(place, "place")
        with untraced():
            self.tensor = ops.transfer(ops.copy(detached(as_tensor(array, "array"))), device)

    def shape(self) -> list[Any]:
        """The size of each axis."""
        return [] if self.tensor is None else list(self.tensor.spec.shape)

    def _is_initialized(self) -> bool:
        return self.tensor is not None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with untraced():
            return np.asarray(as_tensor(self, "the tensor").numpy(), dtype)


def as_tensor(value: Any, name: str) -> Tensor:
    """Values that exist now, as a tensor that may share their memory."""
    if isinstance(value, DenseTensor):
        if value.tensor is None:
            raise ValueError(blame(f"{name} must have values, but has not been set"))
        return value.tensor
    if isinstance(value, Tensor):
        return memory_of(value, global_scope())
    with untraced():
        return to_tensor(np.asarray(value))


@public("paddle.static")
class Scope:
    """Variables by name."""

    def __init__(self) -> None:
        self._variables: dict[str, DenseTensor] = {}

    def var(self, name: str) -> DenseTensor:
        """The variable of this name, which is made if there is none."""
        return self._variables.setdefault(name, DenseTensor())

    def find_var(self, name: str) -> DenseTensor | None:
        """The variable of this name, or None."""
        return self._variables.get(name)

    def local_var_names(self) -> list[str]:
        """The names of the variables."""
        return list(self._variables)

    def erase(self, names: list[str]) -> None:
        """Forget these variables."""
        for name in names:
            self._variables.pop(name, None)


def is_declared(variable: Tensor) -> bool:
    """Whether it was made in static mode, and so has no memory of its own."""
    return isinstance(variable.buffer, Placeholder)


def memory_of(variable: Tensor, scope: Scope, error: type[Exception] = ValueError) -> Tensor:
    if not is_declared(variable):
        return variable
    found = scope.find_var(variable.name)
    if found is None or found.tensor is None:
        advice = "run the startup program first" if variable.persistable else "fetch it instead"
        raise error(blame(f"the scope has no values for `{variable.name}`; {advice}"))
    return found.tensor


def require_fit(variable: Tensor, value: Any, error: type[Exception] = ValueError) -> Tensor:
    given, spec = as_tensor(value, f"`{variable.name}`"), variable.spec
    if (given.spec.shape, given.spec.dtype) != (spec.shape, spec.dtype):
        raise error(blame(f"the values of `{variable.name}` must be {spec}, but got {given.spec}"))
    return given


def assign(variable: Tensor, value: Tensor, scope: Scope) -> None:
    if is_declared(variable):
        scope.var(variable.name).set(value)
    else:
        with untraced():
            variable.set_value(value)


_scopes = [Scope()]


@public("paddle.static")
def global_scope() -> Scope:
    """The scope that runs use unless they are given another."""
    return _scopes[-1]


def scope_or_global(scope: object) -> Scope:
    if not isinstance(scope, Scope | None):
        raise TypeError(blame(f"`scope` must be a Scope, but got {type(scope).__name__}"))
    return scope or global_scope()


@contextlib.contextmanager
@public("paddle.static")
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make `scope` the global one for a `with` block."""
    _scopes.append(scope_or_global(scope))
    try:
        yield
    finally:
        _scopes.pop()
