"""Multi-head attention, with caches for decoding."""

from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.attention import swap_heads
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.common import Linear
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.tensor.generators import next_seed

__all__ = ["MultiHeadAttention"]


def additive_mask(attn_mask: Tensor | None, dtype: args.DTypeLike) -> Tensor | None:
    """A mask as a term of the scores. False or an integer 0 hides a position."""
    if attn_mask is None:
        return None
    term = ops.cast(args.tensor(attn_mask, "attn_mask"), args.dtype(dtype))
    return term if attn_mask.spec.dtype.is_float else (term - 1) * 1e9


def head_width(embed_dim: int, num_heads: int) -> int:
    total = checks.at_least(embed_dim, "embed_dim", 1, AssertionError)
    width, rest = divmod(total, checks.at_least(num_heads, "num_heads", 1, AssertionError))
    if rest:
        wanted = f"divide `embed_dim`, {embed_dim}"
        raise AssertionError(blame(f"`num_heads` must {wanted}, but got {num_heads}"))
    return width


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
        self.head_dim = head_width(embed_dim, num_heads)
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width, embed_dim, weight_attr, bias_attr)
            for width in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def _split(self, projection: Layer, x: Tensor, name: str) -> Tensor:
        shape = checks.ranked(x, name, 3).spec.shape
        return ops.reshape(projection(x), (*shape[:2], self.num_heads, self.head_dim))

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, as [batch, heads, length, head_dim]."""
        keys, values = (
            self._split(self.k_proj, key, "key"),
            self._split(self.v_proj, value, "value"),
        )
        return swap_heads(keys), swap_heads(values)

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
        queries = self._split(self.q_proj, query, "query")
        if isinstance(cache, self.StaticCache):
            keys, values = cache
        else:
            keys, values = self.compute_kv(*[query if x is None else x for x in (key, value)])
        if isinstance(cache, self.Cache):
            keys, values = ops.concat([cache.k, keys], 2), ops.concat([cache.v, values], 2)
            cache = self.Cache(keys, values)

        # In float16 the term would be -inf, and a row with nothing to see NaN.
        term = additive_mask(attn_mask, queries.spec.dtype.widened)
        mix = self._mix_by_weights if self.need_weights else self._mix_in_blocks
        mixed, weights = mix(queries, keys, values, term)
        result = self.out_proj(ops.reshape(mixed, (*mixed.spec.shape[:2], self.embed_dim)))

        extras = [weights] * bool(self.need_weights) + [cache] * (cache is not None)
        return (result, *extras) if extras else result

    def _mix_in_blocks(
        self, queries: Tensor, keys: Tensor, values: Tensor, term: Tensor | None
    ) -> tuple[Tensor, None]:
        p = checks.fraction(self.dropout, "dropout") if self.dropout else 0
        seed = next_seed() if p and self.training else None
        operands = queries, swap_heads(keys), swap_heads(values), term
        return ops.attention(*operands, self.head_dim**-0.5, False, p, seed), None

    def _mix_by_weights(
        self, queries: Tensor, keys: Tensor, values: Tensor, term: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        scores = ops.matmul(swap_heads(queries) * self.head_dim**-0.5, keys, False, True)
        scores = scores if term is None else scores + term
        weights = ops.cast(ops.softmax(scores, scores.spec.rank - 1), values.spec.dtype)
        if self.dropout:
            weights = F.dropout(weights, self.dropout, None, self.training)
        return swap_heads(ops.matmul(weights, values)), weights
