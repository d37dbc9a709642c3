"""Passes that move work into matmuls and convolutions, and choose the layout of their results."""

import functools
from collections.abc import Sequence

from oarlock import loops, ops
from oarlock.core.dim import known_less
from oarlock.core.dtype import float32
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.rewriter import Rewriter, rewriting
from oarlock.ir.structural import Constant
from oarlock.ops.arithmetic import Add
from oarlock.ops.batch_norms import BatchNormInference
from oarlock.ops.convolution import Conv
from oarlock.ops.epilogues import Finished, to_channels_first, to_channels_last
from oarlock.ops.pointwise import Pointwise, Unary
from oarlock.ops.products import Matmul
from oarlock.ops.views import Reshape, Transpose


def _sole_source(
    value: Value, kind: type[Op] | tuple[type[Op], ...], by: Rewriter
) -> Operation | None:
    found: Operation | None = by.producer(value, kind)
    return found if by.is_used_once(value) else None


def add_as_bias(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    if type(operation.op) is not Add:
        return None
    for product, bias in (operation.operands, operation.operands[::-1]):
        source = _sole_source(product, (Matmul, Conv), rewriter)
        if source is None or len(source.operands) > 2 or bias.spec.dtype is not product.spec.dtype:
            continue
        shape = product.spec.shape
        axis = 1 if isinstance(source.op, Conv) else len(shape) - 1
        along_axis = tuple([size if at == axis else 1 for at, size in enumerate(shape)])
        if (1,) * (len(shape) - bias.spec.rank) + bias.spec.shape == along_axis and bias.spec.rank:
            row = rewriter.emit(Reshape((shape[axis],)), bias)
            return [rewriter.emit(source.op, *source.operands, row)]
    return None


def fold_batch_norm(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """Scale a convolution's filters instead of its result, where that is the smaller job."""
    norm = operation.op
    if not isinstance(norm, BatchNormInference) or norm.parameter_axes != (1,):
        return None
    result, *statistics = operation.operands
    source = _sole_source(result, Conv, rewriter)
    if source is None or result.spec.dtype is not result.spec.dtype.widened:
        return None
    is_constant = all(rewriter.producer(v, Constant) for v in (*source.operands[1:], *statistics))
    if not is_constant and known_less(result.spec.size, source.operands[1].spec.size):
        return None

    def folded(
        gain: Tensor, shift: Tensor, mean: Tensor, variance: Tensor, *given: Tensor
    ) -> Tensor:
        x, filters, *bias = given
        scale = ops.cast(gain * ops.rsqrt(variance + norm.epsilon), x.spec.dtype)
        per_filter = ops.reshape(scale, (*scale.spec.shape, *[1] * (filters.spec.rank - 1)))
        offset = (bias[0] - mean if bias else -mean) * scale + shift
        convolved: Tensor = run(source.op, x, filters * per_filter, ops.cast(offset, x.spec.dtype))
        return convolved

    return [rewriter.traced(folded, *statistics, *source.operands)]


def attach_activation(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """Apply an activation to a product's tiles while they are still in the cache."""
    op = operation.op
    if not isinstance(op, Unary) or op.formula(loops.constant(0, float32)) is None:
        return None
    (x,), (result,) = operation.operands, operation.results
    source = _sole_source(x, (Matmul, Conv), rewriter)
    if source is None or not x.spec.dtype.is_float or result.spec.dtype is not x.spec.dtype:
        return None
    assert isinstance(source.op, Matmul | Conv)
    return [rewriter.emit(Finished(source.op, op, False), *source.operands)]


fold_into_products = rewriting(add_as_bias, fold_batch_norm)
attach_epilogues = rewriting(attach_activation)


def choose_layouts(block: Block) -> Block:
    """Leave a convolution's result channels-last, as it is computed, if convolutions read it.

    Elementwise ops on the way work in that layout too. All others see a transposed view.
    """
    uses = block.uses()
    for_convolutions: set[Value] = set()
    for operation in reversed(block.operations):
        for result in operation.results:
            users = uses[result]
            if users and all(
                _takes_channels_last(user, result, for_convolutions) for user in users
            ):
                for_convolutions.add(result)
    if not for_convolutions:
        return block
    return rewriting(functools.partial(_in_channels_last, for_convolutions))(block)


def _convolution_of(op: Op) -> Conv | None:
    product = op.product if isinstance(op, Finished) else op
    return product if isinstance(product, Conv) and product.groups == 1 else None


def _takes_channels_last(user: Operation | None, value: Value, wanted: set[Value]) -> bool:
    if user is None:
        return False
    if isinstance(user.op, Pointwise):
        return user.results[0] in wanted and user.results[0].spec.rank == value.spec.rank
    return _convolution_of(user.op) is not None and value not in user.operands[1:]


def _in_channels_last(
    wanted: set[Value], operation: Operation, rewriter: Rewriter
) -> Sequence[Value] | None:
    if wanted.isdisjoint(operation.results):
        return None
    op, rank = operation.op, operation.results[0].spec.rank
    back, forth = Transpose(to_channels_first(rank)), Transpose(to_channels_last(rank))
    if convolution := _convolution_of(op):
        activation = op.activation if isinstance(op, Finished) else None
        result = rewriter.emit(Finished(convolution, activation, True), *operation.operands)
        return [rewriter.emit(back, result)]
    sources = [rewriter.producer(operand, Transpose) for operand in operation.operands]
    if not isinstance(op, Pointwise) or not any(s and s.op == back for s in sources):
        return None

    def moved(value: Value) -> Value:
        padded = Reshape((1,) * (rank - value.spec.rank) + value.spec.shape)
        return rewriter.emit(forth, rewriter.emit(padded, value)) if value.spec.rank else value

    return [rewriter.emit(back, rewriter.emit(op, *map(moved, operation.operands)))]
