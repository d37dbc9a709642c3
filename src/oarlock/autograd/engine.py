"""The backward walk."""

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from sys import getrefcount
from time import perf_counter_ns
from types import SimpleNamespace
from typing import Any

from oarlock import ops
from oarlock.autograd.node import Edge, Node, carries_grad, edge_of
from oarlock.autograd.sums import Patch, accumulate, summed
from oarlock.autograd.watching import Pass, running, watchers
from oarlock.core.errors import blame
from oarlock.core.mode import current_mode, mode, using
from oarlock.core.tensor import UNSHARED, Aliases, Hook, Tensor
from oarlock.core.timeline import note, span, watch
from oarlock.core.tracing import tracer

_PROBE = SimpleNamespace(aliases=Aliases())
_HELD_ONCE = getrefcount(_PROBE.aliases)


def backward(roots: Sequence[Tensor], seeds: Sequence[Tensor], retain_graph: bool) -> None:
    """Add the gradients of `roots`, weighted by `seeds`, to the `grad` of every leaf."""
    start = watch.timeline is not None and perf_counter_ns()
    token = current_mode.set(mode().plain)
    try:
        taken = {*map(id, seeds)}
        if watchers:
            _walk_watched(roots, seeds, retain_graph, taken)
        else:
            _deliver(_walk(roots, seeds, retain_graph, {}).values(), taken)
    finally:
        current_mode.reset(token)
        if start:
            note(start, "Backward", "backward")


def _deliver(found: Iterable[tuple[Tensor, Any]], taken: set[int]) -> None:
    for leaf, grad in found:
        if not leaf.spec.needs_grad:
            continue
        if type(grad) is Patch:
            grad = grad.whole()
        if leaf.hooks:
            grad = ops.copy(_hooked(leaf.hooks, ops.copy(grad)))
        if leaf.accumulated is not None:
            accumulate(leaf.accumulated, grad)
        else:
            grad = leaf.accumulated = _owned(grad, taken)
            grad.spec = grad.spec.with_grad(True)  # Paddle's `grad` has stop_gradient=False


def _walk_watched(
    roots: Sequence[Tensor], seeds: Sequence[Tensor], retain_graph: bool, taken: set[int]
) -> None:
    """Give each leaf its gradient as early as possible, and tell the watchers."""
    around, current = running.get(), Pass(roots)
    leaves: dict[int, tuple[Tensor, Any]] = {}

    def deliver(key: int) -> None:
        leaf, grad = leaves.pop(key)
        if leaf.accumulated is not None and any(key in each.delivered for each in around):
            leaf.accumulated = ops.copy(leaf.accumulated)  # that pass may still read the original
            leaf.accumulated.spec = leaf.accumulated.spec.with_grad(True)
        _deliver([(leaf, grad)], taken)
        current.delivered.add(key)
        for watcher in current.watchers:
            watcher.take(leaf)

    def visit(node: Node, grad: Tensor) -> bool:
        for key in current.final_before(node):
            if key in leaves:
                deliver(key)
        return True

    token = running.set((*around, current))
    try:
        for key in list(_walk(roots, seeds, retain_graph, leaves, None, visit)):
            deliver(key)
    finally:
        running.reset(token)
    for watcher in current.watchers:
        watcher.end()


def gradients(
    roots: Sequence[Tensor],
    seeds: Sequence[Tensor],
    inputs: Sequence[Tensor],
    retain_graph: bool,
    create_graph: bool,
    blocked: Sequence[Tensor] = (),
) -> list[Tensor | None]:
    """The gradient for each of `inputs`, or None where there is no path. Nothing is stored.

    No gradient flows into the tensors in `blocked`.
    """
    targets = [edge_of(tensor) for tensor in inputs]
    wanted = {id(target) for target in targets}
    useful = _leading_to(wanted, roots, {id(edge_of(tensor)) for tensor in blocked})
    found: dict[int, Tensor] = {}

    def visit(node: Node, grad: Tensor) -> bool:
        if id(node) in wanted:
            found[id(node)] = grad
        return any(id(edge) in useful for edge in node.edges)

    with using(mode().recording(create_graph).casting(None)), span("Backward", "grad"):
        for key, (leaf, grad) in _walk(roots, seeds, retain_graph, {}, useful, visit).items():
            grad = grad.whole() if type(grad) is Patch else grad
            found[key] = _hooked(leaf.hooks, ops.copy(grad)) if leaf.hooks else grad
        taken = {id(seed) for seed in seeds}
        return [_owned(found[id(t)], taken) if id(t) in found else None for t in targets]


def _walk(
    roots: Sequence[Tensor],
    seeds: Sequence[Tensor],
    retain_graph: bool,
    leaves: dict[int, tuple[Tensor, Any]],
    useful: set[int] | None = None,
    visit: Callable[[Node, Tensor], bool] | None = None,
) -> dict[int, tuple[Tensor, Any]]:
    """Run the nodes newest first, and collect in `leaves` those reached, with their gradients."""
    pending: dict[Node, Any] = {}
    queue: list[tuple[int, Node]] = []
    edges: Any = []
    for root in roots:
        edges.append(root.node or root if carries_grad(root.spec) else None)
    grads: Sequence[Any] = seeds
    while True:
        at = -1  # `zip` or `enumerate` would cost a fifth of a small node's time
        for edge in edges:
            at += 1  # noqa: SIM113
            if edge is None or (grad := grads[at]) is None:
                continue
            if useful is not None and id(edge) not in useful:
                continue
            if not isinstance(edge, Tensor):
                if edge in pending:
                    grad = summed(pending[edge], grad)
                else:
                    heappush(queue, (edge.order, edge))
                pending[edge] = grad
            elif (key := id(edge)) in leaves:
                leaves[key] = edge, summed(leaves[key][1], grad)
            else:
                leaves[key] = edge, grad
        if not queue:
            return leaves
        node = heappop(queue)[1]
        grad, edges, grads = pending.pop(node), (), ()
        if type(grad) is Patch:
            grad = grad.whole()
        if node.hooks:
            grad = _hooked(node.hooks, ops.copy(grad))
        if visit is None or visit(node, grad):
            if node.saved is None:
                raise SystemError(blame(_WALKED_TWICE))
            edges, grads = node.edges, node.rule(node, grad)
            if not retain_graph:
                for value in node.saved:
                    # A node that holds only numbers frees nothing, so it can be walked again.
                    if type(value) is not Tensor or not value.spec.is_number:
                        node.saved = None
                        break


def _hooked(hooks: dict[int, Hook], grad: Tensor) -> Tensor:
    for hook in list(hooks.values()):
        changed = hook(grad)
        if changed is None:
            continue
        if not isinstance(changed, Tensor) or changed.spec.shape != grad.spec.shape:
            got = changed.spec if isinstance(changed, Tensor) else type(changed).__name__
            raise ValueError(blame(f"a hook must return None or a {grad.spec}, but got {got}"))
        grad = ops.cast(changed, grad.spec.dtype)
    return grad


def _owned(grad: Tensor, taken: set[int]) -> Tensor:
    """`grad` if nothing else can reach its memory, and otherwise a copy."""
    if id(grad) in taken or (grad.aliases is not UNSHARED and not _is_last_view(grad)):
        return ops.copy(grad)
    taken.add(id(grad))
    return grad


def _is_last_view(x: Tensor) -> bool:
    """Whether `x` is row-major, and the tensors that it shared its memory with are gone."""
    return x.spec.is_dense and getrefcount(x.aliases) == _HELD_ONCE and tracer() is None


def _leading_to(wanted: set[int], roots: Sequence[Tensor], blocked: set[int]) -> set[int]:
    """The ids of the edges from which a wanted one can be reached."""
    nodes: dict[int, Node] = {}
    stack: list[Edge | None] = [edge_of(root) for root in roots]
    while stack:
        edge = stack.pop()
        if isinstance(edge, Node) and edge.order not in nodes and id(edge) not in blocked:
            nodes[edge.order] = edge
            stack.extend(edge.edges)
    useful = wanted - blocked
    for order in sorted(nodes, reverse=True):
        if any(id(edge) in useful for edge in nodes[order].edges):
            useful.add(id(nodes[order]))
    return useful


_WALKED_TWICE = (
    "an earlier backward pass has released this graph's saved tensors; pass retain_graph=True "
    "to that pass to go through the graph again"
)
