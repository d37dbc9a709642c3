"""The linear map, softmax and attention as layers, with torch's parameters."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.dtype import bool_
from oarlock.core.tensor import Tensor
from oarlock.ops.attention import offsets, swap_heads
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.compat.nn.functional.dense import linear, softmax
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import XavierNormal
from oarlock.paddle.nn import init
from oarlock.paddle.nn.functional.attention import attend, scores_of
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.nn.layer.rnn.unrolling import swap_time
from oarlock.paddle.nn.layer.settings import Configured
from oarlock.paddle.nn.layer.transformer.heads import head_width
from oarlock.paddle.tensor.dtypes import dtype_or_default, finfo
from oarlock.paddle.tensor.splits import chunk

__all__ = ["Linear", "MultiheadAttention", "Softmax"]

_PACKAGE = "paddle.compat.nn"


@public(_PACKAGE)
class Linear(Layer):
    """input @ weight.T + bias, where `weight` has shape [out_features, in_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(dtype).label)
        self.in_features, self.out_features = in_features, out_features
        self.weight = self.create_parameter([out_features, in_features], None, dtype, device=device)
        self.bias = self.create_parameter([out_features], bool(bias), dtype, True, device=device)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias again."""
        init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            bound = self.in_features**-0.5 if self.in_features else 0
            init.uniform_(self.bias, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = {"in_features": self.in_features, "out_features": self.out_features}
        return described(**sizes, bias=self.bias is not None)


@public(_PACKAGE)
class Softmax(Configured):
    """`functional.softmax` as a layer."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)

    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self.dim)


def _hide(scores: Tensor, mask: Tensor, extra_keys: int) -> Tensor:
    """`scores`, hidden where a bool `mask` is true, or with another added. Extra keys stay seen."""
    if extra_keys:
        margin = ops.full((*mask.spec.shape[:-1], extra_keys), 0, mask.spec.dtype, mask.spec.device)
        mask = ops.concat([mask, margin], mask.spec.rank - 1)
    if mask.spec.dtype is bool_:
        return ops.where(mask, finfo(scores.spec.dtype).min, scores)
    return scores + ops.cast(mask, scores.spec.dtype)


@public(_PACKAGE)
class MultiheadAttention(Layer):
    """Attention over [length, batch, features], or with `batch_first` [batch, length, features].

    `add_bias_kv` appends a trained key and value, and `add_zero_attn` a pair of zeros.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype or "float32")
        self.head_dim = head_width(embed_dim, num_heads)
        self.embed_dim, self.num_heads, self.dropout = embed_dim, num_heads, dropout
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.batch_first, self.add_zero_attn = batch_first, add_zero_attn
        self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim

        def add(name: str, shape: list[int], is_wanted: bool, initializer: Any = None) -> None:
            options = bool(is_wanted), self._dtype, "bias" in name, initializer
            setattr(self, name, self.create_parameter(shape, *options, device=device))

        shapes = {"in": [3 * embed_dim, embed_dim], "q": [embed_dim, embed_dim]}
        shapes |= {"k": [embed_dim, self.kdim], "v": [embed_dim, self.vdim]}
        for kind, rank, is_wanted in [("weight", 2, True), ("bias", 1, bias)]:
            for part, shape in shapes.items():
                is_used = (part == "in") == self._qkv_same_embed_dim
                add(f"{part}_proj_{kind}", shape[:rank], is_wanted and is_used)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, self._dtype)
        for name in ("bias_k", "bias_v"):
            add(name, [1, 1, embed_dim], add_bias_kv, XavierNormal())

    def _projections(self, kind: str) -> list[Any]:
        joint = getattr(self, f"in_proj_{kind}")
        parts = [getattr(self, f"{part}_proj_{kind}") for part in "qkv"]
        return parts if joint is None else chunk(joint, 3)

    def _by_head(self, x: Tensor, *appended: Tensor | None) -> Tensor:
        row = x.spec.shape[0], 1, self.embed_dim
        if rows := [ops.broadcast_to(each, row) for each in appended if each is not None]:
            x = ops.concat([x, *rows], 1)
        return swap_heads(ops.reshape(x, (*x.spec.shape[:2], self.num_heads, self.head_dim)))

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the weights or None. A bool mask is true where a key is hidden.

        The batch may be left out. `is_causal` stands in for a missing `attn_mask`.
        """
        rank = checks.ranked(query, "query", 2, 3).spec.rank
        inputs = [query, checks.ranked(key, "key", rank), checks.ranked(value, "value", rank)]
        inputs = [x[None] if rank == 2 else x if self.batch_first else swap_time(x) for x in inputs]
        query, key, value = map(linear, inputs, *map(self._projections, ("weight", "bias")))
        (batch, rows, _), columns = query.spec.shape, key.spec.shape[1]
        zero = ops.full((), 0, key.spec.dtype, key.spec.device) if self.add_zero_attn else None
        extra_keys = (self.bias_k is not None) + (zero is not None)

        scores = scores_of(self._by_head(query), self._by_head(key, self.bias_k, zero))
        if attn_mask is None and is_causal:
            attn_mask = offsets(rows, columns, query.spec.device) > 0
        if attn_mask is not None:
            if checks.ranked(attn_mask, "attn_mask", 2, 3, 4).spec.rank == 3:
                attn_mask = ops.reshape(attn_mask, (batch, self.num_heads, rows, columns))
            scores = _hide(scores, attn_mask, extra_keys)
        if key_padding_mask is not None:
            padding = checks.ranked(key_padding_mask, "key_padding_mask", 1, 2)
            padding = padding[None] if padding.spec.rank == 1 else padding
            require_shape(padding.spec, (batch, columns), "key_padding_mask")
            scores = _hide(scores, padding[:, None, None], extra_keys)
        values = self._by_head(value, self.bias_v, zero)
        mixed, weights = attend(scores, values, self.dropout, self.training)

        result = self.out_proj(ops.reshape(swap_heads(mixed), query.spec.shape))
        result = result[0] if rank == 2 else result if self.batch_first else swap_time(result)
        if not need_weights:
            return result, None
        weights = ops.reduce_mean(weights, (1,)) if average_attn_weights else weights
        return result, ops.cast(weights[0] if rank == 2 else weights, result.spec.dtype)
