"""What every exchange of tensors shares: arrays on the host, tasks, and a place in graphs."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from oarlock import ops
from oarlock.backends.api import backend, on_host
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import CPU
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.core.tracing import tracer
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.ranks import membership
from oarlock.ranks.communicator import Communicator
from oarlock.ranks.tasks import Steps, Task

Exchange: TypeAlias = Callable[[list[Array], list[Array]], Steps[None]]
"""Reads the first arrays, and fills the second."""

_REDUCTIONS = ("sum", "max", "min", "prod", "avg")


@public("paddle.distributed")
class ReduceOp:
    """How the ranks' values are combined."""

    SUM, MAX, MIN, PROD, AVG = range(5)


def reduction(op: object, x: Tensor) -> str:
    if op not in range(len(_REDUCTIONS)):
        raise ValueError(blame(f"`op` must be a member of ReduceOp, but got {op!r}"))
    how = _REDUCTIONS[args.integer(op, "op")]
    if x.spec.dtype.is_complex and how in ("max", "min"):
        raise TypeError(blame(f"ReduceOp.{how.upper()} needs real values, but got {x.spec}"))
    return how


def position_of(rank: object, name: str, group: Communicator) -> int:
    """Where a rank of the job stands in the group."""
    number = args.integer(rank, name)
    if number not in group.ranks:
        raise ValueError(blame(f"`{name}` must be one of the ranks {group.ranks}, but got {rank}"))
    return group.ranks.index(number)


def route_of(rank: object, name: str, group: Communicator) -> tuple[int, int]:
    """The positions of a sender and its receiver, of which the argument `name` gives the other."""
    peer = position_of(rank, name, group)
    if peer == group.rank:
        raise ValueError(blame(f"`{name}` must be another rank, but got this one, {rank}"))
    return (peer, group.rank) if name == "src" else (group.rank, peer)


def transfer(
    group: Communicator,
    exchange: Exchange,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    is_sync: bool = True,
    route: tuple[int, int] | None = None,
) -> Task:
    """Run `exchange` now, or on each run of the graph that is being built. No gradient follows."""
    if (trace := tracer()) is None:
        for each in outputs:
            each.shared_aliases().version += 1
        steps = _on_arrays(exchange, [*map(detached, inputs)], [*map(detached, outputs)])
        return group.start(steps, is_sync, route)
    run = functools.partial(_run_in_graph, group, exchange, route)
    specs = [each.spec.dense().with_grad(False) for each in outputs]
    results = trace.call(blame("").removesuffix(": "), run, ([*inputs], [*outputs]), specs)
    with using(mode().plain):
        for output, result in zip(outputs, results, strict=True):
            ops.write(output, result)
    nobody = membership.alone(0)
    return nobody.start(nobody.agree("nothing"), is_sync)


def _run_in_graph(
    group: Communicator,
    exchange: Exchange,
    route: tuple[int, int] | None,
    inputs: list[Tensor],
    outputs: list[Tensor],
) -> list[Tensor]:
    results = [ops.zeros_like(each) for each in outputs]
    transfer(group, exchange, inputs, results, True, route)
    return results


def _on_arrays(exchange: Exchange, inputs: list[Tensor], outputs: list[Tensor]) -> Steps[None]:
    """Row-major tensors on the CPU are used as they are, and others go through copies."""
    rooms = [
        x.buffer
        if x.spec.device == CPU and x.buffer.flags.c_contiguous
        else np.empty(args.sizes_of(x), x.spec.dtype.numpy)
        for x in outputs
    ]
    yield from exchange([np.asarray(on_host(x), order="C") for x in inputs], rooms)
    for x, room in zip(outputs, rooms, strict=True):
        if room is not x.buffer and room.size:
            backend(x.spec.device).write(x.buffer, x.spec, room)


def fill(room: Array, values: Array) -> None:
    """Copy as many values of any shape, unless they are there already."""
    if room is not values:
        room[...] = values.reshape(room.shape)
