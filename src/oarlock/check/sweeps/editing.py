"""A case as the sweeps see it, and the edits that they make."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from oarlock.check.cases import BindError, Case, TensorSpec, bind, signature
from oarlock.check.inputs.builder import slots_of
from oarlock.check.inputs.rules import is_structural

AXIS_PARAMETERS = (
    *("axis", "axes", "dim", "dims", "perm", "source", "destination"),
    *("axis1", "axis2", "dim1", "dim2", "start_axis", "stop_axis"),
)
# A call on hundreds of tensors has few surprises in the later ones.
_MAX_SINGLED_OUT = 8


class Variant(NamedTuple):
    case: Case
    note: str
    invalid: bool = False
    must_raise: bool = False


class Operand(NamedTuple):
    position: int
    spec: TensorSpec
    parameter: str
    is_structural: bool

    @property
    def label(self) -> str:
        return f"`{self.parameter}`" if self.parameter else f"tensor {self.position}"

    def changed(self, **fields: Any) -> TensorSpec:
        """Strides describe one shape, so a new shape drops them."""
        stale: dict[str, Any] = {"strides": None} if "shape" in fields else {}
        return dataclasses.replace(self.spec, **stale | fields)


class Original:
    """`arguments` includes defaults, and is empty if the case fits no known signature."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.operands = [
            Operand(position, slot.spec, slot.parameter, is_structural(case.name, slot))
            for position, slot in enumerate(slots_of(case))
        ]
        self.data = [operand for operand in self.operands if not operand.is_structural]
        self.structure = [operand for operand in self.operands if operand.is_structural]
        try:
            self.arguments = bind(case)
        except BindError:
            self.arguments = {}

    def with_tensors(self, specs: Mapping[int, TensorSpec]) -> Case:
        return self.case.map_tensors(specs.get)

    def with_fields(self, operands: Iterable[Operand], **fields: Any) -> Case:
        return self.with_tensors({each.position: each.changed(**fields) for each in operands})


def singled_out(operands: list[Operand]) -> list[Operand]:
    return operands[:_MAX_SINGLED_OUT]


def with_argument(case: Case, parameter: str, value: Any) -> Case:
    """The case with one argument set: where the line has it, or else by keyword."""
    found = signature(case.api)
    assert found is not None  # parameters are known only from signatures
    for keyword in case.kwargs:
        if found.canonical(keyword) == parameter:
            return Case(case.api, case.args, {**case.kwargs, keyword: value})
    positional = bind(case, defaults=False).keys() - set(map(found.canonical, case.kwargs))
    if parameter not in positional:
        return Case(case.api, case.args, {**case.kwargs, parameter: value})
    if parameter == found.collector("args"):
        return Case(case.api, (*case.args[: len(found.positional)], *value), case.kwargs)
    index = found.positional.index(parameter)
    # Integers that were spread, as in `x.reshape(2, 3)`, are all replaced.
    is_last = index == len(positional) - 1 and not found.collector("args")
    rest = () if is_last else case.args[index + 1 :]
    return Case(case.api, (*case.args[:index], value, *rest), case.kwargs)


def with_entry(items: tuple[Any, ...], index: int, value: Any) -> Any:
    """A list or tuple with one entry changed."""
    changed = list(items)
    changed[index] = value
    return type(items)(changed)


def is_integer_list(value: Any) -> bool:
    return isinstance(value, tuple) and all(type(item) is int for item in value)
