"""How `Model` runs a network that was made in static mode."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle import static
from oarlock.paddle.optimizer.lr import LRScheduler
from oarlock.paddle.static.scopes import is_declared

Step: TypeAlias = Callable[[str, list[Tensor], list[Tensor]], list[list[Tensor]]]
"""From a phase, inputs and labels, to groups of results."""


class _Built(NamedTuple):
    program: static.Program
    inputs: list[str]
    labels: list[str]
    results: list[list[Tensor]]


class Programs:
    """A program for each of "train", "eval" and "test", built by `step` when it is first run."""

    def __init__(self, step: Step, inputs: Sequence[Any], labels: Sequence[Any]) -> None:
        if not inputs or not all(isinstance(x, static.InputSpec) for x in (*inputs, *labels)):
            got = f"{list(inputs)} and {list(labels)}"
            wanted = "in static mode, `inputs` must be InputSpecs, as must any `labels`"
            raise TypeError(blame(f"{wanted}, but got {got}"))
        self._step, self._inputs, self._labels = step, inputs, labels
        self._main, self._startup = static.default_main_program(), static.default_startup_program()
        self._built: dict[str, _Built] = {}

    def restart(self) -> None:
        """Forget the programs, and give values to the network's variables that have none."""
        self._built.clear()
        self._start_new_variables()

    def run(self, phase: str, inputs: Sequence[Any], labels: Sequence[Any]) -> list[list[Array]]:
        built = self._of(phase)
        if (len(inputs), len(labels)) != (len(built.inputs), len(built.labels)):
            wanted = f"{len(built.inputs)} inputs and {len(built.labels)} labels"
            got = f"{len(inputs)} and {len(labels)}"
            raise AssertionError(blame(f"a batch must hold {wanted}, but got {got}"))
        feed = dict(zip(built.inputs + built.labels, (*inputs, *labels), strict=True))
        arrays = iter(static.Executor().run(built.program, feed, built.results))
        return [[next(arrays) for _ in group] for group in built.results]

    def resume(self, optimizer: Any, state: Mapping[str, Any]) -> None:
        """As the optimizer's `set_state_dict`, for the variables that training has made."""
        program = self._of("train").program
        if missing := [name for name in optimizer.get_opti_var_name_list() if name not in state]:
            raise AssertionError(blame(f"the optimizer's file must hold {missing}, but does not"))
        program.set_state_dict(state)
        if isinstance(optimizer._learning_rate, LRScheduler) and "LR_Scheduler" in state:
            optimizer._learning_rate.set_state_dict(state["LR_Scheduler"])

    def export(self, prefix: str) -> None:
        program, names, _, (outputs,) = self._of("test")
        feeds = [program.trace.inputs[name] for name in names]
        static.save_inference_model(prefix, feeds, outputs, None, program=program)

    def _of(self, phase: str) -> _Built:
        if phase not in self._built:
            program, specs = self._main.clone(), () if phase == "test" else self._labels
            with self._main.trace.active(), static.program_guard(program, self._startup):
                inputs, labels = _declared(self._inputs, "input"), _declared(specs, "label")
                results = self._step(phase, inputs, labels)
            names = ([each.name for each in group] for group in (inputs, labels))
            self._built[phase] = _Built(program, next(names), next(names), results)
            self._start_new_variables()
        return self._built[phase]

    def _start_new_variables(self) -> None:
        """The startup program would also reset those that have been trained or loaded."""
        scope, fresh = static.global_scope(), static.Scope()
        variables = self._startup.trace.variables.values()
        new = [x.name for x in variables if is_declared(x) and scope.var(x.name).tensor is None]
        if new:
            static.Executor().run(self._startup, scope=fresh)
            for name in new:
                scope.var(name).tensor = fresh.var(name).tensor


def _declared(specs: Sequence[Any], kind: str) -> list[Tensor]:
    return [
        static.data(spec.name or f"{kind}_{at}", spec.shape, spec.dtype)
        for at, spec in enumerate(specs)
    ]
