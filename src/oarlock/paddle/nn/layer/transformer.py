"""Attention and the transformer's encoder."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.common import Dropout, Linear
from oarlock.paddle.nn.layer.container import LayerList
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.nn.layer.norm import LayerNorm

__all__ = ["MultiHeadAttention", "TransformerEncoder", "TransformerEncoderLayer"]

_SWAP_HEADS = (0, 2, 1, 3)


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    """A mask as a term of the scores. False or an integer 0 hides a position."""
    term = ops.cast(args.tensor(mask, "attn_mask"), like.spec.dtype.widened)
    return ops.cast(term if mask.spec.dtype.is_float else (term - 1) * 1e9, like.spec.dtype)


@public("paddle.nn")
class MultiHeadAttention(Layer):
    """Scaled dot-product attention over [batch, length, features], in `num_heads` heads."""

    class Cache(NamedTuple):
        """Earlier keys and values, by head, to which each call appends its own."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values, by head, that stand in for a call's own."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        self.embed_dim = checks.at_least(embed_dim, "embed_dim", 1, AssertionError)
        self.num_heads = checks.at_least(num_heads, "num_heads", 1, AssertionError)
        self.head_dim, rest = divmod(self.embed_dim, self.num_heads)
        if rest:
            wanted = f"divide `embed_dim`, {embed_dim}"
            raise AssertionError(blame(f"`num_heads` must {wanted}, but got {num_heads}"))
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width, embed_dim, weight_attr, bias_attr)
            for width in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def _by_head(self, projection: Layer, x: Tensor, name: str) -> Tensor:
        shape = args.tensor(x, name).spec.shape
        if len(shape) != 3:
            raise ValueError(blame(f"`{name}` must have 3 axes, but got shape {list(shape)}"))
        split = ops.reshape(projection(x), (*shape[:2], self.num_heads, self.head_dim))
        return ops.transpose(split, _SWAP_HEADS)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, as [batch, heads, length, head_dim]."""
        return self._by_head(self.k_proj, key, "key"), self._by_head(self.v_proj, value, "value")

    def gen_cache(self, key: Tensor, value: Any = None, type: Any = Cache) -> Any:
        """A StaticCache of projections, a Cache that holds `key` and `value`, or an empty Cache."""
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, value))
        if value is not None:
            return self.Cache(key, value)
        spec = args.tensor(key, "key").spec
        shape = *spec.shape[:1], self.num_heads, 0, self.head_dim
        return self.Cache(*[ops.full(shape, 0, spec.dtype, spec.device) for _ in range(2)])

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The result, then the weights if `need_weights`, then the new cache if one was given.

        `key` and `value` each default to `query`.
        """
        queries = self._by_head(self.q_proj, query, "query")
        if isinstance(cache, self.StaticCache):
            keys, values = cache
        else:
            keys, values = self.compute_kv(*[query if x is None else x for x in (key, value)])
        if isinstance(cache, self.Cache):
            keys, values = ops.concat([cache.k, keys], 2), ops.concat([cache.v, values], 2)
            cache = self.Cache(keys, values)

        scores = ops.matmul(queries * self.head_dim**-0.5, keys, False, True)
        if attn_mask is not None:
            scores = scores + _additive(attn_mask, scores)
        weights = ops.softmax(scores, scores.spec.rank - 1)
        if self.dropout:
            weights = F.dropout(weights, self.dropout, None, self.training)
        mixed = ops.transpose(ops.matmul(weights, values), _SWAP_HEADS)
        result = self.out_proj(ops.reshape(mixed, (*mixed.spec.shape[:2], self.embed_dim)))

        extras = [weights] * bool(self.need_weights) + [cache] * (cache is not None)
        return (result, *extras) if extras else result


def _attr_pair(attr: AttrLike | Sequence[AttrLike], name: str) -> Sequence[AttrLike]:
    """The settings for the attention, and for the feed-forward network."""
    pair: Any = attr if isinstance(attr, list | tuple) else (attr, attr)
    if len(pair) != 2:
        raise AssertionError(blame(f"a list for `{name}` must have 2 entries, but got {len(pair)}"))
    return list(pair)


@public("paddle.nn")
class TransformerEncoderLayer(Layer):
    """Self-attention, then a feed-forward network, each with a residual and a layer norm."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: AttrLike | Sequence[AttrLike] = None,
        bias_attr: AttrLike | Sequence[AttrLike] = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        config = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        super().__init__()
        self._config = config  # from which TransformerEncoder makes more such layers
        checks.at_least(dim_feedforward, "dim_feedforward", 1, AssertionError)
        weights, biases = _attr_pair(weight_attr, "weight_attr"), _attr_pair(bias_attr, "bias_attr")
        self.normalize_before = normalize_before
        self.self_attn = MultiHeadAttention(
            d_model,
            nhead,
            dropout if attn_dropout is None else attn_dropout,
            weight_attr=weights[0],
            bias_attr=biases[0],
        )
        self.linear1 = Linear(d_model, dim_feedforward, weights[1], biases[1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[1], biases[1])
        self.norm1, self.norm2 = (LayerNorm(d_model, layer_norm_eps) for _ in range(2))
        self.dropout1, self.dropout2 = Dropout(dropout), Dropout(dropout)
        self.activation = getattr(F, activation)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The encoded sequence, and the new cache if one was given."""
        before = self.normalize_before
        branch = self.norm1(src) if before else src
        branch = self.self_attn(branch, branch, branch, src_mask, cache)
        if cache is not None:
            branch, cache = branch
        src = src + self.dropout1(branch)
        src = src if before else self.norm1(src)

        hidden = self.activation(self.linear1(self.norm2(src) if before else src))
        src = src + self.dropout2(self.linear2(self.dropout(hidden)))
        src = src if before else self.norm2(src)
        return src if cache is None else (src, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """An empty cache for the batch `src`."""
        return self.self_attn.gen_cache(src)


@public("paddle.nn")
class TransformerEncoder(Layer):
    """`encoder_layer`, then fresh layers of the same settings, then an optional `norm`."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self.layers = LayerList(
            [
                type(encoder_layer)(**encoder_layer._config) if position else encoder_layer
                for position in range(num_layers)
            ]
        )
        self.num_layers, self.norm = num_layers, norm

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The encoded sequence, and each layer's new cache if a list of them was given."""
        caches = []
        for position, layer in enumerate(self.layers):
            if cache is None:
                src = layer(src, src_mask=src_mask)
            else:
                src, grown = layer(src, src_mask=src_mask, cache=cache[position])
                caches.append(grown)
        src = src if self.norm is None else self.norm(src)
        return src if cache is None else (src, caches)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """An empty cache for each layer."""
        return [layer.gen_cache(src) for layer in self.layers]
