"""Reading and replacing rectangular parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.paddle import _args as args
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import Integers, constant, integers, integers_or_tensors
from oarlock.paddle._translation.table import row, rows
from oarlock.paddle.tensor.cuts import cut_of, position_of
from oarlock.paddle.tensor.indexing import fitted

_FAR = 2**31 - 1  # stands for a bound that was left out

rows(
    crop=lambda x, shape, offsets: T.crop(
        x, integers_or_tensors(shape), integers_or_tensors(offsets) or None
    ),
    index_select_strided=lambda x, *, index, axis: ops.select(
        x, _cuts(x, [axis], [index], [None], [1], [axis])
    ),
)


def _bounds(given: Integers) -> list[Any]:
    """Integers, or for those that only a run knows, 0-D tensors."""
    found: list[Any] = []
    for x in [given] if isinstance(given, Tensor) else given or ():
        try:
            found += integers(x)
        except UntraceableError:
            found += list(ops.reshape(x, (x.spec.size,)))
    return found


def _cuts(
    x: Tensor,
    axes: Sequence[int],
    starts: Sequence[Any],
    ends: Sequence[Any],
    steps: Sequence[Any],
    dropped: Sequence[int],
) -> tuple[ops.Cut, ...]:
    shape = x.spec.shape
    cuts: list[ops.Cut] = [None] * len(shape)
    for given, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = args.axis_of(x, given)
        if given in dropped:
            cuts[axis] = position_of(start, shape[axis], axis)
            continue
        falls = type(step) is int and step < 0
        if type(start) is int and (start >= _FAR if falls else start == 0):
            start = None
        # Before Paddle 3.1, a falling slice that runs to the front ends at -1.
        if type(end) is int and (end <= -_FAR or end == -1 if falls else end >= _FAR):
            end = None
        is_single = type(step) is int and step == 1
        cuts[axis] = cut_of(slice(start, end, None if is_single else step), shape[axis])
    return tuple(cuts)


@row("slice")
def _slice(
    x: Tensor, starts: Integers, ends: Integers, *, axes: list[int], decrease_axis: Any = ()
) -> Tensor:
    if isinstance(x, list):
        raise TypeError("a list of tensors is sliced by `slice_array`")
    steps = [1] * len(axes)
    return ops.select(x, _cuts(x, axes, _bounds(starts), _bounds(ends), steps, decrease_axis))


@row("strided_slice")
def _strided_slice(
    x: Tensor, starts: Integers, ends: Integers, steps: Integers, *, axes: list[int]
) -> Tensor:
    return ops.select(x, _cuts(x, axes, _bounds(starts), _bounds(ends), _bounds(steps), ()))


@row("set_value_with_tensor")
def _set_slice(
    x: Tensor,
    value: Tensor,
    starts: Integers,
    ends: Integers,
    steps: Integers,
    *,
    axes: list[int],
    decrease_axes: Any = (),
    none_axes: Any = (),
) -> Tensor:
    cuts = _cuts(x, axes, _bounds(starts), _bounds(ends), _bounds(steps), decrease_axes)
    part = ops.select(x, cuts).spec.shape
    indexed = list(part)  # the shape with the new axes that the index had
    for count, axis in enumerate(none_axes):
        indexed.insert(axis + count - sum(each < axis for each in decrease_axes), 1)
    spread = ops.broadcast_to(fitted(value, tuple(indexed)), tuple(indexed))
    return ops.set_slice(x, ops.reshape(ops.cast(spread, x.spec.dtype), part), cuts)


@row("set_value")
def _set_values(
    x: Tensor,
    starts: Integers,
    ends: Integers,
    steps: Integers,
    *,
    axes: list[int],
    shape: list[int],
    values: list[Any],
    decrease_axes: Any = (),
    none_axes: Any = (),
) -> Tensor:
    value = constant(np.reshape(values, shape), x.spec.dtype)
    layout = {"axes": axes, "decrease_axes": decrease_axes, "none_axes": none_axes}
    return _set_slice(x, value, starts, ends, steps, **layout)
