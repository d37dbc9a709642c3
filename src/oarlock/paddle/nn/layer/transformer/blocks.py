"""The layers that a transformer repeats."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.common import Linear
from oarlock.paddle.nn.layer.dropouts import Dropout
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.nn.layer.norm import LayerNorm
from oarlock.paddle.nn.layer.transformer.heads import MultiHeadAttention

__all__ = ["TransformerDecoderLayer", "TransformerEncoderLayer"]

Attrs: TypeAlias = AttrLike | Sequence[AttrLike]


def for_each_branch(attr: Attrs, count: int, name: str = "attr") -> list[Any]:
    if not isinstance(attr, list | tuple):
        return [attr] * count
    if len(attr) != count:
        wanted = f"have {count} entries"
        raise AssertionError(blame(f"a list for `{name}` must {wanted}, but got {len(attr)}"))
    return list(attr)


class _Block(Layer):
    """Attentions, then a feed-forward network: branches with a residual and a layer norm each."""

    _attentions: ClassVar[tuple[str, ...]]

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
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        config = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        super().__init__()
        self._config = config  # from which a stack makes more such layers
        checks.at_least(dim_feedforward, "dim_feedforward", 1, AssertionError)
        count = len(self._attentions) + 1
        weights = for_each_branch(weight_attr, count, "weight_attr")
        biases = for_each_branch(bias_attr, count, "bias_attr")
        self.normalize_before = normalize_before
        p = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, p, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for branch in range(1, count + 1):
            self.add_sublayer(f"norm{branch}", LayerNorm(d_model, layer_norm_eps))
        for branch in range(1, count + 1):
            self.add_sublayer(f"dropout{branch}", Dropout(dropout))
        self.activation = getattr(F, activation)

    def _entering(self, x: Tensor, norm: Layer) -> Any:
        return norm(x) if self.normalize_before else x

    def _leaving(self, x: Tensor, branch: Tensor, norm: Layer) -> Any:
        return x + branch if self.normalize_before else norm(x + branch)

    def _attend_to_itself(self, x: Tensor, mask: Tensor | None, cache: Any) -> tuple[Tensor, Any]:
        branch = self._entering(x, self.norm1)
        branch = self.self_attn(branch, branch, branch, mask, cache)
        if cache is not None:
            branch, cache = branch
        return self._leaving(x, self.dropout1(branch), self.norm1), cache

    def _feed_forward(self, x: Tensor, norm: Layer, dropout: Layer) -> Any:
        hidden = self.activation(self.linear1(self._entering(x, norm)))
        return self._leaving(x, dropout(self.linear2(self.dropout(hidden))), norm)


@public("paddle.nn")
class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward network, each with a residual and a layer norm."""

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The encoded sequence, and the new cache if one was given."""
        src, cache = self._attend_to_itself(src, src_mask, cache)
        src = self._feed_forward(src, self.norm2, self.dropout2)
        return src if cache is None else (src, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """An empty cache for the batch `src`."""
        return self.self_attn.gen_cache(src)


@public("paddle.nn")
class TransformerDecoderLayer(_Block):
    """An encoder's layer, which also attends to the encoder's result, its `memory`."""

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The decoded sequence, and the new pair of caches if one was given."""
        growing, fixed = (None, None) if cache is None else cache
        tgt, growing = self._attend_to_itself(tgt, tgt_mask, growing)
        queries = self._entering(tgt, self.norm2)
        branch = self.cross_attn(queries, memory, memory, memory_mask, fixed)
        if fixed is not None:
            branch, fixed = branch
        tgt = self._leaving(tgt, self.dropout2(branch), self.norm2)
        tgt = self._feed_forward(tgt, self.norm3, self.dropout3)
        return tgt if cache is None else (tgt, (growing, fixed))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """An empty cache for the self-attention, and the projections of `memory` for the other."""
        fixed = self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache)
        return self.self_attn.gen_cache(memory), fixed
