"""Error messages that name the public function the user called."""

import sys
from types import CodeType, FrameType

_api_names: dict[int, tuple[str, CodeType]] = {}
"""By id, since code from different files can be equal. Holding the code keeps its id its own."""


def register_api(code: CodeType, name: str) -> None:
    """Let `blame` recognise frames that run `code` as calls of the API `name`."""
    _api_names[id(code)] = name, code


def register_like(code: CodeType, model: CodeType) -> None:
    if id(model) in _api_names:
        register_api(code, _api_names[id(model)][0])


def blame(problem: str) -> str:
    """Prefix `problem` with the API that the user's code called.

    The name comes from the stack after a failure, so success pays nothing for it.
    """
    name = "paddle"
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith("oarlock."):
        name = _api_names.get(id(frame.f_code), (name,))[0]
        frame = frame.f_back
    return f"{name}: {problem}"
