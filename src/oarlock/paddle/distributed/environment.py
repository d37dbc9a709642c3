"""This process's place in a job, as a launcher describes it in the environment."""

import importlib.util
import os

from oarlock.paddle._public import public
from oarlock.ranks.environment import own_seat, setting

__all__ = ["ParallelEnv", "is_available"]


@public("paddle.distributed")
class ParallelEnv:
    """The launcher's settings. Without a launcher, this process is number 0 of 1.

    As in Paddle, `local_rank` is another name for `rank`. `device_id` counts within a machine.
    """

    def __init__(self) -> None:
        seat = own_seat()
        self.rank = self.local_rank = seat.rank
        self.world_size = self.nranks = seat.size
        chosen = os.environ.get("FLAGS_selected_gpus", "").partition(",")[0]  # noqa: SIM112
        self.device_id = self.dev_id = int(chosen) if chosen.isdecimal() else seat.local_rank
        self.device_type = ""
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        self.nrings = 1
        self.pg_timeout = setting("PADDLE_PG_TIMEOUT", 1_800_000)


@public("paddle.distributed")
def is_available() -> bool:
    """Whether the extra `distributed` is installed, which several processes need."""
    return importlib.util.find_spec("mpi4py") is not None
