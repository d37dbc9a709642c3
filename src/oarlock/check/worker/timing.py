"""Stage one call, and time it when asked."""

import importlib
import statistics
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .adapter import Adapter, Tensor
from .evaluation import failure_of
from .wire import Array, Message

Timed = Callable[[], Any]

_BATCH_SECONDS = 0.0002  # hides the clock's own cost, yet most batches escape an interrupt
_SLOW_SECONDS = 0.05  # a call this long needs neither warming up nor repeating
_SAMPLE_SIZE = 4096
_SCHEDULING = Path("/proc/thread-self/schedstat")
_FIXED_LOOP = timeit.Timer("sorted(range(50), key=abs)")


class Stopwatch:
    """Holds the staged call between requests."""

    def __init__(self) -> None:
        self._timer = timeit.Timer()
        self._calls, self._is_slow = 1, False

    def stage(self, adapter: Adapter, request: Message) -> Message:
        """Make the request's call the one to time, and say what it gives."""
        self._timer = timeit.Timer()  # frees the last call's tensors
        others = _time_of_other_threads()
        try:
            with adapter.conditions(request):
                call, reply = (_step if "step" in request else _case)(adapter, request)
                if call is not None:
                    self._calibrate(call, _unqueued if request.get("serial") else time.perf_counter)
        except Exception as error:
            return {"failure": failure_of(error)}
        finally:
            _wait_for_threads(others)
        return reply

    def time(self, adapter: Adapter, request: Message) -> Message:
        """The median time of a call, over batches that fill the seconds asked for."""
        others = _time_of_other_threads()
        deadline = time.perf_counter() + request["seconds"]
        try:
            # Threads wake and caches fill during the first of the three.
            batches = self._timer.repeat(1 if self._is_slow else 3, self._calls)
            while time.perf_counter() < deadline:
                batches.append(self._timer.timeit(self._calls))
        except Exception as error:
            return {"failure": failure_of(error)}
        _wait_for_threads(others)
        return {"seconds": statistics.median(batches) / self._calls, "pace": _pace()}

    def _calibrate(self, call: Timed, clock: Callable[[], float]) -> None:
        self._timer = timeit.Timer(call, setup="import gc; gc.enable()", timer=clock)
        self._calls, self._is_slow = 1, self._timer.timeit(1) > _SLOW_SECONDS
        while not self._is_slow and min(self._timer.repeat(2, self._calls)) < _BATCH_SECONDS:
            self._calls *= 2


def _step(adapter: Adapter, request: Message) -> tuple[Timed, Message]:
    """A training step, which a function in an importable module makes."""
    module, function, name = request["step"]
    step = getattr(importlib.import_module(module), function)(name)
    # The later losses depend on the gradients and on the update.
    return step, {"results": _sampled(adapter, [step() for _ in range(request.get("steps", 3))])}


def _case(adapter: Adapter, request: Message) -> tuple[Timed | None, Message]:
    name = "timed_torch" if adapter.options["framework"] == "torch" else "timed_paddle"
    forms = importlib.import_module(f".{name}", __package__)
    tensors = adapter.inputs(request, differentiate=request["backward"])
    call, count = forms.repeatable(adapter, request, tensors)
    result = call()
    outputs = adapter.flatten(result)
    samples = _sampled(adapter, outputs)
    reply = {"results": samples, "calls": count, "elements": sum(s["size"] for s in samples)}
    if not request["backward"]:
        return call, reply
    if not (roots := _differentiable(adapter, outputs)):
        return None, reply | {"absent": True}
    leaves = [tensor for tensor in tensors if adapter.needs_gradient(tensor)]
    differentiate = forms.differentiator(adapter, leaves, list(roots.values()))

    def one_output() -> Any:
        return differentiate([call()])

    def several_outputs() -> Any:
        outputs = adapter.flatten(call())
        return differentiate([outputs[at] for at in roots])

    both = one_output if adapter.is_tensor(result) else several_outputs
    return both, reply | {"results": _sampled(adapter, forms.gradients(both(), leaves))}


def _differentiable(adapter: Adapter, outputs: Sequence[Any]) -> dict[int, Tensor]:
    """The outputs that a gradient flows back from, by position, each with a cotangent."""
    first = {id(output): at for at, output in reversed(list(enumerate(outputs)))}
    roots = {}
    for at in sorted(first.values()):
        output = outputs[at]
        is_inexact = adapter.is_tensor(output) and any(
            word in str(output.dtype) for word in ("float", "complex")
        )
        if is_inexact and adapter.needs_gradient(output):
            values = np.random.default_rng(at).random(tuple(output.shape), np.float32)
            roots[at] = adapter.cotangent(Array(np.asarray(values), "float32"), output)
    return roots


def _sampled(adapter: Adapter, results: Sequence[Any]) -> list[Any]:
    """The size and some values of each result. A missing gradient stays None."""
    samples: list[Any] = []
    for result in results:
        if result is None:
            samples.append(None)
            continue
        array = adapter.export(result)
        flat = array.values.reshape(-1)
        # An odd stride meets every row and column of the usual sizes.
        values = flat[:: flat.size // _SAMPLE_SIZE | 1].copy()
        samples.append({"size": flat.size, "values": Array(values, array.dtype)})
    return samples


def _unqueued() -> float:
    """A clock that stands still while this thread waits for a core, where the system tells.

    On a busy machine long calls wait and short ones do not, which would look like growth.
    """
    try:
        while True:
            waited, now = _SCHEDULING.read_bytes().split()[1], time.perf_counter()
            if waited == _SCHEDULING.read_bytes().split()[1]:  # no wait fell in between
                return now - int(waited) / 1e9
    except OSError:
        return time.perf_counter()


def _pace() -> float:
    """The time of a fixed loop, which tells a slower machine from a slower build."""
    return min(_FIXED_LOOP.repeat(3, 50))


def _time_of_other_threads() -> float:
    return time.process_time() - time.thread_time()


def _wait_for_threads(before: float) -> None:
    """Thread pools spin after a call, which would slow the process that is timed next."""
    for _ in range(100):
        if (now := _time_of_other_threads()) - before < _BATCH_SECONDS:
            return
        before = now
        time.sleep(0.005)


STOPWATCH = Stopwatch()
