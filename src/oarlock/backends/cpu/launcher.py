"""Turns a compiled kernel and its sizes into a built-in function of NumPy arrays.

Through ctypes a call would cost more than a small op's whole budget, so the launcher is
generated code that speaks CPython's own calling convention.
"""

import enum
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import system
from oarlock.backends.api import Launch
from oarlock.backends.cpu import pool
from oarlock.backends.cpu.builtins import Builtin, data_of, keep_for_ever
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Variable
from oarlock.core.dtype import int64
from oarlock.core.tensor import Array

MAX_BUFFERS = 64
_MAX_THREADS = 1024

# Work is counted in cheap operations on one element, of which a nanosecond holds about ten.
_WORK_PER_TASK = 30_000
_PORTABLE_WORK_PER_TASK = 1_000_000
_TASKS_PER_THREAD = 8


class _Word(enum.IntEnum):
    """The layout of the array that a launch holds as its `self`."""

    POOL = 0
    KERNEL = 1
    FIRST = 2
    LAST = 3
    TASKS = 4  # 0 for work too brief to release the GIL for
    BUFFERS = 5
    POSITIONS = 6  # of the buffers among the arguments; the kernel's sizes follow


@functools.cache
def thread_count() -> int:
    chosen = os.environ.get("OARLOCK_NUM_THREADS")
    if not chosen:
        return system.usable_cores()
    if not (chosen.isdecimal() and 1 <= int(chosen) <= _MAX_THREADS):
        raise ValueError(
            f"OARLOCK_NUM_THREADS must be from 1 to {_MAX_THREADS}, but got {chosen!r}"
        )
    return int(chosen)


def is_shared(work: float) -> bool:
    """Whether so much work repays waking other threads."""
    return work >= 2 * _WORK_PER_TASK


def bind(
    kernel: int, buffers: Sequence[int], sizes: Sequence[int] | Array, items: int, work: float
) -> Launch:
    """A launch of the kernel at an address, over `items` independent items of `work` in all.

    `buffers` gives the position, among the launch's arguments, of each buffer of the kernel.
    """
    assert len(buffers) <= MAX_BUFFERS
    with jit.lock:
        runtime = _runtime()

    def part(first: int, last: int, tasks: int) -> Launch:
        words = [runtime.state_address, kernel, first, last, tasks, len(buffers), *buffers]
        launch: Launch = runtime.launcher.over(np.concatenate([words, sizes], dtype=np.int64))
        return launch

    threads = thread_count()
    if not is_shared(work):
        return part(0, items, 0)
    if runtime.has_pool:
        each = min(max(int(work // (_WORK_PER_TASK * threads)), 1), _TASKS_PER_THREAD)
        return part(0, items, min(each * threads, items) if threads > 1 else 1)
    shares = max(min(threads, items, int(work // _PORTABLE_WORK_PER_TASK)), 1)
    parts = [part(at * items // shares, (at + 1) * items // shares, 1) for at in range(shares)]
    return functools.partial(_on_python_threads, parts) if shares > 1 else parts[0]


def _on_python_threads(parts: list[Launch], *arrays: Array) -> bool:
    others = []
    try:
        for part in parts[1:]:
            others.append(_executor().submit(part, *arrays))
    except RuntimeError:  # no new threads, as while the interpreter exits
        pass
    own = [part(*arrays) for part in [parts[0], *parts[1 + len(others) :]]]
    return any([*own, *[other.result() for other in others]])


@functools.cache
def _executor() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_count() - 1, "oarlock")


system.after_fork(_executor.cache_clear)


class _Runtime:
    """The launcher's code and the pool's memory, of which a process has one."""

    def __init__(self) -> None:
        self.has_pool = system.is_posix()
        self.state = np.zeros(pool.state_words(thread_count()), np.int64)
        self.state_address = self.state.ctypes.data
        self.forget_threads()
        system.after_fork(self.forget_threads)
        self.launcher = Builtin(functions(self.has_pool))
        keep_for_ever(self)

    def forget_threads(self) -> None:
        self.state[:] = 0
        self.state[pool.State.THREADS] = thread_count()


_runtime = functools.cache(_Runtime)


def functions(has_pool: bool) -> list[Function]:
    """The launcher, `launch(self, arguments, count)`, after the functions that it calls."""
    helpers = pool.functions() if has_pool else []
    f = Function("launch", 3)
    buffers = f.stack(MAX_BUFFERS)
    words, arguments = data_of(f, f.parameters[0]), f.pointer(f.parameters[1], int64)
    state, kernel, first, last, tasks, count = (
        (words + at).load() for at in range(_Word.POSITIONS)
    )
    positions = words + _Word.POSITIONS
    sizes = positions + count
    for at in f.range(0, count):
        (buffers + at).store(data_of(f, (arguments + (positions + at).load()).load()).address())

    # Scratch blocks form a list through their first words. The GIL is its lock.
    idle = f.pointer(state, int64) + pool.State.IDLE_SCRATCH
    with f.when(idle.load().equals(0)):
        fresh = pool.new_scratch(f)
        with f.when(fresh.differs(0)):
            f.pointer(fresh, int64).store(0)
            idle.store(fresh)
    scratch, result = idle.load(), Variable(f.constant(0))
    with f.when(scratch.equals(0)):
        f.call("PyErr_NoMemory")
    with f.when(scratch.differs(0)):
        idle.store(f.pointer(scratch, int64).load())
        thread, status = Variable(f.constant(0)), Variable(f.constant(0))
        with f.when(tasks > 0):
            thread.value = f.call("PyEval_SaveThread")
        with f.when(tasks <= 1):
            status.value = f.call(kernel, buffers, sizes, first, last, scratch)
        if has_pool:
            with f.when(tasks > 1):
                status.value = f.call(
                    helpers[-1], state, kernel, buffers, sizes, last, tasks, scratch
                )
        with f.when(tasks > 0):
            f.call("PyEval_RestoreThread", thread.value)
        f.pointer(scratch, int64).store(idle.load())
        idle.store(scratch)
        result.value = f.call("PyBool_FromLong", status.value)
    f.result = result.value
    return [*helpers, f]
