"""First values for parameters, drawn on the host from `paddle.seed`'s generator."""

import contextlib
import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import placed_now
from oarlock.core.dtype import DType, convert, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.placement import on_device
from oarlock.core.tensor import Array, Tensor, from_array
from oarlock.core.tracing import UntraceableError
from oarlock.paddle import _args as args
from oarlock.paddle._execution import building
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor.generators import generator, on_each_run

__all__ = [
    "Assign", "Constant", "Initializer", "KaimingNormal", "KaimingUniform", "Normal",
    "TruncatedNormal", "Uniform", "XavierNormal", "XavierUniform", "calculate_gain",
]  # fmt: skip

_PACKAGE = "paddle.nn.initializer"
_Sizes = tuple[int, ...]

_CONVOLUTIONS = [
    spelling.format(rank)
    for spelling in ("conv{}d", "conv{}d_transpose", "conv_transpose{}d")
    for rank in (1, 2, 3)
]
_GAINS: dict[str, float] = dict.fromkeys(["linear", "sigmoid", *_CONVOLUTIONS], 1) | {
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 0.75,
}


@public(_PACKAGE)
def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that suits an activation. `param` is leaky_relu's slope."""
    if checks.one_of(nonlinearity, "nonlinearity", [*_GAINS, "leaky_relu"]) in _GAINS:
        return _GAINS[nonlinearity]
    slope = 0.01 if param is None else checks.real(param, "param")
    return math.sqrt(2 / (1 + slope**2))


@public(_PACKAGE)
class Initializer:
    """The base of initializers. Calling one on a tensor replaces the tensor's values."""

    def __call__(self, param: Tensor, block: Any = None) -> None:
        if args.tensor(param, "param").persistable and (program := building()) is not None:
            program.initialise(param, self)
            return
        with using(mode().recording(False)), on_device(param.spec.device):
            self.forward(param, block)

    def forward(self, var: Tensor, block: Any = None) -> None:
        if block is not None:
            raise checks.unsupported("`block`, which belongs to static graphs,")
        values = None
        if not var.spec.is_symbolic:
            with contextlib.suppress(UntraceableError):  # it draws, while a graph is being built
                drawn = self._tensor(args.sizes_of(var), var.spec.dtype)
                values = placed_now(drawn, var.spec.device)
        if values is None:
            values = on_each_run(type(self).__name__, self._tensor, var.spec.dense())
        ops.rebind(var, values)

    def _tensor(self, shape: _Sizes, dtype: DType) -> Tensor:
        return from_array(convert(self._values(shape, dtype), dtype))

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        raise NotImplementedError(blame(f"{type(self).__name__} must define `forward`"))


def _drawn_as(dtype: DType) -> Any:
    if not dtype.is_inexact:
        raise TypeError(blame(f"random values need a float dtype, but got {dtype.label}"))
    return (float64 if dtype.real is float64 else float32).numpy


def _normal(shape: _Sizes, dtype: DType, mean: float, std: float) -> Array:
    return np.asarray(generator().standard_normal(shape, _drawn_as(dtype)) * std + mean)


def _uniform(shape: _Sizes, dtype: DType, low: float, high: float) -> Array:
    return np.asarray(generator().random(shape, _drawn_as(dtype)) * (high - low) + low)


@public(_PACKAGE)
class Constant(Initializer):
    """The same value everywhere."""

    def __init__(self, value: float = 0.0) -> None:
        if value is None:
            raise ValueError(blame("`value` must be a number, but got None"))
        self._value = value if type(value) is int else checks.real(value, "value")

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        return np.full(shape, convert(self._value, dtype))


@public(_PACKAGE)
class Assign(Initializer):
    """The given values. The parameter takes their shape and keeps its dtype."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        if not isinstance(value, Tensor | np.ndarray | list | tuple):
            got = type(value).__name__
            raise AssertionError(blame(f"`value` must be an array, list or Tensor, but got {got}"))
        self._value = np.array(args.values_of(value) if isinstance(value, Tensor) else value)

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        return self._value.copy()


@public(_PACKAGE)
class Normal(Initializer):
    """Draws from a normal distribution."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = checks.real(mean, "mean"), checks.real(std, "std")

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        return _normal(shape, dtype, self._mean, self._std)


@public(_PACKAGE)
class TruncatedNormal(Normal):
    """Draws from the part of a normal distribution between the values `a` and `b`."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        super().__init__(mean, std)
        self._low, self._high = checks.real(a, "a"), checks.real(b, "b")
        if not self._low <= self._high:
            raise ValueError(blame(f"`a` must not exceed `b`, but got {a} and {b}"))

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        from statistics import NormalDist

        values = super()._values(shape, dtype)
        outside = (values < self._low) | (values > self._high)
        if self._std:
            # Drawing again could take for ever in a tail; inverting the distribution cannot.
            curve = NormalDist(self._mean, abs(self._std))
            levels = generator().uniform(curve.cdf(self._low), curve.cdf(self._high), outside.sum())
            values[outside] = list(map(curve.inv_cdf, levels.clip(1e-300, 1 - 1e-16).tolist()))
        return np.asarray(values.clip(self._low, self._high))


@public(_PACKAGE)
class Uniform(Initializer):
    """Draws evenly from [low, high)."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = checks.real(low, "low"), checks.real(high, "high")
        if not self._low <= self._high:
            raise AssertionError(blame(f"`low` must not exceed `high`, but got {low} and {high}"))

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        return _uniform(shape, dtype, self._low, self._high)


def fans_of(shape: _Sizes) -> tuple[int, int]:
    """How many inputs reach an output of such a weight, and how many outputs an input reaches."""
    if len(shape) > 2:  # filters are [out, in, *window], where matrices are [in, out]
        return shape[1] * math.prod(shape[2:]), shape[0] * math.prod(shape[2:])
    return (shape[0], shape[-1]) if shape else (1, 1)


class _ScaledByFans(Initializer):
    """Draws around 0, with a spread that follows from how many values meet in a sum."""

    _is_uniform = False

    def _std(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def _values(self, shape: _Sizes, dtype: DType) -> Array:
        std = self._std(*[max(fan, 1) for fan in fans_of(shape)])
        if self._is_uniform:
            return _uniform(shape, dtype, -math.sqrt(3) * std, math.sqrt(3) * std)
        return _normal(shape, dtype, 0.0, std)


def _fan(value: float | None, name: str) -> float | None:
    if value is not None and not checks.real(value, name) > 0:
        raise ValueError(blame(f"`{name}` must be positive, but got {value}"))
    return value


class _Xavier(_ScaledByFans):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out = _fan(fan_in, "fan_in"), _fan(fan_out, "fan_out")
        self._gain = checks.real(gain, "gain")

    def _std(self, fan_in: int, fan_out: int) -> float:
        return self._gain * math.sqrt(2 / ((self._fan_in or fan_in) + (self._fan_out or fan_out)))


class _Kaiming(_ScaledByFans):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        self._mode = checks.one_of(mode, "mode", ("fan_in", "fan_out"))
        if mode == "fan_out" and fan_in is not None:
            raise ValueError(blame(f"`fan_in` must be None in mode fan_out, but got {fan_in}"))
        self._fan_in = _fan(fan_in, "fan_in")
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def _std(self, fan_in: int, fan_out: int) -> float:
        fan = self._fan_in or (fan_in if self._mode == "fan_in" else fan_out)
        return self._gain / math.sqrt(fan)


@public(_PACKAGE)
class XavierNormal(_Xavier):
    """Normal draws with variance gain**2 * 2 / (fan_in + fan_out)."""


@public(_PACKAGE)
class XavierUniform(_Xavier):
    """Uniform draws with variance gain**2 * 2 / (fan_in + fan_out)."""

    _is_uniform = True


@public(_PACKAGE)
class KaimingNormal(_Kaiming):
    """Normal draws with variance gain**2 / fan, where the gain suits `nonlinearity`."""


@public(_PACKAGE)
class KaimingUniform(_Kaiming):
    """Uniform draws with variance gain**2 / fan, where the gain suits `nonlinearity`."""

    _is_uniform = True
