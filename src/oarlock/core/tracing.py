"""What the layers below `ir` may know of a trace, during which tensors have no values."""

import numbers
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol

from oarlock.core.dim import Dim, Shape, Symbolic, UndecidedError
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor


class UntraceableError(TypeError):
    """Python asked for something that a graph only has when it runs."""


class UnknownValuesError(UntraceableError):
    """Python asked for the values of a tensor of this `spec`."""

    spec: Spec


def no_values(*args: Any, **kwargs: Any) -> NoReturn:
    problem = "a tensor belongs to a graph, and has values only while that graph runs"
    raise UntraceableError(blame(problem))


class Placeholder:
    """The buffer of a tensor in a graph. It refuses what is done to arrays."""

    __array__ = __getitem__ = reshape = transpose = view = no_values


class OpenSize:
    """A symbolic size as the user's code sees it under `to_static`.

    Arithmetic works. Whatever needs its value raises, and the function is traced for each shape.
    """

    def __init__(self, dim: Symbolic) -> None:
        self.dim = dim

    def _combined(self, other: Any, operation: Callable[[Any, Any], Dim]) -> Any:
        if not isinstance(other, int | OpenSize):
            return NotImplemented
        size = operation(self.dim, other.dim if isinstance(other, OpenSize) else other)
        return size if isinstance(size, int) else type(self)(size)

    def __add__(self, other: Any) -> Any:
        return self._combined(other, operator.add)

    def __sub__(self, other: Any) -> Any:
        return self._combined(other, operator.sub)

    def __rsub__(self, other: Any) -> Any:
        return self._combined(other, lambda own, left: left - own)

    def __mul__(self, other: Any) -> Any:
        return self._combined(other, operator.mul)

    def __floordiv__(self, other: Any) -> Any:
        return self._combined(other, operator.floordiv)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._combined(other, lambda own, left: left // own)

    def __mod__(self, other: Any) -> Any:
        return self._combined(other, operator.mod)

    def __neg__(self) -> Any:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, OpenSize) and other.dim == self.dim:
            return True
        if isinstance(other, numbers.Number | OpenSize):
            self._undecided()
        return NotImplemented

    def _undecided(self, *others: Any) -> NoReturn:
        raise UndecidedError(f"the size {self.dim} is not known until run time")

    __index__ = __bool__ = __lt__ = __le__ = __gt__ = __ge__ = _undecided
    __hash__ = __array__ = __str__ = __format__ = _undecided

    def __repr__(self) -> str:
        return repr(self.dim)


class Tracer(Protocol):
    shown: Callable[[Symbolic], Any]
    """What `Tensor.shape` holds for a symbolic size."""

    is_function: bool
    """Whether the graph stands for Python code that would run again on each call."""

    may_be_saved: bool
    """Whether the graph is a program or is for a file. Neither is traced again for each shape."""

    def contents(self, x: Tensor) -> Array:
        """Like `read`, for integers, which are symbolic if they were computed from sizes."""

    def sizes(self, rule: Callable[..., Sequence[int]], arguments: Any, count: int) -> Shape:
        """New symbols, for the sizes that `rule(*arguments)` gives on each run."""

    def read(self, x: Tensor) -> Array:
        """The values of `x`, if they are known already. Raises UntraceableError if not."""

    def as_one(self, name: str, arguments: dict[str, Any], compute: Callable[[], Any]) -> Any:
        """`compute()`, which a saved program has as the row `name` makes it of `arguments`."""

    def note_inference(self, result: Tensor, x: Tensor, other: Callable[[Tensor], Tensor]) -> None:
        """A graph that only predicts has `other(x)` in the place of `result`."""

    def size(self, size: Symbolic) -> Tensor:
        """A size as a number operand."""

    def call(
        self, name: str, function: Callable[..., Any], arguments: Any, results: Sequence[Spec]
    ) -> list[Tensor]:
        """Call `function(*arguments)` on every run, in order. It gives a tensor for each result.

        `arguments` may nest tensors and symbolic sizes. No gradient flows through the call.
        """


current_tracer: ContextVar[Tracer | None] = ContextVar("oarlock_tracer", default=None)
tracer: Callable[[], Tracer | None] = current_tracer.get
