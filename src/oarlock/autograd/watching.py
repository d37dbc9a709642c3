"""Lets data parallelism act on a leaf's gradient as soon as it is final, while a pass goes on."""

import weakref
from collections.abc import Container, Iterator, Sequence
from contextvars import ContextVar
from typing import Protocol

from oarlock.autograd.node import Edge, Node, carries_grad, edge_of
from oarlock.core.tensor import Tensor


class Watcher(Protocol):
    def begin(self, orders: Sequence[int], leaves: Container[int]) -> bool:
        """Whether it takes part in a pass over these nodes, sorted, to the leaves of these ids."""

    def take(self, leaf: Tensor) -> None:
        """The pass has nothing more to add to this leaf, though one inside a rule might."""

    def end(self) -> None:
        """Every leaf has its gradient."""


watchers: list["weakref.ref[Watcher]"] = []
running: ContextVar[tuple["Pass", ...]] = ContextVar("oarlock_passes", default=())


def watch_passes(watcher: Watcher) -> None:
    """For as long as the watcher lives."""
    watchers.append(weakref.ref(watcher, watchers.remove))


class Pass:
    """A backward pass, with the watchers that take part in it and in none around it."""

    def __init__(self, roots: Sequence[Tensor]) -> None:
        orders, last_uses = _survey(roots)
        self._due = sorted([(order, key) for key, order in last_uses.items()], reverse=True)
        self.delivered: set[int] = set()
        busy = [each for outer in running.get() for each in outer.watchers]
        alive = [each for reference in watchers.copy() if (each := reference()) is not None]
        self.watchers: list[Watcher] = [
            each for each in alive if each not in busy and each.begin(orders, last_uses)
        ]

    def final_before(self, node: Node) -> Iterator[int]:
        """The ids of further leaves that neither this node nor a later one leads to."""
        while self._due and self._due[-1][0] < node.order:
            yield self._due.pop()[1]


def _survey(roots: Sequence[Tensor]) -> tuple[list[int], dict[int, int]]:
    """The order of each node, and by each leaf's id that of the last node to add to it."""
    starts: list[Edge] = [edge_of(root) for root in roots if carries_grad(root.spec)]
    last_uses = {id(each): 0 for each in starts if isinstance(each, Tensor)}
    stack = [each for each in starts if isinstance(each, Node)]
    seen = set(stack)
    while stack:
        node = stack.pop()
        for edge in node.edges:
            if isinstance(edge, Tensor):
                last_uses[id(edge)] = max(node.order, last_uses.get(id(edge), node.order))
            elif edge is not None and edge not in seen:
                seen.add(edge)
                stack.append(edge)
    return sorted([node.order for node in seen]), last_uses
