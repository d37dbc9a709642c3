"""Tape nodes. A node never holds its result, so reference counts alone free a graph."""

import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

from oarlock.core.op import Grads
from oarlock.core.spec import Spec
from oarlock.core.tensor import Hook, Tensor

clock = itertools.count(0, -1)
"""Counts down, so that a heap gives the newest node, whose consumers are all done, first."""


class Node:
    """One recorded call."""

    __slots__ = ("edges", "hooks", "order", "rule", "saved", "version")

    rule: Callable[["Node", Any], Grads]
    """From the result's gradient to one gradient, or None, for each edge."""
    edges: tuple["Edge | None", ...]
    order: int
    saved: tuple[Tensor, ...] | None
    """None once a backward pass has released them."""
    version: int
    """The sum of the saved tensors' write counts, which only ever grow."""
    hooks: dict[int, Hook] | None


Edge: TypeAlias = Node | Tensor
"""Where a gradient goes: to the node that made the operand, or to a leaf."""


class Bundle(dict[int, Tensor]):
    """The gradients of a call with several differentiable results, by position."""


def edge_of(tensor: Tensor) -> Edge:
    return tensor.node or tensor


def port(node: Node, position: int) -> Node:
    """The node of one of several results, which passes its gradient on in a Bundle."""
    outlet = Node()
    outlet.rule = lambda _, grad: (Bundle({position: grad}),)  # type: ignore[assignment,return-value]
    outlet.edges, outlet.order = (node,), next(clock)
    outlet.saved, outlet.version, outlet.hooks = (), 0, None
    return outlet


def carries_grad(spec: Spec) -> bool:
    return spec.needs_grad and spec.dtype.is_inexact
