"""Patterns that remove work: constants are folded, and repeats and needless copies dropped."""

from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import backend
from oarlock.core.mode import mode, using
from oarlock.core.op import View
from oarlock.core.spec import CPU
from oarlock.core.tensor import Tensor, detached, wrap
from oarlock.eager.host import reference_launch
from oarlock.ir.interpreter import apply
from oarlock.ir.program import Operation, Value
from oarlock.ir.rewriter import Rewriter, rewriting
from oarlock.ir.structural import Constant, Data, Structural
from oarlock.ir.tracer import untraced
from oarlock.ops.copies import Cast
from oarlock.ops.reductions import Reduction
from oarlock.ops.views import BroadcastTo, Reshape, Transpose

_SMALL = 1024  # a larger constant is only worth storing in the place of one as large


def fold_constants(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    op = operation.op
    if isinstance(op, Structural) or op.has_effect or op.updates:
        return None
    sources = [rewriter.producer(operand, Constant) for operand in operation.operands]
    if not all(sources) or operation.symbols or operation.new_symbols:
        return None
    tensors = [source.op.data.tensor for source in sources]
    room = max(sum(x.spec.size for x in tensors), _SMALL)
    if any(not isinstance(r.spec.size, int) or r.spec.size > room for r in operation.results):
        return None
    try:
        results = _computed(operation, tensors)
    except (ArithmeticError, LookupError, ValueError):
        return None  # it may lie in a branch that never runs
    for value, result in zip(operation.results, results, strict=True):
        rewriter.keep(
            operation.but(op=Constant(Data(detached(result))), operands=(), results=(value,))
        )
    return operation.results


def _computed(operation: Operation, tensors: list[Tensor]) -> Sequence[Tensor]:
    """It happens once, so NumPy is quicker than planning a kernel, let alone compiling one."""
    op, specs = operation.op, [result.spec.dense() for result in operation.results]
    is_host = all(spec.device == CPU and spec.size for spec in specs + [x.spec for x in tensors])
    if isinstance(op, View) or not op.has("reference") or not is_host:
        with untraced(), using(mode().recording(False).casting(None)):
            return apply(op, tensors, {})
    made = [wrap(backend(CPU).allocator(spec)(), spec) for spec in specs]
    launch = reference_launch(backend(CPU), op, [x.spec for x in tensors], specs)
    launch(*[x.buffer for x in (*tensors, *made)])
    return made


def share_repeats(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    if operation.has_effect or operation.regions or operation.new_symbols:
        return None
    first: Operation = rewriter.state.setdefault((operation.op, operation.operands), operation)
    return None if first is operation else first.results


def drop_identities(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """Values never change, so a copy is as good as its source."""
    match operation.op:
        case Cast() | Reshape() | BroadcastTo():
            before, after = operation.operands[0].spec, operation.results[0].spec
            is_same = (before.shape, before.dtype) == (after.shape, after.dtype)
            return operation.operands if is_same and not before.is_number else None
        case Transpose(perm=perm) if perm == tuple(range(len(perm))):
            return operation.operands
    return None


def merge_views(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    op = operation.op
    if not isinstance(op, View) or not (
        inner := rewriter.producer(operation.operands[0], type(op))
    ):
        return None
    if isinstance(op, Transpose):
        return [
            rewriter.emit(Transpose(tuple([inner.op.perm[a] for a in op.perm])), *inner.operands)
        ]
    return [rewriter.emit(op, *inner.operands)] if isinstance(op, Reshape | BroadcastTo) else None


def keep_reduced_axes(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """With its axes kept, a reduction's result broadcasts against its operand, and can fuse."""
    op = operation.op
    if not isinstance(op, Reduction) or op.keepdim or len(operation.results) > 1:
        return None
    attributes: list[Any] = [name == "keepdim" or getattr(op, name) for name in op.fields]
    kept = type(op)(*attributes)
    total = rewriter.emit(kept, *operation.operands)
    return [rewriter.emit(Reshape(operation.results[0].spec.shape), total)]


simplify = rewriting(drop_identities, merge_views, fold_constants, keep_reduced_axes, share_repeats)
