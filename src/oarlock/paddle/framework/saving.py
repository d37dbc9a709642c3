"""`paddle.save` and `paddle.load`. `docs/checkpoints.md` describes the files."""

import contextlib
import functools
import io
import os
import re
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np

from oarlock import system
from oarlock.backends.api import from_host
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, from_array
from oarlock.formats import checkpoints, records, safetensors_files
from oarlock.formats.pickles import FormatError
from oarlock.formats.recognition import Kind, kind_of
from oarlock.paddle._args import tensor, values_of
from oarlock.paddle._execution import dynamically
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

__all__ = ["async_save", "clear_async_save_task_queue", "load", "save"]

_PROGRAM_HEAD = re.compile(rb'(\xef\xbb\xbf)?\s*{\s*"base_code"\s*:\s*{\s*"magic"\s*:\s*"pir"')
_Place: TypeAlias = str | os.PathLike[str] | io.BytesIO
_Write: TypeAlias = Callable[[BinaryIO], object]

_pending: list["Future[None]"] = []


def _check_configs(configs: dict[str, Any], known: list[str], missing: list[str]) -> None:
    for key, value in configs.items():
        if checks.one_of(key, "configs", known + missing) in missing and value:
            raise checks.unsupported(f"`{key}`")


def _file_name(path: Any, error: type[Exception]) -> str:
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(name, str) or not os.path.basename(name):
        raise (ValueError if isinstance(name, str) else error)(
            blame(f"`path` must name a file or be a BytesIO, but got {path!r}")
        )
    return name


def _values(x: Tensor) -> Array:
    """A program's variable keeps its values in the scope."""
    with dynamically():
        return values_of(x.get_value() if hasattr(x, "get_value") else x)


def _held(value: Any) -> Any:
    """The tensor in a scope's variable. Anything else stays as it is."""
    return getattr(value, "tensor", value) if hasattr(value, "get_tensor") else value


def _named_arrays(obj: Any) -> dict[str, Array]:
    if not isinstance(obj, Mapping) or not all(
        isinstance(key, str) and isinstance(value, Tensor | np.ndarray)
        for key, value in obj.items()
    ):
        raise FormatError("safetensors holds only a flat dict of tensors by name")
    return {key: _values(x) if isinstance(x, Tensor) else x for key, x in obj.items()}


def _writer(obj: Any, protocol: int, configs: dict[str, Any]) -> _Write:
    _check_configs(configs, ["pickle_protocol", "use_binary_format", "safetensors"], [])
    if isinstance(obj, dict) and any(hasattr(each, "get_tensor") for each in obj.values()):
        obj = {key: _held(each) for key, each in obj.items()}
    obj, protocol = _held(obj), configs.get("pickle_protocol") or protocol
    if type(protocol) is not int or not 2 <= protocol <= 4:
        raise ValueError(blame(f"`protocol` must be 2, 3 or 4, but got {protocol!r}"))
    if hasattr(obj, "global_block"):
        from oarlock.paddle.static.exporting import forward_pass_of

        text = forward_pass_of(obj)
        return lambda file: file.write(text)
    if configs.get("use_binary_format"):
        values = _values(tensor(obj, "obj", NotImplementedError))
        return functools.partial(records.write_record, values)
    if configs.get("safetensors"):
        return lambda file: file.write(safetensors_files.encode(_named_arrays(obj)))
    return lambda file: checkpoints.write(
        checkpoints.to_stored(obj, lambda x: (x.name, _values(x)), protocol), file, protocol
    )


def _store(write: _Write, name: str) -> None:
    os.makedirs(os.path.dirname(name) or os.curdir, exist_ok=True)
    try:
        with system.atomic_file(name) as file:
            write(file)
            file.flush()
            if file.name != name:  # a draft, and no device
                os.fsync(file.fileno())  # or a power cut could keep the name and lose the data
    except OSError as error:
        if error.errno is not None:
            error.filename = name  # rather than the draft's name, or none
        raise


@public()
def save(obj: Any, path: _Place, protocol: int = 4, **configs: Any) -> None:
    """Write tensors, arrays and plain Python data in a file that Paddle can load too.

    An existing file is replaced only once the new one is complete. `safetensors=True` writes a
    dict of tensors in that format, and `use_binary_format=True` one tensor in Paddle's own.
    """
    write = _writer(obj, protocol, configs)
    try:
        write(path) if isinstance(path, io.BytesIO) else _store(write, _file_name(path, ValueError))
    except FormatError as error:
        raise ValueError(blame(f"`obj` could not be loaded again, since {error}")) from None


@functools.cache
def _saver() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    system.after_fork(_saver.cache_clear)
    system.after_fork(_pending.clear)
    return ThreadPoolExecutor(1)  # one thread keeps the saves in order


@public()
def async_save(
    obj: Any, path: _Place, protocol: int = 4, sync_other_task: bool = False, **configs: Any
) -> None:
    """`save` of the values as they are now, written to the disk while the program goes on.

    `sync_other_task` first waits for earlier saves. The program waits for all at its end.
    """
    if not isinstance(obj, dict | Tensor):
        raise TypeError(blame(f"`obj` must be a dict or a Tensor, but got {type(obj).__name__}"))
    if sync_other_task:
        clear_async_save_task_queue()
    snapshot = path if isinstance(path, io.BytesIO) else io.BytesIO()
    save(obj, snapshot, protocol, **configs)
    if snapshot is not path:
        name = os.path.abspath(_file_name(path, ValueError))
        _pending[:] = [task for task in _pending if not task.done() or task.exception()]
        _pending.append(_saver().submit(_store_aloud, snapshot, name))


def _store_aloud(snapshot: io.BytesIO, name: str) -> None:
    try:
        _store(lambda file: file.write(snapshot.getbuffer()), name)
    except OSError as error:
        # Most programs never ask for the outcome.
        warnings.warn(f"paddle.async_save: nothing was saved: {error}", stacklevel=1)
        raise


@public()
def clear_async_save_task_queue() -> None:
    """Wait for every `async_save`, and raise the error of the first that failed."""
    errors = [_pending.pop(0).exception() for _ in range(len(_pending))]
    for error in filter(None, errors):
        raise error


def _read(file: BinaryIO, configs: dict[str, Any]) -> Any:
    kind, as_arrays = kind_of(file), bool(configs.get("return_numpy"))
    if kind is Kind.SAFETENSORS:
        return {key: _result(each, as_arrays) for key, each in safetensors_files.read(file).items()}
    if configs.get("safetensors"):
        raise FormatError("it is no safetensors file")
    if kind is Kind.RECORD:
        return _result(records.read_record(file), as_arrays)
    return checkpoints.read(file, as_arrays, bool(configs.get("keep_name_table")))


def _result(array: Array, as_array: bool) -> Any:
    return from_array(array).numpy() if as_array else from_host(array)


def _holds_program(file: BinaryIO) -> bool:
    start, head = file.tell(), file.read(256)
    file.seek(start)
    return _PROGRAM_HEAD.match(head) is not None


@public()
def load(path: _Place, **configs: Any) -> Any:
    """Read what `save` or Paddle wrote, or a safetensors file, without running any code from it.

    A saved static program comes back without its parameters' values.
    `return_numpy=True` gives arrays for tensors; `keep_name_table=True` keeps their names' table.
    """
    options = ["return_numpy", "keep_name_table", "safetensors"]
    _check_configs(configs, options, ["model_filename", "params_filename"])
    source: contextlib.AbstractContextManager[BinaryIO]
    if isinstance(path, io.BytesIO):
        name, source = "the BytesIO", contextlib.nullcontext(path)
    elif os.path.isfile(name := _file_name(path, TypeError)):
        source = open(name, "rb")  # noqa: SIM115
    else:
        raise ValueError(blame(f"`path` must be a file that exists, but got {name}"))
    with source as file:
        if _holds_program(file):
            from oarlock.paddle.static.loading import deserialize_program

            return deserialize_program(file.read())
        try:
            return _read(file, configs)
        except FormatError as error:
            raise ValueError(blame(f"{name} is not a usable checkpoint: {error}")) from None
