"""The thread pool, in generated code: a hand-off through Python would cost 40 times as much.

A job is cut into tasks, and each thread owns a run of them, so that it meets the same data
from one op to the next. A thread that has finished its own takes the others'. The caller
works too, and waits for tasks, never for workers, so a late or absent worker does no harm.

One that loses its core in the middle of a task does: all wait for a time slice. So a worker that
finds its core contested stays away for a while.
"""

import enum
import functools
import time
from typing import NamedTuple

from oarlock.codegen.lowered import Function, Pointer, Value, Variable
from oarlock.core.dtype import int64

SCRATCH_BYTES = 2 << 20
_LINE = 16  # words; two cache lines, since processors fetch them in pairs
_SPINS = 1500  # about a millisecond, which bridges the Python between two kernels
_PAUSES = 16
# In microseconds.
_BETWEEN_CHECKS = 2_000
_MOST_LOST = 4_000  # beyond a quarter of the time
_SHORTEST_NAP, _LONGEST_NAP = 5_000, 500_000
_CALM = 100_000  # after so long with a core of its own, a worker forgets its earlier naps


class State(enum.IntEnum):
    """Word offsets into the pool's memory, which starts as zeros."""

    THREADS = 0
    STARTED = 1
    BUSY = 2
    JOINED = 3
    IDLE_SCRATCH = 4
    GENERATION = 1 * _LINE
    SLEEPERS = 1 * _LINE + 1
    JOB = 2 * _LINE
    DONE = 3 * _LINE
    FAILED = 3 * _LINE + 1
    MUTEX = 4 * _LINE
    WAKE = 5 * _LINE
    REMAINING = 6 * _LINE  # a line for each thread


def state_words(threads: int) -> int:
    return State.REMAINING + threads * _LINE


class Job(NamedTuple):
    kernel: Value
    buffers: Value
    sizes: Value
    items: Value
    tasks: Value


def new_scratch(f: Function) -> Value:
    """A thread's aligned working memory, or 0 if there is none. It is never freed."""
    memory = f.call("malloc", SCRATCH_BYTES + 64)
    return (memory + 63) & -64


def functions() -> list[Function]:
    """The pool's code. The last one is `run(state, *job, scratch)`, which gives the status."""
    work = _work()
    worker = _worker(work)
    return [work, worker, _run(work, worker)]


def _work() -> Function:
    """Claim and run tasks until none is left."""
    f = Function("pool_work", 3)
    state, me, scratch = f.pointer(f.parameters[0], int64), f.parameters[1], f.parameters[2]
    threads = (state + State.THREADS).load()
    for turn in f.range(0, threads):
        owner = (me + turn) % threads
        remaining = state + (owner * _LINE + State.REMAINING)
        with f.repeat_while(functools.partial(_is_positive, remaining)):
            left = remaining.atomic("add", -1)
            with f.when(left > 0):
                # Only a claim keeps the job from being replaced, so it is read after one.
                job = Job(*[(state + (State.JOB + at)).load() for at in range(len(Job._fields))])
                task = (owner + 1) * job.tasks // threads - left
                first, last = (at * job.items // job.tasks for at in (task, task + 1))
                failed = f.call(job.kernel, job.buffers, job.sizes, first, last, scratch)
                with f.when(failed.differs(0)):
                    (state + State.FAILED).atomic("or", 1)
                (state + State.DONE).atomic("add", 1)
    return f


def _is_positive(counter: Pointer) -> Value:
    return counter.atomic("load") > 0


def _relax(f: Function) -> None:
    for _ in f.range(0, _PAUSES):
        f.effect("pause")
    f.call("sched_yield")  # on a crowded machine, the awaited thread may need this core


class _Crowding:
    """Compares the time that a worker is awake with the time that it gets to run."""

    def __init__(self, f: Function) -> None:
        self._f, self._reading = f, f.stack(2)
        self._checked, self._ran, self._lost, self._awake = (
            Variable(f.constant(0)) for _ in range(4)
        )
        self._nap = Variable(f.constant(_SHORTEST_NAP))
        self.note_waking()

    def _now(self, clock: int) -> Value:
        self._f.call("clock_gettime", clock, self._reading)
        return self._reading.load() * 1_000_000 + (self._reading + 1).load() // 1000

    def note_waking(self) -> None:
        self._checked.value = self._now(time.CLOCK_MONOTONIC)
        self._ran.value = self._now(time.CLOCK_THREAD_CPUTIME_ID)

    def nap_if_crowded(self) -> None:
        f, passed = self._f, self._now(time.CLOCK_MONOTONIC) - self._checked.value
        with f.when(passed > _BETWEEN_CHECKS):  # the other clock takes a system call
            earlier = self._ran.value
            self.note_waking()
            lost = passed - (self._ran.value - earlier)
            self._lost.value = (self._lost.value + lost - passed // 4).maximum(0)
            self._awake.value += passed
            with f.when(self._lost.value > _MOST_LOST):
                nap = (self._awake.value > _CALM).select(_SHORTEST_NAP, self._nap.value)
                f.call("usleep", nap)
                self._nap.value = (nap * 4).minimum(_LONGEST_NAP)
                self._lost.value = self._awake.value = f.constant(0)
                self.note_waking()


def _worker(work: Function) -> Function:
    f = Function("pool_worker", 1)
    state = f.pointer(f.parameters[0], int64)
    me, scratch = (state + State.JOINED).atomic("add", 1) + 1, new_scratch(f)
    generation, mutex = state + State.GENERATION, state + State.MUTEX
    crowding = _Crowding(f)
    with f.repeat_while(lambda: scratch.differs(0)):
        seen = generation.atomic("load")
        f.call(work, state, me, scratch)
        spins = Variable(f.constant(0))
        with f.repeat_while(
            lambda: generation.atomic("load").equals(seen) & (spins.value < _SPINS)
        ):
            _relax(f)
            spins.value += 1
        crowding.nap_if_crowded()
        with f.when(spins.value.equals(_SPINS)):
            f.call("pthread_mutex_lock", mutex)
            (state + State.SLEEPERS).atomic("add", 1)
            with f.repeat_while(lambda: generation.atomic("load").equals(seen)):
                f.call("pthread_cond_wait", state + State.WAKE, mutex)
            (state + State.SLEEPERS).atomic("add", -1)
            f.call("pthread_mutex_unlock", mutex)
            crowding.note_waking()
    return f


def _run(work: Function, worker: Function) -> Function:
    f = Function("pool_run", 2 + len(Job._fields))
    state, job, scratch = (
        f.pointer(f.parameters[0], int64),
        Job(*f.parameters[1:-1]),
        f.parameters[-1],
    )
    threads, status = (state + State.THREADS).load(), Variable(f.constant(0))
    taken = (state + State.BUSY).atomic("xchg", 1).differs(0)
    with f.when(taken):  # by another Python thread: this one works alone
        status.value = f.call(job.kernel, job.buffers, job.sizes, 0, job.items, scratch)
    with f.when(~taken):
        _start_once(f, state, worker)
        for at, word in enumerate(job):
            (state + (State.JOB + at)).store(word)
        (state + State.DONE).store(0)
        (state + State.FAILED).store(0)
        for owner in f.range(0, threads):
            share = (owner + 1) * job.tasks // threads - owner * job.tasks // threads
            (state + (owner * _LINE + State.REMAINING)).atomic("xchg", share)
        (state + State.GENERATION).atomic("add", 1)
        with f.when((state + State.SLEEPERS).atomic("load") > 0):
            f.call("pthread_mutex_lock", state + State.MUTEX)
            f.call("pthread_cond_broadcast", state + State.WAKE)
            f.call("pthread_mutex_unlock", state + State.MUTEX)
        f.call(work, state, 0, scratch)
        waits = Variable(f.constant(0))
        with f.repeat_while(lambda: (state + State.DONE).atomic("load") < job.tasks):
            f.effect("pause")
            waits.value += 1
            with f.when(waits.value > _SPINS):
                _relax(f)
        status.value = (state + State.FAILED).atomic("load")
        (state + State.BUSY).atomic("xchg", 0)
    f.result = status.value
    return f


def _start_once(f: Function, state: Pointer, worker: Function) -> None:
    """A thread that cannot be made is done without."""
    with f.when((state + State.STARTED).load().equals(0)):
        (state + State.STARTED).store(1)
        f.call("pthread_mutex_init", state + State.MUTEX, 0)
        f.call("pthread_cond_init", state + State.WAKE, 0)
        for _ in f.range(1, (state + State.THREADS).load()):
            f.call("pthread_create", state + State.JOB, 0, f.address_of(worker), state)
