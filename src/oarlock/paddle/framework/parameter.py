"""Trainable tensors, and the settings that they are made from."""

import copy
import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._execution import building
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks, names
from oarlock.paddle.framework.initializers import Constant, Initializer, XavierUniform
from oarlock.paddle.regularizer.decay import WeightDecayRegularizer

__all__ = ["LazyGuard", "ParamAttr", "Parameter", "create_parameter"]

_global_initializers: dict[bool, Initializer | None] = {}  # by whether the parameter is a bias
_is_lazy = ContextVar("is_lazy", default=False)


@public()
class ParamAttr:
    """How a parameter is named, initialised and trained.

    `learning_rate` multiplies the optimizer's, and `regularizer` replaces its weight decay.
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        if name == "":
            raise ValueError(blame("`name` must be None or some text, but got an empty string"))
        self.name = name
        self.initializer = initializer
        self.learning_rate = learning_rate
        self.regularizer = regularizer
        self.trainable = trainable
        self.do_model_average = do_model_average
        self.need_clip = need_clip


AttrLike: TypeAlias = ParamAttr | str | Initializer | WeightDecayRegularizer | bool | None


@public("paddle.framework")
class Parameter(Tensor):
    """A tensor that a layer owns and an optimizer trains. It shares the memory of `data`."""

    _init_func: Initializer | None = None

    def __init__(
        self,
        data: Tensor | None = None,
        requires_grad: bool = True,
        *,
        name: str | None = None,
        optimize_attr: dict[str, float] | None = None,
        regularizer: WeightDecayRegularizer | None = None,
        do_model_average: bool | None = None,
        need_clip: bool = True,
        is_distributed: bool = False,
    ) -> None:
        data = from_host(np.zeros(0, np.float32)) if data is None else args.tensor(data, "data")
        self.buffer, self.spec = data.buffer, data.spec.with_grad(bool(requires_grad))
        self.node, self.aliases = None, data.shared_aliases()
        self.aliases.owner = weakref.ref(self)
        self.name = name or names.generate("_eager_param_base")
        self.persistable = True
        self.optimize_attr = optimize_attr or {"learning_rate": 1.0}
        self.regularizer, self.do_model_average = regularizer, do_model_average
        self.need_clip, self.is_distributed = need_clip, is_distributed

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return self.spec.needs_grad

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        if not isinstance(trainable, bool):
            raise ValueError(blame(f"`trainable` must be a bool, but got {trainable!r}"))
        set_needs_grad(self, trainable)

    def initialize(self) -> None:
        """Give a parameter that was made inside `LazyGuard` its first values."""
        if self._init_func is None:
            raise AssertionError(blame(f"{self.name} has no initializer that is still waiting"))
        initializer, self._init_func = self._init_func, None
        initializer(self, None)

    def _settings(self) -> dict[str, Any]:
        history = ("accumulated", "cleared", "hooks", "origin")
        return {key: value for key, value in vars(self).items() if key not in history}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Parameter":
        name = self.name + names.generate("_deepcopy")
        twin = Parameter(ops.copy(detached(self)), self.trainable, name=name)
        memo[id(self)] = twin
        vars(twin).update(copy.deepcopy(self._settings(), memo))
        twin.name = name
        return twin

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _unpickled, (args.values_of(self), self.name, self.trainable, self._settings())

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    __str__ = __repr__


def _unpickled(values: Array, name: str, trainable: bool, settings: dict[str, Any]) -> Parameter:
    made = Parameter(from_host(np.array(values, order="C")), trainable, name=name)
    vars(made).update(settings)
    return made


@public()
class LazyGuard:
    """Parameters made in this `with` block hold untouched zeros until their `initialize`."""

    def __enter__(self) -> None:
        self._token = _is_lazy.set(True)

    def __exit__(self, *exception: object) -> None:
        _is_lazy.reset(self._token)


@public("paddle.nn.initializer")
def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Override every layer's default initializers. A parameter's own `attr` still comes first."""
    for name, given in {"weight_init": weight_init, "bias_init": bias_init}.items():
        if not isinstance(given, Initializer | None):
            raise TypeError(blame(f"`{name}` must be an Initializer or None, but got {given!r}"))
    _global_initializers.update({False: weight_init, True: bias_init})


def _as_attr(attr: AttrLike) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if attr is None or attr is True:
        return ParamAttr()
    if isinstance(attr, str):
        return ParamAttr(name=attr)
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    if isinstance(attr, WeightDecayRegularizer):
        return ParamAttr(regularizer=attr)
    wanted = "a ParamAttr, a name, an initializer, a regularizer or a bool"
    raise TypeError(blame(f"a parameter's `attr` must be {wanted}, but got {attr!r}"))


def new_parameter(
    owner: str,
    shape: Sequence[int],
    dtype: DType,
    attr: AttrLike,
    is_bias: bool,
    default_initializer: Initializer | None,
) -> Parameter | None:
    """A parameter that is named after `owner` unless `attr` names it, or None if that is False."""
    if attr is False:
        return None
    attr = _as_attr(attr)
    if hasattr(attr, "dim"):
        raise checks.unsupported("a WeightNormParamAttr outside `paddle.static.nn`")
    sizes = args.integers(shape, "shape")
    if min(sizes, default=0) < 0:
        raise AssertionError(blame(f"`shape` cannot hold negative sizes, but got {list(sizes)}"))
    initializer = attr.initializer or _global_initializers.get(is_bias) or default_initializer
    if initializer is None:
        if not dtype.is_inexact:
            wanted = "be a float dtype when there is no initializer"
            raise TypeError(blame(f"`dtype` must {wanted}, but got {dtype.label}"))
        initializer = Constant() if is_bias else XavierUniform()
    if not callable(initializer):
        raise TypeError(blame(f"an initializer must be an Initializer, but got {initializer!r}"))
    Spec(sizes, dtype)  # refuses an impossible shape in its own words, before NumPy does
    name, program = attr.name or names.generate(f"{owner}.{'b' if is_bias else 'w'}"), building()
    parameter = Parameter(
        from_host(np.zeros(sizes, dtype.numpy)),
        attr.trainable,
        name=names.claim(name) if program is None else name,  # programs share values by name
        optimize_attr={"learning_rate": checks.real(attr.learning_rate, "learning_rate")},
        regularizer=attr.regularizer,
        do_model_average=attr.do_model_average,
        need_clip=attr.need_clip,
    )
    if program is not None:
        return program.declare_parameter(parameter, initializer)
    if _is_lazy.get():
        parameter._init_func = initializer
    else:
        initializer(parameter, None)
    return parameter


@public()
def create_parameter(
    shape: Sequence[int],
    dtype: args.DTypeLike,
    name: str | None = None,
    attr: AttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter | None:
    """A parameter outside any layer: zeros for a bias, and otherwise Xavier-uniform draws."""
    if not isinstance(shape, list | tuple | np.ndarray):
        raise TypeError(blame(f"`shape` must be a list of sizes, but got {shape!r}"))
    owner = name or names.generate("create_parameter")
    attr = ParamAttr(name=name) if attr is None else attr
    return new_parameter(owner, shape, args.dtype(dtype), attr, is_bias, default_initializer)
