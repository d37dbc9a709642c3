"""The state that decides what a call does, and the plans made under it.

An op's entry is one lookup: `mode()[Add, x.spec, y.spec](x, y)`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor

Plan: TypeAlias = Callable[..., Any]
Planner: TypeAlias = Callable[["Mode", Op, tuple[Spec, ...]], Plan]

MAX_PLANS = 8192


class Mode(dict[tuple[Any, ...], Callable[..., Tensor]]):
    """A table from signatures, `(op class, *specs, *attributes)`, to plans."""

    planner: Planner

    def __init__(self, records: bool) -> None:
        self.records = records
        self._opposite: Mode | None = None

    def __missing__(self, signature: tuple[Any, ...]) -> Plan:
        kind = signature[0]
        split = len(signature) - len(kind.fields)
        plan = self.planner(self, kind(*signature[split:]), signature[1:split])
        if len(self) >= MAX_PLANS:
            for oldest in list(self)[: MAX_PLANS // 2]:
                self.pop(oldest, None)
        self[signature] = plan
        return plan

    def recording(self, records: bool) -> "Mode":
        """This mode with gradients on or off. The pair is kept, and so are its plans."""
        if records == self.records:
            return self
        if self._opposite is None:
            opposite = Mode(records)
            opposite.planner, opposite._opposite = self.planner, self
            self._opposite = opposite
        return self._opposite


ROOT = Mode(records=True)
"""The mode that every thread starts in. Importing `oarlock.eager` gives it its planner."""

current_mode = ContextVar("oarlock_mode", default=ROOT)
mode: Callable[[], Mode] = current_mode.get


@contextmanager
def using(chosen: Mode) -> Iterator[None]:
    token = current_mode.set(chosen)
    try:
        yield
    finally:
        current_mode.reset(token)


def run(op: Op, *operands: Tensor) -> Any:
    """Call any op. An op's own entry does the same in a third of the time."""
    return mode()[op.signature(*[operand.spec for operand in operands])](*operands)
