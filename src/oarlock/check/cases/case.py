"""One call of Paddle's API."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

from oarlock.check.cases.printer import format_call
from oarlock.check.cases.values import TensorSpec, Value, leaves, map_leaves

_AUGMENTED = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul"
_WRITING_OPERATORS = {"__setitem__", *(f"__i{name}__" for name in _AUGMENTED.split())}


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A call. Two are equal when their lines are, so `1` is not `1.0` and NaN is NaN."""

    api: str
    args: tuple[Value, ...] = ()
    kwargs: Mapping[str, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "kwargs", MappingProxyType(dict(self.kwargs)))

    @cached_property
    def line(self) -> str:
        return format_call(self.api, self.args, self.kwargs)

    @property
    def name(self) -> str:
        """The API's last part, which a function, its method and its in-place twin share."""
        name = self.api.rpartition(".")[2]
        return name if name.endswith("__") else name.removesuffix("_")

    @property
    def is_method(self) -> bool:
        return self.api.startswith("paddle.Tensor.")

    @property
    def writes_receiver(self) -> bool:
        """Whether the call changes its first argument."""
        name = self.api.rpartition(".")[2]
        return name in _WRITING_OPERATORS or name != self.name

    def tensors(self) -> list[TensorSpec]:
        """The tensors in the order in which the line names them."""
        found = leaves((*self.args, *self.kwargs.values()))
        return [leaf for leaf in found if isinstance(leaf, TensorSpec)]

    def map_tensors(self, change: Callable[[int, TensorSpec], Any]) -> "Case":
        """The case with `change(position, tensor)` in place of each tensor."""
        positions = itertools.count()

        def visit(leaf: Value) -> Any:
            return change(next(positions), leaf) if isinstance(leaf, TensorSpec) else leaf

        args = map_leaves(self.args, visit)
        return Case(self.api, args, {key: map_leaves(v, visit) for key, v in self.kwargs.items()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and self.line == other.line

    def __hash__(self) -> int:
        return hash(self.line)

    def __reduce__(self) -> tuple[type["Case"], tuple[object, ...]]:
        return Case, (self.api, self.args, dict(self.kwargs))

    def __str__(self) -> str:
        return self.line

    def __repr__(self) -> str:
        return f"<Case {self.line}>"
