"""Fills a case's tensors by the rules of its API."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oarlock.check.cases import (
    BindError,
    Case,
    ListValue,
    TensorSpec,
    bind,
    leaves,
)
from oarlock.check.inputs import storage
from oarlock.check.inputs.overrides import NEED_FLOATS, OVERRIDES
from oarlock.check.inputs.recipes import by_kind, integers, ordinary
from oarlock.check.inputs.rules import is_structural, recipe_for
from oarlock.check.inputs.slots import PERIOD, Slot, constant
from oarlock.check.inputs.storage import Array

MAX_BYTES = 10 * 2**30
MAX_RANK = 32

# What a rule raises when the arguments that it reads are not what the API takes.
_MISFITS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
_harmless = by_kind(ordinary, integers(0, 1))


class InputError(ValueError):
    """The case's tensors cannot be made."""


class TooLarge(InputError):
    """They could, with more memory."""


@dataclass(frozen=True, eq=False)
class TensorInput:
    """`array` is dense whatever the `strides`, and is float32 for bfloat16 and float8."""

    array: Array
    dtype: str
    strides: tuple[int, ...] | None
    place: str | None
    differentiable: bool


@dataclass(frozen=True, eq=False)
class Inputs:
    """A case's tensors, in the order of `Case.tensors`.

    `unmet` names the parameters for which no valid values exist, given the other arguments.
    """

    case: Case
    tensors: tuple[TensorInput, ...]
    unmet: tuple[str, ...]

    @cached_property
    def _call(self) -> Case:
        return self.case.map_tensors(lambda position, _: self.tensors[position])

    @property
    def args(self) -> tuple[Any, ...]:
        return tuple(_plain(value) for value in self._call.args)

    @property
    def kwargs(self) -> dict[str, Any]:
        return {key: _plain(value) for key, value in self._call.kwargs.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, ListValue):
        return [_plain(item) for item in value]
    return tuple(map(_plain, value)) if type(value) is tuple else value


def build(case: Case, seed: int = 0, max_bytes: int = MAX_BYTES) -> Inputs:
    filler = _Filler(case, seed)
    _require_buildable([slot.spec for slot in filler.slots], max_bytes)
    try:
        with np.errstate(all="ignore"):
            tensors = tuple(filler.tensor(slot) for slot in filler.slots)
    except MemoryError:
        raise TooLarge("the inputs do not fit in this process's memory") from None
    return Inputs(case, tensors, tuple(filler.unmet))


def slots_of(case: Case) -> list[Slot]:
    """The case's tensors, each knowing its parameter. Their values are not drawn."""
    return _Filler(case, 0).slots


def is_satisfiable(case: Case) -> bool:
    """Whether the case's indices and sizes can be valid. Large tensors are not drawn to see."""
    filler = _Filler(case, 0)
    if any(
        len(slot.shape) > MAX_RANK or storage.extent(slot.spec) > PERIOD for slot in filler.slots
    ):
        return True
    with np.errstate(all="ignore"), contextlib.suppress(InputError):
        for slot in filler.slots:
            if is_structural(case.name, slot):
                filler.tensor(slot)
    return not filler.unmet


def _require_buildable(specs: list[TensorSpec], max_bytes: int) -> None:
    for spec in specs:
        if len(spec.shape) > MAX_RANK:
            raise InputError(f"a tensor may have {MAX_RANK} axes, not {len(spec.shape)}")
        if isinstance(spec.values, str) and spec.values not in OVERRIDES:
            raise InputError(f'values="{spec.values}" is not one of {", ".join(OVERRIDES)}')
        if spec.values in NEED_FLOATS and spec.kind not in "fc":
            raise InputError(f'a tensor of {spec.dtype} cannot hold values="{spec.values}"')
    if (needed := sum(map(storage.bytes_needed, specs))) > max_bytes:
        raise TooLarge(f"the inputs need {needed >> 20:,} MiB, over {max_bytes >> 20:,} MiB")


class _Filler:
    def __init__(self, case: Case, seed: int) -> None:
        self.name = case.name
        self.slots: list[Slot] = []
        self.unmet: list[str] = []

        def make_slot(position: int, spec: TensorSpec) -> Slot:
            self.slots.append(Slot(spec, f"{seed} {self.name} {position}", self.fill))
            return self.slots[-1]

        arguments = _arguments(case.map_tensors(make_slot))
        for parameter, value in arguments.items():
            for leaf in leaves(value) if isinstance(value, tuple | slice) else (value,):
                if isinstance(leaf, Slot):
                    leaf.parameter, leaf.arguments = parameter, arguments

    def tensor(self, slot: Slot) -> TensorInput:
        spec = slot.spec
        differentiable = (
            slot.kind in "fc"
            and not spec.dtype.startswith("float8")
            and not isinstance(recipe_for(self.name, slot), constant)
        )
        return TensorInput(slot.values, spec.dtype, spec.strides, spec.place, differentiable)

    def fill(self, slot: Slot) -> Array:
        spec = slot.spec
        try:
            if not slot.size:
                return storage.store((), spec)
            if isinstance(spec.values, tuple):
                return storage.store(spec.values, spec)
        except (OverflowError, ValueError) as error:
            raise InputError(f"NumPy cannot hold such a tensor of {spec.dtype}: {error}") from None
        try:
            values = (recipe_for(self.name, slot) or ordinary)(slot)
        except _MISFITS:
            self.unmet.append(slot.parameter)
            values = _harmless(slot)
        if isinstance(spec.values, str):
            flat = storage.store(values, TensorSpec((slot.count,), spec.dtype))
            values = OVERRIDES[spec.values](slot, flat)
            if slot.parameter == "sorted_sequence" and spec.values != "reversed" and spec.shape:
                values = np.sort(storage.store(values, spec))  # or no place in it would be right
        return storage.store(values, spec)


def _arguments(call: Case) -> dict[str, Any]:
    """The arguments by name, or none if the call fits no known signature."""
    apis = [call.api]
    if call.api.startswith("paddle._C_ops."):
        apis = [f"paddle.{module}{call.name}" for module in ("", "nn.functional.", "linalg.")]
    for api in apis:
        try:
            return bind(call if api == call.api else Case(api, call.args, call.kwargs))
        except BindError:
            continue
    return {}
