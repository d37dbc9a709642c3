"""Message passing and segment reductions."""

import operator
from typing import Any

import torch
from torch import Tensor

from .entries import Family, Formula, Random
from .values import single

geometric = Family("geometric.", in_float32=True)

_MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}


def _collected(messages: Tensor, targets: Tensor, reduction: str, rows: int) -> Tensor:
    """Each row reduces the messages sent to it, and is 0 if there are none."""
    if reduction == "mean" and not messages.is_floating_point():
        return _collected(messages.double(), targets, reduction, rows).to(messages.dtype)
    places = targets.long().reshape(-1, *[1] * (messages.ndim - 1)).expand(messages.shape)
    blank = messages.new_zeros(rows, *messages.shape[1:])
    return blank.scatter_reduce(0, places, messages, _REDUCTIONS[reduction], include_self=False)


def _combined(first: Tensor, second: Tensor, message_op: str) -> Tensor:
    """Features broadcast against each other, behind the axis of edges."""
    return _MESSAGES[message_op](first.movedim(0, -1), second.movedim(0, -1)).movedim(-1, 0)


def _rows(x: Tensor, out_size: Any) -> int:
    size: int = single(out_size, 0)
    return size if size > 0 else len(x)


def _segments(reduction: str) -> Formula:
    return lambda data, segment_ids: _collected(
        data, segment_ids, reduction, int(segment_ids.max()) + 1 if len(segment_ids) else 0
    )


@geometric
def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int,
    eids: Tensor | None,
    return_eids: bool,
    perm_buffer: Tensor | None,
) -> Any:
    """Chance plays a part only if a node has too many neighbours. `perm_buffer` is scratch."""
    edges = [torch.arange(colptr[node], colptr[node + 1]) for node in input_nodes]
    kept = edges if sample_size < 0 else [each[:sample_size] for each in edges]
    chosen, counts = torch.cat(kept), torch.tensor([len(each) for each in kept], dtype=torch.int32)
    result = [row[chosen], counts, *([eids[chosen]] if return_eids and eids is not None else [])]
    if len(chosen) < sum(map(len, edges)):
        raise Random(result)
    return result


geometric.define(
    send_u_recv=lambda x, src_index, dst_index, reduce_op, out_size: _collected(
        x[src_index], dst_index, reduce_op, _rows(x, out_size)
    ),
    send_ue_recv=lambda x, y, src_index, dst_index, message_op, reduce_op, out_size: _collected(
        _combined(x[src_index], y, message_op), dst_index, reduce_op, _rows(x, out_size)
    ),
    send_uv=lambda x, y, src_index, dst_index, message_op: _combined(
        x[src_index], y[dst_index], message_op
    ),
)
for _family in (geometric, Family("incubate.", in_float32=True)):
    _family.define(**{f"segment_{name}": _segments(name) for name in _REDUCTIONS})
