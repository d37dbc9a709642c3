"""What all optimizers share: parameter groups, clipping, weight decay and checkpoints."""

import numbers
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock import ops
from oarlock.autograd.leaves import clear_grad, grad_of
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.core.timeline import note, span
from oarlock.paddle import _args as args
from oarlock.paddle._execution import building
from oarlock.paddle._missing import missing_attribute
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase, Pairs
from oarlock.paddle.optimizer.groups import Decay, Group, Grouped, Parameters, operand
from oarlock.paddle.optimizer.lr import LambdaDecay, LRScheduler
from oarlock.paddle.optimizer.passes import Row, Update, one_pass
from oarlock.paddle.optimizer.state import Slot, State, States
from oarlock.paddle.regularizer.decay import L2Decay, WeightDecayRegularizer

__all__ = ["Optimizer"]

Rate: TypeAlias = float | LRScheduler

_SCHEDULER = "LR_Scheduler"


def updating() -> AbstractContextManager[None]:
    """The mode of updates: off the tape, and in the tensors' own dtypes."""
    return using(mode().plain)


@public("paddle.optimizer")
class Optimizer(Grouped):
    """The base of optimizers.

    `parameters` is a list of tensors, or of groups: dicts with "params" and settings of their
    own. A group's "learning_rate" multiplies the optimizer's. As in Paddle, that factor and the
    group's weight decay replace those of its parameters' `ParamAttr`.
    """

    _multi_precision = False

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(learning_rate, float | LRScheduler):
            error = ValueError if learning_rate is None else TypeError
            wanted = "a float or an LRScheduler"
            raise error(blame(f"`learning_rate` must be {wanted}, but got {learning_rate!r}"))
        if parameters is None and building() is not None:
            parameters = []  # the program knows them
        super().__init__(parameters, weight_decay, grad_clip)
        self._learning_rate = learning_rate
        self._name = name
        self._states = States()

    def _rate_operand(self) -> Tensor:
        """This step's learning rate. Updates get it from here and nowhere else."""
        if (program := building()) is not None:
            return program.rate_of(self)
        return operand(self.get_lr(), "learning_rate")

    def get_lr(self) -> float:
        """The learning rate, which a scheduler may set."""
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else rate

    def set_lr(self, value: float) -> None:
        """Change a learning rate that no scheduler sets."""
        if not isinstance(value, numbers.Real):
            raise TypeError(blame(f"`value` must be a number, but got {value!r}"))
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError(blame("a scheduler sets this learning rate; use set_lr_scheduler"))
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Let `scheduler` set the learning rate from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(blame(f"`scheduler` must be an LRScheduler, but got {scheduler!r}"))
        self._learning_rate = scheduler

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zeros, or without `set_to_zero` None, which `step` passes over."""
        for group in self._groups():
            for parameter in group["params"]:
                if parameter.spec.needs_grad:
                    clear_grad(parameter, set_to_zero)

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """The same as `clear_grad`."""
        self.clear_grad(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """`clear_grad`, by default to None."""
        self.clear_grad(not set_to_none)

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        start = perf_counter_ns()
        with updating():
            for group in self._groups():
                self._step_group(group, with_gradients(group["params"]))
        note(start, "Optimization", "Optimization Step")

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Collection[Tensor | str] | None = None,
        callbacks: Any = None,
    ) -> Pairs:
        """The parameters with the gradients that `loss.backward()` has left, as in `minimize`.

        In static mode, it adds the operations that compute them.
        """
        args.tensor(loss, "loss", AssertionError)
        chosen = parameters or [each for group in self._groups() for each in group["params"]]
        if building() is not None:
            from oarlock.paddle.static.backward import append_backward

            return append_backward(loss, chosen or None, no_grad_set, callbacks)
        if startup_program is not None or callbacks is not None:
            raise checks.unsupported("`startup_program` or `callbacks` in dynamic mode")
        left_out = {each if isinstance(each, str) else id(each) for each in no_grad_set or ()}
        return with_gradients(p for p in chosen if left_out.isdisjoint([id(p), p.name]))

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Update the parameters of these (parameter, gradient) pairs.

        In static mode, it adds the operations that do so, and returns them.
        """
        if (program := building()) is not None:
            return program.append_updates(self._apply, params_grads)
        self._apply(params_grads)
        return []

    def _apply(self, params_grads: Pairs) -> None:
        groups = self._groups()
        places = {id(each): at for at, group in enumerate(groups) for each in group["params"]}
        with updating(), span("Optimization", "Optimization Step"):
            for at, group in enumerate(groups):
                given = [(p, grad) for p, grad in params_grads if grad is not None]
                self._step_group(
                    group, [pair for pair in given if places.get(id(pair[0]), 0) == at]
                )

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Collection[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """`step`, for `parameters` if given and not for `no_grad_set`. Call `backward` first.

        It returns an empty list, and the parameters with their gradients. In static mode, it adds
        both the backward pass and the updates to the loss's program, and lists the updates.
        """
        guard: AbstractContextManager[None] = nullcontext()
        if building() is not None:
            from oarlock.paddle.static.defaults import guard_of

            guard = guard_of(args.tensor(loss, "loss", AssertionError), "loss", startup_program)
        with guard:
            pairs = self.backward(loss, startup_program, parameters, no_grad_set)
            return self.apply_gradients(pairs), pairs

    def append_regularization_ops(
        self, parameters_and_grads: Pairs, regularization: WeightDecayRegularizer | None = None
    ) -> Pairs:
        """The pairs, with each parameter's own penalty, or else this one, in its gradient."""
        return [
            (p, grad if grad is None else _penalised(p, p, grad, regularization))
            for p, grad in parameters_and_grads
        ]

    def _step_group(self, group: Group, pairs: Pairs) -> None:
        clip = group.get("grad_clip", self._grad_clip)
        update, rescale = self._update_for(group), self._rescale_of(group)
        rates, shared = {1.0: self._rate_operand()}, self.regularization
        state_of, factor_of = self._states.get, self._rate_factor
        rows: list[Row] = []
        operands: list[Tensor] = []
        mastered = []
        for parameter, grad in pairs if clip is None else clip(pairs):
            state, trained = state_of(id(parameter)) or self._new_state(parameter, group), parameter
            if state.master is not None:
                mastered.append((parameter, trained := state.master))
            if rescale != 1:
                grad = grad * rescale
            if (factor := factor_of(parameter)) not in rates:
                rates[factor] = ops.copy(rates[1.0]) * factor  # the copy keeps it in float64
            decay: Any = getattr(parameter, "regularizer", None) or shared
            is_fused = type(decay) is L2Decay and decay._coeff != 0
            if decay is not None and not is_fused:
                grad = _penalised(parameter, trained, grad, shared)
            rule, settings = update(parameter)
            row = trained, *state.slots.values(), grad, rates[factor], *settings
            rows.append((rule, len(row), is_fused))
            operands += (*row, operand(decay._coeff, "coeff")) if is_fused else row
        one_pass(tuple(rows))(*operands)
        for parameter, master in mastered:
            ops.write(parameter, master)

    def _rate_factor(self, parameter: Tensor) -> float:
        factor: float = (getattr(parameter, "optimize_attr", None) or {}).get("learning_rate", 1.0)
        return factor

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        dtype = parameter.spec.dtype
        has_master = self._multi_precision and dtype.widened is not dtype
        prefix = f"{self._name}_" if self._name else ""
        return self._states.add(parameter, self._slots_for(parameter, group), prefix, has_master)

    def _rescale_of(self, group: Group) -> float:
        return 1.0

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        """What to remember about a parameter, by the names in Paddle's checkpoints."""
        return {}

    def _update_for(self, group: Group) -> Update:
        """This step's update for a group, with the settings that its parameters share."""
        raise NotImplementedError(blame(f"{type(self).__name__} must define `step`"))

    def state_dict(self) -> dict[str, Any]:
        """What resuming needs, keyed by the parameters' names. The tensors are not copies."""
        saved = self._states.saved()
        if isinstance(self._learning_rate, LRScheduler):
            saved[_SCHEDULER] = self._learning_rate.state_dict()
        return saved

    def get_opti_var_name_list(self) -> list[str]:
        """The names of the tensors of state that exist so far."""
        return [key for state in self._states.values() for key in state.keys.values()]

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`. The parameters must have the names that they had then."""
        scheduler, schedule = self._learning_rate, state_dict.get(_SCHEDULER)
        is_scheduled = isinstance(scheduler, LRScheduler)
        if is_scheduled and schedule is None and not isinstance(scheduler, LambdaDecay):
            raise AssertionError(blame(f"`state_dict` must hold `{_SCHEDULER}`, but does not"))
        with updating():
            self._states.load({key: state_dict[key] for key in state_dict if key != _SCHEDULER})
        if isinstance(scheduler, LRScheduler) and schedule:
            scheduler.set_state_dict(schedule)

    load_state_dict = set_state_dict

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise missing_attribute("paddle.optimizer.Optimizer", name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy's parameters have new ids."""
        vars(self).update(state)
        states = list(self._states.values())
        self._states.clear()
        self._states.update({id(each.parameter): each for each in states})


def require_given(**settings: Any) -> None:
    """Some of Paddle's optimizers assert this."""
    for name, value in settings.items():
        if value is None:
            raise AssertionError(blame(f"`{name}` must be a number, but got None"))


def _penalised(parameter: Tensor, trained: Tensor, grad: Tensor, shared: Any) -> Tensor:
    decay = getattr(parameter, "regularizer", None) or shared
    if decay is None or getattr(decay, "_coeff", None) == 0:
        return grad
    return ops.add(grad, decay(trained, grad, None))


def with_gradients(parameters: Iterable[Tensor]) -> Pairs:
    return [(p, grad) for p in parameters if p.spec.needs_grad and (grad := grad_of(p)) is not None]
