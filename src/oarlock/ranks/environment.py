"""The variables by which a launcher tells each process its place in a job."""

import os
from typing import NamedTuple

from oarlock import system
from oarlock.core.errors import blame

SUPERVISED = "OARLOCK_SUPERVISED"
"""Set by Oarlock's own launchers, which need no `MPI_Finalize` to tell an end from a death."""

_LAUNCHERS = (
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_RANK_IN_NODE", "PADDLE_LOCAL_SIZE"),
    (
        "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
    ),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"),
)  # fmt: skip

_THREAD_COUNTS = ("OARLOCK_NUM_THREADS", "OMP_NUM_THREADS")


class Seat(NamedTuple):
    """A process's number among all, and among those of its machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


def own_seat() -> Seat:
    """Without a launcher, this process is number 0 of 1."""
    for names in _LAUNCHERS:
        # Slurm gives a batch script a rank too, but a size only to the tasks of `srun`.
        if names[1] in os.environ or (names is _LAUNCHERS[0] and names[0] in os.environ):
            rank, size, local_rank, local_size = names
            here = setting(local_rank, setting("SLURM_LOCALID", 0))
            return Seat(setting(rank, 0), setting(size, 1), here, setting(local_size, 1))
    return Seat()


def setting(name: str, default: int) -> int:
    text = os.environ.get(name, str(default))
    if not text.strip().isdecimal():
        raise ValueError(blame(f"the variable {name} must be a whole number, but it is {text!r}"))
    return int(text)


def variables_for(seat: Seat) -> dict[str, str]:
    """What Paddle's launcher would set, for the scripts that read it."""
    variables = dict(zip(_LAUNCHERS[0], map(str, seat), strict=True))
    return variables | {"PADDLE_LOCAL_RANK": str(seat.local_rank)}


def share_of_cores(seat: Seat) -> dict[str, str]:
    """Thread counts that divide this process's cores among the machine's ranks."""
    threads = max(system.usable_cores() // max(seat.local_size, 1), 1)
    return {name: str(threads) for name in _THREAD_COUNTS if not os.environ.get(name)}


def under_foreign_launcher() -> dict[str, str]:
    """The variables to add for a process that `mpiexec` or `srun` has started, if any."""
    if "PADDLE_TRAINERS_NUM" in os.environ or (seat := own_seat()).size == 1:
        return {}
    # A launcher that binds a rank to cores has divided them already.
    return variables_for(seat) | ({} if system.is_bound_to_cores() else share_of_cores(seat))
