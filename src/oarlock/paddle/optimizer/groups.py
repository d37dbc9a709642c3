"""An optimizer's parameters, in groups that may have settings of their own."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached, number
from oarlock.paddle import _args as args
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.regularizer.decay import L2Decay, WeightDecayRegularizer

Group: TypeAlias = dict[str, Any]
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
Decay: TypeAlias = float | WeightDecayRegularizer | None


class Grouped:
    """The part of Optimizer that knows which settings hold for which parameters."""

    def __init__(
        self, parameters: Parameters, weight_decay: Decay, grad_clip: ClipGradBase | None
    ) -> None:
        if parameters is None:
            raise AttributeError(blame("`parameters` must list what to train, but got None"))
        if isinstance(parameters, Tensor | dict):
            got = type(parameters).__name__
            raise TypeError(blame(f"`parameters` must be a list of tensors or groups, not a {got}"))
        self.regularization = _regularizer(weight_decay)
        self._grad_clip = _clip(grad_clip)
        self._parameter_list: list[Any] = list(parameters)
        self._param_groups: list[Any] = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(group)
        else:
            _require_tensors(self._parameter_list)

    def _add_param_group(self, group: Group) -> None:
        if "params" not in group:
            raise AssertionError(blame(f"a group must hold `params`, but got {list(group)}"))
        given = group["params"]
        if isinstance(given, set):
            raise TypeError(blame("a group's `params` must have an order, but got a set"))
        members = _require_tensors([given] if isinstance(given, Tensor) else list(given))
        known = {id(each) for earlier in self._param_groups for each in earlier["params"]}
        if not known.isdisjoint(map(id, members)):
            raise ValueError(blame("a parameter must be in one group, but got one in several"))
        _clip(group.get("grad_clip"))
        factor = checks.real(group.get("learning_rate", 1.0), "learning_rate")
        for parameter in members:
            vars(parameter)["optimize_attr"] = {"learning_rate": factor}
            self._adopt_decay(parameter, group)
        self._param_groups.append({**group, "params": members})

    def _adopt_decay(self, parameter: Tensor, group: Group) -> None:
        decay = _regularizer(group.get("weight_decay", self.regularization))
        vars(parameter)["regularizer"] = decay

    def _groups(self) -> list[Group]:
        groups = self._param_groups
        return groups if groups and isinstance(groups[0], dict) else [{"params": groups}]

    def _configure(self, **settings: Any) -> None:
        """Keep settings as Paddle's attributes, which scripts change between steps."""
        vars(self).update({f"_{name}": value for name, value in settings.items()})

    def _require_below(self, limit: float = math.inf, **settings: Any) -> None:
        """Configure numbers that must lie in [0, limit), here and in each group."""
        self._configure(**settings)
        for group in [{}, *self._groups()]:
            for name in settings:
                value = self._setting(group, name)
                if value is None or not 0 <= checks.real(value, name) < limit:
                    raise ValueError(blame(f"`{name}` must lie in [0, {limit}), but got {value}"))

    def _setting(self, group: Group, name: str) -> Any:
        return group[name] if name in group else getattr(self, f"_{name}")

    def _operands(self, group: Group, *names: str) -> list[Tensor]:
        return [operand(self._setting(group, name), name) for name in names]


def operand(value: Any, name: str) -> Tensor:
    """A setting as an operand. A tensor stays unread."""
    return detached(value) if isinstance(value, Tensor) else number(checks.real(value, name))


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
