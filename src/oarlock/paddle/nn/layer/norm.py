"""Normalisation layers."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Constant
from oarlock.paddle.framework.parameter import AttrLike, ParamAttr
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["BatchNorm1D", "BatchNorm2D", "LayerNorm"]


class _BatchNormBase(Layer):
    """As in Paddle, the running statistics `_mean` and `_variance` are untrained parameters."""

    _ranks: ClassVar[tuple[int, ...]]
    _formats: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        dtype = dtype_or_default(None).widened
        super().__init__(dtype=dtype.label)
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        is_last = checks.one_of(data_format, "data_format", self._formats) in ("NLC", "NHWC")
        self._data_format = "NHWC" if is_last else "NCHW"
        self._use_global_stats, self._name = use_global_stats, name
        shape = [num_features]
        self.weight = self.create_parameter(shape, weight_attr, dtype, False, Constant(1.0))
        self.bias = self.create_parameter(shape, bias_attr, dtype, is_bias=True)
        for statistic, start in {"_mean": 0.0, "_variance": 1.0}.items():
            attr = ParamAttr(name + statistic if name else None, Constant(start), trainable=False)
            setattr(self, statistic, self.create_parameter(shape, attr, dtype))

    def _normalized(self, input: Tensor) -> Tensor:
        if args.tensor(input, "input").spec.rank not in self._ranks:
            wanted, got = " or ".join(map(str, self._ranks)), list(input.spec.shape)
            raise ValueError(blame(f"`input` must have {wanted} axes, but got shape {got}"))
        return F.batch_norm(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            self._data_format,
            self._use_global_stats,
        )

    def extra_repr(self) -> str:
        layout = {} if self._data_format == "NCHW" else {"data_format": self._data_format}
        return described(
            num_features=self._num_features,
            momentum=self._momentum,
            epsilon=self._epsilon,
            **layout,
            name=self._name,
        )


@public("paddle.nn")
class BatchNorm1D(_BatchNormBase):
    """`functional.batch_norm` over [batch, channels] or [batch, channels, length]."""

    _ranks = (2, 3)
    _formats = ("NC", "NCL", "NLC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._normalized(input)


@public("paddle.nn")
class BatchNorm2D(_BatchNormBase):
    """`functional.batch_norm` over a batch of images."""

    _ranks = (4,)
    _formats = ("NCHW", "NHWC")

    def forward(self, input: Tensor) -> Tensor:
        return self._normalized(input)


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
        self.bias = self.create_parameter(shape, self._bias_attr, dtype, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return described(normalized_shape=self._normalized_shape, epsilon=self._epsilon)
