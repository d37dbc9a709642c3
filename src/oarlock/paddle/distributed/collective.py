"""Joining the job, and groups of its ranks."""

import datetime
import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.distributed.environment import ParallelEnv
from oarlock.paddle.framework import checks
from oarlock.ranks import membership
from oarlock.ranks.communicator import Communicator
from oarlock.ranks.environment import own_seat

__all__ = [
    "destroy_process_group", "get_backend", "get_group", "get_rank", "get_world_size",
    "init_parallel_env", "is_initialized", "new_group",
]  # fmt: skip

PACKAGE = "paddle.distributed"
BACKENDS = ("auto", "mpi", "gloo", "nccl", "bkcl", "xccl")
"""Whichever a program names, MPI serves it."""

_groups: dict[int, "Group"] = {}
_numbers = itertools.count(1)


@public(f"{PACKAGE}.communication")
class Group:
    """Some ranks of the job. `rank` is this one's position among them, or else -1."""

    backend = "MPI"

    def __init__(self, id: int, ranks: list[int], communicator: Communicator | None) -> None:
        self.id, self.ranks, self.nranks, self._communicator = id, ranks, len(ranks), communicator
        self.name = f"_default_pg{id or ''}"
        # Paddle counts no rank as a member of a new group of one.
        self.rank = communicator.rank if communicator and (id == 0 or len(ranks) > 1) else -1
        self.world_size = len(ranks) if self.rank >= 0 else -1

    def is_member(self) -> bool:
        """Whether this rank is in the group, with at least one other."""
        return self.rank >= 0 and self.nranks > 1

    def get_group_rank(self, rank: int) -> int:
        """The position of a rank of the job in this group, or -1 if this rank is no member."""
        return self.ranks.index(rank) if self.is_member() else -1

    def get_global_rank(self, rank: int) -> int:
        """The rank of the job at a position, or -1 if this rank is no member."""
        return self.ranks[rank] if self.is_member() else -1

    def reached(self) -> list[object]:
        """A graph's guard has nothing to watch here."""
        return []

    def __deepcopy__(self, memo: object) -> "Group":
        return self

    def __repr__(self) -> str:
        ranks = ", ".join(map(str, self.ranks))
        place = f"rank: {self.rank}, nranks: {self.nranks}, id: {self.id}"
        return f"{place}, ranks: {ranks}; name: {self.name}"


_ONLY_PROCESS = Group(0, [0], membership.alone(0))


def chosen_group(group: object) -> Group:
    """The argument `group`, where None means the whole job."""
    if isinstance(group, Group):
        return group
    if group is not None:
        raise TypeError(blame(f"`group` must come from new_group, but got {group!r}"))
    if 0 not in _groups and own_seat().size > 1:
        raise RuntimeError(blame("the global group is not initialized; call init_parallel_env"))
    return _groups.get(0, _ONLY_PROCESS)


def communicator_of(group: object) -> Communicator | None:
    """None, with a warning, for a rank outside the group."""
    chosen = chosen_group(group)
    if chosen._communicator is None:
        args.warn(f"rank {get_rank()} is not in the group of {chosen.ranks}, so it does nothing")
    return chosen._communicator


def whole_job() -> Communicator | None:
    """All ranks, if there are several and they have joined."""
    return _groups[0]._communicator if 0 in _groups else None


def join() -> Group:
    """`init_parallel_env`, with no warning for a single process."""
    if 0 not in _groups and own_seat().size > 1:
        job, seconds = membership.job(), ParallelEnv().pg_timeout / 1000
        ranks = list(range(job.size))
        _groups[0] = Group(0, ranks, job.group(next(_rejoins), ranks, seconds))
    return chosen_group(None)


_rejoins = itertools.count(0, -1)


@public(PACKAGE)
def init_parallel_env(nccl_config: Any = None) -> Group | None:
    """Connect to the other ranks, and give the group of all. `nccl_config` changes nothing."""
    if own_seat().size > 1:
        return join()
    args.warn("this is the only process; `oarlock run --nproc N` starts several")
    return None


@public(PACKAGE)
def is_initialized() -> bool:
    """Whether this process is connected to others."""
    return 0 in _groups


@public(PACKAGE)
def get_rank(group: Group | None = None) -> int:
    """The number of this process, in the job or in a group."""
    return own_seat().rank if group is None else chosen_group(group).rank


@public(PACKAGE)
def get_world_size(group: Group | None = None) -> int:
    """How many processes there are, in the job or in a group."""
    return own_seat().size if group is None else chosen_group(group).world_size


@public(PACKAGE)
def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta = datetime.timedelta(minutes=30),
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    """A group of `ranks`, by default of all. Every rank must make its groups in the same order.

    A call on it waits for at most `timeout`. The settings for NCCL change nothing.
    """
    everyone = chosen_group(None)
    members = everyone.ranks if ranks is None else sorted(args.integers(ranks, "ranks"))
    if not members or len(set(members) & set(everyone.ranks)) != len(members):
        wanted = f"distinct ranks below {everyone.nranks}"
        raise AssertionError(blame(f"`ranks` must list {wanted}, but got {ranks}"))
    checks.one_of(backend or "auto", "backend", BACKENDS)
    if not isinstance(timeout, datetime.timedelta):
        raise TypeError(blame(f"`timeout` must be a timedelta, but got {timeout!r}"))
    number, communicator = next(_numbers), None
    if members == [everyone.rank]:
        communicator = membership.alone(everyone.rank)
    elif everyone.rank in members:
        communicator = membership.job().group(number, members, timeout.total_seconds())
    _groups[number] = Group(number, list(members), communicator)
    return _groups[number]


@public(PACKAGE)
def get_group(id: int = 0) -> Group | None:
    """The group of this `id`, where 0 is that of all ranks."""
    if id not in _groups:
        args.warn(f"there is no group {id}")
    return _groups.get(id)


@public(PACKAGE)
def destroy_process_group(group: Group | None = None) -> None:
    """Forget a group, or by default all of them."""
    number = chosen_group(group).id
    if number == 0:
        _groups.clear()
    elif _groups.pop(number, None) is None:
        raise AssertionError(blame(f"group {number} has been destroyed already"))


@public(PACKAGE)
def get_backend(group: Group | None = None) -> str:
    """The name of what carries a group's messages."""
    if chosen_group(group)._communicator is None:
        raise RuntimeError(blame(f"rank {get_rank()} must be in `group`, but is not"))
    return Group.backend
