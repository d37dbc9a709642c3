"""Run one call, forward and backward, and say what came of it."""

import os
import re
import sys
from collections.abc import Sequence

import numpy as np

from .adapter import Adapter, Cotangents, Inexpressible, RandomResult, Tensor, Unsupported
from .poison import poisoned
from .wire import Array, Message

# Written to the log before each stage, where the parent finds it after a crash.
STAGE_MARK = "\0stage: "

_MAX_MESSAGE = 600
_LACKS = re.compile(
    r"is not registered|does not implement it yet|not implemented for|\(Unimplemented\)"
    r"|The data type of .* must be|[Uu]nsupported (data ?|d)type|Low precision dtypes"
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
        adapter.inputs({"tensors": []}, differentiate=False)
        identity["autocasts"] = adapter.autocasts()
        with adapter.conditions(request):
            adapter.export_all(adapter.forward(request, adapter.inputs(request, False)))
    except Exception as error:
        identity["lacks"] = _message(error)
    return identity


def evaluate(adapter: Adapter, request: Message) -> Message:
    """Outputs, and the gradients for each set of cotangents, as far as they could be had."""
    evaluation = _Evaluation(adapter, request)
    try:
        for name, cotangents in request["cotangents"] or [("", None)]:
            with adapter.conditions(request):
                evaluation.run(name, cotangents)
    except RandomResult as random:
        evaluation.reply |= {"outputs": adapter.export_all(adapter.flatten(random.like))}
        evaluation.reply["random"] = True
    except Exception as error:
        evaluation.reply["failure"] = failure_of(error) | {"stage": evaluation.stage}
    return evaluation.reply


class _Evaluation:
    def __init__(self, adapter: Adapter, request: Message) -> None:
        self.adapter, self.request = adapter, request
        self.reply: Message = {"gradients": []}
        self.stage = "inputs"

    def run(self, name: str, cotangents: Cotangents | None) -> None:
        """One pass from new inputs, since a backward pass uses its graph up."""
        adapter, request = self.adapter, self.request
        self._enter("inputs")
        tensors = adapter.inputs(request, differentiate=cotangents is not None)
        self._enter("forward")
        with poisoned(adapter, request["fill"], request["sizes"]):
            outputs = adapter.forward(request, tensors)
            if "outputs" not in self.reply:
                self.reply["outputs"] = self._exported(outputs)
        if request["watch"]:
            self.reply["inputs"] = self._changed(tensors)
        if cotangents is not None:
            self._enter(name)
            with poisoned(adapter, request["fill"], request["sizes"]):
                found = adapter.backward(outputs, tensors, cotangents)
                arrays = iter(self._exported([each for each in found if each is not None]))
            self.reply["gradients"].append([None if g is None else next(arrays) for g in found])

    def _enter(self, stage: str) -> None:
        self.stage = stage
        os.write(2, f"{STAGE_MARK}{stage}\n".encode())

    def _exported(self, values: Sequence[Tensor]) -> list[Array]:
        arrays = self.adapter.export_all(values)
        # The parent holds several results at once, and has no limit of its own.
        size, limit = sum(a.values.nbytes for a in arrays), self.adapter.options["memory_mib"] << 18
        if size > limit:
            raise MemoryError(f"a result of {size} bytes is over a quarter of the memory limit")
        return arrays

    def _changed(self, tensors: Sequence[Tensor]) -> list[Array | None]:
        """Each input that the call changed, apart from the one that it is meant to write."""
        changed: list[Array | None] = []
        for now, given in zip(self._exported(tensors), self.request["tensors"], strict=True):
            before = given["array"]
            is_meant = self.request["writes"] and not changed
            same = now.dtype == before.dtype and np.array_equal(now.values, before.values, True)
            changed.append(None if same or is_meant else now)
        return changed


def failure_of(error: Exception) -> Message:
    name = next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")
    return {"kind": _kind(error), "name": name, "message": _message(error)}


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
    text = re.split(r"\[Hint:|\(at [^()]*:\d+\)", text)[0]
    return " ".join(text.split())[:_MAX_MESSAGE]
