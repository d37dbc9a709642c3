"""Adds gradients to a program: the ordinary tape is walked, and its rules add operations."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from oarlock import ops
from oarlock.autograd import engine
from oarlock.autograd.node import carries_grad
from oarlock.core.dim import shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.static.defaults import guard_of, require_static

__all__ = ["append_backward", "gradients"]


def _listed(given: Any, name: str) -> list[Tensor]:
    """Values, given as themselves or by their names."""
    block = require_static().global_block()
    listed = [given] if isinstance(given, Tensor | str) else given or ()
    if not isinstance(listed, Iterable):
        raise TypeError(blame(f"`{name}` must list values, but got {type(given).__name__}"))
    return [block.var(x) if isinstance(x, str) else args.tensor(x, name, TypeError) for x in listed]


def _seed(root: Tensor, given: Any) -> Tensor:
    spec = root.spec
    if given is None:
        return ops.full(spec.shape, 1, spec.dtype, spec.device)
    got = args.tensor(given, "target_gradients", TypeError).spec
    if not shapes_may_equal(got.shape, spec.shape) or got.dtype is not spec.dtype:
        raise ValueError(blame(f"the gradient of a target must be {spec}, but got {got}"))
    return ops.reshape(given, spec.shape)


def _appended(
    roots: list[Tensor], seeds: Any, inputs: list[Tensor], no_grad_set: Any, records: bool
) -> list[Tensor | None]:
    program = require_static()
    trace, blocked = program.trace, _listed(no_grad_set, "no_grad_set")
    # As in Paddle, `stop_gradient` may be set on a value after it has been used.
    blocked += [x for x in (*trace.results, *inputs) if not x.spec.needs_grad]
    with program.in_role("backward"):
        given = [_seed(root, seed) for root, seed in zip(roots, seeds, strict=True)]
        found = engine.gradients(roots, given, inputs, True, records, blocked)
    for x, grad in zip(inputs, found, strict=True):
        if grad is not None and "name" in vars(x) and "name" not in vars(grad):
            grad.name = f"{x.name}@GRAD"
    return found


@public("paddle.static")
def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Collection[Tensor | str] | None = None,
) -> list[Tensor | None]:
    """The gradient of `targets` for each of `inputs`, or None where none arrives.

    They can be differentiated in turn. None flows through `no_grad_set`.
    """
    roots = args.tensors(_listed(targets, "targets"), "targets")
    seeds: Any = [None] * len(roots) if target_gradients is None else target_gradients
    seeds = seeds if isinstance(seeds, list | tuple) else [seeds]
    if len(seeds) != len(roots):
        wanted = f"have {len(roots)} items, one for each target, but got {len(seeds)}"
        raise ValueError(blame(f"`target_gradients` must {wanted}"))
    with guard_of(roots[0], "targets"):
        return _appended(roots, seeds, _listed(inputs, "inputs"), no_grad_set, True)


@public("paddle.static")
def append_backward(
    loss: Tensor,
    parameter_list: Iterable[Tensor | str] | None = None,
    no_grad_set: Collection[Tensor | str] | None = None,
    callbacks: Any = None,
    checkpoints: Any = None,
    distop_context: Any = None,
) -> list[tuple[Tensor, Tensor]]:
    """Each trainable parameter that `loss` depends on, with its gradient.

    `checkpoints` is a hint about memory, and changes nothing.
    """
    if callbacks or distop_context is not None:
        raise checks.unsupported("`callbacks` or `distop_context`")
    with guard_of(args.tensor(loss, "loss", TypeError), "loss"):
        every = require_static().all_parameters() if parameter_list is None else parameter_list
        chosen = [x for x in _listed(every, "parameter_list") if carries_grad(x.spec)]
        found = _appended([loss], [None], chosen, no_grad_set, False)
    return [(x, grad) for x, grad in zip(chosen, found, strict=True) if grad is not None]
