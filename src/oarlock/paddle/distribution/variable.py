"""Random variables, described by their values and by how many axes one event has."""

from collections.abc import Sequence

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle.distribution import constraint as sets
from oarlock.paddle.distribution.arguments import require_axes
from oarlock.paddle.tensor import stack


class Variable:
    """The domain or codomain of a transform."""

    def __init__(
        self,
        is_discrete: bool = False,
        event_rank: int = 0,
        constraint: sets.Constraint | None = None,
    ) -> None:
        self.is_discrete, self.event_rank, self._constraint = is_discrete, event_rank, constraint

    def constraint(self, value: Tensor) -> Tensor:
        """For each event in `value`, whether the variable can take it."""
        if self._constraint is None:
            raise AssertionError(blame("this variable was made without a `constraint`"))
        return self._constraint.check(value)


class Real(Variable):
    """Any real number."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, sets.real)


class Positive(Variable):
    """A real number of 0 or more."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, sets.positive)


class Independent(Variable):
    """`base`, with `reinterpreted_batch_rank` more axes in each event."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)

    def constraint(self, value: Tensor) -> Tensor:
        require_axes(value, "value", self.event_rank)
        each, rank = self._base.constraint(value), self._reinterpreted_batch_rank
        return each.all(list(range(-rank, 0))) if rank else each


class Stack(Variable):
    """One of `vars` for each position along `axis`."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        self._vars, self._axis = vars, axis
        super().__init__(
            any(each.is_discrete for each in vars), max(each.event_rank for each in vars)
        )

    def constraint(self, value: Tensor) -> Tensor:
        axis, parts = slices(value, self._axis, len(self._vars))
        return stack([var.constraint(x) for var, x in zip(self._vars, parts, strict=True)], axis)


def slices(value: Tensor, axis: int, count: int) -> tuple[int, Sequence[Tensor]]:
    """`axis` counted from the front, and the `count` slices that `value` must have along it."""
    axis = args.axis_of(value, axis, "value")
    if value.shape[axis] != count:
        raise ValueError(blame(f"axis {axis} must have the size {count}, but got {value.spec}"))
    return axis, value.unbind(axis)


real, positive = Real(), Positive()
