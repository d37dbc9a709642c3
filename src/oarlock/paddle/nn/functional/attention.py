"""Scaled dot-product attention."""

import math
from typing import NamedTuple

from oarlock import ops
from oarlock.core.dim import may_equal
from oarlock.core.dtype import bool_, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.attention import repeated_heads, swap_heads
from oarlock.ops.rules import require_broadcast_to, require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.dropouts import dropout
from oarlock.paddle.tensor.generators import next_seed

__all__ = ["scaled_dot_product_attention", "sparse_attention"]

_PACKAGE = "paddle.nn.functional"


def _scale_for(query: Tensor, key: Tensor, head_axis: int, scale: float | None) -> float:
    """The factor of the dot products, once `query` and `key` are known to go together."""
    args.require_like(key.spec, checks.floats(query, "query").spec.dtype, "key")
    heads, groups = args.sizes_of(query)[head_axis], args.sizes_of(key)[head_axis]
    if groups and heads % groups:
        got = f"{groups} and {heads}"
        raise AssertionError(blame(f"the heads of `key` must divide those of `query`, not {got}"))
    return max(args.sizes_of(query)[3], 1) ** -0.5 if scale is None else checks.real(scale, "scale")


def scores_of(query: Tensor, key: Tensor, scale: float | None = None) -> Tensor:
    """The scaled dot products, by head, in float32 at the least."""
    factor = _scale_for(query, key, 1, scale)
    keys = repeated_heads(ops.widened(key), query.spec.shape[1])
    return ops.matmul(ops.widened(query) * factor, keys, False, True)


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    """`scores`, hidden where a bool `mask` is false, or with any other `mask` added."""
    if args.tensor(mask, "attn_mask").spec.dtype is bool_:
        return ops.where(mask, scores, -math.inf)
    return scores + ops.cast(mask, scores.spec.dtype)


class Attended(NamedTuple):
    values: Tensor
    weights: Tensor


def attend(
    scores: Tensor, value: Tensor, p: float = 0, training: bool = True, seen: Tensor | None = None
) -> Attended:
    """Mix `value` by the softmax of `scores`, after dropout. A query with nothing `seen` gets 0."""
    if seen is None:
        weights = ops.softmax(scores, 3)
    else:
        sees_any = ops.reduce_any(seen, (seen.spec.rank - 1,), True)
        hidden = ops.where(sees_any, -math.inf, ops.zeros_like(scores[..., :1]))
        weights = ops.where(seen, ops.softmax(ops.where(seen, scores, hidden), 3), 0)
    if checks.fraction(p, "dropout") and training:
        weights = dropout(weights, p)
    values = ops.matmul(weights, repeated_heads(ops.widened(value), weights.spec.shape[1]))
    return Attended(ops.cast(values, value.spec.dtype), weights)


def require_heads(query: Tensor, key: Tensor, value: Tensor) -> None:
    """Each must be [batch, length, heads, features]."""
    for name, x in (("query", query), ("key", key), ("value", value)):
        checks.ranked(x, name, 4)
    if not may_equal(key.spec.shape[2], value.spec.shape[2]):
        got = f"{key.spec.shape[2]} and {value.spec.shape[2]}"
        raise AssertionError(blame(f"`key` and `value` must have as many heads, but got {got}"))
    args.require_like(value.spec, query.spec.dtype, "value")


def by_head(query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
    """Checked [batch, length, heads, features] tensors, with the heads before the positions."""
    require_heads(query, key, value)
    return [swap_heads(x) for x in (query, key, value)]


def attend_in_blocks(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scale: float | None,
    causal: bool = False,
    p: float = 0,
    training: bool = True,
) -> Tensor:
    """Attention over [batch, length, heads, features], without ever holding all the weights."""
    factor, p = _scale_for(query, key, 2, scale), checks.fraction(p, "dropout")
    seed = next_seed() if p and training else None
    return ops.attention(query, key, value, mask, factor, causal, p, seed)


@public(_PACKAGE)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """softmax(scale * query @ key.T + attn_mask) @ value, over [batch, length, heads, features].

    The batch may be left out. A bool mask is true where a key is seen. `is_causal` replaces it
    with one that hides the keys after each query's position. With `enable_gqa`, runs of query
    heads share a key head. `backend` is a hint that changes nothing in one process.
    """
    checks.require_tensors({"key": key, "value": value}, optional={})
    is_batched = checks.ranked(query, "query", 3, 4).spec.rank == 4
    if not is_batched:
        query, key, value = query[None], key[None], value[None]
    require_heads(query, key, value)
    if not enable_gqa and not may_equal(query.spec.shape[2], key.spec.shape[2]):
        got = f"{query.spec.shape[2]} and {key.spec.shape[2]}"
        raise AssertionError(blame(f"unequal numbers of heads need `enable_gqa`, but got {got}"))
    if is_causal and attn_mask is not None:
        args.warn("as in Paddle, `is_causal` replaces `attn_mask`")
    mask = None if is_causal or attn_mask is None else args.tensor(attn_mask, "attn_mask")
    result = attend_in_blocks(
        query, key, value, mask, scale or None, bool(is_causal), dropout_p, training
    )
    return result if is_batched else result[0]


@public(_PACKAGE)
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention over [batch, heads, length, features], to the keys that a CSR pattern lists.

    A 0 in either mask hides a key too. It costs as much as dense attention.
    """
    batch, heads, length, _ = shape = checks.ranked(query, "query", 4).spec.shape
    entries = checks.ranked(sparse_csr_columns, "sparse_csr_columns", 3).spec.shape[2]
    for label, tensor, wanted in [
        ("key", key, shape),
        ("value", value, shape),
        ("sparse_csr_offset", sparse_csr_offset, (batch, heads, length + 1)),
        ("sparse_csr_columns", sparse_csr_columns, (batch, heads, entries)),
    ]:
        require_shape(args.tensor(tensor, label).spec, wanted, label)
    require_indices(sparse_csr_columns.spec, "sparse_csr_columns")
    starts = ops.cast(sparse_csr_offset, int64)
    is_wrong = ops.logical_or(
        starts[..., 1:] < starts[..., :-1], starts[..., 1:] > ops.size_of(entries)
    )
    ops.refuse_any(
        ops.logical_or(is_wrong, ops.not_equal(starts[..., :1], 0)),
        "`sparse_csr_offset` must rise from 0 to at most the number of columns listed",
    )
    entry = ops.broadcast_to(ops.numbering((entries,)), (batch, heads, entries))
    rows = ops.searchsorted(starts[..., 1:], entry, True)
    pattern = ops.broadcast_to(ops.numbering((batch, heads, 1)), entry.spec.shape)
    index = ops.concat(
        [x[..., None] for x in (pattern, rows, ops.cast(sparse_csr_columns, int64))], 3
    )
    # The entries past the last offset fall in a spare row.
    nothing = ops.full((batch * heads, length + 1, length), False, bool_)
    listed = ops.scatter_nd(nothing, index, ops.full((), True, bool_), adds=False, wraps=False)
    seen = ops.reshape(ops.narrow(listed, 1, 0, length), (batch, heads, length, length))
    if key_padding_mask is not None:
        padding = checks.ranked(key_padding_mask, "key_padding_mask", 2)
        require_broadcast_to(padding.spec, (batch, length), "key_padding_mask")
        seen = ops.logical_and(seen, ops.not_equal(padding, 0)[:, None, None])
    if attn_mask is not None:
        seen = ops.logical_and(seen, ops.not_equal(checks.ranked(attn_mask, "attn_mask", 2), 0))
    return attend(scores_of(query, key), value, seen=seen).values
