"""Shapes, axes and counts that are passed as tensors, alone or among numbers in a list."""

import math
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from oarlock.check.cases import leaves
from oarlock.check.inputs.recipes import between, integers, one_of, partition, whole
from oarlock.check.inputs.slots import Recipe, Rules, Slot, Unsatisfiable, constant

_MAX_ENTRIES = 4096

Entries = list[int | None]
"""An argument as a flat list, with None for each number that a tensor holds."""


def _jointly(solve: Callable[[Slot, Entries], list[int]]) -> Recipe:
    """A recipe from `solve`, which gives the missing numbers of the whole argument in order."""

    def recipe(slot: Slot) -> list[int]:
        parts = list(leaves(slot.arguments[slot.parameter]))
        tensors = [part for part in parts if isinstance(part, Slot)]
        if sum(tensor.size for tensor in tensors) > _MAX_ENTRIES:
            raise Unsatisfiable("too many numbers for a list of sizes or axes")
        entries: Entries = []
        for part in parts:
            entries += [None] * part.size if isinstance(part, Slot) else [part]
        start = sum(tensor.size for tensor in tensors[: tensors.index(slot)])
        if not (found := solve(tensors[0].twin(), entries)[start : start + slot.size]):
            raise Unsatisfiable("there are more entries than choices")
        return found

    return constant(recipe)


def _each(choose: Callable[[Slot, int, int], int]) -> Recipe:
    """A recipe from `choose(slot, position, count)`, which gives one entry of the argument."""
    return _jointly(
        lambda slot, entries: [
            choose(slot, position, len(entries))
            for position, entry in enumerate(entries)
            if entry is None
        ]
    )


def _axes(allows: Callable[[Slot, int], bool] = lambda slot, axis: True, extra: int = 0) -> Recipe:
    """Distinct axes of the first tensor, those that the function `allows` first."""

    def solve(slot: Slot, entries: Entries) -> list[int]:
        rank = max(len(slot.subject.shape) + extra, 1)
        taken = {entry % rank for entry in entries if entry is not None}
        free = [axis for axis in slot.rng.permutation(rank).tolist() if axis not in taken]
        return sorted(free, key=lambda axis: not allows(slot, axis))

    return _jointly(solve)


def _splits_evenly(slot: Slot, axis: int) -> bool:
    size = slot.subject.shape[axis]
    parts = slot.arguments.get("chunks") or slot.arguments["num_or_sections"]
    if isinstance(parts, int):
        return size % parts == 0
    known = [part for part in leaves(parts) if isinstance(part, int) and part >= 0]
    return size == sum(known) if known == list(leaves(parts)) else size > sum(known)


def _sizes_differ(slot: Slot, axis: int) -> bool:
    return len({tensor.shape[axis] for tensor in slot.arguments["x"]}) > 1


def _factors(slot: Slot, entries: Entries, total: int) -> list[int]:
    """Sizes that bring the product of the entries to `total`, leaving some to a -1."""
    sizes = [1] * (entries.count(None) + entries.count(-1))
    rest = total // math.prod(entry for entry in entries if entry and entry > 0)
    for prime in (2, 3, 5, 7):
        while rest and rest % prime == 0:
            sizes[slot.rng.integers(len(sizes))] *= prime
            rest //= prime
    sizes[0] *= rest
    return sizes


def _reshaped(slot: Slot, entries: Entries) -> list[int]:
    old = slot.subject.shape
    copied = [old[axis] if entry == 0 else entry for axis, entry in enumerate(entries)]
    return _factors(slot, copied, slot.subject.size)


def _axis_size(slot: Slot, default: int = -1) -> int:
    return int((slot.subject.shape or (1,))[slot.number("axis", default)])


def _sections(slot: Slot, entries: Entries) -> list[int]:
    rest = _axis_size(slot) - sum(entry for entry in entries if entry and entry > 0)
    return list(partition(slot, rest, entries.count(None) + entries.count(-1)))


def _expanded(slot: Slot, position: int, count: int) -> int:
    size = ((1,) * count + slot.subject.shape)[position - count]
    return int(slot.rng.integers(2, 4)) if size == 1 else size


def _sliced_size(slot: Slot, position: int) -> int:
    return int(slot.subject.shape[slot.numbers("axes")[position]])


def _crop_offset(slot: Slot, position: int, count: int) -> int:
    wanted = slot.numbers("shape") or slot.subject.shape
    spare = slot.subject.shape[position] - wanted[position] if wanted[position] > 0 else 0
    return int(slot.rng.integers(spare + 1))


def _crop_size(slot: Slot, position: int, count: int) -> int:
    return (slot.subject.shape[position] + 1) // 2


def _grid_size(slot: Slot, position: int, count: int) -> int:
    return slot.subject.shape[0] if position == 0 else int(slot.rng.integers(2, 6))


def _transposed_size(slot: Slot, position: int, count: int) -> int:
    def setting(parameter: str) -> int:
        return int(np.resize(slot.numbers(parameter), position + 1)[position])

    first = 2 if slot.arguments["data_format"].startswith("NC") else 1
    reach = setting("dilation") * (slot.shape_of("weight")[2 + position] - 1) + 1
    steps = slot.subject.shape[first + position] - 1
    return steps * setting("stride") + reach - 2 * setting("padding")


def _rank_in_axis(slot: Slot) -> npt.ArrayLike:
    return whole(slot, 1, _axis_size(slot))


def _small_size(slot: Slot) -> npt.ArrayLike:
    """The product of many sizes must stay small too."""
    return whole(slot, 2, 5) if slot.size <= 5 else 1


_SIZE = constant(_small_size)

RULES: Rules = {
    "*": {
        "axis": _axes(),
        "shape size output_size num_rows num_columns": _SIZE,
        "repeat_times": integers(1, 3),
        "shifts": integers(-5, 5),
    },
    "squeeze": {"axis": _axes(lambda slot, axis: slot.subject.shape[axis] == 1)},
    "unsqueeze": {"axis": _axes(extra=1)},
    "concat cat concatenate": {"axis": _axes(_sizes_differ)},
    "chunk": {"axis": _axes(_splits_evenly)},
    "split": {"axis": _axes(_splits_evenly), "num_or_sections": _jointly(_sections)},
    "tensordot": {"axes": integers(0, 0)},
    "reshape": {"shape": _jointly(_reshaped)},
    "unflatten": {"shape": _jointly(lambda slot, known: _factors(slot, known, _axis_size(slot)))},
    "expand broadcast_to": {"shape": _each(_expanded)},
    "slice strided_slice": {
        "starts": _each(lambda slot, position, _: _sliced_size(slot, position) // 3),
        "ends": _each(lambda slot, position, _: _sliced_size(slot, position)),
    },
    "strided_slice": {"strides": integers(1, 2)},
    "crop": {"shape": _each(_crop_size), "offsets": _each(_crop_offset)},
    "affine_grid": {"out_shape": _each(_grid_size)},
    "conv1d_transpose conv2d_transpose conv3d_transpose": {"output_size": _each(_transposed_size)},
    "interpolate upsample": {"scale_factor": constant(one_of(2, 3))},
    "pad": {"pad": integers(0, 1)},
    "zeropad2d": {"padding": integers(0, 2)},
    "topk kthvalue": {"k": _rank_in_axis},
    "multinomial": {"num_samples": _rank_in_axis},
    "arange range": {
        "start": constant(integers(1, 3)),
        "end": constant(integers(6, 12)),
        "step": constant(integers(1, 2)),
    },
    "linspace logspace": {"start stop": constant(between(-2, 3)), "num": integers(2, 9)},
    "logspace": {"base": constant(integers(2, 4))},
}
