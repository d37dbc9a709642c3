"""Python's indices and slices along one axis, as cuts. Sizes and bounds may be symbolic."""

import contextlib
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, UndecidedError, is_size, known_less, minimum
from oarlock.core.errors import blame
from oarlock.core.tracing import OpenSize, UntraceableError, tracer
from oarlock.paddle import _args as args

_LONGEST_STEP = 2**31  # a step that is never taken could be large enough to overflow a stride


def position_of(index: Any, size: Dim, axis: int) -> Dim:
    """An index counted from the front. A graph checks it against a symbolic size when it runs."""
    if type(index) is int and type(size) is int and -size <= index < size:
        return index % size
    with contextlib.suppress(UntraceableError):
        at = args.integer(index, "index")
        if known_less(at, -size) or known_less(size - 1, at):
            wanted = f"lie in [{-size}, {size}) on axis {axis}"
            raise IndexError(blame(f"an index must {wanted}, but got {at}"))
        if is_size(at) or known_less(at, 0):
            return at if is_size(at) else size + at
    position: Dim = args.late_sizes(_position_at_run, (_plain(index), size, axis), 1)[0]
    return position


def _position_at_run(index: Any, size: int, axis: int) -> Any:
    return [position_of(index, size, axis)]


def cut_of(entry: slice, size: Any) -> ops.Cut:
    if entry.start is None and entry.stop is None and entry.step is None:
        return None
    try:
        start, stop, step = entry.indices(size)
    except (TypeError, ValueError, AssertionError):
        if tracer() is not None and (cut := _open_cut(entry, size)):
            return cut
        wanted = "have integer bounds and a step other than 0"
        raise ValueError(blame(f"a slice must {wanted}, but got {entry}")) from None
    count = len(range(start, stop, step))
    return (start, count, step) if count > 1 else (start * count, count, 1)


def _open_cut(entry: slice, size: Dim) -> ops.Cut:
    """The cut for a size, or for bounds, that only a run knows."""
    step = 1 if entry.step is None else args.integer(entry.step, "step")
    if not isinstance(step, int) or abs(step) > _LONGEST_STEP:
        raise UndecidedError(f"a graph cannot slice in steps of {step}")
    if step == 0 or size == 0:
        return (0, 0, 1) if step else None
    with contextlib.suppress(UndecidedError, UntraceableError):
        if step > 0:
            start, stop = _clipped(entry.start, size, 0), _clipped(entry.stop, size, size)
            span = stop - (start if start == 0 or stop == size else minimum(start, stop))
            return start, (span + step - 1) // step, step
        if entry.start is None and entry.stop is None and step == -1:
            return size - 1, size, -1
    bounds = _plain(entry.start), _plain(entry.stop), step
    start, count = args.late_sizes(_span_at_run, (*bounds, size), 2)
    return start, count, step


def _clipped(bound: Any, size: Dim, default: Dim) -> Dim:
    if bound is None:
        return default
    at = args.integer(bound, "bound")
    return minimum(at, size) if at >= 0 else size - minimum(-at, size)


def _span_at_run(start: Any, stop: Any, step: int, size: int) -> Any:
    cut: Any = cut_of(slice(start, stop, step), size)
    return cut[:2]


def _plain(bound: Any) -> Any:
    return bound.dim if isinstance(bound, OpenSize) else bound
