"""Shape and dtype rules that several families share."""

from collections.abc import Sequence

from oarlock.core import dim
from oarlock.core.dim import Shape, shapes_may_equal
from oarlock.core.dtype import (
    FLOAT8S,
    DType,
    Kind,
    complex64,
    complex128,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from oarlock.core.errors import blame
from oarlock.core.spec import Spec


def broadcast_shapes(*shapes: Shape, error: type[Exception] = ValueError) -> Shape:
    rank = max(map(len, shapes))
    common: list[dim.Dim] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            joined = dim.broadcast(common[axis], size)
            if joined is None:
                listed = " and ".join(str(list(each)) for each in shapes)
                raise error(blame(f"the shapes must broadcast together, but got {listed}"))
            common[axis] = joined
    return tuple(common)


def require_broadcast_to(spec: Spec, shape: Shape, name: str) -> None:
    pairs = zip(reversed(spec.shape), reversed(shape), strict=False)
    if spec.rank > len(shape) or not all(a == 1 or dim.may_equal(a, b) for a, b in pairs):
        got = list(spec.shape)
        raise ValueError(blame(f"`{name}` must broadcast to shape {list(shape)}, but got {got}"))


def require_shape(spec: Spec, shape: Shape, name: str) -> None:
    if not shapes_may_equal(spec.shape, shape):
        got = list(spec.shape)
        raise ValueError(blame(f"`{name}` must have shape {list(shape)}, but got {got}"))


def require_rank(spec: Spec, least: int, name: str) -> None:
    if spec.rank < least:
        got = list(spec.shape)
        raise ValueError(blame(f"`{name}` must have at least {least} axes, but got shape {got}"))


def require_axes(axes: Sequence[int], spec: Spec) -> None:
    if len(set(axes)) != len(axes) or not all(0 <= axis < spec.rank for axis in axes):
        wanted = f"distinct axes of shape {list(spec.shape)}"
        raise ValueError(blame(f"`axis` must name {wanted}, but got {list(axes)}"))


def require_dtype(spec: Spec, dtype: DType, name: str) -> None:
    if spec.dtype is not dtype and not spec.is_number:
        raise ValueError(blame(f"`{name}` must be {dtype.label}, but got {spec.dtype.label}"))


def require_indices(spec: Spec, name: str) -> None:
    if spec.dtype not in (int32, int64):
        raise ValueError(blame(f"`{name}` must be int32 or int64, but got {spec.dtype.label}"))


def replaced(values: Sequence[object], axis: int, value: object) -> tuple:  # type: ignore[type-arg]
    return (*values[:axis], value, *values[axis + 1 :])


def promote(specs: Sequence[Spec]) -> DType:
    """Paddle's common dtype of some operands."""
    tensors = [spec for spec in specs if not spec.is_number]
    leader = tensors[0] if tensors else specs[0]
    dtype, has_axes = leader.dtype, leader.rank > 0
    for spec in tensors[1:]:
        dtype = _promote_tensors(dtype, has_axes, spec.dtype, spec.rank > 0)
        has_axes = has_axes or spec.rank > 0
    for spec in specs:
        if spec.is_number and spec.dtype.kind > dtype.kind:
            wide_complex = complex128 if dtype is float64 else complex64
            by_kind = {Kind.INTEGER: int64, Kind.FLOAT: float32, Kind.COMPLEX: wide_complex}
            dtype = by_kind[spec.dtype.kind]
    return dtype


def _promote_tensors(a: DType, a_has_axes: bool, b: DType, b_has_axes: bool) -> DType:
    if a is b:
        return a
    if a.kind is b.kind and a_has_axes != b_has_axes:
        return a if a_has_axes else b  # a 0-D tensor yields within its kind
    if a.is_complex or b.is_complex:
        return complex128 if {a, b} & {float64, complex128} else complex64
    if a_has_axes and b_has_axes and not (a.is_float and b.is_float):
        wanted = "both be floats, or one be complex or 0-D, when their dtypes differ"
        raise TypeError(blame(f"the operands must {wanted}, but got {a.label} and {b.label}"))
    if a.kind is not b.kind:
        return a if a.kind > b.kind else b
    if {a, b} == {uint8, int8}:
        return int16
    if a.itemsize == b.itemsize or a in FLOAT8S or b in FLOAT8S:
        return float64 if float64 in (a, b) else float32
    return a if a.itemsize > b.itemsize else b
