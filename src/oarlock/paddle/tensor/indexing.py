"""`x[index]` and `x[index] = value`.

Integers, slices and new axes come first and give a view. Index tensors and masks then pick from
that view; so, unlike in NumPy, an integer never separates or joins them.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape, shapes_may_equal
from oarlock.core.dtype import INTEGERS, bool_, int64
from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.core.tensor import Tensor, number
from oarlock.core.tracing import OpenSize, tracer
from oarlock.eager import shortcuts
from oarlock.ops.gathers import IndexOutOfRange
from oarlock.ops.rules import broadcast_shapes, replaced, require_broadcast_to, require_indices
from oarlock.paddle import _args as args
from oarlock.paddle._public import member
from oarlock.paddle.tensor.conversion import to_tensor
from oarlock.paddle.tensor.cuts import cut_of, position_of

__all__: list[str] = []

Picks: TypeAlias = dict[int, Tensor]
"""Positions along some axes, by rising axis. They broadcast together."""


@member
def __getitem__(self: Tensor, index: Any) -> Tensor:
    cuts = _plain_cuts(self.spec.shape, index)
    if cuts is not None:
        return ops.select(self, cuts)
    if (rank := _axes_masked(self, index)) > 1:
        shape = self.spec.shape
        self = ops.reshape(self, (index.spec.size, *shape[rank:]))
        index = ops.reshape(index, (index.spec.size,))
    if rank:
        return ops.gather_nd(self, ops.nonzero(index))
    view, picks = _split(self, index)
    return gathered(view, picks) if picks else view


@member
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    ops.require_writable(self)
    value = value if isinstance(value, Tensor) else _as_value(value, self)
    operands = shortcuts.call(_operands_of_write, (self, index, value), {})
    (ops.write if len(operands) == 2 else ops.write_rows)(*operands)


def _operands_of_write(x: Tensor, index: Any, value: Tensor) -> tuple[Tensor, ...]:
    """Those of `write`, or of `write_rows`. This part only reads, so it can be replayed."""
    spec = x.spec
    if value.spec.rank == 0 and 0 < _axes_masked(x, index) == spec.rank:
        return x, ops.where(index, ops.stored(value, spec.dtype, spec.device), x)
    cuts = _plain_cuts(spec.shape, index)
    view, picks = _split(x, index) if cuts is None else (ops.select(x, cuts), {})
    if not picks:
        return view, fitted(value, view.spec.shape)
    if value.spec.is_number or (value.spec.dtype, value.spec.device) != (spec.dtype, spec.device):
        value = ops.stored(value, spec.dtype, spec.device)
    leading, rows, updates = _as_updates(view, picks, value)
    return leading, ops.copy(rows), updates  # a replay hands out no constant, such as a list's


@member
def __iter__(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, range(self.__len__()))


def _plain_cuts(shape: Any, index: Any) -> tuple[ops.Cut, ...] | None:
    """The cuts of an index made of valid integers and slices alone. Most indices are."""
    entries = index if type(index) is tuple else (index,)
    if len(entries) > len(shape):
        return None
    cuts: list[ops.Cut] = [None] * len(shape)
    for axis, entry in enumerate(entries):
        size = shape[axis]
        if type(entry) is Tensor and not entry.spec.rank and tracer() is None:
            entry = entry.item()
        if type(entry) is int and type(size) is int and -size <= entry < size:
            cuts[axis] = entry % size
        elif type(entry) is slice:
            cuts[axis] = cut_of(entry, size)
        else:
            return None
    return tuple(cuts)


def _split(x: Tensor, index: Any) -> tuple[Tensor, Picks]:
    """The view that the basic entries of `index` give, and what the others pick from it."""
    sizes = args.sizes_of(x)
    cuts: list[ops.Cut] = []
    shape: list[Dim] = []  # of the view, with its new axes
    picks: Picks = {}
    for entry in _entries(index, len(sizes)):
        axis = len(cuts)
        if entry is None or isinstance(entry, bool):
            if entry is not None:
                picks[len(shape)] = ops.full((int(entry),), 0, int64, x.spec.device)
            shape.append(1)
        elif isinstance(entry, int | OpenSize) or (
            isinstance(entry, Tensor) and not entry.spec.rank
        ):
            cuts.append(position_of(entry, sizes[axis], axis))
        elif isinstance(entry, slice):
            cuts.append(cut := cut_of(entry, sizes[axis]))
            shape.append(cut[1] if isinstance(cut, tuple) else sizes[axis])
        else:
            for positions in positions_of(entry, sizes[axis:]):
                picks[len(shape)] = ops.transfer(positions, x.spec.device)
                shape.append(sizes[len(cuts)])
                cuts.append(None)
    view = x if picks and not any(cut is not None for cut in cuts) else ops.select(x, tuple(cuts))
    return view if view.spec.rank == len(shape) else ops.reshape(view, tuple(shape)), picks


def _entries(index: Any, rank: int) -> list[Any]:
    """The entries of an index, with whole slices for the axes that it passes over."""
    entries = [_parsed(entry) for entry in (index if isinstance(index, tuple) else (index,))]
    gaps = [position for position, entry in enumerate(entries) if entry is ...]
    if len(gaps) > 1:
        raise ValueError(blame(f"an index may have one ellipsis, but got {len(gaps)}"))
    used = sum(map(_axes_used, entries))
    if used > rank:
        raise IndexError(blame(f"an index may address {rank} axes, but got one for {used}"))
    gap = gaps[0] if gaps else len(entries)
    entries[gap : gap + 1] = [slice(None)] * (rank - used)
    return entries


def _parsed(entry: Any) -> Any:
    """An int, a bool, a slice, None, an ellipsis, or an integer or bool tensor with axes."""
    if entry is None or entry is ... or isinstance(entry, bool | slice | OpenSize):
        return entry
    if isinstance(entry, int):
        return int(entry)
    if isinstance(entry, list | tuple | range):
        values = np.array(entry)
        entry = values if values.size else values.astype(np.int64)
    if isinstance(entry, np.ndarray | np.generic):
        entry = to_tensor(entry, int64 if entry.dtype.kind in "iu" else None, CPU)
    if not isinstance(entry, Tensor) or entry.spec.dtype not in (bool_, *INTEGERS):
        wanted = "an integer, a slice, None, an ellipsis, or integers or bools in a list or tensor"
        got = entry.spec if isinstance(entry, Tensor) else type(entry).__name__
        raise ValueError(blame(f"an index must be {wanted}, but got {got}"))
    is_late = tracer() is not None and entry.spec.dtype is not bool_
    return entry if entry.spec.rank or is_late else entry.item()


def _axes_used(entry: Any) -> int:
    if isinstance(entry, Tensor) and entry.spec.dtype is bool_:
        return entry.spec.rank
    return 0 if entry is None or entry is ... or isinstance(entry, bool) else 1


def positions_of(entry: Tensor, sizes: tuple[int, ...]) -> list[Tensor]:
    if entry.spec.dtype is not bool_:
        require_indices(entry.spec, "index")
        return [entry]
    covered = sizes[: entry.spec.rank]
    if entry.spec.shape != covered:
        problem = f"a mask must have shape {list(covered)}, but got {list(entry.spec.shape)}"
        if not shapes_may_equal(entry.spec.shape, covered):
            raise IndexOutOfRange(blame(problem))
        for own, wanted in zip(entry.spec.shape, covered, strict=True):
            args.require_equal(own, wanted, problem)
    return columns(ops.nonzero(entry))


def columns(rows: Tensor) -> list[Tensor]:
    return [ops.select(rows, (None, axis)) for axis in range(args.sizes_of(rows)[1])]


def _axes_masked(x: Tensor, index: Any) -> int:
    """How many leading axes of `x` the index covers, if it is one mask that fits them."""
    if not isinstance(index, Tensor) or index.spec.dtype is not bool_:
        return 0
    mask, spec = index.spec, x.spec
    return mask.rank if (mask.shape, mask.device) == (spec.shape[: mask.rank], spec.device) else 0


def _as_rows(x: Tensor, picks: Picks) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """`x` with the picked axes first, an index for `gather_nd`, and the order of the result.

    The picked axes give way, in place if they are neighbours, to the shape of the positions.
    """
    axes = list(picks)
    shape = broadcast_shapes(*[positions.spec.shape for positions in picks.values()])
    parts = [ops.reshape(ops.broadcast_to(each, shape), (*shape, 1)) for each in picks.values()]
    rows = ops.concat([ops.cast(p, int64) for p in parts], len(shape)) if axes[1:] else parts[0]
    ahead = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    picked, rest = range(len(shape)), range(len(shape), len(shape) + x.spec.rank - len(axes))
    leading = x if axes[-1] < len(axes) else ops.transpose(x, _picked_first(x, picks))
    return leading, rows, (*rest[:ahead], *picked, *rest[ahead:])


def gathered(x: Tensor, picks: Picks) -> Tensor:
    """A copy of the elements of `x` at `picks`."""
    (axis, index), *others = picks.items()
    if axis and not others and index.spec.rank == 1 and x.spec.size != 0:  # one pass, not two
        shape = replaced(x.spec.shape, axis, index.spec.size)
        index = ops.from_the_end(index, x.spec.shape[axis])
        column = ops.reshape(index, (index.spec.size, *[1] * (x.spec.rank - 1 - axis)))
        return ops.take_along(x, ops.broadcast_to(column, shape), axis)
    leading, rows, order = _as_rows(x, picks)
    result = ops.gather_nd(leading, rows)
    return result if list(order) == sorted(order) else ops.copy(ops.transpose(result, order))


def scattered(x: Tensor, picks: Picks, value: Tensor, adds: bool) -> Tensor:
    """A copy of `x` with `value` put at, or added to, the elements at `picks`."""
    result = ops.scatter_nd(*_as_updates(x, picks, value), adds)
    return ops.contiguous(_undone(result, _picked_first(x, picks)))


def _as_updates(x: Tensor, picks: Picks, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The operands of `scatter_nd`, of which the first is a view of `x`."""
    leading, rows, order = _as_rows(x, picks)
    picked = rows.spec.shape[:-1] + leading.spec.shape[len(picks) :]
    shape = tuple(picked[axis] for axis in order)
    return leading, rows, _undone(ops.broadcast_to(fitted(value, shape), shape), order)


def _undone(x: Tensor, order: tuple[int, ...]) -> Tensor:
    inverse = tuple(map(order.index, range(len(order))))
    return x if inverse == tuple(range(len(order))) else ops.transpose(x, inverse)


def _picked_first(x: Tensor, picks: Picks) -> tuple[int, ...]:
    return *picks, *[axis for axis in range(x.spec.rank) if axis not in picks]


def _as_value(value: Any, x: Tensor) -> Tensor:
    if isinstance(value, np.ndarray | list | tuple):
        return to_tensor(value, x.spec.dtype, x.spec.device)
    return number(args.number(value, "value", ValueError))


def fitted(value: Tensor, shape: Shape) -> Tensor:
    """`value` without the leading axes of size 1 that would keep it from broadcasting."""
    extra = value.spec.rank - len(shape)
    if extra > 0 and value.spec.shape[:extra] == (1,) * extra:
        value = ops.reshape(value, value.spec.shape[extra:])
    require_broadcast_to(value.spec, shape, "value")
    return value
