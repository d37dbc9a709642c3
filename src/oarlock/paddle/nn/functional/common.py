"""Linear and bilinear maps."""

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.dropouts import dropout as dropout  # where Paddle has it

__all__ = ["bilinear", "linear"]


@public("paddle.nn.functional")
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """x @ weight + bias, where `weight` has shape [in_features, out_features]."""
    try:
        return ops.linear(x, weight, bias)
    except AttributeError:  # checked only now, so that a good call pays nothing
        checks.require_tensors({"x": x, "weight": weight}, optional={"bias": bias})
        raise


@public("paddle.nn.functional")
def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """x1[n] @ weight[k] @ x2[n] + bias[0, k], for each sample n and output k."""
    outputs, left, right = checks.ranked(weight, "weight", 3).spec.shape
    batch = checks.ranked(x1, "x1", 2).spec.shape[0]
    require_shape(x1.spec, (batch, left), "x1")
    require_shape(args.tensor(x2, "x2").spec, (batch, right), "x2")
    mapped = ops.matmul(x1, ops.reshape(ops.transpose(weight, (1, 0, 2)), (left, outputs * right)))
    terms = ops.reshape(mapped, (batch, outputs, right)) * ops.reshape(x2, (batch, 1, right))
    if bias is None:
        return ops.reduce_sum(terms, (2,))
    require_shape(args.tensor(bias, "bias").spec, (1, outputs), "bias")
    return ops.reduce_sum(terms, (2,)) + bias
