"""Tensors as text, laid out as Paddle lays them out."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.core.tracing import Placeholder
from oarlock.paddle._args import values_of
from oarlock.paddle._execution import building
from oarlock.paddle._public import member, public

__all__ = ["set_printoptions"]

_PREFIX = "Tensor("


class _Options:
    precision = 8
    threshold = 1000
    edgeitems = 3
    sci_mode = False
    linewidth = 80


@public()
def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Choose how tensors print. Above `threshold` elements, only `edgeitems` at each end show."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, int):
            raise RuntimeError(blame(f"`{name}` must be an integer, but got {value!r}"))
        if value < 0:
            raise ValueError(blame(f"`{name}` must be 0 or more, but got {value}"))
    for name, value in given.items():
        setattr(_Options, name, value)


def _shown(values: Array, abridged: bool) -> Any:
    """Nested lists of the numbers to print, with an ellipsis for each run that is left out."""
    edge = _Options.edgeitems
    if values.ndim == 0 or not abridged:
        return values.tolist()
    count = len(values)
    places = [*range(edge), ..., *range(count - edge, count)] if count > 2 * edge else range(count)
    return [at if at is ... else _shown(values[at, ...], True) for at in places]


def _numbers(shown: Any) -> Iterator[Any]:
    if isinstance(shown, list):
        for each in shown:
            yield from _numbers(each)
    elif shown is not ...:
        yield shown


def _text(value: Any) -> str:
    style = f".{_Options.precision}{'e' if _Options.sci_mode else 'f'}"
    if isinstance(value, complex):
        return f"({value.real:{style}}{value.imag:+{style}}j)"
    if not isinstance(value, float):
        return str(value)
    is_whole = value.is_integer() or math.isinf(value)
    return f"{value:.0f}." if is_whole and not _Options.sci_mode else f"{value:{style}}"


@dataclasses.dataclass
class _Layout:
    width: int
    leaves_room_for_sign: bool

    def cell(self, value: Any) -> str:
        if value is ...:
            return "..."
        text = _text(value)
        if self.leaves_room_for_sign and len(text) < self.width and not _is_negative(value):
            text = f" {text}"
        return text.ljust(self.width)

    def block(self, shown: Any, rank: int, indent: int) -> str:
        if rank == 0 or shown is ...:
            return self.cell(shown)
        if rank == 1:
            cells = [self.cell(value) for value in shown]
            count = max(1, (_Options.linewidth - indent) // (self.width + 2))
            parts = [", ".join(cells[at : at + count]) for at in range(0, len(cells), count)]
        else:
            parts = [self.block(each, rank - 1, indent + 1) for each in shown]
        separator = "," + "\n" * max(1, rank - 1) + " " * (indent + 1)
        return f"[{separator.join(parts)}]"


def _is_negative(value: Any) -> bool:
    return bool((value.real, value.imag) < (0, 0))


@member
def __repr__(self: Tensor) -> str:
    if (program := building()) is not None and isinstance(self.buffer, Placeholder):
        return repr(program.trace.shown_as(program.trace.value_of(self)))
    values = values_of(self)
    shown = _shown(values, values.size > _Options.threshold)
    numbers = list(_numbers(shown))
    width = max(map(len, map(_text, numbers)), default=0)
    body = _Layout(width, any(map(_is_negative, numbers))).block(shown, values.ndim, len(_PREFIX))
    return (
        f"{_PREFIX}shape={list(values.shape)}, dtype={self.spec.dtype.label}, "
        f"place={self.place}, stop_gradient={self.stop_gradient},\n{' ' * len(_PREFIX)}{body})"
    )


@member
def __format__(self: Tensor, format_spec: str) -> str:
    if self.spec.rank == 0:
        return format(values_of(self).item(), format_spec)
    if format_spec:
        raise TypeError(blame(f"only a 0-D tensor takes a format, but got {self.spec}"))
    return str(self)
