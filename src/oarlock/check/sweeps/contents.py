"""Sweeps that change what tensors hold: `dtypes` and `values`."""

import math
from collections.abc import Iterator

from oarlock.check.cases import DTYPES, DtypeValue
from oarlock.check.inputs.overrides import NEED_FLOATS
from oarlock.check.sweeps.editing import Operand, Original, Variant, singled_out, with_argument

# Paddle has these only in name.
_ALL_DTYPES = [name for name in DTYPES if name not in ("uint16", "uint32", "uint64")]
_PARTNERS = ("float64", "float32", "int64", "complex64")
_RESULT_DTYPES = ("float64", "float32", "float16", "int64", "int32", "int8")

_FOR_INTEGERS = {"some zeros": "zeros", "all zeros": (0,), "extremes": "extremes", "ties": "ties"}
_FOR_FLOATS = {
    "some NaN": "nan",
    "some infinities": "inf",
    "some minus infinities": "-inf",
    "all NaN": (math.nan,),
    "all minus infinity": (-math.inf,),
    **_FOR_INTEGERS,
    "one value throughout": (0.3,),
    "a large mean": "large-mean",
    "large values": "large",
    "very negative values": "very-negative",
}
# Rounding errors in these grow with the length of the sum.
_ACCUMULATING = (
    *("sum", "nansum", "mean", "nanmean", "var", "std", "cumsum", "dot", "vecdot"),
    *("norm", "vector_norm", "dist", "logsumexp", "softmax", "log_softmax"),
)
# Tensors that stand for an argument, of which few values and dtypes are valid.
_SETTINGS = ("p", "q", "size", "scale_factor", "shape", "num", "step")
_LONG = 2**22
_LONG_FOR_FLOAT16 = 2**12


def _alike(original: Original) -> list[Operand]:
    """The data tensors that share the first one's dtype."""
    return [each for each in original.data if each.spec.dtype == original.data[0].spec.dtype]


def _has_setting(operands: list[Operand]) -> bool:
    return any(each.parameter in _SETTINGS and not each.is_structural for each in operands)


def _retyped(original: Original, operands: list[Operand], dtype: str) -> Variant:
    """Values that the line names may not exist in the new dtype, so they go."""
    specs = {
        each.position: each.changed(dtype=dtype, values=None)
        for each in operands
        if each.spec.dtype != dtype
    }
    whose = ", ".join(dict.fromkeys(each.label for each in singled_out(operands)))
    return Variant(original.with_tensors(specs), f"{whose} in {dtype}", _has_setting(operands))


def dtypes(original: Original) -> Iterator[Variant]:
    alike = _alike(original)
    for dtype in _ALL_DTYPES:
        yield _retyped(original, alike, dtype)
    positions = [each for each in original.structure if each.spec.kind == "i"]
    for dtype in ("int32", "int64"):
        yield _retyped(original, positions, dtype)
    for dtype in _PARTNERS if len(alike) == 2 else ():
        yield _retyped(original, alike[1:], dtype)
    if "dtype" in original.arguments:
        for dtype in _RESULT_DTYPES if original.data else _ALL_DTYPES:
            case = with_argument(original.case, "dtype", DtypeValue(dtype))
            yield Variant(case, f"`dtype` is {dtype}")


def values(original: Original) -> Iterator[Variant]:
    data = [operand for operand in original.data if operand.spec.size]
    floats = [operand for operand in data if operand.spec.kind in "fc"]
    groups = [floats[:1], floats] if floats else [data[:1]]
    for group in filter(None, groups):
        whose = group[0].label if len(group) == 1 else "every float tensor"
        for name, recipe in (_FOR_FLOATS if floats else _FOR_INTEGERS).items():
            case = original.with_fields(group, values=recipe)
            yield Variant(case, f"{name} in {whose}", _has_setting(group))
    for operand in singled_out(floats)[1:]:
        for recipe in (*NEED_FLOATS[:2], "zeros"):
            case = original.with_fields([operand], values=recipe)
            yield Variant(case, f"{recipe} in {operand.label} alone", _has_setting([operand]))
    if floats and original.case.name in _ACCUMULATING:
        yield from _long_sums(original, floats)


def _long_sums(original: Original, floats: list[Operand]) -> Iterator[Variant]:
    rank = max(len(floats[0].spec.shape), 1)
    axis = original.arguments.get("axis")
    axis = axis[0] if isinstance(axis, tuple) and axis else axis
    axis = axis % rank if type(axis) is int else rank - 1

    def stretched(length: int) -> tuple[int, ...]:
        return tuple(length if each == axis else 1 for each in range(rank))

    specs = {each.position: each.changed(shape=stretched(_LONG), values=(0.3,)) for each in floats}
    if original.case.name == "dist":  # equal tensors would leave nothing to sum
        specs[floats[-1].position] = floats[-1].changed(shape=stretched(_LONG), values=(0,))
    yield Variant(original.with_tensors(specs), "a long sum of equal terms")
    shape = stretched(_LONG_FOR_FLOAT16)
    case = original.with_fields(floats, shape=shape, dtype="float16", values="large")
    yield Variant(case, "a float16 sum whose squares overflow")
