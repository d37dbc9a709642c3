"""What all optimizers share: parameter groups, clipping, weight decay and checkpoints."""

import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock import ops
from oarlock.autograd.leaves import clear_grad, grad_of
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, number
from oarlock.paddle import _args as args
from oarlock.paddle._missing import missing_attribute
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase, Pairs
from oarlock.paddle.optimizer.state import State, States
from oarlock.paddle.regularizer.decay import L2Decay, WeightDecayRegularizer

__all__ = ["Optimizer"]

Group: TypeAlias = dict[str, Any]
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
Decay: TypeAlias = float | WeightDecayRegularizer | None
Update: TypeAlias = Callable[[Tensor, Tensor, State, float], None]
"""Changes a tensor and its state, given its gradient and its learning rate."""

_UNSCALED = {"learning_rate": 1.0}

setting = functools.lru_cache(maxsize=64, typed=True)(number)
"""A number as an operand, made once for all the parameters and steps that share it."""


@public("paddle.optimizer")
class Optimizer:
    """The base of optimizers.

    `parameters` is a list of tensors, or of groups: dicts with "params" and settings of their
    own. A group's "learning_rate" multiplies the optimizer's.
    """

    _multi_precision = False

    def __init__(
        self,
        learning_rate: float,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(learning_rate, float):
            error = ValueError if learning_rate is None else TypeError
            raise error(blame(f"`learning_rate` must be a float, but got {learning_rate!r}"))
        if parameters is None:
            raise AttributeError(blame("`parameters` must list what to train, but got None"))
        if isinstance(parameters, Tensor | dict):
            got = type(parameters).__name__
            raise TypeError(blame(f"`parameters` must be a list of tensors or groups, not a {got}"))
        self._learning_rate = float(learning_rate)
        self.regularization = _regularizer(weight_decay)
        self._grad_clip = _clip(grad_clip)
        self._name = name
        self._states = States()
        self._parameter_list: list[Any] = list(parameters)
        self._param_groups: list[Any] = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(group)
        else:
            _require_tensors(self._parameter_list)

    def _add_param_group(self, group: Group) -> None:
        given = group["params"]
        if isinstance(given, set):
            raise TypeError(blame("a group's `params` must have an order, but got a set"))
        members = _require_tensors([given] if isinstance(given, Tensor) else list(given))
        known = {id(each) for earlier in self._param_groups for each in earlier["params"]}
        if not known.isdisjoint(map(id, members)):
            raise ValueError(blame("a parameter must be in one group, but got one in several"))
        _regularizer(group.get("weight_decay"))
        _clip(group.get("grad_clip"))
        if "learning_rate" in group:
            factor = checks.real(group["learning_rate"], "learning_rate")
            for parameter in members:
                parameter.optimize_attr = {"learning_rate": factor}  # type: ignore[attr-defined]
        self._param_groups.append({**group, "params": members})

    def _groups(self) -> list[Group]:
        groups = self._param_groups
        return groups if groups and isinstance(groups[0], dict) else [{"params": groups}]

    def get_lr(self) -> float:
        """The learning rate."""
        return self._learning_rate

    def set_lr(self, value: float) -> None:
        """Change the learning rate."""
        if not isinstance(value, numbers.Real):
            raise TypeError(blame(f"`value` must be a number, but got {value!r}"))
        self._learning_rate = float(value)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zeros, or without `set_to_zero` None, which `step` passes over."""
        for group in self._groups():
            for parameter in group["params"]:
                if parameter.spec.needs_grad:
                    clear_grad(parameter, set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """`clear_grad`, by default to None."""
        self.clear_grad(not set_to_none)

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        with using(mode().recording(False)):
            for group in self._groups():
                self._step_group(group, _with_gradients(group["params"]))

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Collection[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """`step`, for `parameters` if given and not for `no_grad_set`. Call `backward` first.

        It returns an empty list, and the parameters with their gradients.
        """
        args.tensor(loss, "loss", AssertionError)
        if startup_program is not None:
            raise checks.unsupported("`startup_program`, which belongs to static graphs,")
        chosen = {id(each) for each in parameters or ()}
        left_out = {each if isinstance(each, str) else id(each) for each in no_grad_set or ()}
        stepped: Pairs = []
        with using(mode().recording(False)):
            for group in self._groups():
                members = [each for each in group["params"] if id(each) in chosen or not chosen]
                pairs = _with_gradients(p for p in members if left_out.isdisjoint([id(p), p.name]))
                self._step_group(group, pairs)
                stepped += pairs
        return [], stepped

    def _step_group(self, group: Group, pairs: Pairs) -> None:
        clip = group.get("grad_clip", self._grad_clip)
        shared_decay, update = self._decay_of(group), self._update_for(group)
        rescale = self._rescale_of(group)
        for parameter, grad in pairs if clip is None else clip(pairs):
            state = self._states.get(id(parameter)) or self._new_state(parameter, group)
            trained = parameter if state.master is None else state.master
            if rescale != 1:
                grad = grad * rescale
            decay = getattr(parameter, "regularizer", None) or shared_decay
            if decay is not None and decay._coeff:
                grad = grad + decay._gradient(trained)
            factor = getattr(parameter, "optimize_attr", _UNSCALED)["learning_rate"]
            update(trained, grad, state, self._learning_rate * factor)
            if trained is not parameter:
                ops.write(parameter, trained)

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        dtype = parameter.spec.dtype
        has_master = self._multi_precision and dtype.widened is not dtype
        prefix = f"{self._name}_" if self._name else ""
        return self._states.add(parameter, self._slots_for(group), prefix, has_master)

    def _decay_of(self, group: Group) -> WeightDecayRegularizer | None:
        return _regularizer(group.get("weight_decay")) or self.regularization

    def _rescale_of(self, group: Group) -> float:
        return 1.0

    def _slots_for(self, group: Group) -> Mapping[str, float | None]:
        """What to remember about each parameter, as `States.add` takes it."""
        return {}

    def _update_for(self, group: Group) -> Update:
        """This step's update for a group, with the settings that its parameters share."""
        raise NotImplementedError(blame(f"{type(self).__name__} must define `step`"))

    def state_dict(self) -> dict[str, Any]:
        """What resuming needs, keyed by the parameters' names. The tensors are not copies."""
        return self._states.saved()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`. The parameters must have the names that they had then."""
        if "LR_Scheduler" in state_dict:
            raise checks.unsupported("resuming the `LR_Scheduler` entry")
        with using(mode().recording(False)):
            self._states.load(state_dict)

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


def _with_gradients(parameters: Iterable[Tensor]) -> Pairs:
    return [(p, grad) for p in parameters if p.spec.needs_grad and (grad := grad_of(p)) is not None]


def _require_tensors(parameters: list[Any]) -> list[Tensor]:
    return [args.tensor(each, "parameters", TypeError) for each in parameters]


def _regularizer(decay: Any) -> WeightDecayRegularizer | None:
    if decay is None or isinstance(decay, WeightDecayRegularizer):
        return decay
    return L2Decay(checks.real(decay, "weight_decay"))


def _clip(clip: Any) -> ClipGradBase | None:
    if clip is None or isinstance(clip, ClipGradBase):
        return clip
    raise TypeError(blame(f"`grad_clip` must be one of paddle.nn.ClipGradBy*, but got {clip!r}"))
