"""A stretch of a trace that will become a block, with its writes and its part of the tape."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oarlock.autograd.node import Edge, Node, carries_grad, clock, edge_of, new_node
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, wrap
from oarlock.ir.cells import Cell
from oarlock.ir.program import Block, Operation, Value


class Written(NamedTuple):
    """Memory from outside that a region wrote to, and how things stood before."""

    whole: Tensor
    value: Value
    histories: list[tuple[Tensor, Spec, Node | None]]

    def restore_histories(self) -> None:
        for tensor, spec, node in self.histories:
            tensor.spec, tensor.node = spec, node


class Inlet(NamedTuple):
    """Where a gradient leaves a region: `stand_in` is a leaf in the place of `edge`."""

    edge: Edge
    stand_in: Tensor


class Region:
    def __init__(self, forward: "Region | None" = None) -> None:
        self.block = Block([], [], [])
        self.defined: set[Value] = set()
        self.producers: dict[Value, Operation] = {}
        self.forward = forward
        """The region whose gradient this is, and whose values it may use."""
        self.written: dict[Cell, Written] = {}
        self._start = next(clock)

    def add_input(self, value: Value) -> Value:
        self.block.inputs.append(value)
        self.defined.add(value)
        return value

    def append(self, operation: Operation) -> None:
        self.block.operations.append(operation)
        self.defined.update(operation.results)
        self.producers.update(dict.fromkeys(operation.results, operation))

    def sees(self, value: Value) -> bool:
        return value in self.defined or (self.forward is not None and value in self.forward.defined)

    def note_write(self, cell: Cell, destination: Tensor) -> None:
        """Call before `destination`, whose memory is `cell`, changes."""
        root = cell.root
        if root.owner is self or root in self.written:
            return
        whole = destination
        while whole.origin is not None:
            whole, cell = whole.origin[0], getattr(cell, "parent", cell)
        aliases = [whole, *[view() for view in list(whole.aliases.views or ())]]
        histories = [(each, each.spec, each.node) for each in aliases if each is not None]
        if cell is not root:  # a view that gradients do not follow
            whole = wrap(root, root.value.spec.with_grad(False))
        self.written[root] = Written(whole, root.value, histories)

    def undo_writes(self) -> None:
        for root, written in reversed(self.written.items()):
            root.value = written.value
            written.restore_histories()

    def cut_tape(self, results: Sequence[Tensor], specs: Mapping[int, Spec]) -> list[Inlet]:
        """End the tape behind `results` at this region's edge. `specs` are by the ids of edges."""
        inlets: dict[int, Inlet] = {}

        def inside(edge: Edge | None) -> Edge | None:
            if edge is None or self._holds(edge):
                return edge
            if id(edge) not in specs:
                return None
            if id(edge) not in inlets:
                inlets[id(edge)] = Inlet(edge, stand_in(specs[id(edge)]))
            return inlets[id(edge)].stand_in

        pending = [result.node for result in results]
        seen = set()
        while pending:
            node = pending.pop()
            if isinstance(node, Node) and node not in seen:
                seen.add(node)
                node.edges = tuple(map(inside, node.edges))
                pending += node.edges
        return list(inlets.values())

    def _holds(self, edge: Edge) -> bool:
        if isinstance(edge, Node):
            return edge.order < self._start
        return edge.buffer is None or getattr(edge.buffer, "owner", None) is self


def stand_in(spec: Spec) -> Tensor:
    """A leaf that only collects a gradient."""
    return wrap(None, spec.dense().with_grad(True))


def following(x: Tensor, cell: Cell) -> Tensor:
    """A tensor in `cell`, whose gradient goes to where that of `x` goes now."""
    twin = wrap(cell, x.spec)
    if carries_grad(x.spec):
        twin.node = new_node(_unchanged, (edge_of(x),))
    return twin


def _unchanged(node: Node, grad: Tensor) -> tuple[Tensor]:
    return (grad,)
