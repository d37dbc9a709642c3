"""The state that decides what a call does, and the plans made under it.

An op's entry is one lookup: `mode()[Add, x.spec, y.spec](x, y)`.
"""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias

from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, spec_of

Plan: TypeAlias = Callable[..., Any]
Planner: TypeAlias = Callable[["Mode", Op, tuple[Spec, ...]], Plan]

MAX_PLANS = 8192


class Policy(Protocol):
    """Decides the dtypes that calls run in. It is hashable, and equal policies share plans."""

    def casts(self, op: Op, specs: tuple[Spec, ...]) -> Sequence[Op | None]:
        """For each operand, the op that gives it its dtype, or None to pass it as it is."""


class Mode(dict[tuple[Any, ...], Callable[..., Tensor]]):
    """A table from signatures, `(op class, *specs, *attributes)`, to plans."""

    planner: Planner

    def __init__(self, records: bool, policy: Policy | None = None) -> None:
        self.records = records
        self.policy = policy
        self._opposite: Mode | None = None
        self._variants: dict[tuple[bool, Policy | None], Mode] = {(records, policy): self}

    def __missing__(self, signature: tuple[Any, ...]) -> Plan:
        kind = signature[0]
        split = len(signature) - len(kind.fields)
        op, specs = kind(*signature[split:]), signature[1:split]
        if self.policy is None:
            plan = self.planner(self, op, specs)
        else:
            plan = _after_casts(self.casting(None), op, specs, self.policy.casts(op, specs))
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
            self._opposite = self._variant(records, self.policy)
        return self._opposite

    def casting(self, policy: Policy | None) -> "Mode":
        """This mode under another policy, or under none. It is kept, and so are its plans."""
        return self if policy is self.policy else self._variant(self.records, policy)

    @functools.cached_property
    def plain(self) -> "Mode":
        """This mode for backward passes and updates: off the tape, and without a policy."""
        return self._variant(False, None)

    def _variant(self, records: bool, policy: Policy | None) -> "Mode":
        variant = self._variants.get((records, policy))
        if variant is None:
            variant = Mode(records, policy)
            variant.planner, variant._variants = self.planner, self._variants
            self._variants[records, policy] = variant
        return variant


def _after_casts(plain: Mode, op: Op, specs: tuple[Spec, ...], casts: Sequence[Op | None]) -> Plan:
    if not any(casts) and not op.has("expand"):
        return plain[op.signature(*specs)]

    def plan(*operands: Tensor) -> Any:
        with using(plain):  # the policy has spoken for the ops that `op` expands to
            pairs = zip(casts, operands, strict=True)
            return run(op, *[x if cast is None else run(cast, x) for cast, x in pairs])

    return plan


ROOT = Mode(records=True)
"""The mode that every thread starts in. Importing `oarlock.eager` gives it its planner."""

TAPE_ONLY = Mode(records=True)
"""Its calls leave their nodes on the tape, but compute no values."""

current_mode = ContextVar("oarlock_mode", default=ROOT)
mode: Callable[[], Mode] = current_mode.get


class using:
    """Run a block in another mode. A generator would cost as much as two small calls."""

    __slots__ = ("_chosen", "_token")

    def __init__(self, chosen: Mode) -> None:
        self._chosen = chosen

    def __enter__(self) -> None:
        self._token = current_mode.set(self._chosen)

    def __exit__(self, *error: object) -> None:
        current_mode.reset(self._token)


def run(op: Op, *operands: Tensor) -> Any:
    """Call any op. An op's own entry does the same in a third of the time."""
    return mode()[op.signature(*map(spec_of, operands))](*operands)
