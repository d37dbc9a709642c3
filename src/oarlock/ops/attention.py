"""Scaled dot-product attention, which keeps two numbers for each query instead of its weights.

`query`, `key` and `value` are [batch, length, heads, features], and runs of query heads may
share a key head. The scores are [batch, heads, queries, keys]. A bool `mask` is true where a key
is seen, any other is added to the scores, and a number stands for none.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape, may_equal
from oarlock.core.dtype import bool_, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, detached, number, spec_of
from oarlock.ops.masking import Dropout, threshold_of
from oarlock.ops.rules import broadcast_shapes, require_broadcast_to, require_dtype, require_shape

__all__ = ["attention", "offsets", "repeated_heads", "swap_heads"]

_ABSENT = number(0)


def swap_heads(x: Tensor) -> Tensor:
    """Between [batch, length, heads, features] and [batch, heads, length, features]."""
    return ops.transpose(x, (0, 2, 1, 3))


def offsets(rows: Dim, columns: Dim, device: str | None = None) -> Tensor:
    """How far each key lies after each query."""
    return ops.numbering((columns,), device) - ops.numbering((rows, 1), device)


def repeated_heads(x: Tensor, heads: Dim) -> Tensor:
    """[batch, groups, ...], with each group repeated for its run of query heads."""
    batch, groups, *rest = x.spec.shape
    if groups in (heads, 0, 1):
        return x
    apart = ops.reshape(x, (batch, groups, 1, *rest))
    spread = ops.broadcast_to(apart, (batch, groups, heads // groups, *rest))
    return ops.reshape(spread, (batch, heads, *rest))


def _group_totals(x: Tensor, groups: Dim) -> Tensor:
    """The gradient of `repeated_heads`."""
    batch, heads, *rest = x.spec.shape
    if groups == heads:
        return x
    return ops.reduce_sum(ops.reshape(x, (batch, groups, heads // groups, *rest)), (2,))


class _Attending(Op):
    """With `drops`, the weights go through a `Dropout` of `seed`, `threshold` and `gain`."""

    scale: float
    causal: bool
    drops: bool

    dtypes = (float32, float64)

    def scores_shape(self, query: Spec, key: Spec, value: Spec, mask: Spec) -> Shape:
        for name, spec in {"query": query, "key": key, "value": value}.items():
            if spec.rank != 4:
                raise ValueError(blame(f"`{name}` must have 4 axes, but got {list(spec.shape)}"))
            require_dtype(spec, query.dtype, name)
        (batch, queries, heads, features), (_, keys, groups, _) = query.shape, key.shape
        require_shape(key, (*key.shape[:3], features), "key")
        require_shape(value, (value.shape[0], keys, groups, value.shape[3]), "value")
        batches = [(spec.shape[0], 1, 1) for spec in (key, value)]
        rows = broadcast_shapes((batch, heads, queries), mask.shape[-4:-1], *batches)
        require_broadcast_to(mask, (*rows, keys), "attn_mask")
        if not may_equal(rows[1] % groups if groups != 0 else rows[1], 0):
            got = f"{groups} and {rows[1]}"
            raise ValueError(blame(f"the heads of `key` must divide those of `query`, not {got}"))
        return *rows, keys

    def scores(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        shape = self.scores_shape(query.spec, key.spec, value.spec, mask.spec)
        keys = repeated_heads(swap_heads(key), shape[1])
        scores = ops.matmul(swap_heads(query) * self.scale, keys, False, True)
        if mask.spec.dtype is bool_:
            scores = ops.where(mask, scores, -math.inf)
        elif not mask.spec.is_number:
            scores = scores + ops.cast(mask, scores.spec.dtype)
        if self.causal:
            scores = ops.where(
                offsets(shape[2], shape[3], scores.spec.device) <= 0, scores, -math.inf
            )
        return ops.broadcast_to(scores, shape)

    def dropped(self, weights: Tensor, *dropout: Tensor) -> Tensor:
        return run(Dropout(), weights, *dropout) if self.drops else weights

    def score_gradients(self, *operands: Tensor) -> tuple[Tensor, Tensor]:
        """The weights after dropout, and the scores' gradient, from AttentionGrad's operands."""
        query, key, value, mask, *dropout, grad, out, peak, total = operands
        weights = ops.exp(self.scores(query, key, value, mask) - peak) / total
        values = repeated_heads(swap_heads(value), weights.spec.shape[1])
        for_weights = self.dropped(ops.matmul(swap_heads(grad), values, False, True), *dropout)
        level = swap_heads(ops.reduce_sum(grad * out, (3,), True))
        return self.dropped(weights, *dropout), weights * (for_weights - level)


def _total(scores: Tensor, peak: Tensor) -> Tensor:
    return ops.reduce_sum(ops.exp(scores - peak), (3,), True)


class Attention(_Attending):
    """The weights are exp(scores - peak) / total. A query that sees no key gives NaN."""

    outputs = ("out", "peak", "total")

    def infer(
        self, query: Spec, key: Spec, value: Spec, mask: Spec, seed: Spec, threshold: Spec,
        gain: Spec,
    ) -> tuple[Spec, ...]:  # fmt: skip
        batch, heads, queries, _ = self.scores_shape(query, key, value, mask)
        statistic = query.dense((batch, heads, queries, 1))
        return query.dense((batch, queries, heads, value.shape[3])), statistic, statistic

    def expand(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, *dropout: Tensor
    ) -> tuple[Tensor, ...]:
        scores = self.scores(query, key, value, mask)
        *rows, keys = scores.spec.shape
        weights = self.dropped(ops.softmax(scores, 3), *dropout)
        out = swap_heads(ops.matmul(weights, repeated_heads(swap_heads(value), rows[1])))
        if keys == 0:
            peak = ops.full((*rows, 1), -math.inf, query.spec.dtype, query.spec.device)
        else:
            peak = ops.reduce_max(scores, (3,), True)
        return out, peak, _total(scores, peak)

    def vjp(
        self, grad: Tensor, call: Call, query: Tensor, key: Tensor, value: Tensor, mask: Tensor,
        seed: Tensor, threshold: Tensor, gain: Tensor, out: Tensor, peak: Tensor, total: Tensor,
    ) -> Grads:  # fmt: skip
        if mode().records:  # higher derivatives go through the total too, and the peak cancels
            total = _total(self.scores(query, key, value, mask), detached(peak))
        operands = query, key, value, mask, seed, threshold, gain, grad, out, peak, total
        grads = run(AttentionGrad(self.scale, self.causal, self.drops), *operands)
        return *grads, self.score_gradients(*operands)[1] if call.needs[3] else None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        tensors = draw(2, 7, 4, 5) / 2, draw(2, 9, 2, 5) / 2, draw(2, 9, 2, 3)
        yield Sample(
            *tensors, draw(7, 9), 1 << 40, 1 << 22, 2.0, scale=0.5, causal=True, drops=True
        )
        tensors = draw(1, 1, 2, 11) / 2, draw(1, 6, 2, 11) / 2, draw(1, 6, 2, 11)
        seen = np.arange(6) != 4
        yield Sample(*tensors, seen, 0, 0, 0, scale=0.3, causal=False, drops=False)


class AttentionGrad(_Attending):
    """The gradients of Attention's `query`, `key` and `value`, before broadcasting is undone."""

    outputs = ("for_query", "for_key", "for_value")
    differentiable = 3

    def infer(self, query: Spec, key: Spec, value: Spec, *others: Spec) -> tuple[Spec, ...]:
        *settings, grad, out, peak, total = others
        forward = Attention(self.scale, self.causal, self.drops)
        result, statistic, _ = forward.infer(query, key, value, *settings)
        given = {"grad": grad, "out": out, "peak": peak, "total": total}
        for name, spec in given.items():
            require_shape(spec, (result if name in ("grad", "out") else statistic).shape, name)
            require_dtype(spec, query.dtype, name)
        for_query = query.dense((*result.shape[:3], query.shape[3]))
        return for_query, *[x.dense((result.shape[0], *x.shape[1:])) for x in (key, value)]

    def expand(self, *operands: Tensor) -> tuple[Tensor, ...]:
        query, key, grad = map(swap_heads, (*operands[:2], operands[7]))
        weights, for_scores = self.score_gradients(*operands)
        batch, heads, queries, _ = weights.spec.shape
        for_scores, groups = for_scores * self.scale, key.spec.shape[1]
        query = ops.broadcast_to(query, (batch, heads, queries, query.spec.shape[3]))
        for_query = ops.matmul(for_scores, repeated_heads(key, heads))
        for_key = _group_totals(ops.matmul(for_scores, query, True), groups)
        for_value = _group_totals(ops.matmul(weights, grad, True), groups)
        return tuple(map(swap_heads, (for_query, for_key, for_value)))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        tensors = draw(2, 7, 4, 5) / 2, draw(2, 9, 2, 5) / 2, draw(2, 9, 2, 3), draw(7, 9) / 3
        saved = draw(2, 7, 4, 3), draw(2, 7, 4, 3), *[draw.positive(2, 4, 7, 1) for _ in range(2)]
        yield Sample(*tensors, 1 << 40, 1 << 22, 2.0, *saved, scale=0.5, causal=False, drops=True)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scale: float,
    causal: bool = False,
    probability: float = 0,
    seed: Tensor | None = None,
) -> Tensor:
    """With a `seed`, a random int64, each weight is dropped with `probability`."""
    dtype = value.spec.dtype
    query, key, value = map(ops.widened, (query, key, value))
    mask = _ABSENT if mask is None else mask
    if drops := seed is not None:
        gain = 1 / (1 - probability) if probability < 1 else 1.0
        dropout = seed, threshold_of(probability), number(gain)
    else:
        dropout = _ABSENT, _ABSENT, _ABSENT
    operands: Any = query, key, value, mask, *dropout
    plan: Any = mode()[Attention, *map(spec_of, operands), scale, causal, drops]
    return ops.cast(plan(*operands)[0], dtype)
