"""Activation functions as layers."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = [
    "ELU", "GELU", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU", "LogSoftmax", "Mish",
    "ReLU", "ReLU6", "Sigmoid", "Silu", "Softmax", "Softplus", "Swish", "Tanh",
]  # fmt: skip


class _Activation(Layer):
    """Keeps each setting as an attribute, with an underscore before its name."""

    def __init__(self, name: str | None, **settings: Any) -> None:
        super().__init__()
        self._settings = (*settings, "name")
        for key, value in {**settings, "name": name}.items():
            setattr(self, f"_{key}", value)

    def extra_repr(self) -> str:
        return described(**{key: getattr(self, f"_{key}") for key in self._settings})


class _WithoutSettings(_Activation):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)


@public("paddle.nn")
class ReLU(_WithoutSettings):
    """`functional.relu` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


@public("paddle.nn")
class ReLU6(_WithoutSettings):
    """`functional.relu6` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


@public("paddle.nn")
class LeakyReLU(_Activation):
    """`functional.leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name, negative_slope=negative_slope)

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


@public("paddle.nn")
class ELU(_Activation):
    """`functional.elu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name, alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)


@public("paddle.nn")
class GELU(_Activation):
    """`functional.gelu` as a layer."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(name, approximate=approximate)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)


@public("paddle.nn")
class Sigmoid(_WithoutSettings):
    """`functional.sigmoid` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


@public("paddle.nn")
class Silu(_Activation):
    """`functional.silu` as a layer."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name, inplace=inplace)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)


@public("paddle.nn")
class Swish(_WithoutSettings):
    """`functional.swish` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


@public("paddle.nn")
class Tanh(_WithoutSettings):
    """`functional.tanh` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


@public("paddle.nn")
class Softplus(_Activation):
    """`functional.softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name, beta=beta, threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)


@public("paddle.nn")
class Mish(_WithoutSettings):
    """`functional.mish` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


@public("paddle.nn")
class Hardtanh(_Activation):
    """`functional.hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(name, min=min, max=max)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)


@public("paddle.nn")
class Hardsigmoid(_WithoutSettings):
    """`functional.hardsigmoid` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


@public("paddle.nn")
class Hardswish(_WithoutSettings):
    """`functional.hardswish` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


@public("paddle.nn")
class Softmax(_Activation):
    """`functional.softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name, axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


@public("paddle.nn")
class LogSoftmax(_Activation):
    """`functional.log_softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name, axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)
