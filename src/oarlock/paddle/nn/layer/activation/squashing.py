"""Activations that level off, and those that are flat around 0."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.activation.bases import Activation, WithoutSettings
from oarlock.paddle.nn.layer.settings import alias_of

__all__ = [
    "Hardshrink", "Hardsigmoid", "Hardtanh", "LogSigmoid", "Sigmoid", "Softshrink", "Softsign",
    "Tanh", "Tanhshrink",
]  # fmt: skip


@public("paddle.nn")
class Sigmoid(WithoutSettings):
    """`functional.sigmoid` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


@public("paddle.nn")
class Hardsigmoid(WithoutSettings):
    """`functional.hardsigmoid` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


@public("paddle.nn")
class LogSigmoid(WithoutSettings):
    """`functional.log_sigmoid` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


@public("paddle.nn")
class Tanh(WithoutSettings):
    """`functional.tanh` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


@public("paddle.nn")
class Hardtanh(Activation):
    """`functional.hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(min=min, max=max, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)


@public("paddle.nn")
class Softsign(WithoutSettings):
    """`functional.softsign` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


@public("paddle.nn")
class Hardshrink(Activation):
    """`functional.hardshrink` as a layer."""

    lambd = alias_of("_threshold")

    @with_aliases(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(threshold=threshold, name=name)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, self._threshold)


@public("paddle.nn")
class Softshrink(Activation):
    """`functional.softshrink` as a layer."""

    lambd = alias_of("_threshold")

    @with_aliases(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(threshold=threshold, name=name)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, self._threshold)


@public("paddle.nn")
class Tanhshrink(WithoutSettings):
    """`functional.tanhshrink` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)
