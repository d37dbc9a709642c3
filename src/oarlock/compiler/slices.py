"""Makes one concat of the gradient of `split` or `unbind`, a sum of slices set into zeros."""

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.backends.api import on_host
from oarlock.core.dim import Dim
from oarlock.ir.program import Operation, Value
from oarlock.ir.rewriter import Rewriter
from oarlock.ir.structural import Constant
from oarlock.ops.arithmetic import Add
from oarlock.ops.joins import Concat, SetSlice
from oarlock.ops.rules import replaced
from oarlock.ops.views import BroadcastTo, Reshape, Slice, span_of


class _Piece(NamedTuple):
    axis: int
    start: Dim
    size: Dim
    value: Value


def _is_zeros(value: Value, rewriter: Rewriter) -> bool:
    if spread := rewriter.producer(value, BroadcastTo):
        return _is_zeros(spread.operands[0], rewriter)
    source = rewriter.producer(value, Constant)
    return source is not None and not on_host(source.op.data.tensor).any()


def _pieces(value: Value, rewriter: Rewriter) -> list[_Piece]:
    """Slices along one axis whose sum is `value`, or none."""
    source = rewriter.producer(value, SetSlice)
    if source is None:
        pieces: list[_Piece] = rewriter.state.get(value, [])
        return pieces
    (base, piece), shape = source.operands, value.spec.shape
    spans = [(axis, *span_of(cut, shape[axis])) for axis, cut in enumerate(source.op.cuts)]
    narrowed = [span for span in spans if span[1:] != (0, shape[span[0]], 1)]
    is_plain = len(narrowed) == 1 and narrowed[0][3] == 1 and not piece.spec.is_number
    if not is_plain or piece.spec.shape != Slice(source.op.cuts).infer(base.spec).shape:
        return []
    return [_Piece(*narrowed[0][:3], piece)] if _is_zeros(base, rewriter) else []


def join_slices(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    if type(operation.op) is not Add:
        return None
    (result,), sides = operation.results, [_pieces(x, rewriter) for x in operation.operands]
    if not all(sides) or any(x.spec.dense() is not result.spec.dense() for x in operation.operands):
        return None
    pieces = rewriter.state[result] = [*sides[0], *sides[1]]
    axis, shape = pieces[0].axis, result.spec.shape
    by_start = {piece.start: piece for piece in pieces if piece.axis == axis}
    ordered: list[_Piece] = []
    end: Dim = 0
    while end in by_start:
        ordered.append(by_start.pop(end))
        end += ordered[-1].size
    if len(ordered) < len(pieces) or end != shape[axis]:
        return None
    parts = [rewriter.emit(Reshape(replaced(shape, axis, p.size)), p.value) for p in ordered]
    return [rewriter.emit(Concat(axis), *parts)]
