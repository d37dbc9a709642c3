"""Run one call, forward and backward, and say what came of it."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from .adapter import Adapter, Inexpressible, RandomResult, Tensor, Unsupported
from .losses import Weighting, is_float_tensor, losses_of, origin
from .poison import poisoned
from .wire import Array, Message

# Written to the log before each stage, where the parent finds it after a crash.
STAGE_MARK = "\0stage: "

_MAX_MESSAGE = 600
_PIECE = 1 << 20  # elements that are copied at once, to compare their bits
_SOILED_SHARE = 32  # of the memory limit
_LACKS = re.compile(
    r"is not registered|does not implement it yet|not implemented for|\(Unimplemented\)"
    r"|The data type of .* must be|[Uu]nsupported (data ?|d)type|Low precision dtypes"
    r"|derivative .*is not implemented|support .* for cpu|arch only support|ops\.\w+' has no attr"
    r"|only support (the input of )?[Ss]parse|must be sparse|only support .* in dynamic graph mode"
    r"|unsupported ScalarType"
)
_OUT_OF_MEMORY = re.compile(r"bad_alloc|[Oo]ut of memory|can't allocate memory|Fail to alloc")


def describe(adapter: Adapter, request: Message) -> Message:
    """What was really imported, and why it cannot run at all, if so."""
    module = adapter.module
    identity = {
        "framework": module.__name__.partition(".")[0],
        "version": str(getattr(sys.modules[module.__name__.partition(".")[0]], "__version__", "")),
        "path": os.path.dirname(os.path.realpath(module.__file__ or "")),
        "autocasts": False,
        "lacks": "",
    }
    try:
        identity["autocasts"] = adapter.autocasts()
        with adapter.conditions(request):
            adapter.export_all(adapter.forward(request, adapter.inputs(request, False)))
    except Exception as error:
        identity["lacks"] = _message(error)
    return identity


def evaluate(adapter: Adapter, request: Message) -> Message:
    """Run one call in several ways, up to the first that fails.

    Switching processes costs more than a small call does, so they come in one request.
    """
    results: list[Message] = []
    known: list[Array] = []  # arrays that the reply holds already, and need not hold twice
    for way in request["ways"]:
        results.append(_Evaluation(adapter, request, way, known).result())
        if "failure" in results[-1]:
            break
    return {"results": results}


class _Evaluation:
    def __init__(
        self, adapter: Adapter, request: Message, way: Message, known: list[Array]
    ) -> None:
        self.adapter, self.request, self.way, self.known = adapter, request, way, known
        self.reply: Message = {"gradients": []}
        self.stage = "inputs"
        self.exported = 0
        self.losses: list[list[int]] | None = request["losses"]
        if not way["backward"] or not any(each["differentiable"] for each in request["tensors"]):
            self.losses = []

    def result(self) -> Message:
        try:
            self._pass(0)
            for number in range(1, len(self.losses or ())):
                self._pass(number)
        except RandomResult as random:
            outputs = self.adapter.export_all(self.adapter.flatten(random.like))
            self.reply |= {"outputs": outputs, "random": True}
        except Exception as error:
            self.reply["failure"] = failure_of(error) | {"stage": self.stage}
        return self.reply

    def _pass(self, number: int) -> None:
        """Forward and backward from new inputs, since a backward pass uses its graph up."""
        adapter, request = self.adapter, self.request
        with adapter.conditions(request):
            self._enter("inputs")
            tensors = adapter.inputs(request, differentiate=self.losses != [])
            self._enter("forward")
            with self._poisoned():
                outputs = adapter.forward(request, tensors)
                if not number:
                    self.reply["outputs"] = self._exported(outputs)
            if self.way["watch"]:
                self.reply["inputs"] = self._changed(tensors)
            if self.losses is None:
                self.losses = losses_of(self.reply["outputs"])
            if self.losses:
                self._enter("backward" + origin(self.losses, number))
                self._backward(outputs, tensors, self.losses[number])

    def _backward(self, outputs: Sequence[Any], tensors: Sequence[Tensor], loss: list[int]) -> None:
        weighting = Weighting(**self.request["weighting"])
        cotangents = {
            index: weighting.cotangent(index, output)
            for index, output in enumerate(self.reply["outputs"])
            if index in loss and is_float_tensor(output)
        }
        with self._poisoned():
            found = self.adapter.backward(outputs, tensors, cotangents)
            arrays = iter(self._exported([each for each in found if each is not None]))
        self.reply["gradients"].append([None if each is None else next(arrays) for each in found])

    def _poisoned(self) -> AbstractContextManager[None]:
        """Results are as large as the inputs, or as the results of an earlier run."""
        arrays = [*self.known, *(each["array"] for each in self.request["tensors"])]
        # Soiling takes several blocks of each size, which must not count against the call.
        largest = (self.adapter.options["memory_mib"] << 20) // _SOILED_SHARE
        sizes = {array.values.nbytes for array in arrays if 0 < array.values.nbytes <= largest}
        return poisoned(self.adapter, self.way["fill"], sorted(sizes))

    def _enter(self, stage: str) -> None:
        self.stage = stage
        os.write(2, f"{STAGE_MARK}{stage}\n".encode())

    def _exported(self, values: Sequence[Tensor]) -> list[Array]:
        arrays = self.adapter.export_all(values)
        # The parent holds several results at once, and has no limit of its own.
        size, limit = sum(a.values.nbytes for a in arrays), self.adapter.options["memory_mib"] << 18
        if size > limit:
            raise MemoryError(f"a result of {size} bytes is over a quarter of the memory limit")
        return [self._shared(array) for array in arrays]

    def _shared(self, array: Array) -> Array:
        """The array that an earlier run gave in this place, if it is the same in every bit."""
        place, self.exported = self.exported, self.exported + 1
        if place == len(self.known):
            self.known.append(array)
        return self.known[place] if _are_identical(self.known[place], array) else array

    def _changed(self, tensors: Sequence[Tensor]) -> list[Array | None]:
        """Each input that the call changed, apart from the one that it is meant to write."""
        before = [each["array"] for each in self.request["tensors"]]
        return [
            None if at == self.request["written"] or _are_identical(now, before[at]) else now
            for at, now in enumerate(self.adapter.export_all(tensors))
        ]


def failure_of(error: Exception) -> Message:
    bases = [c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins"]
    name = "NotImplementedError" if isinstance(error, Unsupported) else bases[0]
    return {"kind": _kind(error), "name": name, "message": _message(error), "bases": bases}


def _are_identical(first: Array, second: Array) -> bool:
    if first is second:
        return True
    if (first.dtype, first.values.shape) != (second.dtype, second.values.shape):
        return False
    one, other = first.values.reshape(-1), second.values.reshape(-1)
    pieces = (slice(start, start + _PIECE) for start in range(0, one.size, _PIECE))
    return all(one[piece].tobytes() == other[piece].tobytes() for piece in pieces)


def _kind(error: Exception) -> str:
    if isinstance(error, Inexpressible):
        return "inexpressible"
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return "memory"
    if isinstance(error, Unsupported | NotImplementedError) or _LACKS.search(str(error)):
        return "unsupported"
    return "raised"


def _message(error: Exception) -> str:
    """The message on one line, without Paddle's stack trace before it or its hints after."""
    text = re.split(r"Error Message Summary:\s*-*", str(error))[-1]
    if "In transformed code" in text:
        text = re.split(r"(?m)^\s*\w*Error: ", text)[-1]
    text = re.split(r"\[Hint:|\(at [^()]*:\d+\)", text)[0]
    return " ".join(text.split())[:_MAX_MESSAGE]
