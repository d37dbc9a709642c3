"""Finds, makes or does without the graph for each call of a function."""

import contextlib
import threading
import traceback
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from oarlock.capture.reach import is_library
from oarlock.capture.tracing import Graph
from oarlock.capture.variables import SideEffectError
from oarlock.core.mode import mode
from oarlock.core.placement import current_device
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, spec_of

_MOST_SIGNATURES = 64
_MOST_STATES = 8
_MOST_FRUITLESS = 16  # traces in a row whose graphs were never used again
_MOST_SIDE_EFFECTS = 2  # the first call may only be filling a cache

_tracing = threading.RLock()


class Graphs:
    """With `converts`, control flow on tensors is traced, and what cannot be traced raises."""

    def __init__(self, function: Callable[..., Any], converts: bool) -> None:
        self._function, self._converts = function, converts
        self._graphs: dict[Hashable, list[Graph]] = {}
        self._eager: dict[Hashable, int] = {}
        self._fruitless, self._has_warned = 0, False
        self.latest: Graph | None = None
        self.traces = 0

    def find(
        self,
        outline: Hashable,
        tensors: list[Tensor],
        open_specs: tuple[Spec, ...] | None,
        settings: Hashable,
    ) -> Graph | None:
        """The graph for a call, or None if it must run eagerly.

        `open_specs` are the tensors' types with symbols, where the user has declared some.
        """
        specs = tuple(map(spec_of, tensors))
        chosen = mode()
        context: Any = outline, chosen.records, chosen.policy, settings, current_device()
        graph = None
        if open_specs is not None:
            graph = self._graph((context, open_specs), outline, open_specs, tensors, False)
        graph = graph or self._graph((context, specs), outline, specs, tensors, True)
        self.latest = graph or self.latest
        return graph

    def _graph(
        self,
        key: Hashable,
        outline: Hashable,
        specs: Sequence[Spec],
        tensors: list[Tensor],
        is_last: bool,
    ) -> Graph | None:
        try:
            for graph in self._graphs.get(key, ()):
                if graph.holds(tensors):
                    self._fruitless = 0
                    return graph
            if self._eager.get(key, 0) >= _MOST_SIDE_EFFECTS:
                return None
            if self._fruitless >= _MOST_FRUITLESS:
                self._warn("its arguments or the values that it reads keep changing", None)
                return None
            graph = self._trace(key, outline, specs, tensors)
            return graph if graph.holds(tensors) else None
        except Exception as error:
            is_effect = isinstance(error, SideEffectError)
            if is_last and self._converts and not is_effect:
                raise
            strikes = self._eager.get(key, 0) + (1 if is_effect else _MOST_SIDE_EFFECTS)
            _remember(self._eager, key, strikes)
            if is_last and strikes >= _MOST_SIDE_EFFECTS:
                self._warn(str(error), error)
            return None

    def _trace(
        self, key: Hashable, outline: Hashable, specs: Sequence[Spec], tensors: list[Tensor]
    ) -> Graph:
        with _tracing:
            self.traces += 1
            graph = Graph(self._function, outline, specs, tensors, self._converts)
        self._fruitless += 1
        _remember(self._graphs, key, [graph, *self._graphs.get(key, ())][:_MOST_STATES])
        return graph

    def _warn(self, reason: str, error: Exception | None) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        code = getattr(self._function, "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
        for frame, number in traceback.walk_tb(error.__traceback__ if error else None):
            if not is_library(frame.f_globals.get("__name__")):
                file, line = frame.f_code.co_filename, number
        name = getattr(self._function, "__qualname__", self._function)
        message = (
            f'paddle.jit.to_static: {name} runs eagerly, because of "{file}", line {line}: {reason}'
        )
        warnings.warn_explicit(message, UserWarning, file, line)


def _remember(table: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    if key not in table and len(table) >= _MOST_SIGNATURES:
        with contextlib.suppress(KeyError, RuntimeError):  # another thread came first
            del table[next(iter(table))]
    table[key] = value
