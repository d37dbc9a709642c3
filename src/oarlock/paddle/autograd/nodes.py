"""A view of the tape, for `Tensor.grad_fn`."""

from oarlock.autograd.node import Edge, Node, edge_of, owner_of
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import attribute

__all__: list[str] = []


class GradNode:
    """The step of a backward pass that takes one tensor's gradient."""

    def __init__(self, edge: Edge) -> None:
        self._node = owner_of(edge) if isinstance(edge, Node) else None

    def name(self) -> str:
        """Which operation's gradient this computes."""
        return "GradNodeAccumulation" if self._node is None else self._node.rule.__name__

    @property
    def next_functions(self) -> list["GradNode | None"]:
        """The step for each operand, or None where no gradient is needed."""
        edges = () if self._node is None else self._node.edges
        return [None if edge is None else GradNode(edge) for edge in edges]


@attribute
def grad_fn(self: Tensor) -> GradNode:
    """The step of the backward pass that takes this tensor's gradient."""
    return GradNode(edge_of(self))
