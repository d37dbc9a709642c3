"""Predictors, which run a model on their inputs."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.placement import on_device
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._execution import dynamically
from oarlock.paddle._public import public
from oarlock.paddle._translation.running import Runner
from oarlock.paddle.framework import checks
from oarlock.paddle.inference import handles
from oarlock.paddle.inference.config import Config

__all__ = ["Predictor", "PredictorPool", "create_predictor"]

_PACKAGE = "paddle.inference"


@public(_PACKAGE)
class Predictor:
    """A loaded model, with handles of its own. Give each thread a `clone`."""

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise TypeError(blame(f"`config` must be a Config, but got {type(config).__name__}"))
        with on_device(config._device):
            self._start(config._load())

    def _start(self, runner: Runner) -> None:
        self._runner, model = runner, runner.model
        self._inputs, self._outputs = (
            [handles.Tensor(name, model.type_of(value)) for name, value in ports]
            for ports in (model.inputs, model.outputs)
        )

    def clone(self) -> "Predictor":
        """A predictor that shares this one's weights and compiled code."""
        twin = object.__new__(Predictor)
        twin._start(self._runner)
        return twin

    def get_input_names(self) -> list[str]:
        """The inputs' names, in order."""
        return [handle.name() for handle in self._inputs]

    def get_output_names(self) -> list[str]:
        """The outputs' names, in order."""
        return [handle.name() for handle in self._outputs]

    def get_input_handle(self, name: str) -> handles.Tensor:
        """The handle through which an input is given."""
        return _named(self._inputs, name, "an input")

    def get_output_handle(self, name: str) -> handles.Tensor:
        """The handle through which an output is read. It may be taken before `run`."""
        return _named(self._outputs, name, "an output")

    def run(self, inputs: Sequence[Tensor] | None = None) -> Any:
        """Run on the handles' values. Or run on tensors, and give the outputs."""
        given = self._held() if inputs is None else self._ordered(inputs)
        for handle in self._outputs:  # so that the new results can have their memory
            handle._value = None
        with dynamically(), using(mode().recording(False).casting(None)):
            results = self._runner([ops.transfer(x, self._runner.device) for x in given])
            for handle, result in zip(self._outputs, results, strict=True):
                handle._value = result
            # A result may be an input, a weight or another result.
            return None if inputs is None else [*map(ops.copy, results)]

    def _held(self) -> list[Tensor]:
        if empty := [handle.name() for handle in self._inputs if handle._value is None]:
            raise RuntimeError(blame(f"the inputs {empty} have no values: call `copy_from_cpu`"))
        return [handle._value for handle in self._inputs if handle._value is not None]

    def _ordered(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Tensors that all have the inputs' names go by those, and others by position."""
        names, given = self.get_input_names(), args.tensors(inputs, "inputs", TypeError)
        if len(given) != len(names):
            raise ValueError(blame(f"`inputs` must hold the tensors {names}, but got {len(given)}"))
        named = {vars(x).get("name"): x for x in given}
        return [
            *map(detached, map(named.__getitem__, names) if set(names) == set(named) else given)
        ]

    def try_shrink_memory(self) -> int:
        """It has no effect, and gives 0: a run's working memory is released when the run ends."""
        return 0

    def clear_intermediate_tensor(self) -> None:
        """It has no effect: no intermediate result outlasts a run."""

    def register_input_hook(self, hook: Any) -> None:
        """Raises, since ops are fused and cannot be watched one by one."""
        raise checks.unsupported("a hook on each op of a predictor")

    register_output_hook = register_input_hook


def _named(every: list[handles.Tensor], name: str, kind: str) -> handles.Tensor:
    for handle in every:
        if handle.name() == name:
            return handle
    names = [handle.name() for handle in every]
    raise RuntimeError(blame(f"`name` must be that of {kind}, {names}, but got {name!r}"))


@public(_PACKAGE)
def create_predictor(config: Config) -> Predictor:
    """Load the model that `config` names. It is compiled on its first run."""
    return Predictor(config)


@public(_PACKAGE)
class PredictorPool:
    """`size` predictors of one model, for as many threads."""

    def __init__(self, config: Config, size: int = 1) -> None:
        count, first = checks.at_least(size, "size", 1), Predictor(config)
        self._predictors = [first, *[first.clone() for _ in range(count - 1)]]

    def retrieve(self, idx: int) -> Predictor:
        """The predictor at a position."""
        if not 0 <= idx < len(self._predictors):
            raise ValueError(
                blame(f"`idx` must lie in [0, {len(self._predictors)}), but got {idx}")
            )
        return self._predictors[idx]
