"""Argument checks that layers, optimizers and loaders share."""

import numbers
from collections.abc import Collection
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._args import tensor, values_of


def real(value: Any, name: str) -> float:
    """A Python or NumPy number, or a tensor of one element."""
    if type(value) is float:
        return value
    if isinstance(value, Tensor) and value.spec.size == 1:
        value = values_of(value).item()
    if not isinstance(value, numbers.Real):
        raise TypeError(blame(f"`{name}` must be a real number, but got {value!r}"))
    return float(value)


def fraction(value: Any, name: str) -> float:
    parsed = real(value, name)
    if not 0 <= parsed <= 1:
        raise ValueError(blame(f"`{name}` must lie in [0, 1], but got {parsed}"))
    return parsed


def positive(value: Any, name: str) -> float:
    parsed = real(value, name)
    if not parsed > 0:
        raise ValueError(blame(f"`{name}` must be positive, but got {parsed}"))
    return parsed


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(blame(f"`{name}` must be one of {', '.join(choices)}, but got {value!r}"))


def at_least(value: Any, name: str, least: int, error: type[Exception] = ValueError) -> int:
    if isinstance(value, numbers.Integral) and int(value) >= least:
        return int(value)
    raise error(blame(f"`{name}` must be an integer of at least {least}, but got {value!r}"))


def floats(x: Any, name: str = "x") -> Tensor:
    """Refuse a tensor of integers, which pointwise ops would promote."""
    checked = tensor(x, name)
    if not checked.spec.dtype.is_inexact:
        raise RuntimeError(blame(f"`{name}` must hold floats, but got {checked.spec.dtype.label}"))
    return checked


def ranked(x: Any, name: str, *ranks: int, error: type[Exception] = ValueError) -> Tensor:
    """A tensor with one of these numbers of axes."""
    checked = tensor(x, name)
    if checked.spec.rank not in ranks:
        wanted, got = " or ".join(map(str, ranks)), list(checked.spec.shape)
        raise error(blame(f"`{name}` must have {wanted} axes, but got shape {got}"))
    return checked


def require_tensors(required: dict[str, Any], optional: dict[str, Any]) -> None:
    given = {name: value for name, value in optional.items() if value is not None}
    for name, value in (required | given).items():
        tensor(value, name)


def unsupported(what: str) -> NotImplementedError:
    return NotImplementedError(blame(f"{what} is not implemented yet"))
