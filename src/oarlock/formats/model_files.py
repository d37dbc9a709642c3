"""Finds the files of an exported model, and reads them, whichever format they have."""

import contextlib
import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

import numpy as np

from oarlock.core.tensor import Array
from oarlock.formats import legacy, pir_json
from oarlock.formats.exported import MAX_PROGRAM_BYTES, Model, Type
from oarlock.formats.pickles import FormatError
from oarlock.formats.recognition import Kind, kind_of
from oarlock.formats.records import read_record

PROGRAM_SUFFIXES = ".json", ".pdmodel"
PARAMETER_SUFFIX = ".pdiparams"
_OLD_PROGRAM, _OLD_PARAMETERS = "__model__", ("__params__", "params")
# Block 0 of a protobuf program. Its tag and size can look like a blank line and a brace.
_FIRST_BLOCK = re.compile(rb"\n[\x80-\xff]{0,9}[\x00-\x7f]\x08\x00")


class ModelError(ValueError):
    """A model cannot be found, read or run. The message names the file and the cause."""


class Program(Protocol):
    """What the reader of a format makes of a program file."""

    @property
    def parameter_names(self) -> Sequence[str]:
        """In the order of their records."""

    @property
    def parameter_types(self) -> Sequence[Type]: ...

    def model(self, arrays: Sequence[Array]) -> Model: ...


class Files(NamedTuple):
    program: Path
    parameters: Path
    """A file of all parameters, or a folder with a file for each."""


def locate(path: str | os.PathLike[str]) -> Files:
    """The files of the model that a folder, a prefix or one of those files names."""
    given = Path(path)
    stem = os.fspath(given).removesuffix(PARAMETER_SUFFIX)
    prefixed = [Path(stem + suffix) for suffix in PROGRAM_SUFFIXES]
    if os.path.isfile(given) and stem == os.fspath(given):
        program = given
    elif (found := next(filter(os.path.isfile, prefixed), None)) is not None:
        program = found
    elif os.path.isdir(given):
        program = _program_in(given)
    else:
        tried = " nor ".join(map(str, prefixed))
        raise ModelError(f"there is no model at {given}: neither that folder nor {tried} exists")
    if program.suffix in PROGRAM_SUFFIXES:
        combined = program.with_suffix(PARAMETER_SUFFIX)
        if program.stem != _OLD_PROGRAM or os.path.exists(combined):
            return Files(program, combined)
    beside = [program.with_name(name) for name in _OLD_PARAMETERS]
    return Files(program, next(filter(os.path.isfile, beside), program.parent))


def _program_in(folder: Path) -> Path:
    if os.path.isfile(folder / _OLD_PROGRAM):
        return folder / _OLD_PROGRAM
    # Other JSON files, such as configurations, have no parameters beside them.
    every = [each for suffix in PROGRAM_SUFFIXES for each in sorted(folder.glob(f"*{suffix}"))]
    paired = [each for each in every if each.with_suffix(PARAMETER_SUFFIX).is_file()] or every
    stems = sorted({each.stem for each in paired})
    if len(stems) != 1:
        held = f"several models ({', '.join(stems)}): name one" if stems else "no exported model"
        raise ModelError(f"the folder {folder} holds {held}")
    return paired[0]


def read_model(files: Files) -> Model:
    with _naming(files.program, "model"), _opened(files.program) as file:
        program = _read_program(file.read(MAX_PROGRAM_BYTES + 1))
    names, arrays = program.parameter_names, []
    if os.path.isdir(files.parameters):
        with _naming(files.program, "model"):
            paths = [_inside(files, name) for name in names]
        for path in paths:
            with _naming(path, "parameter file"), _opened(path) as file:
                arrays += _read_records(file, 1)
    elif names:
        kind = f"parameter file for {files.program}"
        with _naming(files.parameters, kind), _opened(files.parameters) as file:
            arrays = _read_records(file, len(names))
    with _naming(f"{files.program}, with {files.parameters},", "model"):
        return program.model(arrays)


def program_from_memory(data: bytes) -> Program:
    with _naming("the program in memory", "model"):
        return _read_program(data)


def records_from_memory(data: bytes, count: int) -> list[Array]:
    with _naming("the parameter buffer", "parameter file"):
        return _read_records(io.BytesIO(data), count) if count else []


def model_from_memory(program: Program, parameters: bytes) -> Model:
    arrays = records_from_memory(parameters, len(program.parameter_names))
    with _naming("the program in memory", "model"):
        return program.model(arrays)


def outline_of(program: Program) -> Model:
    """The model, with zeros that take no memory for its parameters."""
    arrays = []
    with _naming("the program in memory", "model"):
        for name, (dtype, dims, _) in zip(
            program.parameter_names, program.parameter_types, strict=True
        ):
            try:
                arrays.append(np.broadcast_to(np.zeros((), dtype.numpy), dims))  # type: ignore[union-attr,arg-type]
            except (AttributeError, TypeError, ValueError):
                raise FormatError(f"its parameter {name!r} has no possible type") from None
        return program.model(arrays)


def _read_program(data: bytes) -> Program:
    if len(data) > MAX_PROGRAM_BYTES:
        raise FormatError(f"it has over {MAX_PROGRAM_BYTES} bytes")
    if _FIRST_BLOCK.match(data):
        return legacy.read_program(data)
    if data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        return pir_json.Program(data)
    kind_of(io.BytesIO(data))  # names foreign files
    raise FormatError("it is neither a JSON nor a protobuf program")


def _read_records(file: BinaryIO, count: int) -> list[Array]:
    if kind_of(file) is not Kind.RECORD:
        raise FormatError("it holds no records of tensors, as a .pdiparams file does")
    end, arrays = file.seek(0, os.SEEK_END), list[Array]()
    file.seek(0)
    while len(arrays) < count and file.tell() < end:
        arrays.append(read_record(file))
    if len(arrays) < count or file.tell() < end:
        held = len(arrays) if len(arrays) < count else "more"
        raise FormatError(f"the program names {count} parameters, but it holds {held}")
    return arrays


def _inside(files: Files, name: str) -> Path:
    parts = name.replace("\\", "/").split("/")
    if "\0" in name or ":" in parts[0] or not {"", ".", ".."}.isdisjoint(parts):
        raise FormatError(f"the name of its parameter {name!r:.200} leaves the model's folder")
    path = files.parameters.joinpath(*parts)
    target = Path(os.path.realpath(path))
    # A download cache links all of a model's files to one folder of its own.
    is_cached = target.parent == Path(os.path.realpath(files.program)).parent
    if not is_cached and not target.is_relative_to(os.path.realpath(files.parameters)):
        raise FormatError(f"a link takes its parameter {name!r:.200} out of the model's folder")
    return path


def _opened(path: Path) -> BinaryIO:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        raise FormatError("it is no regular file" if os.path.exists(path) else "it does not exist")
    return open(path, "rb")


@contextlib.contextmanager
def _naming(source: object, kind: str) -> Iterator[None]:
    try:
        yield
    except (FormatError, OSError) as error:
        raise ModelError(f"{source} is not a usable {kind}: {error}") from None
