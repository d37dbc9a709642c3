"""Exported models as layers."""

import functools
import glob
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.formats import model_files
from oarlock.formats.exported import Port
from oarlock.formats.model_files import Files
from oarlock.paddle._public import public
from oarlock.paddle._translation.running import Runner
from oarlock.paddle.framework import names
from oarlock.paddle.framework.parameter import Parameter
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.static.input_spec import InputSpec
from oarlock.paddle.static.loading import named_files, program_of
from oarlock.paddle.static.program import Program
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["TranslatedLayer", "load"]


@public("paddle.jit")
class TranslatedLayer(Layer):
    """What `jit.load` gives. After `train()`, its parameters get gradients.

    As in Paddle, dropout and batch norm act as they did when the model was exported.
    """

    def __init__(self, methods: Mapping[str, Runner]) -> None:
        super().__init__()
        self._methods = dict(methods)
        stored = {
            parameter.name: (x, parameter.trainable and x.spec.dtype.is_inexact)
            for runner in reversed(self._methods.values())
            for parameter, x in zip(runner.model.parameters, runner.stored, strict=True)
        }
        self._keys = {name: f"param_{at}" for at, name in enumerate(sorted(stored))}
        for name, key in self._keys.items():
            self.add_parameter(key, Parameter(*stored[name], name=names.generate(name)))
        self._loaded = {id(x.buffer) for runner in methods.values() for x in runner.stored}
        self._may_be_trained = False
        """Optimizers leave no count of their writes, so any gradient is taken for one."""
        self.eval()

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_methods", ()):
            return functools.partial(self._run, name)
        raise AttributeError(f"'TranslatedLayer' object has no attribute {name!r}")

    def forward(self, *inputs: Any) -> Any:
        """The one output, or a list of several. An input is a tensor or a NumPy array."""
        return self._run("forward", *inputs)

    def _run(self, method: str, *inputs: Any) -> Any:
        runner = self._runner(method)
        wanted = [port.name for port in runner.model.inputs]
        if len(inputs) != len(wanted):
            raise IndexError(blame(f"`{method}` takes the inputs {wanted}, but got {len(inputs)}"))
        given, parameters = [*map(_as_input, inputs, wanted)], self._parameters_of(runner)
        is_traced = tracer() is not None
        records = mode().records and (self.training or any(x.spec.needs_grad for x in given))
        self._may_be_trained |= records or is_traced or any(map(_has_had_gradient, parameters))
        # Weights that are as they were loaded can be compiled in, which makes inference quicker.
        is_fixed = not self._may_be_trained and all(map(self._is_as_loaded, parameters))
        with using(mode().recording(mode().records if is_traced else records)):
            results = runner(given, None if is_fixed else parameters)
            # An output may be a view of a weight, which is not the caller's to write to.
            held = {id(x.shared_aliases()) for x in parameters}
            outputs = [ops.copy(y) if id(y.aliases) in held else y for y in results]
        return outputs[0] if len(outputs) == 1 else outputs

    def _runner(self, method: str) -> Runner:
        if method not in self._methods:
            raise ValueError(blame(f"the model has the methods {[*self._methods]}, not {method!r}"))
        return self._methods[method]

    def _parameters_of(self, runner: Runner) -> list[Tensor]:
        return [getattr(self, self._keys[each.name]) for each in runner.model.parameters]

    def _is_as_loaded(self, parameter: Tensor) -> bool:
        return parameter.aliases.version == 0 and id(parameter.buffer) in self._loaded

    def program(self, method_name: str = "forward") -> Program:
        """A method as a program, which runs on this layer's parameters."""
        runner, self._may_be_trained = self._runner(method_name), True
        return program_of(runner, lambda _: self._parameters_of(runner))[0]

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        runner = self._runner(method_name)
        return [_declared(runner, port) for port in runner.model.inputs]

    def _output_spec(self, method_name: str = "forward") -> list[InputSpec]:
        runner = self._runner(method_name)
        return [_declared(runner, port) for port in runner.model.outputs]


def _has_had_gradient(parameter: Tensor) -> bool:
    return parameter.accumulated is not None or parameter.cleared


def _declared(runner: Runner, port: Port) -> InputSpec:
    dtype, dims, _ = runner.model.type_of(port.value)
    return InputSpec(dims or (), dtype or "float32", port.name)


def _as_input(value: Any, name: str) -> Tensor:
    if not isinstance(value, Tensor | np.ndarray):
        got = type(value).__name__
        raise TypeError(blame(f"the input {name!r} must be a Tensor or an array, but got {got}"))
    return value if isinstance(value, Tensor) else to_tensor(value)


@public("paddle.jit")
def load(path: Any, **configs: Any) -> TranslatedLayer:
    """The model that a prefix or a folder names, in any format, as a layer in `eval()` mode.

    `model_filename` and `params_filename` name the files within a folder.
    """
    given = [configs.pop(option, None) for option in ("model_filename", "params_filename")]
    if configs:
        raise ValueError(blame(f"there is no option `{next(iter(configs))}`"))
    files = named_files(path, *given)
    every = {"forward": files} | _other_methods(files)
    return TranslatedLayer({name: Runner.of(each) for name, each in every.items()})


def _other_methods(files: Files) -> dict[str, Files]:
    """`jit.save` writes a layer's other static methods as `prefix.method.json`."""
    stem, suffix = files.program.stem, files.program.suffix
    if suffix not in model_files.PROGRAM_SUFFIXES:
        return {}
    found = {
        each.stem.removeprefix(f"{stem}."): each
        for each in sorted(files.program.parent.glob(f"{glob.escape(stem)}.*{suffix}"))
    }
    located = {name: model_files.locate(each) for name, each in found.items()}
    return {
        name: each
        for name, each in located.items()
        if name.isidentifier() and not hasattr(TranslatedLayer, name) and each.parameters.is_file()
    }
