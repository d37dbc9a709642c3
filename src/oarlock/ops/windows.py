"""The geometry of a sliding window, which convolution and pooling share."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from oarlock import loops
from oarlock.core.dim import Dim, Shape, known_less, minimum
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.loops import Axes, Axis, Expr, Index

__all__ = ["Window"]

_MAX_SETTING = 2**31


class Window(NamedTuple):
    """A window's movement along one spatial axis, with `before` and `after` places of padding."""

    size: int
    stride: int = 1
    before: int = 0
    after: int = 0
    dilation: int = 1
    ceil_mode: bool = False
    """Whether a last, partial step counts."""

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def steps(self, extent: Dim) -> Dim:
        room = extent + self.before + self.after - self.span
        return (room + (self.stride - 1) * self.ceil_mode) // self.stride + 1


Windows = tuple[Window, ...]


def output_extents(x: Spec, windows: Windows) -> Shape:
    """The spatial shape that `windows` make of a [batch, channels, *spatial] operand."""
    if x.rank != len(windows) + 2:
        raise ValueError(blame(f"`x` must have {len(windows) + 2} axes, but got {list(x.shape)}"))
    return _checked_steps(windows, x.shape[2:])


@functools.lru_cache(maxsize=1024)  # passes ask again and again, and symbolic sizes are slow
def _checked_steps(windows: Windows, extents: Shape) -> Shape:
    for window, extent in zip(windows, extents, strict=True):
        for name, least in {"size": 1, "stride": 1, "dilation": 1, "before": 0, "after": 0}.items():
            got = getattr(window, name)
            if known_less(got, least) or known_less(_MAX_SETTING - 1, got):
                argument = {"size": "kernel_size", "before": "padding", "after": "padding"}
                wanted = f"lie in [{least}, 2**31)"
                raise ValueError(
                    blame(f"`{argument.get(name, name)}` must {wanted}, but got {got}")
                )
        if extent != 0 and known_less(window.steps(extent), 1):
            span = f"a span of {window.span} on a size of {extent}"
            raise ValueError(blame(f"the window must fit in the padded input, but got {span}"))
    return steps_over(windows, extents)


def tap_axes(windows: Windows) -> Axes:
    return tuple([Axis(window.size, short=True) for window in windows])


def under_taps(
    windows: Windows, steps: Sequence[Axis], taps: Axes, extents: Shape
) -> tuple[list[Index], Expr | None]:
    """The input position under each tap, and the guard that keeps it off the padding."""
    places, guards = [], []
    for window, step, tap, extent in zip(windows, steps, taps, extents, strict=True):
        places.append(step * window.stride + tap * window.dilation - window.before)
        if window.before or window.after or window.ceil_mode:
            guards.append(loops.within(places[-1], extent))
    return places, loops.all_of(guards)


def trailing(indices: Sequence[int | slice]) -> Any:
    """The NumPy index that applies `indices` to the last axes."""
    return ..., *indices


def padded(x: Array, windows: Windows, fill: float) -> Array:
    """`x` with its padding, and enough more after it for a partial step."""
    margins = [(window.before, window.after + window.stride + window.span) for window in windows]
    return np.pad(x, [(0, 0), (0, 0), *margins], constant_values=fill)


def unpadded(x: Array, windows: Windows, extents: Sequence[int]) -> Array:
    pairs = zip(windows, extents, strict=True)
    kept = [slice(window.before, window.before + extent) for window, extent in pairs]
    return np.asarray(x[trailing(kept)])


def tap_views(
    x: Array, windows: Windows, steps: Sequence[Dim]
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each tap's position in the window, with the elements of padded `x` that it passes over."""
    for tap in itertools.product(*[range(window.size) for window in windows]):
        slices = [
            slice(at * window.dilation, at * window.dilation + count * window.stride, window.stride)
            for at, window, count in zip(tap, windows, steps, strict=True)
        ]
        yield tap, x[trailing(slices)]


def steps_over(windows: Windows, extents: Sequence[Dim]) -> Shape:
    pairs = zip(windows, extents, strict=True)
    # On an empty axis, the formula may give fewer than no steps.
    return tuple(
        [w.steps(n) * (minimum(n, 1) if known_less(w.steps(0), 0) else 1) for w, n in pairs]
    )


class Phase(NamedTuple):
    """Along one axis, the input places `first + stride * i`, which all meet the same taps."""

    first: int
    places: int
    taps: range
    shifts: range
    """Place i meets each of the taps at step `i + shift`."""


def phases_of(windows: Windows, extents: Shape) -> list[list[Phase]]:
    """The inverse of `under_taps`, for each axis, in a form that needs no division."""
    return [
        [_phase(window, first, extent) for first in range(min(window.stride, extent))]
        for window, extent in zip(windows, cast(tuple[int, ...], extents), strict=True)
    ]


def over_phases(
    windows: Windows, phases: Sequence[Phase], counts: Shape
) -> tuple[list[Index], list[Index], list[Index], list[Axis], Expr | None]:
    """For one phase of each axis: its places, the steps and taps that meet them, the loops over
    those meetings, and the guard that keeps the steps below `counts`."""
    places, steps, taps, turns, guards = [], [], [], [], []
    for window, phase, count in zip(windows, phases, counts, strict=True):
        place, turn = Axis(phase.places), Axis(len(phase.taps), short=True)
        places.append(place * window.stride + phase.first)
        steps.append(place + turn * phase.shifts.step + phase.shifts.start)
        taps.append(turn * phase.taps.step + phase.taps.start)
        turns.append(turn)
        guards.append(loops.within(steps[-1], count))
    return places, steps, taps, turns, loops.all_of(guards)


def _phase(window: Window, first: int, extent: int) -> Phase:
    stride, dilation, origin = window.stride, window.dilation, first + window.before
    period = stride // math.gcd(stride, dilation)
    meets = (tap for tap in range(window.size) if (origin - tap * dilation) % stride == 0)
    taps = range(next(meets, window.size), window.size, period)
    shift, fall = (origin - taps.start * dilation) // stride, period * dilation // stride
    shifts = range(shift, shift - len(taps) * fall, -fall)
    return Phase(first, len(range(first, extent, stride)), taps, shifts)
