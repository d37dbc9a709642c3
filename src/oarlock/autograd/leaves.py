"""The gradient that a tensor collects.

Clearing to zero only sets a flag. The zeros are made if `grad` is read before the next
backward pass, which otherwise takes its fresh gradient rather than add it to them.
"""

from oarlock import ops
from oarlock.core.tensor import Tensor


def grad_of(tensor: Tensor) -> Tensor | None:
    if tensor.accumulated is None and tensor.cleared:
        tensor.accumulated = ops.zeros_like(tensor)
    return tensor.accumulated


def set_grad(tensor: Tensor, grad: Tensor | None) -> None:
    tensor.accumulated, tensor.cleared = grad, False


def clear_grad(tensor: Tensor, set_to_zero: bool) -> None:
    """Free the gradient. With `set_to_zero`, one that existed reads as zeros from now on."""
    tensor.cleared = set_to_zero and (tensor.cleared or tensor.accumulated is not None)
    tensor.accumulated = None


Tensor.grad = property(grad_of, set_grad)  # type: ignore[assignment]
