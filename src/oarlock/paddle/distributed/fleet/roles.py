"""What a worker is, and its helpers for plain Python values."""

from typing import Any

import numpy as np

from oarlock.core.errors import blame
from oarlock.core.tensor import Array
from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import get_rank, get_world_size
from oarlock.paddle.distributed.communication.objects import all_gather_object
from oarlock.paddle.distributed.communication.tensors import barrier
from oarlock.paddle.framework import checks

__all__ = ["PaddleCloudRoleMaker", "UtilBase"]

PACKAGE = "paddle.distributed.fleet"


@public(PACKAGE)
class PaddleCloudRoleMaker:
    """Says that the launcher has given each process its role, which is to be a worker."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        if not is_collective:
            raise checks.unsupported("`is_collective=False`, which means parameter servers,")
        for name in kwargs:
            raise checks.unsupported(f"`{name}`")


def _require_workers(comm_world: str) -> None:
    checks.one_of(comm_world, "comm_world", ["worker", "all"])


@public(PACKAGE)
class UtilBase:
    """Collectives on numbers, lists and arrays."""

    def all_gather(self, input: Any, comm_world: str = "worker") -> list[Any]:
        """What each worker gives."""
        _require_workers(comm_world)
        parts: list[Any] = []
        all_gather_object(parts, input)
        return parts

    def all_reduce(self, input: Any, mode: str = "sum", comm_world: str = "worker") -> Array:
        """The "sum", "max" or "min" of what the workers give."""
        combine = getattr(np, checks.one_of(mode, "mode", ["sum", "max", "min"]))
        return np.asarray(combine(self.all_gather(np.asarray(input), comm_world), axis=0))

    def barrier(self, comm_world: str = "worker") -> None:
        """Wait until every worker is here."""
        _require_workers(comm_world)
        barrier()

    def get_file_shard(self, files: list[str]) -> list[str]:
        """This worker's run of the files. The first workers get any that are left over."""
        if not isinstance(files, list):
            raise TypeError(blame(f"`files` must be a list, but got {type(files).__name__}"))
        return [files[at] for at in np.array_split(range(len(files)), get_world_size())[get_rank()]]

    def print_on_rank(self, message: str, rank_id: int) -> None:
        """Print on one worker only."""
        if get_rank() == rank_id:
            print(message)
