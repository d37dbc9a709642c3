"""Asking for gradients."""

from oarlock import ops
from oarlock.autograd import engine
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import member

__all__: list[str] = []


@member
def backward(self: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    if grad_tensor is None:
        grad_tensor = ops.full(self.spec.shape, 1, self.spec.dtype)
    engine.backward([self], [grad_tensor], retain_graph)
