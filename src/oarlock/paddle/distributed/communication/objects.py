"""The collectives on Python objects. They go by pickle, so the ranks must trust each other."""

import pickle
from typing import Any

import numpy as np

from oarlock.core.errors import blame
from oarlock.core.tracing import UntraceableError, tracer
from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import PACKAGE, Group, communicator_of
from oarlock.paddle.distributed.communication.transfers import position_of, route_of
from oarlock.ranks.communicator import Communicator

__all__ = [
    "all_gather_object", "broadcast_object_list", "recv_object_list", "scatter_object_list",
    "send_object_list",
]  # fmt: skip


def _members(group: Group | None, objects: object, name: str) -> Communicator | None:
    if tracer() is not None:
        raise UntraceableError(blame("a graph cannot exchange Python objects"))
    if not isinstance(objects, list):
        raise TypeError(blame(f"`{name}` must be a list, but got {type(objects).__name__}"))
    return communicator_of(group)


@public(PACKAGE)
def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Append the object of each rank to every rank's list."""
    if ranks := _members(group, object_list, "object_list"):
        object_list += ranks.gather_objects("all_gather_object", obj)


@public(PACKAGE)
def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the items of every rank's list with those of rank `src`."""
    if ranks := _members(group, object_list, "object_list"):
        root, call = position_of(src, "src", ranks), f"broadcast_object_list from rank {src}"
        own = object_list if ranks.rank == root else None
        object_list[:] = ranks.gather_objects(call, own)[root]


@public(PACKAGE)
def scatter_object_list(
    out_object_list: list[Any],
    in_object_list: list[Any] | None = None,
    src: int = 0,
    group: Group | None = None,
) -> None:
    """On the i-th rank, `out_object_list` comes to hold only the i-th object of rank `src`."""
    if (ranks := _members(group, out_object_list, "out_object_list")) is None:
        return
    root, own = position_of(src, "src", ranks), None
    if ranks.rank == root:
        own = [*map(pickle.dumps, in_object_list or ())]  # a rank rebuilds only its own
        if len(own) != ranks.size:
            wanted = f"an object for each of {ranks.size} ranks"
            raise ValueError(blame(f"`in_object_list` must hold {wanted}, but has {len(own)}"))
    parts = ranks.gather_objects(f"scatter_object_list from rank {src}", own)[root]
    out_object_list[:] = [pickle.loads(parts[ranks.rank])]


@public(PACKAGE)
def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group | None = None,
    dst_in_group: int | None = None,
) -> None:
    """Send the objects to a rank, given by its number in the job or in the group."""
    if ranks := _members(group, _some(object_list), "object_list"):
        route = _route(dst, dst_in_group, "dst", ranks)
        data = np.frombuffer(pickle.dumps(object_list), np.uint8)
        ranks.start(ranks.send(data, route[1], f"{len(object_list)} objects"), route=route)


@public(PACKAGE)
def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group | None = None,
    src_in_group: int | None = None,
) -> None:
    """Replace the list's items with as many that a rank sends."""
    if ranks := _members(group, _some(object_list), "object_list"):
        route = _route(src, src_in_group, "src", ranks)
        steps = ranks.receive(None, route[0], f"{len(object_list)} objects")
        object_list[:] = pickle.loads(ranks.start(steps, route=route).result)


def _some(objects: list[Any]) -> list[Any]:
    if not objects:
        raise ValueError(blame(f"`object_list` must hold one or more items, but got {objects}"))
    return objects


def _route(
    rank: int | None, position: int | None, name: str, group: Communicator
) -> tuple[int, int]:
    if position is not None and rank is not None:
        raise ValueError(blame(f"give `{name}` or `{name}_in_group`, not both"))
    if position is not None and position not in range(group.size):
        raise ValueError(blame(f"`{name}_in_group` must be below {group.size}, but got {position}"))
    return route_of(rank or 0 if position is None else group.ranks[position], name, group)
