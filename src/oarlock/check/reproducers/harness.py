"""What the scripts run. Each gets a copy of the definitions that it uses, and of what those use.

So all of it needs only NumPy, and keeps to the syntax of Python 3.10.
"""

import base64
import contextlib
import io
import multiprocessing
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.check.judging.comparison import outside
from oarlock.check.judging.tolerances import Tolerance, Values, usual_size
from oarlock.check.worker.adapter import (
    HELD_AS_FLOAT32,
    PYTHON_TYPES,
    dtype_name,
    holds_numbers,
    laid_out,
)
from oarlock.check.worker.lifetime import limit_resources
from oarlock.check.worker.on_paddle import dense_gradient, legacy_name, merged
from oarlock.check.worker.poison import poisoned
from oarlock.check.worker.wire import Array

paddle: Any  # the subject, which the script imports

# Not 0, with which LAPACK ends a process that gives it a bad argument.
PASSED = 42
ACCEPTED = "the call returned, and should have raised"


class Input(NamedTuple):
    array: Values
    dtype: str
    differentiable: bool = False
    strides: tuple[int, ...] | None = None
    place: str | None = None


class Run(NamedTuple):
    outputs: list[Array]
    gradients: list[Array]  # of each input; zeros where there is none
    inputs: list[Any]  # the tensors, as the call left them


class Eager:
    """Makes a call on new tensors, as often as asked."""

    def __init__(self, call: Callable[..., Any], tensors: Sequence[Input], **options: Any) -> None:
        self.call, self.tensors, self.options = call, tensors, options
        self.argument = options.get("arguments", {}).get
        self.sizes = {each.array.nbytes for each in tensors}
        # Paddle's own handler can hang for ever on a corrupt heap.
        getattr(paddle, "disable_signal_handler", lambda: None)()
        if "device" in options:
            paddle.set_device(options["device"])

    def run(self, weights: dict[int, Any] | None = None, fill: int = 0xFF) -> Run:
        """Run forward, then backward from the outputs that have `weights`.

        Without `weights`, no gradient is recorded. New memory holds the byte `fill`.
        """
        paddle.seed(self.options.get("seed", 0))
        np.random.seed(self.options.get("seed", 0))
        tensors = [self.input(each, weights is not None) for each in self.tensors]
        amp = self.options.get("amp")
        with poisoned(self, fill, sorted(self.sizes - {0})):  # type: ignore[arg-type]
            with paddle.amp.auto_cast(dtype=amp) if amp else contextlib.nullcontext():
                outputs = self.flat(self.forward(tensors))
            arrays = [self.read(each) for each in outputs]
            roots, seeds = [], []
            for index, weight in (weights or {}).items():
                if self.is_tensor(outputs[index]) and not outputs[index].stop_gradient:
                    roots.append(outputs[index])
                    seeds.append(self.cotangent(weight, index, arrays[index]))
            found = self.backward(roots, seeds, tensors) if roots else [None] * len(tensors)
            gradients = [
                Array(np.zeros_like(given.array), given.dtype) if each is None else self.read(each)
                for each, given in zip(found, self.tensors, strict=True)
            ]
        self.sizes |= {each.values.nbytes for each in arrays}
        return Run(arrays, gradients, tensors)

    def forward(self, tensors: list[Any]) -> Any:
        return self.call(*tensors)

    def backward(self, roots: list[Any], seeds: list[Any], tensors: list[Any]) -> list[Any]:
        paddle.autograd.backward(*merged(roots, seeds))
        return [dense_gradient(paddle, each) for each in tensors]

    def input(self, given: Input, differentiate: bool) -> Any:
        if given.strides is None or not given.array.size:
            tensor = self.tensor(given.array, given.dtype, given.place)
        else:
            storage = self.tensor(laid_out(given.array, given.strides), given.dtype, given.place)
            tensor = storage.as_strided(given.array.shape, given.strides)
        tensor.stop_gradient = not (differentiate and given.differentiable)
        return tensor

    def cotangent(self, weight: Any, index: int, output: Array) -> Any:
        values = np.broadcast_to(weight, output.values.shape)
        if index in self.options.get("squared", ()):  # its sign is free, and its square is not
            values = values * output.values
        return self.tensor(values.astype(output.values.dtype), output.dtype)

    def tensor(self, values: Values, dtype: str, place: str | None = None) -> Any:
        tensor = paddle.to_tensor(np.array(values), place=place)
        return tensor.astype(dtype) if dtype in HELD_AS_FLOAT32 else tensor

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, paddle.Tensor)

    def flat(self, result: Any) -> list[Any]:
        result = list(result.values()) if isinstance(result, dict) else result
        if isinstance(result, list | tuple) and not holds_numbers(result):
            return [leaf for item in result for leaf in self.flat(item)]
        return [] if result is None else [result]

    def read(self, value: Any) -> Array:
        if not self.is_tensor(value):
            values = np.asarray(value)
            kind = PYTHON_TYPES.get(values.dtype.kind, "object")
            return Array(values, values.dtype.name if values is value else kind)
        dtype = dtype_name(value)
        readable = value.astype("float32") if dtype in HELD_AS_FLOAT32 else value
        return Array(self.fetch(readable), dtype)

    def fetch(self, tensor: Any) -> Values:
        is_sparse = getattr(tensor, "is_sparse", bool)()
        return np.array((tensor.to_dense() if is_sparse else tensor).numpy())

    def soil(self, sizes: Sequence[int], fill: int) -> None:
        """Leave blocks that hold `fill` in the framework's own cache."""
        blocks = [paddle.to_tensor(np.full(size, fill, np.uint8)) for size in sizes]
        _ = [block.clone() for block in blocks * 2]


class Compiled(Eager):
    """Makes the call under `to_static`."""

    def forward(self, tensors: list[Any]) -> Any:
        untouched = paddle.jit.not_to_static(self.call)

        def traced(values: list[Any]) -> Any:
            return untouched(*values)

        return paddle.jit.to_static(traced, full_graph=True)(tensors)


class Static(Eager):
    """Makes the call in a Program, which is run for each value that is read."""

    def run(self, weights: dict[int, Any] | None = None, fill: int = 0xFF) -> Run:
        paddle.enable_static()
        self.feed: dict[str, Values] = {}
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            return super().run(weights, fill)

    def backward(self, roots: list[Any], seeds: list[Any], tensors: list[Any]) -> list[Any]:
        live = [each for each in tensors if not each.stop_gradient]
        found = iter(paddle.static.gradients(roots, live, seeds))
        return [None if each.stop_gradient else next(found) for each in tensors]

    def tensor(self, values: Values, dtype: str, place: str | None = None) -> Any:
        name = f"input_{len(self.feed)}"
        self.feed[name] = np.array(values)
        value = paddle.static.data(name, values.shape, values.dtype.name)
        return value.astype(dtype) if dtype in HELD_AS_FLOAT32 else value

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, paddle.pir.Value)

    def fetch(self, tensor: Any) -> Values:
        executor = paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        return np.array(executor.run(feed=self.feed, fetch_list=[tensor])[0])

    def soil(self, sizes: Sequence[int], fill: int) -> None:
        """An executor plans its own memory."""


def unpacked(text: str) -> Values:
    """An array that is too long to write out."""
    array: Values = np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))), allow_pickle=False)
    return array


def var_type(dtype: str) -> Any:
    try:
        return getattr(paddle.base.core.VarDesc.VarType, legacy_name(dtype))
    except (AttributeError, ImportError):
        return getattr(paddle, dtype)


def member(tensor: Any, name: str) -> Any:
    """The value of a property, or of a method without arguments."""
    found = getattr(tensor, name)
    return found() if callable(getattr(type(tensor), name)) else found


def run_every_way(subject: Eager) -> None:
    """Forward, then backward from all outputs, then from each alone."""
    print("running forward", flush=True)
    outputs = subject.run().outputs
    floats = [at for at, each in enumerate(outputs) if each.values.dtype.kind in "fc"]
    if floats and any(each.differentiable for each in subject.tensors):
        for chosen in [floats, *([at] for at in floats if len(floats) > 1)]:
            print(f"running backward from outputs {chosen}", flush=True)
            subject.run(dict.fromkeys(chosen, 1.0))


@contextlib.contextmanager
def may_raise() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"it raises {type(error).__name__}, as it may")


def expect_exception(subject: Eager, name: str = "") -> None:
    """`name` is the nearest built-in class, if it matters."""
    try:
        subject.run()
    except Exception as error:
        got = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
        expect_equal("exception", got.__name__, name or got.__name__)
    else:
        sys.exit(ACCEPTED)


def expect_equal(what: str, got: Any, expected: Any) -> None:
    if got != expected:
        sys.exit(f"wrong {what}: got {got}, expected {expected}")


def expect_close(got: Any, expected: Any, rtol: float = 0.0, atol: Any = 0.0) -> None:
    expect_equal("size", np.size(got), np.size(expected))
    got, expected = np.ravel(got), np.ravel(expected)
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero(outside(got, expected, Tolerance(rtol, np.ravel(atol))))
    if wrong.size:
        print(f"got      {got[wrong[:8]]}\nexpected {expected[wrong[:8]]}", flush=True)
        sys.exit(f"{wrong.size} of {got.size} values differ, first at {wrong[:8].tolist()}")


def expect_same(runs: Sequence[Array], rtol: float) -> None:
    first, *others = (each.values for each in runs)
    for other in others:
        expect_equal("shape", other.shape, first.shape)
        expect_close(other, first, rtol, rtol * usual_size(first))


def slope(gradient: Values, direction: Values) -> float:
    """What finite differences along `direction` would measure, if `gradient` were right."""
    moved = direction != 0
    return float(np.vdot(direction[moved], gradient.reshape(direction.shape)[moved]).real)


def within_limits(check: Callable[[], None], memory_mib: int) -> None:
    limit_resources(memory_mib << 20)
    check()
    sys.stdout.flush()
    os._exit(PASSED)


def reproduce(check: Callable[[], None], seconds: float, memory_mib: int) -> int:
    """Run `check` in a process of its own, which may crash or hang. Gives the exit status."""
    sys.stdout.flush()
    process = multiprocessing.Process(target=within_limits, args=(check, memory_mib))
    process.start()
    process.join(seconds)
    status = process.exitcode
    process.kill()
    if status == PASSED:
        print("PASS: the fault is gone")
    elif status is None:
        print(f"FAIL: there is no result after {seconds:g} s")
    else:
        print(f"FAIL: the check ended with {'signal' if status < 0 else 'status'} {abs(status)}")
    return int(status != PASSED)
