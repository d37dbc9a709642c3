"""Writes the files of an exported model."""

import contextlib
import errno
import io
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import BinaryIO, TypeAlias

from oarlock import system
from oarlock.core.tensor import Array
from oarlock.formats.records import write_record

Files: TypeAlias = dict[str, Callable[[BinaryIO], object] | None]
"""What writes each file, by its path. None stands for one that must not be left over."""


def _write_records(arrays: Mapping[str, Array], file: BinaryIO) -> None:
    for name in sorted(arrays, key=str.encode):
        write_record(arrays[name], file)


def records_of(arrays: Mapping[str, Array]) -> bytes:
    _write_records(arrays, file := io.BytesIO())
    return file.getvalue()


def model_files(prefix: str, program: bytes, arrays: Mapping[str, Array], apart: bool) -> Files:
    """With `apart`, each parameter has a file of its own name, beside `__model__.json`."""
    if not apart:
        records = partial(_write_records, arrays) if arrays else None
        return {f"{prefix}.json": lambda file: file.write(program), f"{prefix}.pdiparams": records}
    folder = os.path.dirname(prefix)
    for name in arrays:
        if name in ("", ".", "..", "__model__.json") or not set("/\\\0").isdisjoint(name):
            raise ValueError(f"the parameter {name!r} cannot have a file of its own name")
    files: Files = {
        os.path.join(folder, name): partial(write_record, x) for name, x in arrays.items()
    }
    return files | {os.path.join(folder, "__model__.json"): lambda file: file.write(program)}


def write_together(files: Files) -> None:
    """No file is replaced until all are on the disk."""
    for path in files:
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    with contextlib.ExitStack() as drafts:
        for path, write in files.items():
            if write is not None:
                os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
                file = drafts.enter_context(system.atomic_file(path))
                write(file)
                file.flush()
                if file.name != path:  # a draft, and no device
                    os.fsync(file.fileno())
                file.close()
    for path in [path for path, write in files.items() if write is None]:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
