"""Finds attention that is spelt as matmul, scale, mask, softmax and matmul, and makes it one op."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from oarlock import ops
from oarlock.backends.api import on_host
from oarlock.compiler.products import sole_source
from oarlock.core.dim import shapes_may_equal
from oarlock.core.tensor import Tensor
from oarlock.ir.program import Operation, Value
from oarlock.ir.rewriter import Rewriter
from oarlock.ir.structural import Constant
from oarlock.ops.arithmetic import Add, Divide, Multiply
from oarlock.ops.attention import Attention, swap_heads
from oarlock.ops.comparisons import Where
from oarlock.ops.products import Matmul
from oarlock.ops.softmaxes import Softmax


class _Masking(NamedTuple):
    scores: Value
    mask: Value | None = None
    hides: bool = False
    """Whether a bool mask is true for the keys that are not seen."""


def _constant(value: Value, rewriter: Rewriter) -> float | None:
    source = rewriter.producer(value, Constant)
    if source is None or value.spec.size != 1 or value.spec.dtype.is_complex:
        return None
    return float(on_host(source.op.data.tensor).item())


def _unscaled(value: Value, rewriter: Rewriter) -> tuple[Value, float]:
    """What `value` is a constant multiple of, and the factor."""
    source = sole_source(value, (Multiply, Divide), rewriter)
    if source is None:
        return value, 1.0
    divides = isinstance(source.op, Divide)
    for x, other in [source.operands] if divides else [source.operands, source.operands[::-1]]:
        number = _constant(other, rewriter)
        if number and (x.spec.shape, x.spec.dtype) == (value.spec.shape, value.spec.dtype):
            inner, factor = _unscaled(x, rewriter)
            return inner, factor / number if divides else factor * number
    return value, 1.0


def _is_term(value: Value) -> bool:
    return value.spec.dtype.is_float and not value.spec.is_number


def _maskings(value: Value, rewriter: Rewriter) -> list[_Masking]:
    """The ways in which `value` could be masked scores."""
    if source := sole_source(value, Add, rewriter):
        pairs = source.operands, source.operands[::-1]
        return [_Masking(x, term) for x, term in pairs if _is_term(term)]
    if source := sole_source(value, Where, rewriter):
        condition, *sides = source.operands
        hidden = [at for at, side in enumerate(sides) if _constant(side, rewriter) == -math.inf]
        return [_Masking(sides[1 - at], condition, at == 0) for at in hidden]
    return [_Masking(value)]


def _is_plain_product(operation: Operation) -> bool:
    op = operation.op
    return isinstance(op, Matmul) and not op.transpose_x and len(operation.operands) == 2


def _by_position(x: Tensor, is_transposed: bool) -> Tensor:
    """[batch, length, heads, features], from any trailing axes of the order by head."""
    x = ops.swap_last(x) if is_transposed else x
    return swap_heads(ops.reshape(x, (1,) * (4 - x.spec.rank) + x.spec.shape))


def find_attention(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    if not _is_plain_product(operation):
        return None
    weights, result = operation.operands[0], operation.results[0]
    softmax = sole_source(weights, Softmax, rewriter)
    if softmax is None or softmax.op != Softmax(weights.spec.rank - 1):
        return None
    if result.spec.rank > 4 or result.spec.dtype not in Attention.dtypes:
        return None
    for masking in _maskings(softmax.operands[0], rewriter):
        scores, scale = _unscaled(masking.scores, rewriter)
        product = sole_source(scores, Matmul, rewriter)
        if product is not None and _is_plain_product(product) and _fits(product, operation):
            return [_attended(product, scale, masking, operation, rewriter)]
    return None


def _fits(product: Operation, mixing: Operation) -> bool:
    """Whether nothing is promoted, and only the mask, the batch or one key head is broadcast."""
    (query, key), (weights, value) = product.operands, mixing.operands
    heads = [(1, *x.spec.shape)[-3] for x in (query, key, value)]
    return (
        query.spec.dtype is value.spec.dtype
        and heads[1] == heads[2] in (heads[0], 1)
        and shapes_may_equal(product.results[0].spec.shape, weights.spec.shape)
    )


def _attended(
    product: Operation, scale: float, masking: _Masking, mixing: Operation, rewriter: Rewriter
) -> Value:
    assert isinstance(product.op, Matmul)
    assert isinstance(mixing.op, Matmul)
    turned = False, not product.op.transpose_y, mixing.op.transpose_y
    (query, for_query), (key, for_key) = (_unscaled(x, rewriter) for x in product.operands)

    def attend(*operands: Tensor) -> Tensor:
        queries, keys, values = map(_by_position, operands, turned)
        mask = operands[3] if operands[3:] else None
        mask = ops.logical_not(operands[3]) if masking.hides else mask
        mixed = ops.attention(queries, keys, values, mask, scale * for_query * for_key)
        return ops.reshape(swap_heads(mixed), mixing.results[0].spec.shape)

    masks = [] if masking.mask is None else [masking.mask]
    return rewriter.traced(attend, query, key, mixing.operands[1], *masks)
