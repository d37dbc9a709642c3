"""Tensors inside `x[...]`: each within the axis that it lands on, and masks that fit."""

import math
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.check.cases import ListValue, leaves
from oarlock.check.inputs.recipes import below, distinct_below, whole
from oarlock.check.inputs.slots import Rules, Slot
from oarlock.check.inputs.storage import Array


class _Placed(NamedTuple):
    """One item of a subscript, and the sizes of the axes that it consumes."""

    item: Any
    sizes: tuple[int, ...]


def _is_mask(item: Any) -> bool:
    return isinstance(item, Slot) and item.kind == "b"


def _is_positions(item: Any) -> bool:
    return isinstance(item, Slot) and item.kind != "b" and bool(item.shape)


def _axes_consumed(item: Any) -> int:
    if item is None or item is Ellipsis or isinstance(item, bool):
        return 0
    return len(item.shape) if _is_mask(item) else 1


def _layout(slot: Slot) -> list[_Placed]:
    index = slot.arguments[slot.parameter]
    is_many = type(index) is tuple or slot.parameter == "indices"
    items = list(index) if is_many else [index]
    if not any(item is Ellipsis for item in items):
        items.append(Ellipsis)
    sizes = slot.shape_of("x")
    spare = len(sizes) - sum(map(_axes_consumed, items))
    layout = []
    for item in items:
        count = spare if item is Ellipsis else _axes_consumed(item)
        layout.append(_Placed(item, sizes[:count]))
        sizes = sizes[count:]
    return layout


def _subscript(slot: Slot) -> npt.ArrayLike:
    layout = _layout(slot)
    position = next(i for i, (item, _) in enumerate(layout) if slot in leaves(item))
    if slot.kind == "b":
        return slot.rng.permutation(slot.size) < _true_count(slot, layout, position)
    item, (size,) = layout[position]
    if isinstance(item, slice):
        if slot is item.step:
            return whole(slot, 1, 2)
        return below(slot, size // 2 + 1) if slot is item.start else size
    if "value" in slot.arguments and not slot.arguments.get("accumulate"):
        return _written_once(slot, layout, size)
    return whole(slot, -size, size - 1)


def _written_once(slot: Slot, layout: list[_Placed], size: int) -> Array:
    """Positions that, with those of the other index tensors, name no element twice."""
    partners = [each for each in layout if _is_positions(each.item)]
    if len(partners) < 2 or any(each.item.shape != slot.shape for each in partners):
        return distinct_below(slot, size, (slot.size,))
    sizes = [each.sizes[0] for each in partners]
    flat = distinct_below(partners[0].item.twin(), math.prod(sizes), (slot.size,))
    return np.unravel_index(flat, sizes)[[each.item for each in partners].index(slot)]


def _true_count(slot: Slot, layout: list[_Placed], position: int) -> int:
    """As many as the other indices, or else the assigned values, call for."""
    items = [each.item for each in layout]
    wanted = [item.shape[-1] for item in items if _is_positions(item)]
    wanted += [len(item) for item in items if isinstance(item, ListValue)]
    if isinstance(value := slot.arguments.get("value"), Slot):
        kept = [each for each in layout[position + 1 :] if isinstance(each.item, slice | type(...))]
        trailing = sum(len(each.sizes) for each in kept) + items[position + 1 :].count(None)
        wanted += value.shape[: max(len(value.shape) - trailing, 0)][-1:]
    half = (min(item.size for item in items if _is_mask(item)) + 1) // 2
    return int(next((count for count in wanted if count != 1), half))


RULES: Rules = {
    "__getitem__ __setitem__": {"index": _subscript},
    "index_put": {"indices": _subscript},
}
