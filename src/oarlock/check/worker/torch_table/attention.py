"""Attention, its masks and its rotary positions."""

import math
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .creation import drawn_like
from .entries import Family, require, require_finite
from .values import affine

functional = Family("nn.functional.", in_float32=True, follows_input=True)
incubate = Family("incubate.", in_float32=True, follows_input=True)
fused = Family("incubate.nn.functional.", in_float32=True, follows_input=True)


def _attention(query: Tensor, key: Tensor, *others: Tensor | None, **options: Any) -> Tensor:
    """torch's fused kernel leaves noise in a saturated softmax's gradient, unfit to judge by."""
    if query.numel() and key.numel():  # torch takes a row of NaN scores for a masked one
        require_finite(scores=query.abs().sum(-1).amax() * key.abs().amax())
    with sdpa_kernel(SDPBackend.MATH) if query.dtype == torch.float64 else nullcontext():
        return F.scaled_dot_product_attention(query, key, *others, **options)


@functional
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    training: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor:
    """Paddle's axes are batch, position, head and feature."""
    heads_first = [x.transpose(-3, -2) for x in (query, key, value)]
    attn_mask = None if is_causal else attn_mask  # in Paddle the one replaces the other
    if attn_mask is not None:  # Paddle broadcasts the scores and the mask both ways
        attn_mask = torch.atleast_2d(attn_mask)
        rows = torch.broadcast_shapes(heads_first[0].shape[:-1], attn_mask.shape[:-1])
        heads_first[0] = heads_first[0].expand(*rows, -1)
    mixed = _attention(
        *heads_first, attn_mask, is_causal=is_causal, scale=scale, enable_gqa=enable_gqa
    ).transpose(-3, -2)
    return drawn_like(mixed) if training and dropout_p else mixed


@functional
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None,
    attn_mask: Tensor | None,
) -> Tensor:
    """Each row sees the columns that a CSR pattern lists, less those where a mask is 0."""
    require_finite(value=value)
    length = query.shape[2]
    entries = torch.arange(sparse_csr_columns.shape[-1]).expand(sparse_csr_columns.shape)
    rows = torch.searchsorted(sparse_csr_offset.long(), entries.contiguous(), right=True) - 1
    # Entries past the last offset fall in a spare row.
    seen = torch.zeros(*query.shape[:2], (length + 1) * length, dtype=torch.bool)
    seen = seen.scatter(2, rows * length + sparse_csr_columns, True)
    seen = seen.unflatten(2, (-1, length))[:, :, :length]
    if key_padding_mask is not None:
        seen = seen & (key_padding_mask != 0)[:, None, None]
    if attn_mask is not None:
        seen = seen & (attn_mask != 0)
    return _attention(query, key, value, seen)


@fused
def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None,
    scale: float | None,
    causal: bool,
    pre_cache_length: int,
) -> Tensor:
    """Positions past a sample's length are not attended to, and come out as zeros."""
    require(not pre_cache_length, "`pre_cache_length`")
    rows, columns = torch.arange(query.shape[2])[:, None], torch.arange(key.shape[2])
    seen = (rows < seq_lens.reshape(-1, 1, 1, 1)) & (columns < kv_seq_lens.reshape(-1, 1, 1, 1))
    seen = seen & (columns <= rows) if causal else seen
    bias = affine(torch.where(seen, 0, -math.inf).to(query.dtype), bias=mask)
    return _attention(query, key, value, bias, scale=scale, enable_gqa=True)


@fused
def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    sin: Tensor | None,
    cos: Tensor | None,
    position_ids: Tensor | None,
    use_neox_rotary_style: bool,
    time_major: bool,
    rotary_emb_base: float,
) -> Any:
    """Paddle's "neox" style pairs neighbouring features, and the other style pairs halves."""
    length, width = q.shape[0 if time_major else 1], q.shape[-1]
    if sin is None or cos is None:
        rates = rotary_emb_base ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
        rates = rates.repeat_interleave(2) if use_neox_rotary_style else rates.repeat(2)
        angles = torch.arange(length)[:, None] * rates
        sin, cos = angles.sin().to(q.dtype), angles.cos().to(q.dtype)
    batch = q.shape[1 if time_major else 0]
    if position_ids is not None and position_ids.shape != (batch, length):
        raise ValueError("`position_ids` must hold a position for each token")
    batches = (1,) if position_ids is not None and position_ids.numel() else (1, batch)
    if any(x.ndim == 4 and len(x) not in batches for x in (sin, cos)):
        raise ValueError("the angles must be those of all samples, or of each")
    require(all(x.ndim < 4 or len(x) == 1 for x in (sin, cos)), "angles for each sample")
    positions = torch.arange(length)[None] if position_ids is None else position_ids
    positions = positions.T if time_major else positions
    sines, cosines = (table.detach().reshape(-1, 1, width)[positions] for table in (sin, cos))

    def rotated(x: Tensor) -> Tensor:
        if use_neox_rotary_style:
            partners = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
        else:
            partners = torch.cat([-x[..., width // 2 :], x[..., : width // 2]], -1)
        return x * cosines + partners * sines

    return [None if x is None else rotated(x) for x in (q, k, v)]


incubate.define(
    softmax_mask_fuse=lambda x, mask: (x + mask).softmax(-1),
    softmax_mask_fuse_upper_triangle=lambda x: (x + torch.full_like(x, -math.inf).triu(1)).softmax(
        -1
    ),
)
