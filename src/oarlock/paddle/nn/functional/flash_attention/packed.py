"""Attention over samples that lie end to end, as [tokens, heads, features].

`cu_seqlens` lists where each sample starts, and where the last one ends.
"""

from typing import NamedTuple

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.tensor import Tensor
from oarlock.ops.attention import offsets, swap_heads
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.attention import (
    attend,
    by_head,
    scores_of,
)
from oarlock.paddle.nn.functional.flash_attention.options import (
    Pair,
    in_window,
    log_totals,
    refuse,
    unpacked,
)

_PACKAGE = "paddle.nn.functional"
_MODULE = "paddle.nn.functional.flash_attention"


class _Packing(NamedTuple):
    """Where each position of a padded batch lies among the tokens, and whether it is real."""

    positions: Tensor
    is_real: Tensor
    lengths: Tensor

    def padded(self, x: Tensor, name: str) -> Tensor:
        rows = ops.gather_nd(checks.ranked(x, name, 3), self.positions, wraps=False)
        return ops.where(self.is_real[:, :, None, None], rows, 0)

    def packed(self, x: Tensor, like: Tensor) -> Tensor:
        """[batch, heads, length, features] as [tokens, heads, features]."""
        rows = ops.where(self.is_real[:, :, None, None], swap_heads(x), 0)
        nothing = ops.full((like.spec.shape[0], *rows.spec.shape[2:]), 0, x.spec.dtype)
        return ops.scatter_nd(nothing, self.positions, rows, adds=True)


def _packing(
    cu_seqlens: Tensor, longest: int, side: str, used: Tensor | None = None, padded: bool = False
) -> _Packing:
    require_indices(checks.ranked(cu_seqlens, f"cu_seqlens_{side}", 1).spec, f"cu_seqlens_{side}")
    bounds, width = ops.cast(cu_seqlens, int64), args.integer(longest, f"max_seqlen_{side}")
    starts, lengths = bounds[:-1, None], (bounds[1:] - bounds[:-1])[:, None]
    if used is not None:
        lengths = ops.cast(checks.ranked(used, f"seqused_{side}", 1), int64)[:, None]
    problem = f"`cu_seqlens_{side}` must rise in steps of at most `max_seqlen_{side}`, {width}"
    ops.refuse_any(ops.logical_or(lengths < 0, lengths > width), problem)
    if padded:
        starts = ops.numbering(starts.spec.shape) * width
    position = ops.numbering((width,))
    is_real = position < lengths
    return _Packing(ops.where(is_real, starts + position, 0)[..., None], is_real, lengths)


def _packed_scores(
    tensors: tuple[Tensor, Tensor, Tensor],
    queries: _Packing,
    keys: _Packing,
    scale: float | None,
    window: tuple[int, int],
) -> tuple[Tensor, Tensor, Tensor]:
    """The scores of the padded batch, its values, and which keys are seen."""
    require_shape(keys.lengths.spec, queries.lengths.spec.shape, "cu_seqlens_k")
    parts = zip((queries, keys, keys), tensors, ("query", "key", "value"), strict=True)
    query, key, value = by_head(*[packing.padded(x, name) for packing, x, name in parts])
    scores = scores_of(query, key, scale)
    after = (
        offsets(scores.spec.shape[2], scores.spec.shape[3])
        - (keys.lengths - queries.lengths)[:, :, None, None]
    )
    return scores, value, ops.logical_and(keys.is_real[:, None, None], in_window(after, *window))


def _varying(
    tensors: tuple[Tensor, Tensor, Tensor],
    packings: tuple[_Packing, _Packing],
    scale: float,
    dropout: float,
    causal: bool,
    return_softmax: bool,
    training: bool,
) -> Pair:
    scores, value, seen = _packed_scores(tensors, *packings, scale, (-1, 0 if causal else -1))
    values, weights = attend(scores, value, dropout, training, seen)
    shown = ops.cast(weights, value.spec.dtype) if return_softmax else None
    return packings[0].packed(values, tensors[0]), shown


@public(_MODULE)
def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> Pair:
    """Attention within each sample. `causal` aligns its last query with its last key."""
    refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    packings = _packing(cu_seqlens_q, max_seqlen_q, "q"), _packing(cu_seqlens_k, max_seqlen_k, "k")
    return _varying((query, key, value), packings, scale, dropout, causal, return_softmax, training)


@public(_PACKAGE)
def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> Pair:
    """`flash_attn_unpadded` of [tokens, groups + 2, heads, features].

    With `varlen_padded`, each sample is padded to the greatest length, in the result too.
    """
    refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    packings = (
        _packing(cu_seqlens_q, max_seqlen_q, "q", padded=varlen_padded),
        _packing(cu_seqlens_k, max_seqlen_k, "k", padded=varlen_padded),
    )
    return _varying(unpacked(qkv, 4), packings, scale, dropout, causal, return_softmax, training)


@public(_PACKAGE)
def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Tensor, Tensor]:
    """Attention within each sample, and the log of each softmax's denominator as [heads, tokens].

    `seqused` shortens the samples, and `softcap` squashes the scores by tanh. `num_splits`,
    `pack_gqa` and `sm_margin` are hints that change nothing.
    """
    refuse(qv=qv, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    queries = _packing(cu_seqlens_q, max_seqlen_q, "q", seqused_q)
    keys = _packing(cu_seqlens_k, max_seqlen_k, "k", seqused_k)
    sides = args.integers(window_size, "window_size")
    window = sides[0], 0 if causal else sides[-1]
    scores, value, seen = _packed_scores((query, key, value), queries, keys, softmax_scale, window)
    if cap := checks.real(softcap, "softcap"):
        scores = ops.tanh(scores / cap) * cap
    totals = queries.packed(log_totals(scores, seen)[..., None], query)
    values = queries.packed(attend(scores, value, seen=seen).values, query)
    return values, ops.swap_last(totals[..., 0])
