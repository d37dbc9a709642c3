"""Exported models as programs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oarlock.core.dtype import BY_NUMPY
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.placement import current_device
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, from_array
from oarlock.formats import model_files
from oarlock.formats.exported import Model
from oarlock.formats.model_files import Files
from oarlock.paddle._public import public
from oarlock.paddle._translation.running import Runner, declared_spec
from oarlock.paddle.framework.parameter import Parameter
from oarlock.paddle.static.defaults import require_program
from oarlock.paddle.static.program import Program
from oarlock.paddle.static.scopes import global_scope

__all__ = [
    "deserialize_persistables", "deserialize_program", "load_from_file", "load_inference_model",
]  # fmt: skip

_PACKAGE = "paddle.static"
_IN_MEMORY = "the model in memory"


def program_of(
    runner: Runner, parameters_for: Callable[[Program], list[Tensor]]
) -> tuple[Program, list[Tensor]]:
    """A program that runs a model, and its outputs."""
    program, model = Program(), runner.model
    trace = program.trace
    with trace.active(), using(mode().recording(True).casting(None)):
        inputs = [
            trace.add_input(name, declared_spec(model.type_of(value)))
            for name, value in model.inputs
        ]
        parameters = parameters_for(program)
        for parameter in parameters:  # those that nothing uses belong to it too
            trace.cell_of(parameter)
        # Each output is a value of its own, so that it can have its name.
        outputs = [y.clone() if y.persistable else y for y in runner(inputs, parameters)]
        for at, (name, _) in enumerate(model.outputs):
            if "name" in vars(outputs[at]) and outputs[at].name != name:
                outputs[at] = outputs[at].clone()
            outputs[at].name = name
    return program, outputs


def _in_scope(model: Model, source: str) -> tuple[Program, list[Tensor]]:
    """A program whose variables are looked up in the scope of each run."""

    def variables(program: Program) -> list[Tensor]:
        made = []
        for name, _, array, is_trainable in model.parameters:
            spec = Spec(array.shape, BY_NUMPY[array.dtype], current_device())
            like = Parameter(name=name) if is_trainable else None
            made.append(program.variable(name, spec, like))
        return made

    return program_of(Runner(model, source), variables)


def _fill_scope(model: Model) -> None:
    for parameter in model.parameters:
        global_scope().var(parameter.name).tensor = from_array(parameter.array)


@public(_PACKAGE)
def load_inference_model(path_prefix: Any, executor: Any, **kwargs: Any) -> list[Any]:
    """An exported model's program, its inputs' names, and its outputs. Any format is read.

    The parameters go into the global scope. With `model_filename` or `params_filename`,
    `path_prefix` is their folder; if it is None, they are the files' contents.
    """
    program_name, parameter_name = (
        kwargs.pop("model_filename", None),
        kwargs.pop("params_filename", None),
    )
    if kwargs:
        raise ValueError(blame(f"there is no option `{next(iter(kwargs))}`"))
    if path_prefix is None:
        described = model_files.program_from_memory(_contents(program_name, "model_filename"))
        parameters = _contents(parameter_name, "params_filename")
        model, source = model_files.model_from_memory(described, parameters), _IN_MEMORY
    else:
        files = named_files(path_prefix, program_name, parameter_name)
        model, source = model_files.read_model(files), str(files.program)
    program, outputs = _in_scope(model, source)
    _fill_scope(model)
    return [program, [port.name for port in model.inputs], outputs]


def named_files(path: Any, program_name: Any, parameter_name: Any) -> Files:
    """The files at `path`, which is their folder if they are named, with or without suffixes."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(blame(f"the model's path must be text, but got {type(path).__name__}"))
    files = model_files.locate(Path(path, program_name or ""))
    if parameter_name is None:
        return files
    suffixed = Path(path, parameter_name + model_files.PARAMETER_SUFFIX)
    return Files(files.program, suffixed if suffixed.is_file() else Path(path, parameter_name))


def _contents(data: Any, name: str) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ValueError(blame(f"`{name}` must be a file's bytes, but got {type(data).__name__}"))
    return bytes(data)


@public(_PACKAGE)
def deserialize_program(data: bytes) -> Program:
    """The program in the bytes of a `.json` or `.pdmodel` file. Its outputs are fetched by name."""
    described = model_files.program_from_memory(_contents(data, "data"))
    return _in_scope(model_files.outline_of(described), _IN_MEMORY)[0]


@public(_PACKAGE)
def deserialize_persistables(program: Program, data: bytes, executor: Any) -> Program:
    """Put the bytes of a `.pdiparams` file into the global scope, as the program's variables."""
    variables = require_program(program, "program").trace.variables
    names = sorted(variables, key=str.encode)
    arrays = model_files.records_from_memory(_contents(data, "data"), len(names))
    program.set_state_dict(dict(zip(names, map(from_array, arrays), strict=True)))
    return program


@public(_PACKAGE)
def load_from_file(path: str) -> bytes:
    """A file's bytes."""
    return Path(path).read_bytes()
