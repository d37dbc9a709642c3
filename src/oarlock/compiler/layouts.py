"""Keeps images channels-last from one convolution to the next, as its kernel computes them.

A graph's values have no strides. A pass marks the convolutions, and a schedule then gives that
layout to their results, and to the results of the ops that work as well in either.
"""

from collections.abc import Sequence

from oarlock.compiler.fused import Fused
from oarlock.core.op import Op
from oarlock.core.spec import Spec, channels_last
from oarlock.ir.program import Block, Operation, Value
from oarlock.ops.batch_norms import BatchNormInference
from oarlock.ops.convolution import Conv, ConvInputGrad
from oarlock.ops.epilogues import Finished
from oarlock.ops.gathers import TakeAlong
from oarlock.ops.joins import Concat
from oarlock.ops.pointwise import Pointwise
from oarlock.ops.pooling import MaxPool, SumPool

_INDIFFERENT = (Pointwise, Fused, BatchNormInference, Concat, MaxPool, SumPool, TakeAlong)


def read_channels_last(block: Block) -> set[Value]:
    """The values that only convolutions read, perhaps through elementwise ops."""
    uses, wanted = block.uses(), set[Value]()

    def wants(user: Operation | None, value: Value) -> bool:
        if user is not None and isinstance(user.op, Pointwise | Fused):
            return all(r in wanted and r.spec.rank == value.spec.rank for r in user.results)
        if user is None or not isinstance(user.op, Conv):
            return False
        return user.op.groups == 1 and value not in user.operands[1:]

    for operation in reversed(block.operations):
        for result in operation.results:
            if uses[result] and all(wants(user, result) for user in uses[result]):
                wanted.add(result)
    return wanted


def laid_out(op: Op, images: Sequence[Spec], results: tuple[Spec, ...]) -> tuple[Spec, ...]:
    """The layouts of an op's results. `images` are its operands from such a convolution."""
    if isinstance(op, Finished):
        is_last = op.channels_last
    else:
        follows = isinstance(op, (*_INDIFFERENT, ConvInputGrad)) and not op.updates
        is_last = follows and any(
            x.rank == results[0].rank > 2 and x.strides[1] == 1 for x in images
        )
    if not is_last or any(result.rank != results[0].rank for result in results):
        return results
    arranged = tuple(map(channels_last, results))
    return results if all(each.is_dense for each in arranged) else arranged
