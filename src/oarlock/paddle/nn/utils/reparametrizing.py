"""Computing a layer's weight from other parameters, before each call."""

from dataclasses import dataclass
from typing import Any, TypeVar

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Assign, Normal
from oarlock.paddle.framework.parameter import ParamAttr, Parameter
from oarlock.paddle.nn.functional.distance import normalize
from oarlock.paddle.nn.layer.layers import Layer

__all__ = ["remove_weight_norm", "spectral_norm", "weight_norm"]

_Layer = TypeVar("_Layer", bound=Layer)
_EPSILON = 1e-12
_OUTPUTS_SECOND = {"Linear", "Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"}


@dataclass
class _Hook:
    name: str
    dim: int

    def weight(self, layer: Layer) -> Tensor:
        raise NotImplementedError

    def __call__(self, layer: Layer, inputs: Any) -> None:
        setattr(layer, self.name, self.weight(layer))

    @classmethod
    def serial_in(cls, layer: Layer, name: str) -> int | None:
        hooks = layer._forward_pre_hooks.items()
        return next((key for key, hook in hooks if type(hook) is cls and hook.name == name), None)

    @classmethod
    def original(cls, layer: Layer, name: str) -> Parameter:
        if cls.serial_in(layer, name) is not None:
            raise RuntimeError(blame(f"the parameter {name!r} is already normalised so"))
        weight = layer._parameters.get(name)
        if not isinstance(weight, Parameter):
            raise KeyError(blame(f"`name` must be one of the layer's parameters, not {name!r}"))
        return weight


def _add_copy(layer: Layer, name: str, values: Tensor) -> None:
    attr = ParamAttr(initializer=Assign(values))
    layer.add_parameter(
        name, layer.create_parameter(args.sizes_of(values), attr, values.spec.dtype)
    )


class _WeightNorm(_Hook):
    def norms(self, x: Tensor, keepdim: bool) -> Tensor:
        others = tuple([axis for axis in range(x.spec.rank) if axis != self.dim])
        return ops.p_norm(ops.widened(x), 2, others, keepdim)

    def weight(self, layer: Layer) -> Tensor:
        direction, length = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        norms = ops.maximum(self.norms(direction, True), _EPSILON)
        scaled = direction * (ops.reshape(length, norms.spec.shape) / norms)
        return ops.cast(scaled, direction.spec.dtype)


@public("paddle.nn.utils")
def weight_norm(layer: _Layer, name: str = "weight", dim: int | None = 0) -> _Layer:
    """Train a weight as a direction `name_v`, and a length `name_g` for each slice along `dim`.

    With a `dim` of None or -1, there is one length for the whole weight.
    """
    weight = _WeightNorm.original(layer, name)
    axis = -1 if dim in (None, -1) else args.axis(dim, weight.spec.rank, "dim", AssertionError)
    hook = _WeightNorm(name, axis)
    delattr(layer, name)
    _add_copy(layer, f"{name}_v", weight)
    # A length of 0 would keep its direction from ever getting a gradient.
    lengths = ops.sqrt(ops.square(hook.norms(detached(weight), False)) + _EPSILON)
    _add_copy(layer, f"{name}_g", ops.cast(lengths, weight.spec.dtype))
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


@public("paddle.nn.utils")
def remove_weight_norm(layer: _Layer, name: str = "weight") -> _Layer:
    """Make the weight one plain parameter again, with its present values."""
    serial = _WeightNorm.serial_in(layer, name)
    if serial is None:
        raise ValueError(blame(f"the layer has no `weight_norm` on {name!r}"))
    hook: Any = layer._forward_pre_hooks.pop(serial)
    weight = hook.weight(layer)
    for suffix in ("", "_g", "_v"):
        delattr(layer, name + suffix)
    _add_copy(layer, name, weight)
    return layer


@dataclass
class _SpectralNorm(_Hook):
    iterations: int
    epsilon: float

    def matrix(self, weight: Tensor) -> Tensor:
        others = [axis for axis in range(weight.spec.rank) if axis != self.dim]
        moved = ops.transpose(weight, (self.dim, *others))
        return ops.reshape(moved, (moved.spec.shape[0], product(moved.spec.shape[1:])))

    def weight(self, layer: Layer) -> Tensor:
        weight, left, right = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = self.matrix(weight)
        with using(mode().recording(False)):
            for _ in range(self.iterations if layer.training else 0):
                ops.write(right, normalize(ops.matmul(left, matrix), 2, 0, self.epsilon))
                ops.write(left, normalize(ops.matmul(matrix, right), 2, 0, self.epsilon))
        # Copies, since another call may move the vectors before this one's backward pass.
        return ops.divide(weight, ops.matmul(ops.copy(left), ops.matmul(matrix, ops.copy(right))))


@public("paddle.nn.utils")
def spectral_norm(
    layer: _Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Layer:
    """Divide a weight by its largest singular value, whose estimate each training call refines.

    The matrix has a row for each slice along `dim`, by default the axis of outputs.
    """
    weight = _SpectralNorm.original(layer, name)
    if dim is None:
        dim = int(any(kind.__name__ in _OUTPUTS_SECOND for kind in type(layer).__mro__))
    iterations = checks.at_least(n_power_iterations, "n_power_iterations", 1)
    hook = _SpectralNorm(name, args.axis(dim, weight.spec.rank, "dim"), iterations, eps)
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    setattr(layer, name, ops.copy(weight))
    for part, size in zip("uv", args.sizes_of(hook.matrix(weight)), strict=True):
        # Made as parameters, as in Paddle, so that later ones get the same names.
        draws = layer.create_parameter([size], Normal(), weight.spec.dtype)
        layer.register_buffer(f"{name}_{part}", normalize(detached(draws), 2, 0, eps))
    layer.register_forward_pre_hook(hook)
    return layer
