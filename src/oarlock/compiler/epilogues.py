"""The pass that gives each matmul and convolution its epilogue, and says how it is laid out."""

import functools
from collections.abc import Sequence

from oarlock.compiler.fused import Fused
from oarlock.compiler.layouts import read_channels_last
from oarlock.core.op import Op
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.rewriter import Rewriter, rewriting
from oarlock.ir.structural import Constant
from oarlock.loops import Operand
from oarlock.ops.convolution import Conv
from oarlock.ops.epilogues import Finished
from oarlock.ops.pointwise import Pointwise
from oarlock.ops.products import Matmul

_MOST_EXTRAS = 12


def finish_products(block: Block) -> Block:
    mark = functools.partial(_mark, read_channels_last(block))
    return rewriting(mark, _attach_epilogue)(block)


def _mark(wanted: set[Value], operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    op = operation.op
    if not isinstance(op, Matmul | Conv) or not operation.results[0].spec.dtype.is_float:
        return None
    is_fixed = rewriter.producer(operation.operands[1], Constant) is not None
    # Without a backward pass to save results for, nothing needs the channels first.
    channels_last = isinstance(op, Conv) and (is_fixed or operation.results[0] in wanted)
    if not is_fixed and not channels_last:
        return None
    return [rewriter.emit(Finished(op, None, 0, 0, is_fixed, channels_last), *operation.operands)]


def _attach_epilogue(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """Run elementwise ops on a product's rows while they are still in the cache."""
    if not is_elementwise(operation.op) or operation.symbols or len(operation.results) > 1:
        return None
    result, operands = operation.results[0].spec, operation.operands
    for place, value in reversed(list(enumerate(operands))):
        source = rewriter.producer(value, (Matmul, Conv, Finished))
        if source is None or not rewriter.is_used_once(value) or not result.dtype.is_float:
            continue
        plain = source.op
        if not isinstance(plain, Finished):
            plain = Finished(plain, None, 0, 0, False, False)
        extras = [*operands[:place], *operands[place + 1 :]]
        fits = value.spec.dense() is result.dense() and len(extras) <= _MOST_EXTRAS
        if fits and plain.epilogue is None and _has_formula(operation):
            flags = plain.has_fixed_weight, plain.channels_last
            op = Finished(plain.product, operation.op, place, len(extras), *flags)
            return [rewriter.emit(op, *source.operands, *extras)]
    return None


def is_elementwise(op: Op) -> bool:
    steps = [step.op for step in op.steps] if isinstance(op, Fused) else [op]
    return all(isinstance(each, Pointwise) and each.has("loop") for each in steps)


def _has_formula(operation: Operation) -> bool:
    specs = [v.spec if v.spec.is_number else v.spec.dense(()) for v in operation.operands]
    return operation.op.loop((), *[Operand(*pair) for pair in enumerate(specs)]) is not None
