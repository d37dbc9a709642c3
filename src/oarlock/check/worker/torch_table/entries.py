"""The table itself: how an entry is declared, found and called.

An entry is a function whose parameters have Paddle's names, except for the first, which is passed
by position so that a method shares its function's entry. The entry of an in-place call returns the
new value and leaves its input alone. Other arguments that a call writes to are overwritten.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from .values import HALVES, as_dtype, map_tensors, overwrite, plain

Formula = Callable[..., Any]
_Formula = TypeVar("_Formula", bound=Formula)


class NotExpressible(Exception):
    """The table cannot say what this call gives. The message is the reason."""


class Random(NotExpressible):
    """The call's values are random or unset. `like` has the result's shapes and dtypes."""

    def __init__(self, like: Any) -> None:
        super().__init__("the values are random or uninitialised")
        self.like = like


# Parameters that hold sizes, axes or counts in every API, which Paddle also accepts as tensors.
_PLAIN_NAMES = (
    "axes axis chunks ends kernel_size maxlen minlength num num_classes num_columns"
    " num_or_indices num_or_sections num_rows num_samples offsets out_shape out_size"
    " output_padding output_size pad padding perm repeat_times shape shifts size"
    " starts stride strides"
)
_PLAIN = frozenset(_PLAIN_NAMES.split())
# Besides None, the values with which an argument asks for nothing.
_IDLE = {"requires_grad": False, "pin_memory": False, "kwargs": {}}
# Where a method finds its function.
_METHOD_HOMES = ("", "linalg.", "signal.", "nn.functional.")


def _read(name: str, value: Any) -> Any:
    if name == "dtype":
        return as_dtype(value)
    if name == "keepdim":
        return bool(value)
    return plain(value) if name in _PLAIN else value


def _is_idle(name: str, value: Any) -> bool:
    return value is None or name == "name" or (name in _IDLE and value == _IDLE[name])


@dataclass(frozen=True)
class Entry:
    formula: Formula
    family: "Family"

    @functools.cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.formula).parameters

    def __call__(self, arguments: Mapping[str, Any]) -> Any:
        """The result of a call, given its arguments by name in the order of Paddle's signature."""
        out = arguments.get("out")
        if isinstance(out, torch.Tensor):
            return overwrite(out, self({**arguments, "out": None}))
        named = self._match(arguments)
        return self._through_float32(named) if self.family.in_float32 else self.formula(**named)

    def _match(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        leading = list(self._parameters)[: None if self.family.by_position else 1]
        named = {}
        for position, (given, value) in enumerate(arguments.items()):
            name = leading[position] if position < len(leading) else given
            if name in self._parameters:
                named[name] = _read(name, value)
            elif not _is_idle(name, value):
                raise NotExpressible(f"the torch table does not handle `{name}`")
        for name, parameter in self._parameters.items():
            if name not in named and parameter.default is parameter.empty:
                raise NotExpressible(f"the torch table needs `{name}`")
        return named

    def _through_float32(self, named: dict[str, Any]) -> Any:
        """Round half precision once, at the end, and not after each step of a formula."""
        seen: list[torch.Tensor] = []
        map_tensors(seen.append, list(named.values()))
        seen = [x.real if x.is_complex() else x for x in seen]
        dtypes = [x.dtype for x in seen if x.is_floating_point()]
        if not any(dtype in HALVES for dtype in dtypes):
            return self.formula(**named)
        with_axes = [x.dtype for x in seen if x.is_floating_point() and x.ndim]
        deciding = dtypes[:1] if self.family.follows_input else with_axes or dtypes
        narrow = named.get("dtype")
        if narrow is None or not narrow.is_floating_point:  # as for the indices of `cummax`
            narrow = functools.reduce(torch.promote_types, deciding)

        def widen(x: torch.Tensor) -> torch.Tensor:
            return x.float() if x.dtype in HALVES else x

        def restore(result: Any) -> Any:
            return map_tensors(lambda y: y.to(narrow) if y.dtype == torch.float32 else y, result)

        try:
            return restore(self.formula(**{k: map_tensors(widen, v) for k, v in named.items()}))
        except Random as random:
            raise Random(restore(random.like)) from None


TABLE: dict[str, Entry] = {}
ALIASES: dict[str, str] = {}


@dataclass(frozen=True)
class Family:
    """Declares entries under one of Paddle's modules, such as `nn.functional.`."""

    prefix: str = ""
    # Every argument is passed by position, as an operator's are.
    by_position: bool = False
    # Half-precision inputs are computed on in float32.
    in_float32: bool = False
    # Float32 parameters leave the result of a half-precision input in half precision.
    follows_input: bool = False

    def define(self, **formulas: Formula) -> None:
        for name, formula in formulas.items():
            TABLE[self.prefix + name] = Entry(formula, self)

    def __call__(self, formula: _Formula) -> _Formula:
        """Declare a function as the entry of the same name."""
        self.define(**{formula.__name__: formula})
        return formula

    def same(self, source: Any, shape: Callable[[Formula], Formula], names: str) -> None:
        """Declare the functions that torch's module `source` has under Paddle's names."""
        self.define(**{name: shape(getattr(source, name)) for name in names.split()})

    def alias(self, **targets: str) -> None:
        """Declare other names for entries, each given in full but for `paddle.`."""
        ALIASES.update({self.prefix + name: target for name, target in targets.items()})


def unary(function: Formula) -> Formula:
    return lambda x: function(x)


def require(condition: object, reason: str) -> None:
    """Leave a case uncompared unless the entry can state its result."""
    if not condition:
        raise NotExpressible(f"the torch table does not handle {reason}")


def require_finite(**tensors: torch.Tensor | None) -> None:
    for name, x in tensors.items():
        require(x is None or x.isfinite().all(), f"NaN or an infinity in `{name}`")


@functools.cache
def lookup(api: str) -> Entry:
    """The entry of `api`. Methods and in-place twins fall back on their function's."""
    name = api.removeprefix("paddle.")
    names = [name]
    if name.startswith("Tensor."):
        names += [home + name.removeprefix("Tensor.") for home in _METHOD_HOMES]
    if not name.endswith("__"):
        names += [name.removesuffix("_") for name in names]
    for candidate in names:
        if entry := TABLE.get(ALIASES.get(candidate, candidate)):
            return entry
    raise NotExpressible(f"the torch table has no entry for {api}")
