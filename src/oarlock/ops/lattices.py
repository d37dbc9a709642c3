"""Walks through a lattice of steps by states: alignment losses and beam search.

`moves[step, sample, jump, state]` belongs to the edge from `state` to `state + jump`.
"""

from collections.abc import Iterator

import numpy as np

from oarlock import ops
from oarlock.core.dtype import float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.gathers import require_in_range
from oarlock.ops.rules import require_dtype, require_indices, require_shape

__all__ = ["gather_tree", "path_sums"]


def _node_spec(moves: Spec) -> Spec:
    if moves.rank != 4 or moves.shape[2] == 0:
        got = list(moves.shape)
        raise ValueError(blame(f"`moves` must have 4 axes and a jump, but got shape {got}"))
    steps, samples, _, states = moves.shape
    return moves.dense((steps + 1, samples, states))


def _edges(moves: Array) -> list[tuple[int, slice, slice]]:
    """Each jump, with the states that it leaves and those that it reaches."""
    jumps, states = moves.shape[2:]
    return [(jump, slice(states - jump), slice(jump, None)) for jump in range(min(jumps, states))]


def _at_sources(nodes: Tensor) -> Tensor:
    """The value at the node that each edge leaves, which broadcasts over the jumps."""
    count, samples, states = nodes.spec.shape
    return ops.reshape(ops.narrow(nodes, 0, 0, count - 1), (count - 1, samples, 1, states))


def _at_targets(nodes: Tensor, moves: Spec, outside: float) -> Tensor:
    """The value at the node that each edge reaches."""
    steps, samples, jumps, states = moves.shape
    margin = ops.full((steps, samples, jumps), outside, float64, moves.device)
    rows = ops.concat([ops.narrow(nodes, 0, 1, steps), margin], 2)
    reached = ops.numbering((jumps, 1), moves.device) + ops.numbering((states,), moves.device)
    index = ops.broadcast_to(
        ops.reshape(reached, (jumps * states,)), (steps, samples, jumps * states)
    )
    return ops.reshape(ops.take_along(rows, index, 2), moves.shape)


class PathSums(Op):
    """For each node, the log of the summed chances of the paths to it. Both operands are logs."""

    dtypes = (float64,)

    def infer(self, moves: Spec, start: Spec) -> Spec:
        nodes = _node_spec(moves)
        require_dtype(start, float64, "start")
        require_shape(start, nodes.shape[1:], "start")
        return nodes

    def reference(self, moves: Array, start: Array) -> Array:
        nodes, edges = np.full((len(moves) + 1, *start.shape), -np.inf), _edges(moves)
        nodes[0] = start
        for here, there, step in zip(nodes, nodes[1:], moves, strict=False):
            for jump, left, reached in edges:
                arriving = here[:, left] + step[:, jump, left]
                there[:, reached] = np.logaddexp(there[:, reached], arriving) if jump else arriving
        return nodes

    def vjp(self, grad: Tensor, call: Call, moves: Tensor, out: Tensor) -> Grads:
        totals = _at_targets(ops.where(ops.equal(out, -np.inf), np.inf, out), moves.spec, np.inf)
        shares = ops.exp(_at_sources(out) + moves - totals)  # 0 where no path arrives
        behind = _flow(shares, grad, True)
        return shares * _at_targets(behind, moves.spec, 0), ops.select(behind, (0, None, None))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 2, 3, 5), draw(2, 5))


class Flow(Op):
    """Each node gets its `inflow`, and passes its sum along the edges, scaled by `moves`."""

    backwards: bool

    dtypes = (float64,)

    def infer(self, moves: Spec, inflow: Spec) -> Spec:
        nodes = _node_spec(moves)
        require_dtype(inflow, float64, "inflow")
        require_shape(inflow, nodes.shape, "inflow")
        return nodes

    def reference(self, moves: Array, inflow: Array) -> Array:
        nodes, edges = inflow.copy(), _edges(moves)
        for step in range(len(moves))[:: -1 if self.backwards else 1]:
            for jump, left, reached in edges:
                ends = nodes[step, :, left], nodes[step + 1, :, reached]
                giver, taker = ends[::-1] if self.backwards else ends
                taker += giver * moves[step, :, jump, left]
        return nodes

    def vjp(self, grad: Tensor, call: Call, moves: Tensor, out: Tensor) -> Grads:
        against = _flow(moves, grad, not self.backwards)
        sources, targets = (against, out) if self.backwards else (out, against)
        return _at_sources(sources) * _at_targets(targets, moves.spec, 0), against

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for backwards in (False, True):
            yield Sample(draw(3, 2, 2, 5) / 3, draw(4, 2, 5), backwards=backwards)


class GatherTree(Op):
    """The `ids` of each beam's whole history, as [steps, samples, beams], by its `parents`."""

    dtypes = (int32, int64)

    def infer(self, ids: Spec, parents: Spec) -> Spec:
        if ids.rank != 3:
            raise ValueError(blame(f"`ids` must have 3 axes, but got shape {list(ids.shape)}"))
        require_indices(parents, "parents")
        require_shape(parents, ids.shape, "parents")
        return ids.dense()

    def reference(self, ids: Array, parents: Array) -> Array:
        traced, width = np.empty_like(ids), ids.shape[2]
        beams = np.broadcast_to(np.arange(width), ids.shape[1:])
        for step in reversed(range(len(ids))):
            require_in_range(beams, width, False)
            traced[step] = np.take_along_axis(ids[step], beams, 1)
            beams = np.take_along_axis(parents[step], beams, 1)
        return traced

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 2, 3) * 9, draw.indices(4, 2, 3, below=3))


def _flow(moves: Tensor, inflow: Tensor, backwards: bool) -> Tensor:
    return mode()[Flow, moves.spec, inflow.spec, backwards](moves, inflow)


def path_sums(moves: Tensor, start: Tensor) -> Tensor:
    return mode()[PathSums, moves.spec, start.spec](moves, start)


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    return mode()[GatherTree, ids.spec, parents.spec](ids, parents)
