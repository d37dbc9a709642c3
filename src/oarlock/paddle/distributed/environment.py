"""This process's place in a job, as a launcher describes it in the environment."""

import os

from oarlock.core.errors import blame
from oarlock.paddle._public import public

__all__ = ["ParallelEnv", "get_rank", "get_world_size", "is_available", "is_initialized"]


@public("paddle.distributed")
class ParallelEnv:
    """The launcher's settings. Without a launcher, this process is number 0 of 1."""

    def __init__(self) -> None:
        self.rank = self.local_rank = _setting("PADDLE_TRAINER_ID", 0)
        self.world_size = self.nranks = _setting("PADDLE_TRAINERS_NUM", 1)
        self.device_id = self.dev_id = 0
        self.device_type = ""
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")


@public("paddle.distributed")
def get_rank(group: None = None) -> int:
    """The number of this process."""
    return _whole_job(group).rank


@public("paddle.distributed")
def get_world_size(group: None = None) -> int:
    """How many processes there are."""
    return _whole_job(group).world_size


@public("paddle.distributed")
def is_available() -> bool:
    """Whether processes can communicate."""
    return False


@public("paddle.distributed")
def is_initialized() -> bool:
    """Whether communication has been set up."""
    return False


def _whole_job(group: object) -> ParallelEnv:
    if group is not None:
        raise NotImplementedError(blame("`group` must be None: Oarlock has no process groups yet"))
    return ParallelEnv()


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name, str(default))
    if not text.strip().isdecimal():
        raise ValueError(blame(f"the variable {name} must be a whole number, but it is {text!r}"))
    return int(text)
