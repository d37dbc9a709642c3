"""Tape nodes. A node never holds its result, so reference counts alone free a graph."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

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
    saved: tuple[Any, ...] | None
    """Tensors, or what user code saved for them. None once a backward pass has released them."""
    version: int
    """The sum of the saved tensors' write counts, which only ever grow."""
    hooks: dict[int, Hook] | None


Edge: TypeAlias = Node | Tensor
"""Where a gradient goes: to the node that made the operand, or to a leaf."""


class Bundle(dict[int, Tensor]):
    """The gradients of a call with several differentiable results, by position."""


def edge_of(tensor: Tensor) -> Edge:
    return tensor.node or tensor


def new_node(
    rule: Callable[[Node, Any], Any], edges: tuple[Edge | None, ...], kind: type[Node] = Node
) -> Node:
    """A node that has saved nothing. Plans of ops inline this."""
    node = kind()
    node.rule, node.edges, node.order = rule, edges, next(clock)
    node.saved, node.version, node.hooks = (), 0, None
    return node


def port(node: Node, position: int, kind: type[Node] = Node) -> Node:
    """The node of one of several results, which passes its gradient on in a Bundle."""
    return new_node(functools.partial(_bundled, position), (node,), kind)


def _bundled(position: int, node: Node, grad: Tensor) -> tuple[Bundle]:
    return (Bundle({position: grad}),)


def owner_of(node: Node) -> Node:
    """The node of the call itself, if this is one of its ports."""
    return cast(Node, node.edges[0]) if isinstance(node.rule, functools.partial) else node


def carries_grad(spec: Spec) -> bool:
    return spec.needs_grad and spec.dtype.is_inexact


def attach(node: Node, results: Sequence[Tensor], needs: Sequence[bool]) -> None:
    """Make `results` those of `node`, whose rule gets their gradients in a Bundle."""
    for position, (result, need) in enumerate(zip(results, needs, strict=True)):
        if need and result.spec.dtype.is_inexact:
            result.spec, result.node = result.spec.with_grad(True), port(node, position)
