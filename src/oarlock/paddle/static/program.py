"""`Program`: a graph that is built by ordinary calls, and the variables that it keeps."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import backend, from_host
from oarlock.core.dtype import float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import Placeholder
from oarlock.ir import program as ir
from oarlock.ir.extraction import extract
from oarlock.ir.listing import list_block
from oarlock.ir.printing import printed
from oarlock.ir.tracer import current_trace
from oarlock.paddle import _spelling  # noqa: F401  (it enters its rows)
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks, names
from oarlock.paddle.framework.initializers import Initializer
from oarlock.paddle.framework.parameter import Parameter
from oarlock.paddle.static import scopes
from oarlock.paddle.static.operations import Block, Listing, Operation
from oarlock.paddle.static.recording import ProgramTrace
from oarlock.paddle.static.values import DeclaredParameter, Value

if TYPE_CHECKING:
    from oarlock.paddle.nn.clip import Pairs
    from oarlock.paddle.optimizer import Optimizer

__all__ = ["Program"]


@public("paddle.static")
class Program:
    """Operations, which calls add in static mode and an `Executor` runs."""

    random_seed = 0
    """If it is not 0, the program's first run starts with `paddle.seed` of it."""

    def __init__(self) -> None:
        self.trace = ProgramTrace(self)
        self.rates: dict[Optimizer, Rate] = {}
        self.runs: dict[Any, Any] = {}
        """What executors have compiled."""
        self._block = Block(self)
        self._listed: tuple[Any, Any] = None, None

    def global_block(self) -> Block:
        """The outermost block."""
        return self._block

    def current_block(self) -> Block:
        """The same as `global_block`."""
        return self._block

    @property
    def blocks(self) -> list[Block]:
        """The global block, in a list. Other blocks belong to operations."""
        return [self._block]

    num_blocks = 1

    def num_ops(self) -> int:
        """How many operations the global block has."""
        return len(self._block)

    def list_vars(self) -> list[Value]:
        """The values of the global block."""
        return [result for operation in self._block.ops for result in operation.results()]

    def all_parameters(self) -> list[Parameter]:
        """The parameters, in the order that they were made."""
        return [x for x in self.trace.variables.values() if isinstance(x, Parameter)]

    def find(self, name: str) -> Tensor | None:
        """The input, variable or other value of this name."""
        trace = self.trace
        for table in (trace.inputs, trace.variables):
            if name in table:
                return table[name]
        return next((x for x in reversed(trace.results) if vars(x).get("name") == name), None)

    def clone(self, for_test: bool = False) -> "Program":
        """A copy that shares the variables, and from which the same values can be fetched.

        `for_test` drops gradients and updates, turns dropout off, and makes batch norms use their
        running statistics.
        """
        twin = Program()
        self.trace.copy_to(twin.trace, for_test)
        twin.rates, twin.random_seed = {} if for_test else dict(self.rates), self.random_seed
        return twin

    def state_dict(self, mode: str = "all", scope: scopes.Scope | None = None) -> dict[str, Tensor]:
        """A scope's tensors for the parameters ("param"), the other variables ("opt"), or all."""
        checks.one_of(mode, "mode", ("param", "opt", "all"))
        chosen = scopes.scope_or_global(scope)
        return {
            name: scopes.memory_of(x, chosen)
            for name, x in self.trace.variables.items()
            if mode in ("all", "param" if isinstance(x, Parameter) else "opt")
        }

    def set_state_dict(self, state_dict: Mapping[str, Any], scope: Any = None) -> list[str]:
        """Give variables these values, by name, all or none. Returns the names that fit none."""
        variables, chosen = self.trace.variables, scopes.scope_or_global(scope)
        pairs = [(variables[name], state_dict[name]) for name in state_dict if name in variables]
        for variable, value in [(x, scopes.require_fit(x, v, AssertionError)) for x, v in pairs]:
            scopes.assign(variable, value, chosen)
        return [name for name in state_dict if name not in variables]

    def whole(self) -> ir.Block:
        """Every operation, with the inputs and then the variables as the block's inputs."""
        inputs = list(self.trace.input_values.values())
        return extract(self.trace, inputs, [], lambda each: each.is_persistable)[0]

    def listing(self) -> Listing:
        """The operations in Paddle's spelling."""
        trace = self.trace
        named = [*trace.inputs.values(), *trace.variables.values()]
        key = trace.version, [x.spec for x in named]
        if self._listed[0] != key:
            block = self.whole()
            by_name = trace.inputs | trace.variables
            described = {value: description(by_name[value.name or ""]) for value in block.inputs}
            self._listed = key, Listing(self, list_block(block, described, by_calls=True))
        listing: Listing = self._listed[1]
        return listing

    def __str__(self) -> str:
        return printed(self.listing().block)

    __repr__ = __str__

    def declare(self, name: str, first: Callable[[], Tensor], like: Any = None) -> Tensor:
        """A variable that the startup program sets to `first()`. A name is one variable."""
        with _starting() as startup:
            value = first()
            variable = self.variable(name, value.spec, like)
            for known in (startup.variables.get(name), self.trace.variables.get(name)):
                if known is not None and known.spec.dense() is not variable.spec.dense():
                    got = f"{known.spec}, but got {variable.spec}"
                    raise ValueError(blame(f"the variable `{name}` is already {got}"))
            if name not in startup.variables:
                ops.write(variable, value)
        self.trace.cell_of(variable)
        return self.trace.variables[name]

    def variable(self, name: str, spec: Spec, like: Any = None) -> Tensor:
        """What stands for a scope's tensor: a parameter, if it is `like` one."""
        variable: Tensor = wrap(Placeholder(), spec.dense())
        variable.__class__ = Value if like is None else DeclaredParameter
        if like is not None:
            variable.spec = variable.spec.with_grad(like.spec.needs_grad)
            vars(variable).update(like._settings())
        vars(variable).update(name=name, persistable=True, _program=self)
        variable.shared_aliases().owner = weakref.ref(variable)
        vars(variable)["_optimizes"] = self.trace.role == "optimize"
        return variable

    def declare_parameter(self, parameter: Parameter, initializer: Initializer) -> Parameter:
        """The parameter of this program that `parameter` describes."""
        first = functools.partial(_drawn, parameter, initializer)
        declared = self.declare(parameter.name, first, parameter)
        if not isinstance(declared, Parameter):
            raise ValueError(
                blame(f"a parameter's `name` must be new, but {declared.name} is taken")
            )
        return declared

    def initialise(self, variable: Tensor, initializer: Initializer) -> None:
        """Let the startup program end by giving a variable these values."""
        with _starting():
            ops.write(variable, _drawn(variable, initializer))

    @contextlib.contextmanager
    def in_role(self, role: str) -> Iterator[None]:
        """Mark the operations that a `with` block adds as "backward" or "optimize"."""
        before, self.trace.role = self.trace.role, role
        try:
            yield
        finally:
            self.trace.role = before

    def append_updates(self, update: Callable[["Pairs"], None], pairs: "Pairs") -> list[Operation]:
        """Add an optimizer's operations, and give them."""
        trace, start = self.trace, len(self.trace.top.block.operations)
        with self.in_role("optimize"):  # clipping works in place, and so gets copies
            update([(x, trace.frozen(grad)) for x, grad in pairs if grad is not None])
        added = set(trace.top.block.operations[start:])
        return [each for each in self._block.ops if each.listed.source in added]

    def rate_of(self, optimizer: "Optimizer") -> Tensor:
        """The variable that holds an optimizer's learning rate."""
        if optimizer not in self.rates:
            is_wide = any(x.spec.dtype is float64 for x in self.all_parameters())
            first = functools.partial(
                ops.full, (), optimizer.get_lr(), float64 if is_wide else float32
            )
            variable = self.declare(names.generate("learning_rate"), first)
            self.rates[optimizer] = Rate(optimizer, variable)
        return self.rates[optimizer].variable


class Rate:
    """Keeps a variable up with its optimizer. A fixed rate leaves one that was loaded alone."""

    def __init__(self, optimizer: "Optimizer", variable: Tensor) -> None:
        self._optimizer, self.variable, self._first = optimizer, variable, optimizer.get_lr()

    def refresh(self, scope: scopes.Scope) -> None:
        rate, memory = self._optimizer._learning_rate, scope.find_var(self.variable.name)
        if rate != self._first:
            self._first = float("nan")
            if memory is not None and memory.tensor is not None:
                spec = memory.tensor.spec
                value = np.array(self._optimizer.get_lr(), spec.dtype.numpy)
                backend(spec.device).write(memory.tensor.buffer, spec, value)


def description(x: Tensor) -> dict[str, Any]:
    """The attributes of the operation that brings an input or a variable into a program."""
    shared = {"stop_gradient": [x.stop_gradient]} | (
        {"persistable": [True]} if x.persistable else {}
    )
    if not isinstance(x, Parameter):
        return shared | {"name": x.name}
    flags = {"is_distributed": x.is_distributed, "is_parameter": True, "need_clip": x.need_clip}
    flags["trainable"] = x.trainable
    return shared | {"parameter_name": x.name} | {name: [flag] for name, flag in flags.items()}


@contextlib.contextmanager
def _starting() -> Iterator[ProgramTrace]:
    """Let calls go to the default startup program."""
    from oarlock.paddle.static.defaults import default_startup_program

    startup = default_startup_program().trace
    with startup.active(), using(mode().recording(False).casting(None)):
        yield startup


def _drawn(variable: Tensor, initializer: Initializer) -> Tensor:
    draw = functools.partial(_initialised, variable.spec, variable.name, initializer)
    return current_trace().call("initialize", draw, (), [variable.spec.dense()])[0]


def _initialised(spec: Spec, name: str, initializer: Initializer) -> Tensor:
    parameter = Parameter(from_host(np.zeros(spec.shape, spec.dtype.numpy)), False, name=name)
    initializer(parameter, None)
    if (parameter.spec.shape, parameter.spec.dtype) != (spec.shape, spec.dtype):
        raise ValueError(blame(f"`{name}` must start as {spec}, but got {parameter.spec}"))
    return parameter
