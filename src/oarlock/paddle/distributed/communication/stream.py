"""The collectives on tensors, in their widest spelling: one tensor may stand for a list's parts.

There are no streams here, so `use_calc_stream` only has to be allowed by `sync_op`.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import Group, chosen_group, communicator_of
from oarlock.paddle.distributed.communication.transfers import (
    ReduceOp,
    fill,
    position_of,
    reduction,
    route_of,
    transfer,
)
from oarlock.ranks.communicator import Communicator
from oarlock.ranks.tasks import Steps, Task

__all__ = [
    "all_gather", "all_reduce", "alltoall", "alltoall_single", "broadcast", "gather", "recv",
    "reduce", "reduce_scatter", "scatter", "send",
]  # fmt: skip

_PACKAGE = "paddle.distributed.communication.stream"
_Parts: TypeAlias = Tensor | list[Tensor]
"""A tensor for each rank, or one that holds them in a row."""


def _members(group: Group | None, sync_op: bool, use_calc_stream: bool) -> Communicator | None:
    if use_calc_stream and not sync_op:
        raise RuntimeError(blame("`use_calc_stream` needs `sync_op`"))
    return communicator_of(group)


def _one_for_each(given: Any, name: str, count: int) -> list[Tensor]:
    parts = args.tensors(given, name)
    if len(parts) != count:
        wanted = f"a tensor for each of {count} ranks"
        raise ValueError(blame(f"`{name}` must hold {wanted}, but has {len(parts)}"))
    return parts


def _require_amount(x: Tensor, name: str, size: Dim, like: Tensor) -> None:
    if x.spec.dtype is not like.spec.dtype or not may_equal(x.spec.size, size):
        wanted = f"{size} values of {like.spec.dtype.label}"
        raise ValueError(blame(f"`{name}` must hold {wanted}, but got {x.spec}"))


def _parts_like(given: Any, name: str, like: Tensor, count: int) -> list[Tensor]:
    """The tensors that hold `count` parts like `like`: one, or one for each."""
    if isinstance(given, Tensor):
        _require_amount(given, name, like.spec.size * count, like)
        return [given]
    parts = _one_for_each(given, name, count)
    for at, part in enumerate(parts):
        _require_amount(part, f"{name}[{at}]", like.spec.size, like)
    return parts


def _filled_if_empty(given: Any, likes: Sequence[Tensor]) -> Any:
    if isinstance(given, list) and not given:
        given += [ops.zeros_like(each) for each in likes]
    return given


def _cut(arrays: list[Array], count: int) -> list[Array]:
    """One for each rank."""
    return arrays if len(arrays) == count else np.split(arrays[0].reshape(-1), count)


def _apart(sources: Sequence[Array], rooms: Sequence[Array]) -> dict[int, Array]:
    """By position, with copies of those that would be overwritten while they are sent."""
    return {
        at: x.copy() if any(np.may_share_memory(x, room) for room in rooms) else x
        for at, x in enumerate(sources)
    }


@public(_PACKAGE)
def all_reduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Combine the ranks' tensors, in place on each."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    how = reduction(op, args.tensor(tensor, "tensor"))

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        fill(rooms[0], sources[0])
        fill(rooms[0], (yield from ranks.all_reduce(rooms[0], how)))

    return transfer(ranks, exchange, [tensor], [tensor], sync_op)


@public(_PACKAGE)
def reduce(
    tensor: Tensor,
    dst: int = 0,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Combine the ranks' tensors, in place on rank `dst`. The others' stay as they are."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    how, root = reduction(op, args.tensor(tensor, "tensor")), position_of(dst, "dst", ranks)
    call = f"reduce to rank {ranks.ranks[root]}"

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        total = yield from ranks.all_reduce(sources[0].copy(), how, call)
        for room in rooms:
            fill(room, total)

    return transfer(ranks, exchange, [tensor], [tensor] if ranks.rank == root else [], sync_op)


@public(_PACKAGE)
def reduce_scatter(
    tensor: Tensor,
    tensor_or_tensor_list: _Parts,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """On the i-th rank, `tensor` becomes the combination of all ranks' i-th parts."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    how = reduction(op, args.tensor(tensor, "tensor"))
    parts = _parts_like(tensor_or_tensor_list, "tensor_list", tensor, ranks.size)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        stack = np.concatenate(sources, axis=None).reshape(ranks.size, *rooms[0].shape)
        totals = yield from ranks.all_reduce(stack, how, "reduce_scatter")
        fill(rooms[0], totals[ranks.rank, ...])

    return transfer(ranks, exchange, parts, [tensor], sync_op)


@public(_PACKAGE)
def broadcast(
    tensor: Tensor,
    src: int,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Overwrite every rank's tensor with that of rank `src`."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    given, root = [args.tensor(tensor, "tensor")], position_of(src, "src", ranks)
    inputs, outputs = (given, []) if ranks.rank == root else ([], given)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        return ranks.broadcast((sources or rooms)[0], root)

    return transfer(ranks, exchange, inputs, outputs, sync_op)


@public(_PACKAGE)
def all_gather(
    tensor_or_tensor_list: _Parts,
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """Give every rank the tensors of all. An empty list gets new tensors to hold them."""
    is_inside = chosen_group(group)._communicator is not None
    if not is_inside or (ranks := _members(group, sync_op, use_calc_stream)) is None:
        raise RuntimeError(blame("only the members of `group` may call this"))
    given = _filled_if_empty(tensor_or_tensor_list, [args.tensor(tensor, "tensor")] * ranks.size)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        stack = yield from ranks.all_gather(sources[0])
        for at, room in enumerate(_cut(rooms, ranks.size)):
            fill(room, stack[at, ...])

    parts = _parts_like(given, "tensor_list", tensor, ranks.size)
    return transfer(ranks, exchange, [tensor], parts, sync_op)


@public(_PACKAGE)
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Give rank `dst` the tensors of all. An empty list gets new tensors to hold them."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    given, root, parts = args.tensor(tensor, "tensor"), position_of(dst, "dst", ranks), []
    if ranks.rank == root:
        listed = _filled_if_empty(gather_list, [given] * ranks.size)
        parts = _one_for_each(listed, "gather_list", ranks.size)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        sent = {root: _apart(sources, rooms)[0]}
        return ranks.exchange(f"gather to rank {ranks.ranks[root]}", sent, dict(enumerate(rooms)))

    return transfer(ranks, exchange, [given], parts, sync_op)


@public(_PACKAGE)
def scatter(
    tensor: Tensor,
    tensor_or_tensor_list: _Parts | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """On the i-th rank, `tensor` becomes the i-th part that rank `src` gives."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    room, root, parts = args.tensor(tensor, "tensor"), position_of(src, "src", ranks), []
    if ranks.rank == root and isinstance(tensor_or_tensor_list, Tensor):
        parts = _parts_like(tensor_or_tensor_list, "tensor_list", room, ranks.size)
    elif ranks.rank == root:
        parts = _one_for_each(tensor_or_tensor_list, "tensor_list", ranks.size)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        sent = _apart(sources and _cut(sources, ranks.size), rooms)
        return ranks.exchange(f"scatter from rank {ranks.ranks[root]}", sent, {root: rooms[0]})

    return transfer(ranks, exchange, parts, [room], sync_op)


@public(_PACKAGE)
def alltoall(
    out_tensor_or_tensor_list: _Parts,
    in_tensor_or_tensor_list: _Parts,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """The j-th output of the i-th rank becomes the i-th input of the j-th."""
    outputs, inputs = out_tensor_or_tensor_list, in_tensor_or_tensor_list
    if isinstance(outputs, Tensor) and isinstance(inputs, Tensor):
        return alltoall_single(outputs, inputs, None, None, group, sync_op, use_calc_stream)
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    if not isinstance(outputs, list | tuple) or not isinstance(inputs, list | tuple) or not inputs:
        raise RuntimeError(blame("the input and the output must be two tensors, or two lists"))
    inputs = _one_for_each(inputs, "in_tensor_list", ranks.size)
    outputs = _one_for_each(_filled_if_empty(outputs, inputs), "out_tensor_list", ranks.size)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        return ranks.exchange("alltoall", _apart(sources, rooms), dict(enumerate(rooms)))

    return transfer(ranks, exchange, inputs, outputs, sync_op)


@public(_PACKAGE)
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    out_split_sizes: Sequence[int] | None = None,
    in_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """`alltoall` of the parts of the first axis, which are equal unless their sizes are given."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    in_cuts = _cuts(in_tensor, in_split_sizes, "in", ranks.size)
    out_cuts = _cuts(out_tensor, out_split_sizes, "out", ranks.size)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        sent = _apart(np.split(sources[0], in_cuts), rooms)
        return ranks.exchange("alltoall", sent, dict(enumerate(np.split(rooms[0], out_cuts))))

    return transfer(ranks, exchange, [in_tensor], [out_tensor], sync_op)


def _cuts(x: Tensor, sizes: Sequence[int] | None, side: str, count: int) -> list[int]:
    args.axis_of(x, 0, f"{side}_tensor")
    rows, name = args.sizes_of(x)[0], f"{side}_split_sizes"
    parts = (sizes is not None and args.integers(sizes, name)) or (rows // count,) * count
    if len(parts) != count or min(parts) < 0 or sum(parts) != rows:
        wanted = f"cut the {rows} rows of `{side}_tensor` into {count} parts"
        raise ValueError(blame(f"`{name}` must {wanted}, but they are {list(parts)}"))
    return list(np.cumsum(parts[:-1], dtype=int))


@public(_PACKAGE)
def send(
    tensor: Tensor,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Send a tensor to rank `dst`, which must receive it."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    route = route_of(dst, "dst", ranks)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        return ranks.send(sources[0], route[1])

    return transfer(ranks, exchange, [args.tensor(tensor, "tensor")], [], sync_op, route)


@public(_PACKAGE)
def recv(
    tensor: Tensor,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Overwrite a tensor with the next one that rank `src` sends."""
    if (ranks := _members(group, sync_op, use_calc_stream)) is None:
        return None
    route = route_of(src, "src", ranks)

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        yield from ranks.receive(rooms[0], route[0])

    return transfer(ranks, exchange, [], [args.tensor(tensor, "tensor")], sync_op, route)
