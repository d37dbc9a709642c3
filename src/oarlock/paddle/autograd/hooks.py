"""Watching, changing and keeping gradients, and the tensors that they need."""

import itertools
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from oarlock import ops
from oarlock.autograd.packing import Hooks, packing
from oarlock.core.errors import blame
from oarlock.core.tensor import Hook, Tensor, detached, set_needs_grad
from oarlock.paddle._public import member, public

__all__ = ["saved_tensors_hooks"]

_hook_keys = itertools.count()
_RETAINING = -1  # the key of the hook that `retain_grads` adds, so that it adds only one


class HookHandle:
    """What `register_hook` gives."""

    def __init__(self, hooks: dict[int, Hook], key: int) -> None:
        self._hooks, self._key = hooks, key

    def remove(self) -> bool:
        """Stop calling the hook, and tell whether it was still registered."""
        return self._hooks.pop(self._key, None) is not None


def _hooks_of(x: Tensor) -> dict[int, Hook]:
    holder = x if x.node is None else x.node
    if holder.hooks is None:
        holder.hooks = {}
    return holder.hooks


@member
def register_hook(self: Tensor, hook: Hook) -> HookHandle:
    """Call `hook` with each gradient of this tensor. What it returns replaces the gradient."""
    if not self.spec.needs_grad:
        raise RuntimeError(blame("the tensor must need a gradient, but its stop_gradient is True"))
    if not callable(hook):
        raise TypeError(blame(f"`hook` must be callable, but got {type(hook).__name__}"))
    hooks, key = _hooks_of(self), next(_hook_keys)
    hooks[key] = hook
    return HookHandle(hooks, key)


@member
def retain_grads(self: Tensor) -> None:
    """Keep this tensor's gradient in `grad`, although it is not a leaf."""
    if self.node is None:
        return
    owner = weakref.ref(self)  # the node holds the hook, and must not hold its result

    def keep(grad: Tensor) -> None:
        if (x := owner()) is not None:
            grad = detached(grad)
            x.accumulated = ops.copy(grad) if x.grad is None else detached(x.grad) + grad
            set_needs_grad(x.accumulated, True)

    _hooks_of(self)[_RETAINING] = keep


@public("paddle.autograd")
class saved_tensors_hooks:
    """In a `with` block, pass each tensor that a gradient will need through `pack_hook`.

    The backward pass gets the tensor back by giving `unpack_hook` what that returned.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        self._entered: list[ExitStack] = []

    def __enter__(self) -> None:
        self._entered.append(ExitStack())
        self._entered[-1].enter_context(packing(Hooks(self.pack_hook, self.unpack_hook)))

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().close()
