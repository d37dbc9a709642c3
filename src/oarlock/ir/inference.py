"""Turns a graph that trains into one that only predicts."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TypeAlias

from oarlock.ir.nesting import mapped
from oarlock.ir.program import Block, Operation, Origin, Value
from oarlock.ir.structural import HostCall
from oarlock.ops.attention import Attention
from oarlock.ops.batch_norms import BatchNorm, BatchNormInference
from oarlock.ops.copies import Cast
from oarlock.ops.masking import Dropout

Substitutes: TypeAlias = dict[Value, list[Operation]]
"""Operations that give a value in the place of the one that gives it in training."""


def for_inference(block: Block, earlier: Callable[[Value], Value], others: Substitutes) -> Block:
    """The forward operations, without dropout and on running statistics. Values stay themselves.

    `earlier` gives what a value was before any optimizer's update.
    """
    operations: list[Operation] = []
    defined = set(block.inputs)

    @functools.cache
    def own(origin: Origin | None) -> Origin | None:
        if origin is None:
            return None
        operands = tuple(map(earlier, origin.operands))
        return dataclasses.replace(origin, operands=operands, predicts=True)

    for traced in block.operations:
        if traced.role != "forward":
            continue
        given = others.get(traced.results[0]) if traced.results else None
        for each in given or _predicting(traced):
            each = each.but(operands=tuple(map(earlier, each.operands)), origin=own(traced.origin))
            if each.regions:
                each = each.but(
                    op=mapped(lambda b: for_inference(b, earlier, others), Block, each.op)
                )
            if defined.issuperset(each.operands):
                operations.append(each)
                defined.update(each.results)
    used = {operand for each in operations for operand in each.operands}
    kept = [each for each in operations if not _is_seed(each) or each.results[0] in used]
    return Block(list(block.inputs), kept, block.results)


def _is_seed(operation: Operation) -> bool:
    return isinstance(operation.op, HostCall) and operation.op.name == "seed"


def _predicting(operation: Operation) -> Iterator[Operation]:
    op, operands, results = operation.op, operation.operands, operation.results
    copies: dict[Value, Value] = {}
    if isinstance(op, BatchNorm):
        inference = BatchNormInference(op.parameter_axes, op.epsilon)
        yield operation.but(op=inference, operands=operands[:5], results=results[:1])
        copies = {results[result]: operands[operand] for result, operand in op.updates.items()}
    elif isinstance(op, Dropout):
        copies = {results[0]: operands[0]}
    elif isinstance(op, Attention) and op.drops:  # the threshold stands in for the unused seed
        plain = Attention(op.scale, op.causal, False)
        yield operation.but(op=plain, operands=(*operands[:4], operands[5], *operands[5:]))
    else:
        yield operation
    for result, source in copies.items():
        yield operation.but(op=Cast(result.spec.dtype), operands=(source,), results=(result,))
