"""Linear maps, embeddings and reshaping."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached, number, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._execution import building
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.input import padding_row
from oarlock.paddle.nn.layer.dropouts import Dropout as Dropout  # where Paddle has it
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.nn.layer.settings import Configured
from oarlock.paddle.tensor.dtypes import dtype_or_default
from oarlock.paddle.tensor.shapes import unflatten

__all__ = ["Bilinear", "Embedding", "Flatten", "Identity", "Linear", "Unflatten"]


@public("paddle.nn")
class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


@public("paddle.nn")
class Linear(Layer):
    """input @ weight + bias, where `weight` has shape [in_features, out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(None).label)
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.spec.shape
        return described(in_features=rows, out_features=columns, dtype=self._dtype, name=self.name)


@public("paddle.nn")
class Bilinear(Configured):
    """`functional.bilinear`, with a weight of shape [out_features, in1_features, in2_features]."""

    _prefix = "_"

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        sizes = {"in1_features": in1_features, "in2_features": in2_features}
        dtype = dtype_or_default(None).label
        super().__init__(**sizes, out_features=out_features, dtype=dtype, name=name)
        self.weight = self.create_parameter([out_features, *sizes.values()], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.bilinear(x1, x2, self.weight, self.bias)


@public("paddle.nn")
class Embedding(Layer):
    """A trained vector for each id. `functional.embedding` explains the settings."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(dtype).label)
        self._num_embeddings = checks.at_least(num_embeddings, "num_embeddings", 1)
        self._embedding_dim = checks.at_least(embedding_dim, "embedding_dim", 1)
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq, self._name = sparse, scale_grad_by_freq, name
        shape = self._num_embeddings, self._embedding_dim
        if _weight is None:
            self.weight = self.create_parameter(shape, weight_attr, dtype, device=device)
        elif args.tensor(_weight, "_weight").spec.shape == shape:
            self.weight = _weight
        else:
            got = list(_weight.spec.shape)
            raise AssertionError(blame(f"`_weight` must have shape {list(shape)}, but got {got}"))
        if _freeze or _weight is not None:
            set_needs_grad(self.weight, not _freeze)
        if padding_idx is not None:
            row = padding_row(padding_idx, self._num_embeddings)
        if padding_idx is not None and building() is None:  # a program would do it on every run
            ops.write(ops.select(detached(self.weight), (row, None)), number(0))

    @property
    def padding_idx(self) -> int | None:
        """The id whose vector is zeros."""
        return self._padding_idx

    def forward(self, x: Tensor) -> Tensor:
        limit = self._max_norm, self._norm_type
        return F.embedding(
            x, self.weight, self._padding_idx, *limit, self._sparse, self._scale_grad_by_freq
        )

    def extra_repr(self) -> str:
        padding = {} if self._padding_idx is None else {"padding_idx": self._padding_idx}
        settings = described(
            **padding,
            sparse=self._sparse,
            scale_grad_by_freq=self._scale_grad_by_freq,
            name=self._name,
        )
        return f"{self._num_embeddings}, {self._embedding_dim}, {settings}"


@public("paddle.nn")
class Flatten(Layer):
    """Joins the axes from `start_axis` to `stop_axis` into one."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        shape = args.tensor(input, "input").spec.shape
        start = args.axis(self.start_axis, len(shape), "start_axis")
        stop = args.axis(self.stop_axis, len(shape), "stop_axis") + 1
        if stop <= start:
            got = f"{self.start_axis} and {self.stop_axis}"
            raise ValueError(blame(f"`start_axis` must not follow `stop_axis`, but got {got}"))
        return ops.reshape(input, (*shape[:start], product(shape[start:stop]), *shape[stop:]))


@public("paddle.nn")
class Unflatten(Configured):
    """Splits one axis into axes of the given sizes."""

    def __init__(self, axis: int, shape: args.IntsLike, name: str | None = None) -> None:
        super().__init__(axis=axis, shape=shape, name=name)

    def forward(self, input: Tensor) -> Tensor:
        return unflatten(input, self.axis, self.shape)
