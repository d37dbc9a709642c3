"""Layers that normalise by the statistics of a batch."""

from typing import ClassVar

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._execution import in_training
from oarlock.paddle._public import public
from oarlock.paddle.framework.initializers import Constant
from oarlock.paddle.framework.parameter import AttrLike, ParamAttr
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import EVERY_FORMAT, is_channels_last
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.nn.layer.norm.sample import with_ranks
from oarlock.paddle.tensor.dtypes import dtype_or_default
from oarlock.ranks.environment import own_seat

__all__ = ["BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "SyncBatchNorm"]


def _create_state(
    layer: Layer, size: int, weight_attr: AttrLike, bias_attr: AttrLike, statistics: list[ParamAttr]
) -> None:
    """As in Paddle, the running statistics `_mean` and `_variance` are untrained parameters."""
    dtype = layer._dtype
    layer.weight = layer.create_parameter([size], weight_attr, dtype, False, Constant(1.0))
    layer.bias = layer.create_parameter([size], bias_attr, dtype, is_bias=True)
    for name, start, attr in zip(("_mean", "_variance"), (0.0, 1.0), statistics, strict=True):
        attr.initializer, attr.trainable = Constant(start), False
        setattr(layer, name, layer.create_parameter([size], attr, dtype))


class _BatchNormBase(Layer):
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
        self._data_format = "NHWC" if is_channels_last(data_format, self._formats) else "NCHW"
        self._use_global_stats, self._name = use_global_stats, name
        statistics = [ParamAttr(name + each if name else None) for each in ("_mean", "_variance")]
        _create_state(self, num_features, weight_attr, bias_attr, statistics)

    def _normalized(self, input: Tensor) -> Tensor:
        return F.batch_norm(
            with_ranks(input, self._ranks),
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
class BatchNorm3D(_BatchNormBase):
    """`functional.batch_norm` over a batch of volumes."""

    _ranks = (5,)
    _formats = ("NCDHW", "NDHWC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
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
class SyncBatchNorm(_BatchNormBase):
    """Batch normalisation that trains on the statistics of all ranks' samples.

    A weight or bias that is switched off still exists, frozen, since checkpoints hold it.
    """

    _ranks = (2, 3, 4, 5)
    _formats = ("NC", *EVERY_FORMAT)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(num_features, momentum, epsilon, *attrs, data_format, None, name)
        for part, start in {"weight": 1.0, "bias": 0.0}.items():
            if getattr(self, part) is None:
                frozen = ParamAttr(initializer=Constant(start), trainable=False)
                is_bias = part == "bias"
                setattr(
                    self, part, self.create_parameter([num_features], frozen, self._dtype, is_bias)
                )

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or own_seat().size == 1:
            return self._normalized(x)
        from oarlock.paddle.distributed import collective, normalising

        if (ranks := collective.whole_job()) is None:  # a rank that never joined trains on its own
            return self._normalized(x)
        x, state = with_ranks(x, self._ranks), (self.weight, self.bias, self._mean, self._variance)
        axis = 1 if self._data_format == "NCHW" else x.spec.rank - 1
        result = normalising.batch_norm(ranks, x, state, axis, self._momentum, self._epsilon)
        return in_training(result, x, self._predicted)

    def _predicted(self, x: Tensor) -> Tensor:
        state = self._mean, self._variance, self.weight, self.bias
        return F.batch_norm(x, *state, epsilon=self._epsilon, data_format=self._data_format)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """`layer`, with each BatchNorm1D to 3D replaced by a SyncBatchNorm on the same state."""
        result = layer
        if isinstance(layer, _BatchNormBase):
            attrs = [False if each is None else None for each in (layer.weight, layer.bias)]
            settings = layer._num_features, layer._momentum, layer._epsilon
            result = SyncBatchNorm(*settings, attrs[0], attrs[1], layer._data_format)
            result._name = layer._name
            for name, parameter in layer.named_parameters(include_sublayers=False):
                setattr(result, name, parameter)
        for name, child in list(layer.named_children()):
            result.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return result


@public("paddle.nn")
class BatchNorm(Layer):
    """The older batch normalisation, for any rank, followed by the activation named `act`.

    `in_place` is a hint about memory, and does nothing.
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: args.DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(dtype=args.dtype(dtype).widened.label)
        if act is not None and not callable(vars(F).get(act)):
            raise ValueError(blame(f"`act` must name an activation function, but got {act!r}"))
        self._param_attr, self._bias_attr, self._act = param_attr, bias_attr, act
        self._momentum, self._epsilon, self._data_layout = momentum, epsilon, data_layout
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        self._is_test, self.training = is_test, not is_test
        statistics = [
            ParamAttr(name, do_model_average=do_model_average_for_mean_and_var)
            for name in (moving_mean_name, moving_variance_name)
        ]
        _create_state(self, num_channels, param_attr, bias_attr, statistics)

    def forward(self, input: Tensor) -> Tensor:
        learns = (self.training or self._trainable_statistics) and not self._use_global_stats
        state = self._mean, self._variance, self.weight, self.bias
        result = F.batch_norm(
            input, *state, learns, self._momentum, self._epsilon, self._data_layout
        )
        return result if self._act is None else getattr(F, self._act)(result)
