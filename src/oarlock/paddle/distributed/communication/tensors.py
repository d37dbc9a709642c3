"""The collectives on tensors, in their usual spelling. Each gives a task, or None off its group."""

from collections.abc import Callable, Sequence

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import PACKAGE, Group, chosen_group
from oarlock.paddle.distributed.communication import stream
from oarlock.paddle.distributed.communication.transfers import ReduceOp, transfer
from oarlock.ranks.tasks import Task

__all__ = [
    "P2POp", "all_gather", "all_reduce", "alltoall", "alltoall_single", "barrier",
    "batch_isend_irecv", "broadcast", "gather", "irecv", "isend", "recv", "reduce",
    "reduce_scatter", "scatter", "send", "wait",
]  # fmt: skip


@public(PACKAGE)
def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Combine the ranks' tensors, in place on each."""
    return stream.all_reduce(tensor, op, group, sync_op)


@public(PACKAGE)
def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """Combine the ranks' tensors, in place on rank `dst`."""
    return stream.reduce(tensor, dst, op, group, sync_op)


@public(PACKAGE)
def reduce_scatter(
    tensor: Tensor,
    tensor_list: list[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """On the i-th rank, `tensor` becomes the combination of the i-th tensors of all lists."""
    return stream.reduce_scatter(tensor, tensor_list, op, group, sync_op)


@public(PACKAGE)
def broadcast(
    tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrite every rank's tensor with that of rank `src`."""
    return stream.broadcast(tensor, src, group, sync_op)


@public(PACKAGE)
def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fill every rank's list with the tensors of all."""
    return stream.all_gather(tensor_list, tensor, group, sync_op)


@public(PACKAGE)
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """Fill the list of rank `dst` with the tensors of all."""
    return stream.gather(tensor, gather_list, dst, group, sync_op)


@public(PACKAGE)
def scatter(
    tensor: Tensor,
    tensor_list: list[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """On the i-th rank, `tensor` becomes the i-th in the list of rank `src`."""
    return stream.scatter(tensor, tensor_list, src, group, sync_op)


@public(PACKAGE)
def alltoall(
    out_tensor_list: list[Tensor],
    in_tensor_list: list[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """The j-th output of the i-th rank becomes the i-th input of the j-th."""
    return stream.alltoall(out_tensor_list, in_tensor_list, group, sync_op)


@public(PACKAGE)
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """`alltoall` of the parts of the first axis, which are equal unless their sizes are given."""
    return stream.alltoall_single(
        out_tensor, in_tensor, out_split_sizes, in_split_sizes, group, sync_op
    )


@public(PACKAGE)
def send(
    tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Send a tensor to rank `dst`, which must receive it."""
    return stream.send(tensor, dst, group, sync_op)


@public(PACKAGE)
def recv(
    tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrite a tensor with the next one that rank `src` sends."""
    return stream.recv(tensor, src, group, sync_op)


@public(PACKAGE)
def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task | None:
    """`send`, without waiting."""
    return stream.send(tensor, dst, group, sync_op=False)


@public(PACKAGE)
def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task | None:
    """`recv`, without waiting. As in Paddle, `src` must be given."""
    return stream.recv(tensor, args.integer(src, "src"), group, sync_op=False)


@public(PACKAGE)
class P2POp:
    """A call of `isend` or `irecv`, for `batch_isend_irecv` to make."""

    def __init__(
        self, op: Callable[..., Task | None], tensor: Tensor, peer: int, group: Group | None = None
    ) -> None:
        if op not in (isend, irecv):
            raise RuntimeError(blame(f"`op` must be isend or irecv, but got {op!r}"))
        self.op, self.tensor, self.peer, self.group = op, tensor, peer, chosen_group(group)


@public(PACKAGE)
def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Task]:
    """Start all these calls, and give their tasks."""
    if not isinstance(p2p_op_list, list) or not all(isinstance(x, P2POp) for x in p2p_op_list):
        raise RuntimeError(blame(f"`p2p_op_list` must be a list of P2POp, but got {p2p_op_list}"))
    tasks = [each.op(each.tensor, each.peer, each.group) for each in p2p_op_list]
    return [task for task in tasks if task is not None]


@public(PACKAGE)
def barrier(group: Group | None = None) -> None:
    """Wait until every rank of the group is here."""
    if (ranks := chosen_group(group)._communicator) is not None:
        transfer(ranks, lambda sources, rooms: ranks.agree("barrier"), [], [])


@public(PACKAGE)
def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Wait for all of the group's tasks, and so for any that fills `tensor`."""
    args.tensor(tensor, "tensor")
    ranks = chosen_group(group)._communicator
    for task in ranks.unsettled() if ranks else ():
        task.wait()
