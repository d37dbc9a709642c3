"""Saving memory by computing a block again during the backward pass."""

from collections.abc import Callable
from typing import Any

from oarlock.autograd import engine
from oarlock.autograd.node import Bundle, Node, attach, carries_grad, edge_of, new_node
from oarlock.autograd.recording import modified_in_place
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, detached, set_needs_grad
from oarlock.core.tracing import tracer
from oarlock.ir.nesting import leaves, mapped
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor.generators import Generator


@public("paddle.distributed.fleet.utils")
def recompute(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, which keeps only its arguments for `backward` and runs again.

    It then draws the same random values, unless `preserve_rng_state` is False. `use_reentrant` is
    a hint. In a graph, whose compiler plans the memory, it is an ordinary call.
    """
    kwargs.pop("use_reentrant", None)
    keeps_draws = kwargs.pop("preserve_rng_state", True)
    if kwargs.pop("offload_indices", None):
        raise checks.unsupported("`offload_indices`")
    if not mode().records or tracer() is not None:
        return function(*args, **kwargs)
    inputs = leaves(Tensor, (args, kwargs))
    edges = tuple([edge_of(x) if carries_grad(x.spec) else None for x in inputs])
    own_mode, draws = mode(), Generator().get_state() if keeps_draws else None
    outline = mapped(lambda x: _Hole(), Tensor, (args, kwargs))
    with using(own_mode.recording(False)):
        returned = mapped(detached, Tensor, function(*args, **kwargs))

    def recomputed(node: Node, grads: Bundle) -> list[Tensor | None]:
        twins = [detached(x) for x in node.saved or ()]
        if mode().records:
            raise checks.unsupported("a second gradient of `recompute`")
        if sum(x.aliases.version for x in twins) != node.version:
            raise modified_in_place("recompute")
        for twin, edge in zip(twins, edges, strict=True):
            set_needs_grad(twin, edge is not None)
        remaining = iter(twins)
        given, named = mapped(lambda _: next(remaining), _Hole, outline)
        present = Generator().get_state()
        Generator().set_state(draws or present)
        try:
            with using(own_mode):
                results = leaves(Tensor, function(*given, **named))
        finally:
            if draws:
                Generator().set_state(present)
        engine.backward([results[at] for at in grads], list(grads.values()), retain_graph=False)
        return [twin.accumulated for twin in twins]

    node = new_node(recomputed, edges)
    node.saved = tuple(map(detached, inputs))
    node.version = sum(x.aliases.version for x in node.saved)
    if not (results := leaves(Tensor, returned)):
        wanted = "tensors, which may be in tuples, lists and dicts"
        raise TypeError(blame(f"`function` must give {wanted}, but gave {type(returned).__name__}"))
    attach(node, results, [True] * len(results))
    return returned


class _Hole:
    """Stands for a tensor among the arguments, so that the node alone holds it."""
