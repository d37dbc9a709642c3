"""Activations that combine the elements along an axis."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.activation.bases import Activation, WithoutSettings
from oarlock.paddle.nn.layer.settings import alias_of

__all__ = ["GLU", "LogSoftmax", "Maxout", "Softmax", "Softmax2D"]


@public("paddle.nn")
class Softmax(Activation):
    """`functional.softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


@public("paddle.nn")
class Softmax2D(WithoutSettings):
    """A softmax over the channels of an image, or of a batch of them."""

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(checks.ranked(x, "x", 3, 4, error=AssertionError), -3)


@public("paddle.nn")
class LogSoftmax(Activation):
    """`functional.log_softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)


@public("paddle.nn")
class GLU(Activation):
    """`functional.glu` as a layer."""

    dim = alias_of("_axis")

    @with_aliases(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis, name=name)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.glu(x, self._axis)


@public("paddle.nn")
class Maxout(Activation):
    """`functional.maxout` as a layer."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(groups=groups, axis=axis, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, self._groups, self._axis)
