"""Transforms of each element by itself."""

import math

from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle.distribution import constraint, variable
from oarlock.paddle.distribution.arguments import Shape, published
from oarlock.paddle.distribution.transform.base import Transform, Type
from oarlock.paddle.nn.functional import log_sigmoid
from oarlock.paddle.tensor import broadcast_shape, zeros

__all__ = [
    "AbsTransform", "AffineTransform", "ExpTransform", "PowerTransform", "SigmoidTransform",
    "TanhTransform",
]  # fmt: skip


@published
class AbsTransform(Transform):
    """`y = |x|`. Its inverse and that one's determinant are pairs: for `-y`, and for `y`."""

    _type, _codomain = Type.SURJECTION, variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return zeros([], y.dtype), zeros([], y.dtype)


@published
class AffineTransform(Transform):
    """`y = loc + scale * x`. Its determinant has the shape of `scale`."""

    _type = Type.BIJECTION

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self.loc = args.tensor(loc, "loc", TypeError)
        self.scale = args.tensor(scale, "scale", TypeError)

    def _forward(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self.scale.abs().log()

    def _forward_shape(self, shape: Shape) -> Shape:
        return tuple(
            broadcast_shape(list(shape), broadcast_shape(self.loc.shape, self.scale.shape))
        )

    _inverse_shape = _forward_shape


@published
class ExpTransform(Transform):
    """`y = exp(x)`."""

    _type, _codomain = Type.BIJECTION, variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


@published
class PowerTransform(Transform):
    """`y = x ** power`."""

    _type, _codomain = Type.BIJECTION, variable.positive

    def __init__(self, power: Tensor) -> None:
        self.power = args.tensor(power, "power", TypeError)

    def _forward(self, x: Tensor) -> Tensor:
        return x.pow(self.power)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (x.pow(self.power - 1) * self.power).abs().log()

    def _forward_shape(self, shape: Shape) -> Shape:
        return tuple(broadcast_shape(list(shape), self.power.shape))

    _inverse_shape = _forward_shape


@published
class SigmoidTransform(Transform):
    """`y = 1 / (1 + exp(-x))`."""

    _codomain = variable.Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log() - (-y).log1p()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


@published
class TanhTransform(Transform):
    """`y = tanh(x)`."""

    _type, _codomain = Type.BIJECTION, variable.Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        # 1 - tanh(x) ** 2 rounds to 0 long before its log is out of range.
        return math.log(4) + log_sigmoid(2 * x) + log_sigmoid(-2 * x)
