"""The `bad-args` sweep: one careless mistake at a time, in numbers and in tensors."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from oarlock.check.cases import format_value
from oarlock.check.inputs.storage import limits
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

_WILD = 70_000
_FAR = 2**31 - 1
_SMALL_TENSOR = 1024
_POSITIONS = ("index", "indices", "src_index", "dst_index")
_LABELS = ("label", "labels", "parents", "path_table", "input_nodes", "position_ids", "pivots")
_COUNTS = ("groups", "chunks", "num_or_sections")
_SHARES_OUT = {"boxes_num": "boxes", "rois_num": "fpn_rois", "count": "neighbors"}
_WINDOW = ("kernel_size", "stride", "dilation")
# A large number in one of these is seldom a mistake, and would only make a huge result.
_ENLARGING = re.compile(
    r"(output_)?pad(dings?)?|(output_)?sizes?|(out_)?shape|repeats|repeat_times|scale_factor|[ns]"
)
_MOST_ENLARGED = 8
_SLIDES_A_WINDOW = re.compile(r"(conv|max_pool|avg_pool|lp_pool)\dd")
# Parameters that are worth setting even where the line leaves them as None.
_OPTIONAL_INTEGERS = ("axis", "dim", "stride", "n")
_OPTIONS = ("mode", "reduction", "reduce", "data_format", "interpolation", "norm", "padding_mode")

Mistake = tuple[Any, bool]
"""A wrong value, and whether it is wrong for certain."""


def bad_arguments(original: Original) -> Iterator[Variant]:
    """Takes each argument in turn, so that a bound on the count leaves none out."""
    streams = [
        _everything_zero(original),
        *(_wrong_contents(original, operand) for operand in singled_out(original.structure)),
        *(_wrong_argument(original, parameter) for parameter in original.arguments),
        *(_wrong_shapes(original, operand) for operand in singled_out(original.operands)),
    ]
    for variants in itertools.zip_longest(*streams):
        yield from filter(None, variants)


def _past_every_axis(original: Original) -> int:
    return max((size for each in original.operands for size in each.spec.shape), default=1)


def _everything_zero(original: Original) -> Iterator[Variant]:
    yield Variant(original.with_fields(original.structure, values=(0,)), "all integers are 0")


def _wrong_contents(original: Original, operand: Operand) -> Iterator[Variant]:
    if not operand.spec.size:
        return
    name, parameter = original.case.name, operand.parameter
    is_position = parameter in _POSITIONS or (name, parameter) == ("embedding", "x")
    # No data means that nothing need be looked up, and `take` can wrap or clip.
    is_checked = (
        is_position
        and operand.spec.kind != "b"
        and all(each.spec.size for each in original.operands)
        and original.arguments.get("mode", "raise") == "raise"
        and not any(isinstance(item, slice) for item in _as_tuple(original.arguments[parameter]))
    )
    edge = _past_every_axis(original)
    # A huge size would only exhaust memory, but a huge position costs nothing.
    far = [_FAR, -_FAR] if is_position or parameter in _LABELS else []
    least, greatest = limits(operand.spec.dtype)
    for value in (0, 1, edge, -edge - 1, -1, *far):
        if least <= value <= greatest:
            case = original.with_fields([operand], values=(value,))
            certain = (is_checked and value in far) or _miscounts(original, operand, value)
            yield Variant(case, f"{operand.label} holds {value}", must_raise=certain)
    yield Variant(original.with_fields([operand], values="reversed"), f"{operand.label} reversed")
    case = original.with_fields([operand], dtype="float32", values=(0.5,))
    yield Variant(case, f"{operand.label} holds fractions")


def _miscounts(original: Original, operand: Operand, each: int) -> bool:
    """Whether `operand` shares out the rows of another tensor, and would not add up to them."""
    shared = _SHARES_OUT.get(operand.parameter)
    rows = [other.spec.shape[:1] for other in original.operands if other.parameter == shared]
    return any(count not in ((), (0,), (each * operand.spec.size,)) for count in rows)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _wrong_shapes(original: Original, operand: Operand) -> Iterator[Variant]:
    shape = operand.spec.shape
    shapes = [shape[1:], (2, *shape)]
    for axis, size in enumerate(shape):
        shapes += [with_entry(shape, axis, size + 1), with_entry(shape, axis, 0)]
        shapes += [with_entry(shape, axis, size - 1)] if size > 2 else []
    # Alone, a tensor of another size is rarely a mistake, and `zero-size` covers emptiness.
    for wrong in shapes if len(original.operands) > 1 else shapes[:3]:
        case = original.with_fields([operand], shape=wrong)
        yield Variant(case, f"{operand.label} has shape {list(wrong)}")


def _wrong_argument(original: Original, parameter: str) -> Iterator[Variant]:
    for value, certain in _mistakes(original, parameter, original.arguments[parameter]):
        case = with_argument(original.case, parameter, value)
        yield Variant(case, f"`{parameter}` is {format_value(value)}", must_raise=certain)


def _mistakes(original: Original, parameter: str, value: Any) -> Iterator[Mistake]:
    if type(value) is int or (value is None and parameter in _OPTIONAL_INTEGERS):
        yield from _wrong_integers(original, parameter)
    elif isinstance(value, str) and parameter in _OPTIONS:
        yield "unheard-of", False
    elif isinstance(value, slice):
        yield slice(value.start, value.stop, 0), True
    elif isinstance(value, tuple) and value:
        yield from _wrong_lists(original, parameter, value)


def _wrong_lists(original: Original, parameter: str, items: tuple[Any, ...]) -> Iterator[Mistake]:
    rebuild = type(items)
    yield rebuild(items[:-1]), parameter == "perm"
    yield rebuild((*items, items[-1])), parameter == "perm"
    for index in dict.fromkeys((len(items) - 1, 0)):
        for wrong, certain in _mistakes(original, parameter, items[index]):
            # In a list of sections or sizes, 0 and -1 have meanings of their own.
            certain &= parameter != "num_or_sections"
            yield with_entry(items, index, wrong), certain
    size = original.operands[0].spec.size if original.operands else 0
    if is_integer_list(items) and 0 < size <= _SMALL_TENSOR:
        yield with_entry(items, 0, size + 1), False


def _wrong_integers(original: Original, parameter: str) -> Iterator[Mistake]:
    if parameter in AXIS_PARAMETERS:
        rank = max((len(each.spec.shape) for each in original.operands), default=0)
        is_used = original.arguments.get("training", True) is True
        certain = is_used and bool(rank) and all(each.spec.size for each in original.operands)
        yield from ((rank, False), (_WILD, certain), (-_WILD, certain), (-rank - 1, False))
        return
    is_window = parameter in _WINDOW and bool(_SLIDES_A_WINDOW.match(original.case.name))
    certain = is_window or parameter in _COUNTS
    yield from ((0, certain), (-2, certain), (-1, certain))
    edge, is_transposed = _past_every_axis(original), original.case.name.endswith("d_transpose")
    if _ENLARGING.fullmatch(parameter) or (is_window and is_transposed):
        edge = min(edge, _MOST_ENLARGED)
    yield edge + 1, False
    if parameter in _POSITIONS:
        yield _FAR, original.case.name in ("__getitem__", "__setitem__")
