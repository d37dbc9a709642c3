"""Datasets for the loader's tests, in a module that spawned workers can import."""

import os
import signal
import threading

import numpy as np

from oarlock import paddle
from oarlock.paddle import io


class Made(io.Dataset):
    """Sample i is `make(i)`."""

    def __init__(self, count, make):
        self.count, self.make = count, make

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


class Shares(io.IterableDataset):
    """Worker w streams 10 w, 10 w + 1, ..., and the later workers have more."""

    def __iter__(self):
        worker = io.get_worker_info().id
        return iter(range(10 * worker, 10 * worker + 1 + 4 * worker))


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def doubled(index):
    return paddle.to_tensor([index]) * 2


def process_id(index):
    return os.getpid()


def noise(index):
    return np.random.rand(), paddle.rand([], "float64")


def fail_at_three(how, index):
    if index != 3:
        return index
    if how == "exit":
        os._exit(7)
    if how == "kill":
        signal.raise_signal(signal.SIGKILL)
    if how == "hang":
        threading.Event().wait()
    raise {"key": KeyError(3), "stop": StopIteration(), "odd": Unpicklable("very", "odd")}[how]
