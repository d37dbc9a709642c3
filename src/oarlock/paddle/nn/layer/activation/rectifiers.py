"""ReLU and its relatives, which pass large values and hold back negative ones."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework.initializers import Constant
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.activation.elementwise import SELU_ALPHA, SELU_SCALE
from oarlock.paddle.nn.layer.activation.bases import Activation, WithoutSettings
from oarlock.paddle.nn.layer.layers import described

__all__ = [
    "CELU", "ELU", "GELU", "Hardswish", "LeakyReLU", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6",
    "SELU", "SiLU", "Silu", "Softplus", "Swish", "ThresholdedReLU",
]  # fmt: skip


@public("paddle.nn")
class ReLU(WithoutSettings):
    """`functional.relu` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


@public("paddle.nn")
class ReLU6(WithoutSettings):
    """`functional.relu6` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


@public("paddle.nn")
class LeakyReLU(Activation):
    """`functional.leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(negative_slope=negative_slope, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


@public("paddle.nn")
class PReLU(Activation):
    """`functional.prelu`, with `num_parameters` slopes that start at `init`."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_parameters=num_parameters, data_format=data_format, init=init)
        self._name = name
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, None, False, Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        return described(**self._settings(), dtype=self._dtype, name=self._name)


@public("paddle.nn")
class RReLU(Activation):
    """`functional.rrelu` as a layer, which follows `train` and `eval`."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(lower=lower, upper=upper, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)

    def extra_repr(self) -> str:
        state = {"training": self.training, "dtype": self._dtype}
        return described(lower=self._lower, upper=self._upper, **state, name=self._name)


@public("paddle.nn")
class ThresholdedReLU(Activation):
    """`functional.thresholded_relu` as a layer."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(threshold=threshold, value=value, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)


@public("paddle.nn")
class ELU(Activation):
    """`functional.elu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)


@public("paddle.nn")
class CELU(Activation):
    """`functional.celu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)


@public("paddle.nn")
class SELU(Activation):
    """`functional.selu` as a layer."""

    def __init__(
        self, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
    ) -> None:
        super().__init__(scale=scale, alpha=alpha, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, self._scale, self._alpha)

    def extra_repr(self) -> str:
        return described(scale=f"{self._scale:.16f}", alpha=f"{self._alpha:.16f}", name=self._name)


@public("paddle.nn")
class GELU(Activation):
    """`functional.gelu` as a layer."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(approximate=approximate, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)


@public("paddle.nn")
class Silu(Activation):
    """`functional.silu` as a layer."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(inplace=inplace, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)


@public("paddle.nn")
class Swish(WithoutSettings):
    """`functional.swish` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


@public("paddle.nn")
class Hardswish(WithoutSettings):
    """`functional.hardswish` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


@public("paddle.nn")
class Mish(WithoutSettings):
    """`functional.mish` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


@public("paddle.nn")
class Softplus(Activation):
    """`functional.softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(beta=beta, threshold=threshold, name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)


SiLU = Silu
