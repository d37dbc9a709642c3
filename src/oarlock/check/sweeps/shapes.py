"""Sweeps that change shapes and layouts: `zero-size`, `zero-dim`, `strides` and `big`."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from oarlock.check.cases import Case, ListValue, TensorSpec
from oarlock.check.inputs.builder import MAX_BYTES, is_satisfiable
from oarlock.check.inputs.rules import RULES
from oarlock.check.inputs.storage import bytes_needed
from oarlock.check.sweeps.editing import (
    AXIS_PARAMETERS,
    Operand,
    Original,
    Variant,
    is_integer_list,
    singled_out,
    with_argument,
    with_entry,
)

BIG = 2**31
_SHAPE_PARAMETERS = ("shape", "normalized_shape", "shape_or_dtype")
_COUNT_PARAMETERS = ("repeat_times", "repeats", "num_rows", "num_columns", "num", "n")
_WRITTEN = ("out", "output", "parameters")
_NARROWER = {"float64": "float32", "float32": "float16", "int64": "int32", "int32": "int8"}


class _Related(NamedTuple):
    """Axes, as (tensor, axis), that are taken to be one dimension of the call."""

    axes: set[tuple[int, int]]
    size: int
    note: str


def _related_axes(original: Original) -> Iterator[_Related]:
    """Guesses, as no shape rule is known: axes of one size that line up, then all of that size."""
    everything = [
        (operand.position, axis, axis - len(operand.spec.shape), size)
        for operand in original.operands
        for axis, size in enumerate(operand.spec.shape)
        if size
    ]
    for operand in singled_out(original.operands):
        for axis, size in enumerate(operand.spec.shape):
            from_end = axis - len(operand.spec.shape)
            equal = [entry for entry in everything if entry[3] == size]
            note = f"axis {axis} of {operand.label}"
            yield _Related({(p, a) for p, a, end, _ in equal if end == from_end}, size, note)
            yield _Related({(p, a) for p, a, _, _ in equal if a == axis}, size, note)
            if size > 1:
                yield _Related({(p, a) for p, a, _, _ in equal}, size, f"each axis of size {size}")
            if operand.is_structural:
                yield _Related({(operand.position, axis)}, size, note)


def _scaled(original: Original, related: _Related, factor: int) -> Case:
    def resize(position: int, spec: TensorSpec) -> TensorSpec:
        shape = tuple(
            size * factor if (position, axis) in related.axes else size
            for axis, size in enumerate(spec.shape)
        )
        return spec if shape == spec.shape else original.operands[position].changed(shape=shape)

    case = original.case.map_tensors(resize)
    for parameter, sizes in _shape_arguments(original):
        reshapes = original.case.name in ("reshape", "view")
        index = next((i for i, size in enumerate(sizes) if size == related.size), None)
        if index is None and reshapes and (factor == 0 or -1 not in sizes):
            index = 0
        if index is not None:
            case = with_argument(case, parameter, with_entry(sizes, index, sizes[index] * factor))
    return case


def _shape_arguments(original: Original) -> Iterator[tuple[str, tuple[int, ...]]]:
    for parameter in _SHAPE_PARAMETERS:
        if (sizes := original.arguments.get(parameter)) and is_integer_list(sizes):
            yield parameter, sizes


def _edge(case: Case, note: str) -> Variant:
    return Variant(case, note, invalid=not is_satisfiable(case))


def zero_size(original: Original) -> Iterator[Variant]:
    for related in _related_axes(original):
        yield _edge(_scaled(original, related, 0), f"{related.note} emptied")
    for parameter in (*_COUNT_PARAMETERS, *(() if original.data else _SHAPE_PARAMETERS)):
        value = original.arguments.get(parameter)
        if type(value) is int:
            yield Variant(with_argument(original.case, parameter, 0), f"`{parameter}` is 0")
        elif value and is_integer_list(value):
            for index in range(len(value)):
                case = with_argument(original.case, parameter, with_entry(value, index, 0))
                yield Variant(case, f"entry {index} of `{parameter}` is 0")


def zero_dim(original: Original) -> Iterator[Variant]:
    case = original.with_fields(original.data, shape=())
    for parameter, _ in _shape_arguments(original):
        case = with_argument(case, parameter, ListValue())
    for parameter in AXIS_PARAMETERS:
        axes = original.arguments.get(parameter)
        if axes and is_integer_list(axes):
            case = with_argument(case, parameter, type(axes)())
        elif type(axes) is int:
            case = with_argument(case, parameter, -1 if axes < 0 else 0)
    yield _edge(case, "the data are 0-D")
    scalars = case.map_tensors(lambda position, _: original.operands[position].changed(shape=()))
    yield _edge(scalars, "every tensor is 0-D")
    for operand in singled_out(original.operands) if len(original.operands) > 1 else ():
        yield _edge(original.with_fields([operand], shape=()), f"{operand.label} is 0-D")


def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


_LAYOUTS: dict[str, Callable[[tuple[int, ...]], tuple[int, ...]]] = {
    "transposed": lambda shape: _dense(shape[::-1])[::-1],
    "stepped": lambda shape: tuple(2 * step for step in _dense(shape)),
    "cut from longer rows": lambda shape: _dense((*shape[:-1], shape[-1] + 3)),
    "broadcast": lambda shape: (0, *_dense(shape)[1:]),
}


def strides(original: Original) -> Iterator[Variant]:
    def may_repeat(operand: Operand) -> bool:
        """Repeated rows would break a rule for values, and make a write ambiguous."""
        has_rule = (original.case.name, operand.parameter) in RULES
        is_written = original.case.writes_receiver or operand.parameter in _WRITTEN
        return not (has_rule or operand.is_structural or is_written)

    operands = [operand for operand in original.operands if operand.spec.size > 1]
    for group in (operands, *([operand] for operand in singled_out(operands))):
        for name, layout in _LAYOUTS.items():
            specs = {
                operand.position: operand.changed(strides=steps)
                for operand in group
                if (steps := layout(operand.spec.shape)) != _dense(operand.spec.shape)
                and (name != "broadcast" or may_repeat(operand))
            }
            whose = group[0].label if len(group) == 1 else "every tensor"
            yield Variant(original.with_tensors(specs), f"{whose} is {name}")


def big(original: Original) -> Iterator[Variant]:
    """Stretch the first or last axis of the first tensor, or of the shape that the call makes."""
    if not original.data:
        for parameter, sizes in _shape_arguments(original):
            if min(sizes) > 0:
                longer = with_entry(sizes, 0, sizes[0] * (BIG // math.prod(sizes) + 1))
                yield Variant(with_argument(original.case, parameter, longer), "a big result")
        return
    first = original.data[0]
    if not 0 < first.spec.size <= BIG:
        return
    ends = {(first.position, 0), (first.position, len(first.spec.shape) - 1)}
    for related in _related_axes(original):
        own = {axis for axis in related.axes if axis[0] == first.position}
        if len(own) == 1 and own <= ends:
            case = _scaled(original, related, BIG // first.spec.size + 1)
            if fitting := _within_memory(original, case):
                yield Variant(fitting, f"{related.note} stretched past 2**31 elements")


def _within_memory(original: Original, case: Case) -> Case | None:
    """The case, with its data in a narrower dtype if that is what it takes to fit."""

    def narrow(position: int, spec: TensorSpec) -> TensorSpec:
        if original.operands[position].is_structural:
            return spec
        return TensorSpec(spec.shape, _NARROWER.get(spec.dtype, spec.dtype), place=spec.place)

    while sum(map(bytes_needed, case.tensors())) > MAX_BYTES:
        if (narrower := case.map_tensors(narrow)) == case:
            return None
        case = narrower
    return case
