"""The encoder, the decoder, and the whole transformer."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.attention import offsets
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.nn.layer.container import LayerList
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.nn.layer.norm import LayerNorm
from oarlock.paddle.nn.layer.transformer.blocks import (
    Attrs,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
)
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["Transformer", "TransformerDecoder", "TransformerEncoder"]


class _Stack(Layer):
    def __init__(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            [type(first)(**first._config) if at else first for at in range(num_layers)]
        )
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, cache: Any, *context: Tensor, **masks: Tensor | None) -> Any:
        caches = []
        for position, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *context, **masks)
            else:
                x, grown = layer(x, *context, **masks, cache=cache[position])
                caches.append(grown)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


@public("paddle.nn")
class TransformerEncoder(_Stack):
    """`encoder_layer`, then fresh layers of the same settings, then an optional `norm`."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The encoded sequence, and each layer's new cache if a list of them was given."""
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """An empty cache for each layer."""
        return [layer.gen_cache(src) for layer in self.layers]


@public("paddle.nn")
class TransformerDecoder(_Stack):
    """`decoder_layer`, then fresh layers of the same settings, then an optional `norm`."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The decoded sequence, and each layer's new caches if a list of them was given."""
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Each layer's pair of caches, or with `do_zip` the firsts and the seconds of those."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_both_stacks(attr: Attrs, name: str) -> tuple[Attrs, Attrs]:
    """A list is for the self-attention, optionally the other attention, and the network."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        wanted = "have 1 to 3 entries"
        raise AssertionError(blame(f"a list for `{name}` must {wanted}, but got {len(attr)}"))
    return [attr[0], attr[-1]], [attr[0], attr[1 if len(attr) == 3 else 0], attr[-1]]


@public("paddle.nn")
class Transformer(Layer):
    """An encoder and a decoder, each of which ends in a layer norm."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        weights = _for_both_stacks(weight_attr, "weight_attr")
        biases = _for_both_stacks(bias_attr, "bias_attr")
        sizes = d_model, nhead, dim_feedforward
        settings = *sizes, dropout, activation, attn_dropout, act_dropout, normalize_before
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*settings, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*settings, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead = d_model, nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """A mask that hides from each position those after it."""
        size = args.integer(length, "length")
        return ops.where(
            offsets(size, size) > 0, -math.inf, ops.full((), 0, dtype_or_default(None))
        )
