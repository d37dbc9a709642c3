"""What the layers that are functions share: their parameters and their activations."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import names
from oarlock.paddle.framework.initializers import Initializer
from oarlock.paddle.framework.parameter import AttrLike, ParamAttr, new_parameter
from oarlock.paddle.nn import functional as F
from oarlock.paddle.static.defaults import require_static


@public("paddle.static")
class WeightNormParamAttr(ParamAttr):
    """Makes a weight of a direction, and a length for each slice along `dim` or for the whole.

    The layers of `paddle.static.nn` take it.
    """

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        settings = learning_rate, regularizer, trainable, do_model_average, need_clip
        super().__init__(name, initializer, *settings)
        self.dim = dim


class Maker:
    """Makes one layer's parameters, which are named after `name`, or else after its `kind`."""

    def __init__(self, kind: str, name: str | None, dtype: DType) -> None:
        self._program, self._dtype = require_static(), dtype
        self._owner = name or names.generate(kind)

    def weight(self, shape: Sequence[Dim], attr: AttrLike, first: Initializer | None = None) -> Any:
        if isinstance(attr, WeightNormParamAttr):
            return self._normalised(shape, attr, first)
        return new_parameter(self._owner, _known(shape), self._dtype, attr, False, first)

    def bias(self, shape: Sequence[Dim], attr: AttrLike) -> Any:
        return new_parameter(self._owner, _known(shape), self._dtype, attr, True, None)

    def _normalised(self, shape: Sequence[Dim], attr: WeightNormParamAttr, first: Any) -> Tensor:
        name = attr.name or names.generate(f"{self._owner}.w")
        settings = {key: value for key, value in vars(attr).items() if key != "dim"}
        settings["name"] = f"{name}_v"
        plain = ParamAttr(**settings)
        direction: Tensor = self.weight(shape, plain, first)
        kept = None if attr.dim is None else args.axis(attr.dim, len(shape), "dim")
        axes = tuple([axis for axis in range(len(shape)) if axis != kept])

        def norms() -> Tensor:
            return ops.p_norm(direction, 2, axes, True)

        return self._program.declare(f"{name}_g", norms, direction) * direction / norms()


def _known(shape: Sequence[Dim]) -> list[int]:
    known = [size for size in shape if isinstance(size, int)]
    if len(known) < len(shape):
        got = [size if isinstance(size, int) else -1 for size in shape]
        raise ValueError(blame(f"the input must fix the sizes of a parameter, but they are {got}"))
    return known


def activated(x: Tensor, act: str | None) -> Tensor:
    """`x` after the function of `paddle.nn.functional` that `act` names."""
    if act is None:
        return x
    if not isinstance(act, str):
        raise TypeError(blame(f"an activation must be a name or None, but got {act!r}"))
    function = getattr(F, act, None) or getattr(Tensor, act, None)
    if function is None:
        raise ValueError(blame(f"an activation must be a function's name, but got {act!r}"))
    result: Tensor = function(x)
    return result
