"""`Config`: which model a predictor runs."""

import copy
import os
from pathlib import Path
from typing import Any

from oarlock.core.errors import blame
from oarlock.formats import model_files
from oarlock.formats.model_files import Files, ModelError
from oarlock.paddle._public import public
from oarlock.paddle._translation.running import Runner
from oarlock.paddle.inference.kinds import PrecisionType
from oarlock.paddle.inference.switches import Switches

__all__ = ["Config"]


class _MissingModel(ModelError, RuntimeError):
    """Paddle raises a RuntimeError."""


@public("paddle.inference")
class Config(Switches):
    """Takes a program file and its parameter file, a folder and a prefix, a folder, or a Config.

    Only the choices of model and device have an effect. The rest tunes Paddle's own engine.
    """

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, *model: Any) -> None:
        super().__init__()
        self._folder = self._program = self._parameters = ""
        self._buffers: tuple[bytes, bytes] | None = None
        if len(model) == 1 and isinstance(model[0], Config):
            vars(self).update(copy.deepcopy(vars(model[0])))
        elif model:
            self.set_model(*model)

    def set_model(self, model: Any, params: Any = None) -> None:
        """Name the model as the constructor does."""
        self._folder, self._program, self._parameters, self._buffers = "", "", "", None
        if params is None:
            self._folder = _path(model)
        elif os.path.isdir(_path(model)):
            prefix = os.path.join(_path(model), _path(params))
            programs = [prefix + suffix for suffix in model_files.PROGRAM_SUFFIXES]
            self._program = next(filter(os.path.isfile, programs), programs[0])
            self._parameters = prefix + model_files.PARAMETER_SUFFIX
        else:
            self._program, self._parameters = _path(model), _path(params)

    def set_prog_file(self, path: Any) -> None:
        """Name the program file."""
        self._program, self._buffers = _path(path), None

    def set_params_file(self, path: Any) -> None:
        """Name the parameter file."""
        self._parameters, self._buffers = _path(path), None

    def set_model_buffer(
        self, prog_buffer: Any, prog_size: int, params_buffer: Any, params_size: int
    ) -> None:
        """Give the contents of the two files, with their lengths."""
        self._buffers = _first(prog_buffer, prog_size), _first(params_buffer, params_size)

    def model_dir(self) -> str:
        """The model's folder, if only that was named."""
        return self._folder

    def prog_file(self) -> str:
        """The program file, if one was named."""
        return self._program

    def params_file(self) -> str:
        """The parameter file, if one was named."""
        return self._parameters

    def model_from_memory(self) -> bool:
        """Whether `set_model_buffer` gave the model."""
        return self._buffers is not None

    def summary(self) -> str:
        """The model's files, as lines of text."""
        named = {"model_dir": self._folder, "model_file": self._program}
        named |= {"params_file": self._parameters, "use_gpu": str(self.use_gpu()).lower()}
        named["model_from_memory"] = str(self.model_from_memory()).lower()
        return "".join(f"{option:18} {value}\n" for option, value in named.items() if value)

    def _load(self) -> Runner:
        if self._buffers is not None:
            program = model_files.program_from_memory(self._buffers[0])
            model = model_files.model_from_memory(program, self._buffers[1])
            return Runner(model, "the model in memory")
        if not self._program and not self._folder:
            raise ValueError(blame("`config` must name a model, but names none"))
        if self._program and not os.path.exists(self._program):
            raise _MissingModel(blame(f"the program file {self._program} does not exist"))
        files = model_files.locate(self._program or self._folder)
        return Runner.of(Files(files.program, Path(self._parameters or files.parameters)))


def _path(value: Any) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(blame(f"a model is named by paths, but got {type(value).__name__}"))
    return os.fsdecode(value)


def _first(buffer: Any, size: int) -> bytes:
    data = buffer.encode() if isinstance(buffer, str) else bytes(memoryview(buffer))
    if not 0 <= size <= len(data):
        raise ValueError(blame(f"a buffer of {len(data)} bytes cannot have the size {size}"))
    return data[:size]
