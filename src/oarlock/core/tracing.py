"""What the layers below `ir` may know of a trace, during which tensors have no values."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol

from oarlock.core.dim import Symbolic
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor


class UntraceableError(TypeError):
    """Python asked for something that a graph only has when it runs."""


def no_values(*args: Any, **kwargs: Any) -> NoReturn:
    problem = "a tensor belongs to a graph, and has values only while that graph runs"
    raise UntraceableError(blame(problem))


class Placeholder:
    """The buffer of a tensor in a graph. It refuses what is done to arrays."""

    __array__ = __getitem__ = reshape = transpose = view = no_values


class Tracer(Protocol):
    def read(self, x: Tensor) -> Array:
        """The values of `x`, if they are known already. Raises UntraceableError if not."""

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
