"""What a tensor says about itself."""

from oarlock.core.tensor import Tensor, set_needs_grad
from oarlock.paddle._public import attach

__all__ = ["Tensor"]

attach(
    shape=property(lambda x: list(x.spec.shape)),
    dtype=property(lambda x: x.spec.dtype),
    ndim=property(lambda x: x.spec.rank),
    stop_gradient=property(
        lambda x: not x.spec.needs_grad, lambda x, stop: set_needs_grad(x, not stop)
    ),
    name="generated_tensor",
)
