"""The backward walk."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from typing import Any

from oarlock import ops
from oarlock.autograd.node import Bundle, Edge, Node, carries_grad, edge_of
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import UNSHARED, Hook, Tensor, set_needs_grad


def backward(roots: Sequence[Tensor], seeds: Sequence[Tensor], retain_graph: bool) -> None:
    """Add the gradients of `roots`, weighted by `seeds`, to the `grad` of every leaf."""
    with using(mode().recording(False).casting(None)):
        taken = {id(seed) for seed in seeds}
        for leaf, grad in _walk(roots, seeds, retain_graph).values():
            if not leaf.spec.needs_grad:
                continue
            if leaf.hooks:
                grad = ops.copy(_hooked(leaf.hooks, ops.copy(grad)))
            if leaf.accumulated is not None:
                ops.write(leaf.accumulated, ops.add(leaf.accumulated, grad))
            else:
                leaf.accumulated = _owned(grad, taken)
                set_needs_grad(leaf.accumulated, True)  # Paddle's `grad` has stop_gradient=False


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

    with using(mode().recording(create_graph).casting(None)):
        for key, (leaf, grad) in _walk(roots, seeds, retain_graph, useful, visit).items():
            found[key] = _hooked(leaf.hooks, ops.copy(grad)) if leaf.hooks else grad
        taken = {id(seed) for seed in seeds}
        return [_owned(found[id(t)], taken) if id(t) in found else None for t in targets]


def _walk(
    roots: Sequence[Tensor],
    seeds: Sequence[Tensor],
    retain_graph: bool,
    useful: set[int] | None = None,
    visit: Callable[[Node, Tensor], bool] | None = None,
) -> dict[int, tuple[Tensor, Tensor]]:
    """Run the nodes newest first, and give each leaf that is reached with its gradient."""
    pending: dict[int, Any] = {}
    queue: list[tuple[int, Node]] = []
    leaves: dict[int, tuple[Tensor, Tensor]] = {}
    edges: Sequence[Edge | None] = [edge_of(r) if carries_grad(r.spec) else None for r in roots]
    grads: Sequence[Any] = seeds
    while True:
        for edge, grad in zip(edges, grads, strict=False):
            if edge is None or grad is None or (useful is not None and id(edge) not in useful):
                continue
            if isinstance(edge, Node):
                earlier = pending.get(edge.order)
                if earlier is None:
                    heappush(queue, (edge.order, edge))
                pending[edge.order] = grad if earlier is None else _summed(earlier, grad)
            else:
                known = leaves.get(id(edge))
                leaves[id(edge)] = edge, grad if known is None else ops.add(known[1], grad)
        if not queue:
            return leaves
        order, node = heappop(queue)
        grad, edges, grads = pending.pop(order), (), ()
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


def _summed(earlier: Any, grad: Any) -> Any:
    if not isinstance(grad, Bundle):
        return ops.add(earlier, grad)
    for position, part in grad.items():
        earlier[position] = ops.add(earlier[position], part) if position in earlier else part
    return earlier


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
    if grad.aliases is not UNSHARED or id(grad) in taken:
        grad = ops.copy(grad)
    taken.add(id(grad))
    return grad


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
