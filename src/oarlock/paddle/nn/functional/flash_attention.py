"""The spellings of attention that select FlashAttention on a GPU. Here they hold all the scores.

Tensors are [batch, length, heads, features]. The functions for varying lengths take samples end
to end, as [tokens, heads, features], and `cu_seqlens` lists where each starts and the last ends.
"""

import contextlib
import math
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.attention import (
    attend,
    by_head,
    masked,
    offsets,
    repeated_heads,
    scores_of,
    swap_heads,
)
from oarlock.paddle.nn.functional.attention import (
    scaled_dot_product_attention as scaled_dot_product_attention,
)

# `flash_attention` itself would hide this module, which is how Paddle's programs reach it.
__all__ = [
    "flash_attention_v3_varlen", "flash_attn_qkvpacked", "flash_attn_varlen_qkvpacked",
    "flashmask_attention", "sdp_kernel",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"
_MODULE = "paddle.nn.functional.flash_attention"

_Pair = tuple[Tensor, Tensor | None]


@public(_PACKAGE)
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> contextlib.AbstractContextManager[Any]:
    """A hint, for a `with` block, that changes nothing: there is one attention kernel."""
    if not (enable_math or enable_flash or enable_mem_efficient):
        raise ValueError(blame("at least one kernel must be enabled"))
    return contextlib.nullcontext({})


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise checks.unsupported(f"`{name}`")


def _log_totals(scores: Tensor, seen: Tensor) -> Tensor:
    return ops.logsumexp(masked(scores, seen), (3,))


@public(_MODULE)
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> _Pair:
    """What `scaled_dot_product_attention` gives, and the weights or None."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    query, key, value = by_head(query, key, value)
    scores = scores_of(query, key, softmax_scale)
    if causal:
        scores = masked(scores, offsets(*scores.spec.shape[2:]) <= 0)
    values, weights = attend(scores, value, dropout, training)
    shown = ops.cast(weights, value.spec.dtype) if return_softmax else None
    return ops.contiguous(swap_heads(values)), shown


def _unpacked(qkv: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """The parts of [..., groups + 2, heads, features]: the key and the value come last."""
    *leading, parts, heads, features = checks.ranked(qkv, "qkv", rank).spec.shape
    if parts < 3:
        raise ValueError(blame(f"`qkv` must hold 3 parts or more, but got {parts}"))
    query = ops.reshape(qkv[..., :-2, :, :], (*leading, (parts - 2) * heads, features))
    return query, qkv[..., -2, :, :], qkv[..., -1, :, :]


@public(_PACKAGE)
def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> _Pair:
    """`flash_attention` of [batch, length, groups + 2, heads, features]."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    return flash_attention(*_unpacked(qkv, 5), dropout, causal, return_softmax, training=training)


def _outside_spans(spans: Tensor, rows: Tensor, causal: bool) -> Tensor:
    """Whether each query is outside the spans that hide a key from it."""
    bounds = [spans[:, :, None, :, at] for at in range(args.sizes_of(spans)[3])]
    if len(bounds) not in ((1, 2) if causal else (2, 4)):
        wanted = "1 or 2 bounds with `causal`, and 2 or 4 without"
        raise ValueError(blame(f"`startend_row_indices` must end in {wanted}, not {len(bounds)}"))
    if len(bounds) == 1:
        return rows < bounds[0]
    if len(bounds) == 2 and not causal:
        return ops.logical_and(rows < bounds[0], rows >= bounds[1])
    pairs = zip(bounds[::2], bounds[1::2], strict=True)
    outside = [ops.logical_or(rows < start, rows >= end) for start, end in pairs]
    return ops.logical_and(outside[0], outside[-1])


def _in_window(after: Tensor, left: int, right: int) -> Tensor:
    """Whether a key is at most `left` before its query and `right` after it. -1 is no limit."""
    return ops.logical_and(
        after >= (-math.inf if left < 0 else -left), after <= (math.inf if right < 0 else right)
    )


@public(_PACKAGE)
def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: int | tuple[int, int] | None = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Tensor | None = None,
) -> Any:
    """Attention in which each key is hidden from spans of queries, or seen in a sliding window.

    `startend_row_indices` is [batch, heads, keys, bounds]. With `causal`, the bounds are (start)
    or (start, end). Otherwise they are (start of the last span, end of the first), or two spans.
    """
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name, block_mask=block_mask)
    _refuse(return_seed_offset=return_seed_offset)
    query, key, value = by_head(query, key, value)
    scores = scores_of(query, key, softmax_scale)
    batch, heads, rows, columns = scores.spec.shape
    window = (-1,) if window_size is None else args.integers(window_size, "window_size")
    after = offsets(rows, columns) - ops.size_of(columns - rows)  # the ends are aligned
    seen = _in_window(after, window[0], 0 if causal else window[-1])
    if startend_row_indices is not None:
        spans = checks.ranked(startend_row_indices, "startend_row_indices", 4, error=AssertionError)
        _, groups, _, bounds = spans.spec.shape
        require_shape(spans.spec, (batch, groups, columns, bounds), "startend_row_indices")
        spans = repeated_heads(ops.cast(spans, int64), heads)
        seen = ops.logical_and(seen, _outside_spans(spans, ops.numbering((rows, 1)), causal))
    result = ops.contiguous(swap_heads(attend(scores, value, dropout, training, seen).values))
    return [result, _log_totals(scores, seen)] if return_softmax_lse else result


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
    after = offsets(*scores.spec.shape[2:]) - (keys.lengths - queries.lengths)[:, :, None, None]
    return scores, value, ops.logical_and(keys.is_real[:, None, None], _in_window(after, *window))


def _varying(
    tensors: tuple[Tensor, Tensor, Tensor],
    packings: tuple[_Packing, _Packing],
    scale: float,
    dropout: float,
    causal: bool,
    return_softmax: bool,
    training: bool,
) -> _Pair:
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
) -> _Pair:
    """Attention within each sample. `causal` aligns its last query with its last key."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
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
) -> _Pair:
    """`flash_attn_unpadded` of [tokens, groups + 2, heads, features].

    With `varlen_padded`, each sample is padded to the greatest length, in the result too.
    """
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    packings = (
        _packing(cu_seqlens_q, max_seqlen_q, "q", padded=varlen_padded),
        _packing(cu_seqlens_k, max_seqlen_k, "k", padded=varlen_padded),
    )
    return _varying(_unpacked(qkv, 4), packings, scale, dropout, causal, return_softmax, training)


@public(_PACKAGE, synonyms=("flash_attn_varlen_func",))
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
    _refuse(qv=qv, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    queries = _packing(cu_seqlens_q, max_seqlen_q, "q", seqused_q)
    keys = _packing(cu_seqlens_k, max_seqlen_k, "k", seqused_k)
    sides = args.integers(window_size, "window_size")
    window = sides[0], 0 if causal else sides[-1]
    scores, value, seen = _packed_scores((query, key, value), queries, keys, softmax_scale, window)
    if cap := checks.real(softcap, "softcap"):
        scores = ops.tanh(scores / cap) * cap
    log_totals = queries.packed(_log_totals(scores, seen)[..., None], query)
    values = queries.packed(attend(scores, value, seen=seen).values, query)
    return values, ops.swap_last(log_totals[..., 0])
