"""Reads and runs docstring examples, inside a `PaddleProcess`."""

import contextlib
import importlib
import inspect
import os
import pickle
import random
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from observations import Raised, Seen, observe

_SECONDS = 30
_PROMPTED = re.compile(r"^\s*(?:>>>|\.\.\.)(?: (.*))?$")
_OUTSIDE = ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system")


def read(paddle: Any, path: str) -> dict[str, str]:
    """The examples of a module's or class's public names, as {"paddle.add#1": source}."""
    examples = {}
    for name, member in _documented(paddle, path):
        blocks = (member.__doc__ or "").split(".. code-block::")[1:]
        for number, block in enumerate(blocks, 1):
            lines = [found[1] or "" for found in map(_PROMPTED.match, block.splitlines()) if found]
            if lines and "+REQUIRES" not in block:  # those ask for a GPU or several processes
                examples[f"{name}#{number}"] = "\n".join(lines)
    return examples


def _documented(paddle: Any, path: str) -> Iterator[tuple[str, Any]]:
    owner = paddle if path == "paddle" else attrgetter(path.removeprefix("paddle."))(paddle)
    for name in sorted(getattr(owner, "__all__", None) or dir(owner)):
        member = getattr(owner, name, None)
        if name.startswith("_") or member is None or member is paddle.Tensor:
            continue
        yield f"{path}.{name}", member
        if inspect.isclass(member):
            methods = [(key, each) for key, each in vars(member).items() if key[0] != "_"]
            yield from ((f"{path}.{name}.{key}", each) for key, each in methods)


def warm_up(paddle: Any, paths: list[str]) -> None:
    """Load what every forked child would otherwise load for itself."""
    for path in ("scipy.linalg", "scipy.special", *paths):
        with contextlib.suppress(ImportError):
            importlib.import_module(path)
    paddle.nn.functional.relu(paddle.rand([2]))


def run(paddle: Any, source: str, seed: int) -> dict[str, Any] | Raised:
    """The tensors that an example leaves or prints. It runs in a child, in an empty folder."""
    reading, writing = os.pipe()
    with tempfile.TemporaryDirectory() as folder:
        child = os.fork()
        if child == 0:
            try:
                os.chdir(folder)
                signal.alarm(_SECONDS)
                with os.fdopen(writing, "wb") as pipe:
                    pickle.dump(_tensors_left(paddle, source, seed), pipe)
            finally:
                os._exit(0)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            reply = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return pickle.loads(reply) if reply else Raised(("Crash",), f"exit status {status}")


def _stay_inside(event: str, details: object) -> None:
    if event in _OUTSIDE:
        raise PermissionError(f"an example may not use {event}")


def _tensors_left(paddle: Any, source: str, seed: int) -> dict[str, Any] | Raised:
    sys.addaudithook(_stay_inside)
    # Only the framework's own draws vary with `seed`, whichever seed the example asks for.
    random.seed(0)
    np.random.seed(0)
    generator = paddle.seed(seed)
    paddle.seed = paddle.manual_seed = lambda _: generator
    paddle.empty, paddle.empty_like = paddle.zeros, paddle.zeros_like
    paddle.Tensor.new_empty = lambda x, *sizes, **options: x.new_zeros(*sizes, **options)
    printed: list[Any] = []
    kinds = (paddle.Tensor, np.ndarray) if builds_programs(source) else (paddle.Tensor,)

    def record(*values: Any, **options: Any) -> None:
        printed.extend(_tensors(value, paddle, kinds) for value in values)

    names = {"__name__": "__main__", "print": record}
    try:
        exec(compile(source, "<example>", "exec"), names)
        left = {name: _tensors(value, paddle, kinds) for name, value in names.items()}
    except BaseException as error:
        return Raised.of(error)
    left |= {f"print {at}": each for at, each in enumerate(filter(None, printed), 1)}
    return {name: each for name, each in left.items() if each}


def builds_programs(source: str) -> bool:
    """Such an example's results are the arrays that it fetches."""
    return "enable_static" in source


def _tensors(value: Any, paddle: Any, kinds: tuple[type, ...]) -> Seen | list[Any] | None:
    if np.ndarray in kinds and isinstance(value, paddle.pir.Value):
        with contextlib.suppress(Exception):  # some of Paddle's values are no tensors
            return Seen(str(value.dtype).removeprefix("paddle."), (*value.shape,), None)
        return None
    if isinstance(value, kinds):
        return observe(value, paddle)._replace(stop_gradient=None)
    if isinstance(value, list | tuple):
        return list(filter(None, [_tensors(each, paddle, kinds) for each in value]))
    return None
