"""A function of tensors, reduced to the calls of plans that it makes for operands of given Specs.

Gradient rules and optimizers decide everything from Specs, so they need to decide it only once.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.mode import ROOT, Mode, Plan, mode, using
from oarlock.core.op import Op, View
from oarlock.core.placement import devices_of
from oarlock.core.source import plan_factory
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, spec_of

_MOST_ROUTINES = 64


class Routines(dict[tuple[Spec, ...], Plan]):
    """What to call in place of `function` under `ROOT.plain`, by its operands' Specs."""

    def __init__(self, function: Plan) -> None:
        self.function = function
        self._misses: Counter[tuple[Spec, ...]] = Counter()
        self._patience = 2  # so shapes that seldom return cost nothing more

    def __missing__(self, specs: tuple[Spec, ...]) -> Plan:
        if len(self._misses) > _MOST_ROUTINES:
            self._patience *= 2 if self else 1
            self._misses.clear()
            self.clear()
        self._misses[specs] += 1
        if self._misses[specs] <= self._patience:
            return self.function
        made = self[specs] = routine(self.function, specs) or self.function
        return made

    def __call__(self, *operands: Tensor) -> Any:
        """Call the function, in any mode."""
        if mode() is ROOT.plain:
            return self[(*map(spec_of, operands),)](*operands)
        return self.function(*operands)


def routine(function: Plan, specs: Sequence[Spec]) -> Plan | None:
    """A plan that does what `function` does in the current mode, which must not record.

    `function` gives None, or a sequence of tensors and Nones. It may reach no tensor but its
    operands and constants. If it asks an operand for more than its Spec, there is no routine.
    """
    notes = _Notes(mode(), specs)
    try:
        with using(notes.mode):
            given = function(*notes.operands)
        return notes.plan_giving(given)
    except Exception:  # a real fault is raised again by the real call
        return None


class _Notes:
    def __init__(self, real: Mode, specs: Sequence[Spec]) -> None:
        self._real, self.mode = real, Mode(records=False)
        self.mode.planner = self._plan
        self._named: dict[int, tuple[str, object]] = {}
        self._constants: dict[str, object] = {}
        self._fixed: set[str] = set()  # constants and their views, which every call would share
        self._calls: list[tuple[str, list[str], list[str]]] = []
        self.operands = [self._blank(spec, f"x{at}") for at, spec in enumerate(specs)]

    def _blank(self, spec: Spec, name: str = "") -> Tensor:
        """A tensor whose other fields are unset, so that reading one raises."""
        tensor = object.__new__(Tensor)
        tensor.spec = spec
        self._named[id(tensor)] = name or f"y{len(self._named)}", tensor
        return tensor

    def _name(self, value: object) -> str:
        if id(value) not in self._named:
            name = f"c{len(self._constants)}"
            self._named[id(value)], self._constants[name] = (name, value), value
            self._fixed.add(name)
        return self._named[id(value)][0]

    def _plan(self, chosen: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
        results = op.results(*specs)
        if chosen is not self.mode or any(spec.is_symbolic for spec in results):
            raise NotImplementedError("the call needs another mode, or its sizes depend on data")
        if len(devices_of(specs)) > 1:
            raise NotImplementedError("the planner decides where the results lie")
        callee = self._name(self._real[op.signature(*specs)])

        def note(*operands: Tensor) -> Any:
            names = [*map(self._name, operands)]
            if not self._fixed.isdisjoint(names[at] for at in op.updates.values()):
                raise NotImplementedError("a constant is changed")
            made = [
                operands[op.updates[at]] if at in op.updates else self._blank(spec)
                for at, spec in enumerate(results)
            ]
            targets = ["_" if at in op.updates else self._name(x) for at, x in enumerate(made)]
            if isinstance(op, View) and names[0] in self._fixed:
                self._fixed.update(targets)
            self._calls.append((callee, names, targets))
            return tuple(made) if len(made) > 1 else made[0]

        return note

    def plan_giving(self, given: Sequence[Tensor | None] | None) -> Plan | None:
        results = ["None" if x is None else self._name(x) for x in given or ()]
        if not self._fixed.isdisjoint(results):
            return None
        lines = [] if given is None else [f"return ({''.join(f'{x}, ' for x in results)})"]
        needed = set(results)
        for callee, names, targets in reversed(self._calls):
            # Memory is given back as early as the function itself would, or earlier.
            dead = [x for x in dict.fromkeys(names + targets) if x[0] == "y" and x not in needed]
            needed.update(dead)
            lines += [f"del {', '.join(dead)}"] if dead else []
            bound = f"{', '.join(targets)} = " if set(targets) != {"_"} else ""
            lines.append(f"{bound}{callee}({', '.join(names)})")
        factory = _factory(len(self._constants), len(self.operands), (*reversed(lines), "pass"))
        return factory(*self._constants.values())


@functools.lru_cache(1024)
def _factory(constants: int, arity: int, body: tuple[str, ...]) -> Callable[..., Plan]:
    return plan_factory([f"c{at}" for at in range(constants)], arity, list(body), {})
