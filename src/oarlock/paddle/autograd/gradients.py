"""Asking for gradients."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock import ops
from oarlock.autograd import engine, leaves
from oarlock.core.dim import shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._public import attach, member, public

__all__ = ["backward", "grad"]

Tensors: TypeAlias = Tensor | Sequence[Tensor]
Seeds: TypeAlias = Tensor | Sequence[Tensor | None] | None


def _distinct(value: Any, name: str, error: type[Exception]) -> list[Tensor]:
    listed = args.tensors([value] if isinstance(value, Tensor) else value, name, AssertionError)
    if len(set(map(id, listed))) < len(listed):
        raise error(blame(f"`{name}` must list each tensor once, but it repeats one"))
    return listed


def _seeds(roots: list[Tensor], given: Seeds, name: str, records: bool = False) -> list[Tensor]:
    """A gradient for each root, in its dtype. A missing one is all ones."""
    listed: Any = [None] * len(roots) if given is None else given
    listed = listed if isinstance(listed, list | tuple) else [listed]
    if len(listed) != len(roots):
        raise AssertionError(blame(f"`{name}` must have {len(roots)} items, but got {len(listed)}"))
    return [_seed(root.spec, seed, name, records) for root, seed in zip(roots, listed, strict=True)]


def _seed(spec: Spec, seed: Tensor | None, name: str, records: bool = False) -> Tensor:
    if seed is None:
        return ops.full(spec.shape, 1, spec.dtype, spec.device)
    if isinstance(seed, Tensor) and seed.spec is spec.with_grad(False):
        return seed
    if not shapes_may_equal(args.tensor(seed, name, AssertionError).spec.shape, spec.shape):
        wanted, got = list(spec.shape), list(seed.spec.shape)
        raise AssertionError(blame(f"`{name}` must have shape {wanted}, but got {got}"))
    return ops.cast(seed if records else detached(seed), spec.dtype)


def _refuse_dump(path: str | None) -> None:
    if path is not None:
        raise NotImplementedError(blame("`dump_backward_graph_path` is not supported yet"))


@public("paddle.autograd")
def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add the gradients of `tensors`, weighted by `grad_tensors`, to each leaf's `grad`."""
    if dump_backward_graph_path is None and _is_one_pair(tensors, grad_tensors):
        return engine.backward(tensors, grad_tensors, retain_graph)  # type: ignore[arg-type]
    _refuse_dump(dump_backward_graph_path)
    roots = _distinct(tensors, "tensors", AssertionError)
    return engine.backward(roots, _seeds(roots, grad_tensors, "grad_tensors"), retain_graph)


def _is_one_pair(roots: Any, seeds: Any) -> bool:
    """Whether these list one root, and a seed that the engine can take as it is."""
    if not (type(roots) is type(seeds) is list and len(roots) == len(seeds) == 1):
        return False
    (root,), (seed,) = roots, seeds
    return type(root) is type(seed) is Tensor and seed.spec is root.spec.with_grad(False)


def _backward_of(
    self: Tensor,
    grad_tensor: Tensor | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add this tensor's gradient, weighted by `grad_tensor`, to each leaf's `grad`."""
    if dump_backward_graph_path is not None:
        _refuse_dump(dump_backward_graph_path)
    engine.backward([self], [_seed(self.spec, grad_tensor, "grad_tensor")], retain_graph)


_backward_of.__name__ = "backward"
member(_backward_of)


@public()
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | set[Tensor] | None = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Tensor | None]:
    """The gradients of `outputs` for each of `inputs`, without touching any `grad`.

    With `create_graph` they can be differentiated in turn. None flows through `no_grad_vars`.
    """
    _refuse_dump(dump_backward_graph_path)
    retain = create_graph if retain_graph is None else retain_graph
    flags = {"create_graph": create_graph, "retain_graph": retain, "allow_unused": allow_unused}
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise AssertionError(blame(f"`{name}` must be True or False, but got {flag!r}"))
    if not only_inputs:
        raise AssertionError(blame("`only_inputs` must be True, as in Paddle"))
    roots = _distinct(outputs, "outputs", RuntimeError)
    targets = _distinct(inputs, "inputs", RuntimeError)
    seeds = _seeds(roots, grad_outputs, "grad_outputs", create_graph)
    found = engine.gradients(roots, seeds, targets, retain, create_graph, _blocked(no_grad_vars))
    for position, each in enumerate(found):
        if each is not None:
            set_needs_grad(each, create_graph)
        elif not allow_unused:
            advice = "check its stop_gradient, or pass allow_unused=True to get None"
            raise ValueError(blame(f"no gradient reaches `inputs[{position}]`; {advice}"))
    return found


def _blocked(given: Any) -> list[Tensor]:
    if given is None:
        return []
    listed = given if isinstance(given, list | tuple | set) else [given]
    return [args.tensor(each, "no_grad_vars", AssertionError) for each in listed]


@member
def clear_gradient(self: Tensor, set_to_zero: bool = True) -> None:
    """Fill `grad` with zeros, or drop it."""
    if not set_to_zero:
        self.accumulated, self.cleared = None, False
    elif self.grad is not None:
        with using(mode().recording(False)):
            ops.write(self.grad, ops.as_operand(0))


@member
def clear_grad(self: Tensor) -> None:
    """Fill `grad` with zeros."""
    clear_gradient(self)


def _assign_grad(x: Tensor, grad: Tensor | None) -> None:
    # A copy, since later backward passes add to it in place.
    leaves.set_grad(x, None if grad is None else ops.copy(detached(args.tensor(grad, "grad"))))


attach(**dict.fromkeys(("grad", "grad_"), property(leaves.grad_of, _assign_grad)))


@member
def gradient(self: Tensor) -> Array | None:
    """`grad` as a NumPy array. Paddle deprecates this."""
    warnings.warn("Tensor.gradient() is deprecated; use Tensor.grad", FutureWarning, stacklevel=2)
    return None if self.grad is None else self.grad.numpy()
