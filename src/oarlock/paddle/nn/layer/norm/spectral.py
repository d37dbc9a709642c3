"""A layer that normalises a weight by its largest singular value."""

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import widened
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Normal
from oarlock.paddle.framework.parameter import ParamAttr
from oarlock.paddle.nn.layer.layers import Layer

__all__ = ["SpectralNorm"]


@public("paddle.nn")
class SpectralNorm(Layer):
    """Divides a weight, seen as a matrix whose rows run along `dim`, by its spectral norm.

    The norm is estimated by `power_iters` steps of the power method. As in Paddle, each call
    starts again from `weight_u` and `weight_v`.
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: args.DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._weight_shape = shape = list(args.integers(weight_shape, "weight_shape"))
        if min(shape, default=0) < 1:
            raise AssertionError(blame(f"`weight_shape` must hold positive sizes, but got {shape}"))
        self._dim = args.axis(dim, len(shape), "dim", AssertionError)
        self._power_iters, self._eps = checks.at_least(power_iters, "power_iters", 0), eps
        rows, frozen = shape[self._dim], ParamAttr(trainable=False)
        self.weight_u = self.create_parameter([rows], frozen, dtype, False, Normal())
        self.weight_v = self.create_parameter(
            [math.prod(shape) // rows], frozen, dtype, False, Normal()
        )

    def forward(self, x: Tensor) -> Tensor:
        require_shape(checks.floats(x).spec, tuple(self._weight_shape), "x")
        wide = widened(x)
        matrix = ops.as_rows(wide, tuple(a for a in range(x.spec.rank) if a != self._dim))
        u, v = (ops.cast(each, wide.spec.dtype) for each in (self.weight_u, self.weight_v))
        for _ in range(self._power_iters):
            v = self._unit(ops.matmul(u, detached(matrix)))
            u = self._unit(ops.matmul(detached(matrix), v))
        return ops.cast(wide / ops.matmul(u, ops.matmul(matrix, v)), x.spec.dtype)

    def _unit(self, vector: Tensor) -> Tensor:
        return vector / (ops.p_norm(vector, 2, (0,)) + self._eps)
