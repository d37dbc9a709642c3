"""`paddle.save` and `paddle.load`. `docs/checkpoints.md` describes the files."""

import contextlib
import io
import os
from typing import Any, BinaryIO, TypeAlias

from oarlock import system
from oarlock.core.errors import blame
from oarlock.formats import checkpoints
from oarlock.formats.pickles import FormatError
from oarlock.paddle._args import values_of
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["load", "save"]

_Place: TypeAlias = str | os.PathLike[str] | io.BytesIO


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


@public()
def save(obj: Any, path: _Place, protocol: int = 4, **configs: Any) -> None:
    """Write tensors, arrays and plain Python data in a file that Paddle can load too.

    An existing file is replaced only once the new one is complete.
    """
    _check_configs(configs, ["pickle_protocol"], ["use_binary_format", "safetensors"])
    protocol = configs.get("pickle_protocol") or protocol
    if type(protocol) is not int or not 2 <= protocol <= 4:
        raise ValueError(blame(f"`protocol` must be 2, 3 or 4, but got {protocol!r}"))
    try:
        stored = checkpoints.to_stored(obj, lambda x: (x.name, values_of(x)), protocol)
    except FormatError as error:
        raise ValueError(blame(f"`obj` could not be loaded again, since {error}")) from None
    if isinstance(path, io.BytesIO):
        checkpoints.write(stored, path, protocol)
        return
    name = _file_name(path, ValueError)
    os.makedirs(os.path.dirname(name) or os.curdir, exist_ok=True)
    with system.atomic_file(name) as file:
        checkpoints.write(stored, file, protocol)


@public()
def load(path: _Place, **configs: Any) -> Any:
    """Read what `save` or Paddle wrote, without running any code from the file.

    `return_numpy=True` gives arrays for tensors; `keep_name_table=True` keeps their names' table.
    """
    options = ["return_numpy", "keep_name_table"]
    _check_configs(configs, options, ["model_filename", "params_filename", "safetensors"])
    source: contextlib.AbstractContextManager[BinaryIO]
    if isinstance(path, io.BytesIO):
        name, source = "the BytesIO", contextlib.nullcontext(path)
    elif os.path.isfile(name := _file_name(path, TypeError)):
        source = open(name, "rb")  # noqa: SIM115
    else:
        raise ValueError(blame(f"`path` must be a file that exists, but got {name}"))
    with source as file:
        try:
            return checkpoints.read(file, *[bool(configs.get(option)) for option in options])
        except FormatError as error:
            raise ValueError(blame(f"{name} is not a usable checkpoint: {error}")) from None
