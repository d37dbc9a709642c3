"""Index tensors: within the indexed axis, and distinct where repeats would race."""

import math

import numpy as np
import numpy.typing as npt

from oarlock.check.inputs.recipes import below, distinct_below, integers, ordinary, whole
from oarlock.check.inputs.slots import Recipe, Rules, Slot
from oarlock.check.inputs.storage import Array


def _length(slot: Slot, parameter: str = "axis") -> int:
    """The size of the axis that `parameter` names. A 0-D tensor counts as one element."""
    return int((slot.subject.shape or (1,))[slot.number(parameter, 0)])


def _along(parameter: str = "axis") -> Recipe:
    return lambda slot: below(slot, _length(slot, parameter))


def _distinct_along(slot: Slot, parameter: str = "axis") -> Array:
    return distinct_below(slot, _length(slot, parameter), slot.shape, slot.number(parameter, 0))


def _takes_axis_first(slot: Slot) -> bool:
    """`gather` and `scatter` also take torch's order, (input, dim, index)."""
    return type(slot.arguments["index"]) is int


def _gather_axis(slot: Slot) -> Array:
    return below(
        slot, _length(slot, "index") if _takes_axis_first(slot) else len(slot.subject.shape)
    )


def _scatter_index(slot: Slot) -> Array:
    if slot.arguments["overwrite"]:
        return distinct_below(slot, _length(slot), (slot.size,))
    return below(slot, _length(slot))


def _scatter_updates(slot: Slot) -> Array:
    return _distinct_along(slot, "index") if _takes_axis_first(slot) else ordinary(slot)


def _put_index(slot: Slot) -> npt.ArrayLike:
    return _distinct_along(slot) if slot.arguments["reduce"] == "assign" else _along()(slot)


def _coordinates(slot: Slot) -> Array:
    sizes = slot.numbers("shape") or slot.shape_of("x")
    return slot.rng.integers(0, sizes[: slot.shape[-1]], slot.shape)


def _flat_index(slot: Slot) -> Array:
    reach = slot.subject.size * (1 if slot.arguments["mode"] == "raise" else 2)
    return whole(slot, -reach, reach - 1)


def _unpool_indices(slot: Slot) -> Array:
    rank = len(slot.shape) - 2

    def per_axis(parameter: str) -> Array:
        return np.resize(slot.numbers(parameter) or slot.numbers("kernel_size"), rank)

    grown = (np.array(slot.shape[2:]) - 1) * per_axis("stride") + per_axis("kernel_size")
    sizes = slot.numbers("output_size")[-rank:] or grown - 2 * per_axis("padding")
    planes = (math.prod(slot.shape[:2]), math.prod(slot.shape[2:]))
    return distinct_below(slot, int(math.prod(sizes)), planes)


def _scatter_mask(slot: Slot) -> Array:
    """No more true entries, once broadcast, than there are values."""
    copies = math.prod(np.broadcast_shapes(slot.shape, slot.shape_of("x"))) // slot.size
    mask = below(slot, 2)
    mask[np.cumsum(mask) * copies > slot.arguments["value"].size] = 0
    return mask


def _class_below(parameter: str) -> Recipe:
    return lambda slot: below(slot, count if (count := slot.number(parameter)) > 0 else 5)


def _repeats(slot: Slot) -> Array:
    total = slot.number("output_size", -1)
    if total < 0:
        return whole(slot, 1, 3)
    return slot.rng.multinomial(total, np.full(slot.size, 1 / slot.size))


def _pivots(factors: str) -> Recipe:
    """LAPACK's row swaps, counted from 1: each row trades places with itself or a later one."""

    def recipe(slot: Slot) -> Array:
        first = np.arange(slot.shape[-1])
        return 1 + slot.rng.integers(first, slot.shape_of(factors)[-2], slot.shape)

    return recipe


RULES: Rules = {
    "index_select index_add": {"index": _along()},
    "gather": {"index": _along(), "axis": _gather_axis},
    "index_fill": {"index": lambda slot: distinct_below(slot, _length(slot), (slot.size,))},
    "scatter": {"index": _scatter_index, "updates": _scatter_updates},
    "scatter_add scatter_reduce": {"index": _along("dim")},
    "take_along_axis take_along_dim": {"indices": _along()},
    "put_along_axis": {"indices": _put_index},
    "gather_nd scatter_nd scatter_nd_add": {"index": _coordinates},
    "take": {"index": _flat_index},
    "index_sample": {"index": lambda slot: below(slot, slot.shape_of("x")[1])},
    "multiplex": {"index": lambda slot: below(slot, len(slot.arguments["inputs"]))},
    "embedding": {"x": lambda slot: below(slot, slot.shape_of("weight")[0])},
    "max_unpool1d max_unpool2d max_unpool3d": {"indices": _unpool_indices},
    "masked_scatter": {"mask": _scatter_mask},
    "gather_tree": {"ids": integers(0, 20), "parents": lambda slot: below(slot, slot.shape[2])},
    "one_hot": {"x": _class_below("num_classes"), "num_classes": integers(3, 8)},
    "class_center_sample": {"label": _class_below("num_classes")},
    "shard_index": {"input": _class_below("index_num")},
    "lu_unpack": {"y": _pivots("x")},
    "lu_solve": {"pivots": _pivots("lu")},
    "bincount": {"x minlength": integers(0, 9)},
    "sequence_mask": {"x": integers(0, 9), "maxlen": integers(4, 10)},
    "repeat_interleave": {"repeats": _repeats},
}
