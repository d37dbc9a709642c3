"""Find calls whose time grows faster than their work, by doubling one size again and again."""

import contextlib
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from oarlock.check.bench.contenders import Contender
from oarlock.check.bench.crew import Crew, Failed
from oarlock.check.bench.results import FORWARD, Growth, Problem, Unscaled
from oarlock.check.bench.workloads import CaseWorkload
from oarlock.check.cases import Case, TensorSpec
from oarlock.check.inputs import InputError

Axis = tuple[int, int]  # a tensor's position in the case, and one of its axes
Point = tuple[float, float]  # work and seconds

# Sorting has about 1.1. Leaving a cache makes one or two doublings steep, but not most of four.
STEEP = 1.6
_SUSPECT = 1.25  # timed again, since noise can feign growth and also hide it
_STEPS, _FEWEST_STEPS = 4, 2
_FEWEST_ELEMENTS, _MOST_ELEMENTS = 256, 1 << 22
# The seconds for a call at which doubling stops, by the number of steps that are known.
_LONG_ENOUGH = (1.0, 1.0, 0.2, 0.2, 0.05)
_MOST_GUESSES = 12
_CANNOT_GROW = Problem("unsupported", "no size of its tensors can be doubled often enough")


class _NoGradient(Exception):
    """The call has no backward pass to time."""


def exponent_of(points: Sequence[Point]) -> float | None:
    """The power of the work that the time follows at the largest sizes, if enough were timed."""
    steps = [
        math.log(after[1] / before[1]) / math.log(after[0] / before[0])
        for before, after in itertools.pairwise(points[-_STEPS - 1 :])
        if after[0] > before[0]
    ]
    if len(steps) < _FEWEST_STEPS:
        return None
    return min(statistics.median_low(steps), statistics.mean(steps))


def resized(case: Case, axes: Sequence[Axis], size: int) -> Case:
    def change(position: int, tensor: TensorSpec) -> TensorSpec:
        shape = tuple(size if (position, at) in axes else n for at, n in enumerate(tensor.shape))
        return tensor if shape == tensor.shape else replace(tensor, shape=shape, strides=None)

    return case.map_tensors(change)


def companions(case: Case, axis: Axis) -> list[tuple[Axis, ...]]:
    """Guesses at the axes that must grow with `axis`, fewest first.

    Growing few keeps the work of a matrix product or of attention in proportion to its elements.
    """
    shapes = [tensor.shape for tensor in case.tensors()]
    size, from_end = shapes[axis[0]][axis[1]], axis[1] - len(shapes[axis[0]])
    equal = [(t, a) for t, shape in enumerate(shapes) for a, n in enumerate(shape) if n == size]
    others = [each for each in equal if each[0] != axis[0]]
    guesses = [
        (axis,),
        (axis, *((t, a) for t, a in others if a == axis[1])),
        (axis, *((t, a) for t, a in others if a - len(shapes[t]) == from_end)),
        *((axis, other) for other in others[:_MOST_GUESSES]),
        (axis, *others),
        (axis, *(each for each in equal if each != axis)),
    ]
    return list(dict.fromkeys(guesses))


@dataclass(frozen=True)
class Prober:
    crew: Crew
    contender: Contender

    def steepest(self, workload: CaseWorkload) -> Iterator[Growth | Unscaled]:
        """For each phase, the worst growth along any axis of the largest tensor."""
        case = workload.case
        groups = {frozenset(group): group for a in _axes(case) if (group := self._group(case, a))}
        for phase in workload.phases:
            found = []
            with contextlib.suppress(_NoGradient):
                for group in groups.values():
                    if growth := self._growth(case, group, phase):
                        found.append(growth)
                        if growth.is_superlinear:
                            break
                if not found:
                    label = self.contender.build.label
                    yield Unscaled(case.line, phase, label, self._obstacle(case, phase))
                    break
                yield max(found, key=lambda growth: growth.exponent)

    def _obstacle(self, case: Case, phase: str) -> Problem:
        """A fault of the line as it was written comes first: a resized one may be invalid."""
        try:
            self._stage(case, phase)
        except Failed as failure:
            return failure.problem
        except InputError as error:
            return Problem("error", str(error))
        return _CANNOT_GROW

    def _group(self, case: Case, axis: Axis) -> tuple[Axis, ...] | None:
        size = case.tensors()[axis[0]].shape[axis[1]]
        for guess in companions(case, axis):
            with contextlib.suppress(Failed, InputError):
                self._stage(resized(case, guess, 2 * size), FORWARD)
                return guess
        return None

    def _growth(self, case: Case, axes: Sequence[Axis], phase: str) -> Growth | None:
        timed: dict[Case, Point] = {}
        for rung in _ladder(case, axes):
            try:
                timed[rung] = _, seconds = self._point(rung, axes, phase)
            except (Failed, InputError) as failure:
                if timed or (isinstance(failure, Failed) and failure.problem.kind != "error"):
                    break
                continue  # too small, as for a window
            if seconds > _LONG_ENOUGH[min(len(timed) - 1, _STEPS)]:
                break
        if (exponent_of(list(timed.values())) or 0) >= _SUSPECT:
            with contextlib.suppress(Failed):  # a burst of other load does not come twice
                for rung in list(timed)[-_STEPS - 1 :]:
                    timed[rung] = min(timed[rung], self._point(rung, axes, phase))
        points = list(timed.values())
        if (exponent := exponent_of(points)) is None:
            return None
        label, grown = self.contender.build.label, list(timed)[-1].line
        return Growth(case.line, phase, label, grown, points, exponent, exponent >= STEEP)

    def _point(self, case: Case, axes: Sequence[Axis], phase: str) -> Point:
        work = float(sum(tensor.size for tensor in case.tensors()) + self._stage(case, phase))
        if len({position for position, _ in axes}) < len(axes):
            work **= 1.5  # a square matrix: factoring it is cubic in its side
        return work, self.crew.ask(self.contender, "time", seconds=0.002)["seconds"]

    def _stage(self, case: Case, phase: str) -> int:
        """Stage the call, and count the elements of its outputs."""
        request = CaseWorkload(case).load()(self.contender.build.framework, phase)
        reply = self.crew.ask(self.contender, "stage", serial=True, **request)
        if reply.get("absent"):
            raise _NoGradient
        elements: int = reply["elements"]
        if elements > 8 * _MOST_ELEMENTS:
            raise InputError("the outputs are too large to go on")
        return elements


def _axes(case: Case) -> list[Axis]:
    """Of the largest tensor. A long axis comes first, since it can shrink until a call is quick."""
    if not (tensors := case.tensors()):
        return []
    largest = max(range(len(tensors)), key=lambda position: tensors[position].size)
    shape = tensors[largest].shape
    return [(largest, at) for at in sorted(range(len(shape)), key=lambda n: -shape[n]) if shape[at]]


def _ladder(case: Case, axes: Sequence[Axis]) -> Iterator[Case]:
    """The case at doubling sizes, from where a call is nearly free."""

    def elements(size: int) -> int:
        return max(tensor.size for tensor in resized(case, axes, size).tensors())

    size = case.tensors()[axes[0][0]].shape[axes[0][1]]
    while size > 1 and elements(size) > _FEWEST_ELEMENTS:
        size //= 2
    while 0 < elements(size) <= _MOST_ELEMENTS:
        yield resized(case, axes, size)
        size *= 2
