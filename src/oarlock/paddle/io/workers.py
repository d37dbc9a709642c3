"""Processes that make batches ahead of the training loop.

Each worker has a pipe of its own and answers requests in order. Asking and reading the workers
in turn therefore keeps the batches in order, and a death shows as the end of a pipe.
"""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import queue
import random
import signal
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

import numpy as np

from oarlock import system
from oarlock.core import placement
from oarlock.core.spec import CPU
from oarlock.paddle._public import public
from oarlock.paddle.io.batches import Fetcher
from oarlock.paddle.tensor.generators import seed as seed_tensors

__all__ = ["get_worker_info"]

_EXIT_SECONDS = 5.0


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's number among `num_workers`, its copy of the dataset, and the epoch's seed."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None


@public("paddle.io")
def get_worker_info() -> WorkerInfo | None:
    """The `id`, `num_workers`, `dataset` and `seed` of this worker, or None outside one."""
    return _info


class _Worker(NamedTuple):
    process: Any
    pipe: Connection


class Workers:
    """A pool that ends with `close`, with its last reference, or with the program."""

    def __init__(
        self, count: int, fetcher: Fetcher, init: Callable[[int], object] | None, timeout: float
    ) -> None:
        self._timeout = timeout or None
        self._workers: list[_Worker] = []
        self._asked: deque[_Worker] = deque()  # one entry for each answer that is due
        self.close = weakref.finalize(self, _stop, self._workers, self._asked, os.getpid())
        context: Any = multiprocessing.get_context(system.start_method())
        seed = int(np.random.randint(0, 2**63 - 1, dtype=np.int64))
        try:
            for number in range(count):
                ours, theirs = context.Pipe()
                info = WorkerInfo(number, count, fetcher.dataset, seed)
                name, arguments = f"DataLoader worker {number}", (theirs, info, fetcher, init)
                process = context.Process(None, _serve, name, arguments, daemon=True)
                with theirs:
                    process.start()
                self._workers.append(_Worker(process, ours))
        except BaseException:
            self.close()
            raise

    def batches(self, requests: Iterator[Any] | None, ahead: int) -> Iterator[Any]:
        """One epoch: the batches at `requests`, or without them every worker's whole stream."""

        def ask(worker: _Worker, restart: bool = False) -> None:
            request: Any = ("restart" if restart else "next", None)
            if requests is not None:
                request = next((("at", positions) for positions in requests), None)
            if request is not None:
                self._asked.append(worker)
                with contextlib.suppress(ConnectionError):  # reading will tell of its death
                    worker.pipe.send(request)

        for turn in range(ahead):
            for worker in self._workers:
                ask(worker, restart=turn == 0)
        while self._asked:
            worker = self._asked[0]
            answer = self._answer_of(worker)
            self._asked.popleft()
            if answer:  # which is empty at the end of a stream
                ask(worker)
                yield answer[0]

    def _answer_of(self, worker: _Worker) -> list[Any]:
        process, pipe = worker
        if not wait([pipe, process.sentinel], self._timeout):
            problem = f"gave no batch within the `timeout` of {self._timeout} s"
            raise RuntimeError(f"paddle.io.{process.name} {problem}")
        try:
            message = pipe.recv_bytes() if pipe.poll() else None
        except (EOFError, OSError):
            message = None
        if message is None:
            process.join(_EXIT_SECONDS)
            raise RuntimeError(f"paddle.io.{process.name} {_cause_of_death(process.exitcode)}")
        answer: list[Any] | BaseException = pickle.loads(message)
        if isinstance(answer, BaseException):
            raise answer
        return answer


def _cause_of_death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"died with exit code {code}"
    hint = ", which the system sends when memory runs out" if code == -9 else ""
    return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


def _stop(workers: list[_Worker], asked: deque[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # a forked copy of the pool
        return
    for worker in workers:
        if worker in asked:
            worker.process.kill()  # it may be stuck in the dataset's code
        else:
            with contextlib.suppress(OSError):
                worker.pipe.send(None)
    for process, pipe in workers:
        process.join(_EXIT_SECONDS)
        process.kill()
        process.join()
        pipe.close()


def _serve(
    pipe: Connection, info: WorkerInfo, fetcher: Fetcher, init: Callable[[int], object] | None
) -> None:
    """A worker's life: it answers requests until it is told to stop or its parent is gone."""
    global _info
    _info = info
    placement.chosen = CPU  # a device cannot be used across a fork
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and ends us
    seed = info.seed + info.id
    random.seed(seed)
    # Paddle's entropy, so that a seeded script augments its samples as it does there.
    entropy = [info.id, info.seed % 2**32, info.seed >> 32, 0]
    np.random.seed(np.random.SeedSequence(entropy).generate_state(4))
    seed_tensors(seed % 2**63)

    # A large batch fills the pipe, so a thread sends it while the next one is made.
    outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_send_all, args=(outbox, pipe), daemon=True).start()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    stream: Iterator[Any] = iter(())
    while True:
        try:
            kind, positions = pipe.recv()
        except (TypeError, EOFError, OSError):  # told to stop by None, or by the pipe's end
            return
        try:
            if init is not None:
                init(info.id)
                init = None
            stream = fetcher.stream() if kind == "restart" else stream
            answer = [fetcher.at(positions)] if kind == "at" else list(itertools.islice(stream, 1))
            outbox.put(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
        except Exception as error:
            outbox.put(_pickled_error(error, info.id))


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and the dataset's code may never return."""
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _send_all(outbox: queue.SimpleQueue[bytes], pipe: Connection) -> None:
    with contextlib.suppress(OSError):
        while True:
            pipe.send_bytes(outbox.get())


def _pickled_error(error: Exception, worker: int) -> bytes:
    """`error` with its traceback as a note, or a stand-in if it cannot cross to the parent."""
    story = f"In DataLoader worker {worker}:\n{''.join(traceback.format_exception(error))}"
    try:
        error.add_note(story)
        pickle.loads(message := pickle.dumps(error))
    except Exception:
        return pickle.dumps(RuntimeError(story))
    return message
