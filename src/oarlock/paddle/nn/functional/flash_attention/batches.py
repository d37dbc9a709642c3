"""Attention over [batch, length, heads, features]."""

import contextlib
from typing import Any

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.attention import offsets, repeated_heads, swap_heads
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.attention import (
    attend,
    attend_in_blocks,
    by_head,
    masked,
    require_heads,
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


@public(_PACKAGE)
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> contextlib.AbstractContextManager[Any]:
    """A hint, for a `with` block, that changes nothing: there is one attention kernel."""
    if not (enable_math or enable_flash or enable_mem_efficient):
        raise ValueError(blame("at least one kernel must be enabled"))
    return contextlib.nullcontext({})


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
) -> Pair:
    """What `scaled_dot_product_attention` gives, and the weights or None."""
    refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    if not return_softmax:
        require_heads(query, key, value)
        settings = softmax_scale, bool(causal), dropout, training
        return attend_in_blocks(query, key, value, None, *settings), None
    query, key, value = by_head(query, key, value)
    scores = scores_of(query, key, softmax_scale)
    if causal:
        scores = masked(scores, offsets(scores.spec.shape[2], scores.spec.shape[3]) <= 0)
    values, weights = attend(scores, value, dropout, training)
    return ops.contiguous(swap_heads(values)), ops.cast(weights, value.spec.dtype)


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
) -> Pair:
    """`flash_attention` of [batch, length, groups + 2, heads, features]."""
    refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    return flash_attention(*unpacked(qkv, 5), dropout, causal, return_softmax, training=training)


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
    refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name, block_mask=block_mask)
    refuse(return_seed_offset=return_seed_offset)
    query, key, value = by_head(query, key, value)
    scores = scores_of(query, key, softmax_scale)
    batch, heads, rows, columns = scores.spec.shape
    window = (-1,) if window_size is None else args.integers(window_size, "window_size")
    after = offsets(rows, columns) - ops.size_of(columns - rows)  # the ends are aligned
    seen = in_window(after, window[0], 0 if causal else window[-1])
    if startend_row_indices is not None:
        spans = checks.ranked(startend_row_indices, "startend_row_indices", 4, error=AssertionError)
        _, groups, _, bounds = spans.spec.shape
        require_shape(spans.spec, (batch, groups, columns, bounds), "startend_row_indices")
        spans = repeated_heads(ops.cast(spans, int64), heads)
        seen = ops.logical_and(seen, _outside_spans(spans, ops.numbering((rows, 1)), causal))
    result = ops.contiguous(swap_heads(attend(scores, value, dropout, training, seen).values))
    return [result, log_totals(scores, seen)] if return_softmax_lse else result
