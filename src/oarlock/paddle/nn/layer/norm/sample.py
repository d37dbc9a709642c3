"""Layers that normalise each sample by itself."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework.initializers import Constant
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import is_channels_last
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = [
    "GroupNorm", "InstanceNorm1D", "InstanceNorm2D", "InstanceNorm3D", "LayerNorm",
    "LocalResponseNorm",
]  # fmt: skip


def with_ranks(input: Tensor, ranks: tuple[int, ...]) -> Tensor:
    if args.tensor(input, "input").spec.rank not in ranks:
        wanted, got = " or ".join(map(str, ranks)), list(input.spec.shape)
        raise ValueError(blame(f"`input` must have {wanted} axes, but got shape {got}"))
    return input


@public("paddle.nn")
class LayerNorm(Layer):
    """`functional.layer_norm` with its own flat weight and bias."""

    @with_aliases(eps="epsilon")
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(dtype).label)
        self._normalized_shape = list(args.integers(normalized_shape, "normalized_shape"))
        self._epsilon = epsilon
        self._weight_attr = weight_attr if elementwise_affine else False
        self._bias_attr = bias_attr if elementwise_affine and bias else False
        shape = [math.prod(self._normalized_shape)]
        ones = Constant(1.0)
        self.weight = self.create_parameter(shape, self._weight_attr, dtype, False, ones, device)
        self.bias = self.create_parameter(shape, self._bias_attr, dtype, True, device=device)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return described(normalized_shape=self._normalized_shape, epsilon=self._epsilon)


@public("paddle.nn")
class GroupNorm(Layer):
    """`functional.group_norm` with its own weight and bias."""

    @with_aliases(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(dtype).label)
        self._num_groups, self._num_channels, self._epsilon = num_groups, num_channels, epsilon
        self._data_format = "NHWC" if is_channels_last(data_format) else "NCHW"
        self._weight_attr, self._bias_attr = (weight_attr, bias_attr) if affine else (False, False)
        shape, ones = [num_channels], Constant(1.0)
        self.weight = self.create_parameter(shape, self._weight_attr, dtype, False, ones, device)
        self.bias = self.create_parameter(
            shape, self._bias_attr, dtype, True, Constant(0.0), device
        )
        for parameter, attr in [(self.weight, weight_attr), (self.bias, bias_attr)]:
            if parameter is not None and getattr(attr, "learning_rate", None) == 0:
                set_needs_grad(parameter, False)

    def forward(self, input: Tensor) -> Tensor:
        affine = {"weight": self.weight, "bias": self.bias}
        return F.group_norm(
            input, self._num_groups, epsilon=self._epsilon, data_format=self._data_format, **affine
        )

    def extra_repr(self) -> str:
        return described(
            num_groups=self._num_groups, num_channels=self._num_channels, epsilon=self._epsilon
        )


class _InstanceNormBase(Layer):
    """The weight is called `scale`. There are no running statistics for `momentum` to move."""

    _ranks: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(None).label)
        if (weight_attr is False) != (bias_attr is False):
            got = f"{weight_attr} and {bias_attr}"
            raise AssertionError(
                blame(f"`weight_attr` and `bias_attr` must be False together, but got {got}")
            )
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.scale = self.create_parameter([num_features], weight_attr, None, False, Constant(1.0))
        self.bias = self.create_parameter([num_features], bias_attr, None, True, Constant(0.0))

    def forward(self, input: Tensor) -> Tensor:
        return F.instance_norm(
            with_ranks(input, self._ranks),
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return described(num_features=self._num_features, epsilon=self._epsilon)


@public("paddle.nn")
class InstanceNorm1D(_InstanceNormBase):
    """`functional.instance_norm` over sequences."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


@public("paddle.nn")
class InstanceNorm2D(_InstanceNormBase):
    """`functional.instance_norm` over images."""

    _ranks = (4,)


@public("paddle.nn")
class InstanceNorm3D(_InstanceNormBase):
    """`functional.instance_norm` over volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


@public("paddle.nn")
class LocalResponseNorm(Layer):
    """`functional.local_response_norm` as a layer."""

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k
        self.data_format, self.name = data_format, name

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(
            input, self.size, self.alpha, self.beta, self.k, self.data_format
        )

    def extra_repr(self) -> str:
        layout = {} if self.data_format == "NCHW" else {"data_format": self.data_format}
        settings = {"size": self.size, "alpha": self.alpha, "beta": self.beta, "k": self.k}
        return described(**settings, **layout, name=self.name)
