"""Lets a public call that has been made a few times skip its Python, and run only its plans.

`call(function, args, keywords)` looks the call up by the mode, the function, its tensors' Specs
and its other arguments. `rehearsal.py` finds out whether those decide all that the call does.
"""

import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

from oarlock.core.mode import ROOT, Plan, mode
from oarlock.core.tensor import Array
from oarlock.core.tracing import tracer
from oarlock.eager.rehearsal import Unrepeatable, is_plain_result, rehearse

CALLS_BEFORE_START = 200
"""So that a short script never compiles the lookup."""
CALLS_BEFORE_REHEARSAL = 3
MAX_KEYS = 4096

_known: dict[bytes, Plan | None] = {}
_keyed_by: dict[bytes, object] = {}  # keeps the addresses in a key from being used again
_sightings: dict[bytes, int] = {}
_epochs: list[Array] = []
_early_calls = itertools.count()


def _before_start(function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    if next(_early_calls) == CALLS_BEFORE_START:
        start()
    return function(*args, **keywords)


_Call: TypeAlias = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]

call: _Call = _before_start
_look_up: _Call = _before_start


def start() -> None:
    from oarlock.backends.cpu.native_calls import finder

    global call, _look_up
    if _look_up is _before_start:
        _look_up, epoch = finder(_known, _missed)
        _epochs.append(epoch)
        call = _look_up if call is _before_start else call


def adapt(replacement: _Call) -> None:
    """From now on a call is made, and looked up, with the function that `replacement` gives."""
    global call

    def adapted(function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        return _look_up(replacement(function, args, keywords), args, keywords)

    call = adapted


def forget() -> None:
    """For when a setting changes that calls read, such as the default dtype."""
    for epoch in _epochs:
        epoch += 1


def _missed(key: bytes, function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    if tracer() is not None or mode().planner is not ROOT.planner:
        return function(*args, **keywords)
    seen = _sightings.pop(key, 0)
    if seen >= CALLS_BEFORE_REHEARSAL:
        try:
            result, replay, keyed_by = rehearse(function, args, keywords)
        except Unrepeatable:
            pass
        else:
            _remember(key, replay, keyed_by)
            return result
    result = function(*args, **keywords)
    if seen >= CALLS_BEFORE_REHEARSAL or not is_plain_result(result):
        _remember(key, None, None)
    else:
        if len(_sightings) >= MAX_KEYS:
            _sightings.clear()
        _sightings[key] = seen + 1
    return result


def _remember(key: bytes, replay: Plan | None, keyed_by: object) -> None:
    if len(_known) >= MAX_KEYS:
        for oldest in list(_known)[: MAX_KEYS // 2]:
            _known.pop(oldest, None)
            _keyed_by.pop(oldest, None)
    _keyed_by[key] = keyed_by
    _known[key] = replay
