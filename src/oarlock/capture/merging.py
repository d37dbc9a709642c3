"""Makes one value of those that a variable has on two paths, which only the run chooses between."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.capture.growing import Form, GrowingList, as_growing, form_of
from oarlock.capture.trees import flatten, unflatten
from oarlock.core.dtype import bool_, int64
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Tensor, number
from oarlock.core.tracing import OpenSize
from oarlock.ir.tracer import current_trace
from oarlock.ops.rules import promote

UNSET = object()
_NUMBERS = (bool, int, float, complex, np.number, np.bool_, OpenSize)


class Mismatch(Exception):
    """The values differ in a way that no tensor can express."""


class Merge(NamedTuple):
    outline: Hashable
    sides: tuple[list[Any], list[Any]]
    """The leaves of each value. They are `UNSET` if the variable was."""
    types: list[Spec | None]
    """For each leaf, the tensor that it must become, or None where both sides agree."""

    def tensors(self, side: int) -> list[Tensor]:
        pairs = zip(self.sides[side], self.types, strict=True)
        return [_as_tensor(leaf, spec) for leaf, spec in pairs if spec is not None]

    def value(self, tensors: list[Tensor]) -> Any:
        """The merged value. It takes its own from the front of `tensors`."""
        agreed = [b if a is UNSET else a for a, b in zip(*self.sides, strict=True)]
        pairs = zip(agreed, self.types, strict=True)
        return unflatten(self.outline, (x if spec is None else tensors.pop(0) for x, spec in pairs))


def merge(first: Any, second: Any) -> Merge:
    """One of the values may be `UNSET`, and then gets zeros."""
    (outline, left), (other, right) = map(_flattened, (first, second))
    has_grown = outline != other or isinstance(first, GrowingList)
    if has_grown and (form := form_of([first, second])) and current_trace().may_be_saved:
        return _of_lists(first, second, form)
    if first is UNSET:
        outline, left = other, [UNSET] * len(right)
    elif second is UNSET:
        right = [UNSET] * len(left)
    elif outline != other:
        raise Mismatch(f"{_described(first)} on one path, and {_described(second)} on the other")
    return Merge(outline, (left, right), [*map(_common_type, left, right)])


class _Part(NamedTuple):
    """One of the tensors that a list becomes. It is made only on that list's path."""

    items: Any
    form: Form
    name: str


def _of_lists(first: Any, second: Any, form: Form) -> Merge:
    sides = [
        [_Part(each, form, name) for name in ("elements", "table")] for each in (first, second)
    ]
    outline, _ = _flattened(GrowingList(number(0), number(0), form))
    return Merge(outline, (sides[0], sides[1]), [Spec((0,), form.dtype), Spec((0, 0), int64)])


def _flattened(value: Any) -> tuple[Hashable, list[Any]]:
    leaves: list[Any] = []
    return flatten(value, lambda each: isinstance(each, (Tensor, *_NUMBERS)), leaves), leaves


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor, {value.spec},"
    length = f" of {len(value)}" if isinstance(value, list | tuple | dict) else ""
    return (
        repr(value)
        if value is None or isinstance(value, str)
        else f"a {type(value).__name__}{length}"
    )


def _common_type(first: Any, second: Any) -> Spec | None:
    given = [each for each in (first, second) if each is not UNSET]
    tensors = [each for each in given if isinstance(each, Tensor)]
    if first is second or (not tensors and (len(given) == 1 or repr(first) == repr(second))):
        return None
    if len(tensors) == 2:
        a, b = (each.spec for each in tensors)
        if a.dtype is not b.dtype or (a.rank != b.rank and (a.size, b.size) != (1, 1)):
            raise Mismatch(
                f"{_described(first)} on one path, and {_described(second)} on the other"
            )
        return max(a, b, key=lambda spec: (spec.rank, spec.device != CPU)).dense()
    # A Python number yields to a tensor, and on its own becomes what `to_tensor` would make it.
    specs = [x.spec for x in tensors] or [Spec((), bool_)]
    numbers = [_operand(each).spec for each in given if not isinstance(each, Tensor)]
    return specs[0].dense(dtype=promote([*specs, *numbers]))


def _operand(value: Any) -> Tensor:
    return number(0) if isinstance(value, OpenSize) else ops.as_operand(value)


def _as_tensor(leaf: Any, spec: Spec) -> Tensor:
    if isinstance(leaf, _Part):
        leaf = getattr(as_growing(leaf.items, leaf.form), leaf.name)
    if isinstance(leaf, Tensor):
        fitted = leaf if leaf.spec.rank == spec.rank else ops.reshape(leaf, spec.shape)
        return ops.as_elements_of(spec, fitted)
    # A symbol may belong to the other path alone.
    shape = tuple(
        [size if isinstance(size, int) else int(leaf is not UNSET) for size in spec.shape]
    )
    value = ops.as_operand(0 if leaf is UNSET else leaf)
    return ops.broadcast_to(ops.stored(value, spec.dtype, spec.device), shape)
