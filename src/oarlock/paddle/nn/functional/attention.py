"""Scaled dot-product attention."""

import math
import warnings
from typing import NamedTuple

from oarlock import ops
from oarlock.core.dim import Dim, may_equal
from oarlock.core.dtype import bool_, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.dropouts import dropout

__all__ = ["scaled_dot_product_attention", "sparse_attention"]

_PACKAGE = "paddle.nn.functional"


def swap_heads(x: Tensor) -> Tensor:
    """Between [batch, length, heads, features] and [batch, heads, length, features]."""
    return ops.transpose(x, (0, 2, 1, 3))


def offsets(rows: Dim, columns: Dim) -> Tensor:
    """How far each key lies after each query."""
    return ops.numbering((columns,)) - ops.numbering((rows, 1))


def repeated_heads(x: Tensor, heads: Dim) -> Tensor:
    """[batch, groups, ...], with each group repeated for its run of query heads."""
    batch, groups, *rest = x.spec.shape
    if groups in (heads, 0, 1):
        return x
    spread = ops.broadcast_to(x[:, :, None], (batch, groups, heads // groups, *rest))
    return ops.reshape(spread, (batch, heads, *rest))


def scores_of(query: Tensor, key: Tensor, scale: float | None = None) -> Tensor:
    """The scaled dot products, by head, in float32 at the least."""
    args.require_like(key.spec, checks.floats(query, "query").spec.dtype, "key")
    _, heads, _, features = args.sizes_of(query)
    if key.spec.shape[1] and heads % args.sizes_of(key)[1]:
        got = f"{key.spec.shape[1]} and {heads}"
        raise AssertionError(blame(f"the heads of `key` must divide those of `query`, not {got}"))
    factor = max(features, 1) ** -0.5 if scale is None else checks.real(scale, "scale")
    keys = repeated_heads(ops.widened(key), heads)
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


def by_head(query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
    """Checked [batch, length, heads, features] tensors, with the heads before the positions."""
    named = {"query": query, "key": key, "value": value}
    swapped = [swap_heads(checks.ranked(x, name, 4)) for name, x in named.items()]
    if not may_equal(key.spec.shape[2], value.spec.shape[2]):
        got = f"{key.spec.shape[2]} and {value.spec.shape[2]}"
        raise AssertionError(blame(f"`key` and `value` must have as many heads, but got {got}"))
    args.require_like(value.spec, query.spec.dtype, "value")
    return swapped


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
    query, key, value = by_head(*[x if is_batched else x[None] for x in (query, key, value)])
    if not enable_gqa and not may_equal(query.spec.shape[1], key.spec.shape[1]):
        got = f"{query.spec.shape[1]} and {key.spec.shape[1]}"
        raise AssertionError(blame(f"unequal numbers of heads need `enable_gqa`, but got {got}"))
    scores = scores_of(query, key, scale or None)
    if is_causal:
        if attn_mask is not None:
            warnings.warn(blame("as in Paddle, `is_causal` replaces `attn_mask`"), stacklevel=2)
        attn_mask = offsets(*scores.spec.shape[2:]) <= 0
    if attn_mask is not None:
        scores = checks.ranked(masked(scores, attn_mask), "attn_mask", 4)
    result = ops.contiguous(swap_heads(attend(scores, value, dropout_p, training).values))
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
        seen = ops.logical_and(seen, ops.not_equal(padding, 0)[:, None, None])
    if attn_mask is not None:
        seen = ops.logical_and(seen, ops.not_equal(checks.ranked(attn_mask, "attn_mask", 2), 0))
    return attend(scores_of(query, key), value, seen=seen).values
