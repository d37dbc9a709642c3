"""What a worker can be asked to do."""

from collections.abc import Callable

from .adapter import Adapter
from .evaluation import describe, evaluate
from .timing import STOPWATCH
from .wire import Message

HANDLERS: dict[str, Callable[[Adapter, Message], Message]] = {
    "describe": describe,
    "evaluate": evaluate,
    "stage": STOPWATCH.stage,
    "time": STOPWATCH.time,
}


def serve(adapter: Adapter, request: Message) -> Message:
    return HANDLERS[request["do"]](adapter, request)
