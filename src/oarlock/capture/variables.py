"""Traces a Python branch or loop as one operation, given the variables that it assigns."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from oarlock import ops
from oarlock.capture.jumps import RESULT
from oarlock.capture.merging import UNSET, Merge, Mismatch, merge
from oarlock.capture.reach import Reach
from oarlock.capture.snapshot import Snapshot
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.ir import control_flow

_MOST_ATTEMPTS = 16


class SideEffectError(UntraceableError):
    """The function changes Python's state in a way that a graph cannot repeat."""


class Variables:
    """Those that `block` assigns, reached through its closure."""

    def __init__(self, block: Any, is_read_later: Mapping[str, bool]) -> None:
        cells = dict(zip(block.__code__.co_freevars, block.__closure__ or (), strict=True))
        # Inside a class, Python has renamed private variables.
        self.cells = {
            name: cells.get(name) or next(cells[each] for each in cells if each.endswith(name))
            for name in is_read_later
        }
        self.is_read_later = is_read_later

    def read(self) -> dict[str, Any]:
        values = dict.fromkeys(self.cells, UNSET)
        for name, cell in self.cells.items():
            with contextlib.suppress(ValueError):
                values[name] = cell.cell_contents
        return values

    def write(self, values: Mapping[str, Any]) -> None:
        for name, cell in self.cells.items():
            cell.cell_contents = value = values.get(name, UNSET)
            if value is UNSET:
                del cell.cell_contents

    @contextlib.contextmanager
    def alone_change(self, blocks: Sequence[Callable[..., Any]]) -> Iterator[None]:
        """Both branches are traced, and a loop's body once, so any other change would be wrong."""
        before, snapshot = self.read(), Snapshot(Reach(blocks), fields=("buffer",))
        yield
        after = self.read()
        self.write(before)
        if not snapshot.holds():
            problem = (
                "a branch or loop on a tensor changes a list, a dict, an attribute or a global"
            )
            raise SideEffectError(blame(problem))
        self.write(after)


def as_flag(value: Any) -> Tensor:
    return ops.cast(value, bool_) if isinstance(value, Tensor) else ops.full((), bool(value), bool_)


def _merged(name: str, first: Any, second: Any) -> Merge:
    try:
        return merge(first, second)
    except Mismatch as mismatch:
        subject = "the result" if name == RESULT else f"`{name}`"
        raise UntraceableError(blame(f"{subject} is {mismatch}")) from None


def choose(flag: Tensor, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    """What `first` gives if `flag` holds, and otherwise what `second` gives."""
    return _chosen(flag, (lambda: {RESULT: first()}, lambda: {RESULT: second()}))[RESULT]


def _chosen(flag: Tensor, paths: tuple[Callable[[], Any], Callable[[], Any]]) -> dict[str, Any]:
    merges: dict[str, Merge] = {}
    same: dict[str, Any] = {}

    def tensors_of(side: int, returned: list[Any]) -> list[Tensor]:
        for name, first in returned[0].items() if side == 0 else ():
            if first is returned[1][name]:
                same[name] = first
            else:
                merges[name] = _merged(name, first, returned[1][name])
        return [tensor for each in merges.values() for tensor in each.tensors(side)]

    results = control_flow.cond(flag, paths, tensors_of)
    return same | {name: each.value(results) for name, each in merges.items()}


def trace_branch(flag: Tensor, blocks: Sequence[Callable[[], Any]], variables: Variables) -> None:
    before = variables.read()

    def path(block: Callable[[], Any]) -> dict[str, Any]:
        variables.write(before)
        with variables.alone_change([block]):
            block()
        return {name: x for name, x in variables.read().items() if variables.is_read_later[name]}

    variables.write(_chosen(flag, (lambda: path(blocks[0]), lambda: path(blocks[1]))))


class _Unsettled(Exception):
    """A variable turns out to change in the loop, so it must be carried as a tensor."""


def trace_loop(
    flag: Tensor,
    turn: Callable[[], Any],
    blocks: Sequence[Callable[..., Any]],
    variables: Variables,
) -> None:
    """`turn` runs the body and gives the next condition."""
    start = variables.read()
    carried: dict[str, Merge] = {}

    def body(*tensors: Tensor) -> tuple[Tensor, list[Tensor]]:
        given = list(tensors)
        before = start | {name: each.value(given) for name, each in carried.items()}
        variables.write(before)
        with variables.alone_change(blocks):
            again = as_flag(turn())
        after, results, is_settled = variables.read(), [], True
        for name, value in after.items():
            is_local = start[name] is UNSET and not variables.is_read_later[name]
            if is_local or (value is before[name] and name not in carried):
                continue
            wanted = _widened(_merged(name, start[name], value), carried.get(name))
            is_settled &= name in carried and _kinds(wanted) == _kinds(carried[name])
            carried[name] = wanted
            results += wanted.tensors(1)
        if not is_settled:
            raise _Unsettled
        return again, results

    for _ in range(_MOST_ATTEMPTS):
        carried = {name: carried[name] for name in start if name in carried}
        with contextlib.suppress(_Unsettled):
            initial = [tensor for each in carried.values() for tensor in each.tensors(0)]
            results = control_flow.while_loop(flag, body, initial)
            variables.write(start | {name: each.value(results) for name, each in carried.items()})
            return
    raise UntraceableError(blame("the variables of a loop on a tensor keep changing their types"))


def _widened(merged: Merge, earlier: Merge | None) -> Merge:
    """A leaf that was carried stays so, even if it comes back to its first value."""
    if earlier is None or earlier.outline != merged.outline:
        return merged
    pairs = zip(merged.types, earlier.types, strict=True)
    return merged._replace(types=[now or was for now, was in pairs])


def _kinds(merged: Merge) -> list[Any]:
    return [merged.outline, *[spec and (spec.dtype, spec.rank) for spec in merged.types]]
