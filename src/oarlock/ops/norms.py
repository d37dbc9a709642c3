"""Normalisation by a tensor's own statistics.

Means are float64, and are subtracted in two parts, so that a small spread around a large
mean keeps its digits. `weight` and `bias` span `parameter_axes`, or are numbers.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, product
from oarlock.core.dtype import FLOATS, DType, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, number
from oarlock.loops import Axes, Expr, Operand, Put, given
from oarlock.ops.reductions import precise
from oarlock.ops.rules import require_axes, require_shape

__all__ = ["normalize", "rms_normalize", "shrinkage"]

_ONE, _ZERO = number(1.0), number(0.0)


def _picked(values: Sequence[Any], axes: Sequence[int]) -> tuple[Any, ...]:
    return tuple([values[axis] for axis in axes])


def _others(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple([axis for axis in range(rank) if axis not in axes])


def _spread_shape(shape: Shape, axes: Sequence[int]) -> Any:
    """The shape in which a tensor over `axes` alone broadcasts against `shape`."""
    return tuple([size if axis in axes else 1 for axis, size in enumerate(shape)])


def _half_centered(value: Expr, mean: Expr) -> Expr:
    """(value - mean) / 2, since the whole difference can overflow."""
    half = mean * 0.5
    rounded = half.cast(value.dtype)
    return value * 0.5 - rounded - (half - rounded.cast(float64)).cast(value.dtype)


class _Parameterised(Op):
    parameter_axes: tuple[int, ...]
    epsilon: float

    dtypes = FLOATS

    def require_parameters(self, x: Spec, **parameters: Spec) -> None:
        require_axes(self.parameter_axes, x)
        for name, spec in parameters.items():
            if not spec.is_number:
                require_shape(spec, _picked(x.shape, self.parameter_axes), name)
            if not spec.dtype.is_float:
                raise ValueError(blame(f"`{name}` must hold floats, but got {spec.dtype.label}"))

    def parameter(self, at: Axes, operand: Operand, dtype: DType) -> Expr:
        return operand[_picked(at, self.parameter_axes)].cast(dtype)

    def spread_array(self, values: Array, x: Array) -> Array:
        return (
            values.reshape(_spread_shape(x.shape, self.parameter_axes)) if values.ndim else values
        )

    def spread(self, values: Tensor, x: Tensor) -> Tensor:
        if values.spec.is_number:
            return values
        return ops.reshape(values, _spread_shape(x.spec.shape, self.parameter_axes))

    def parameter_grads(self, grad: Tensor, unit: Tensor) -> tuple[Tensor, Tensor]:
        shared = _others(self.parameter_axes, grad.spec.rank)
        return ops.reduce_sum(grad * unit, shared), ops.reduce_sum(grad, shared)


class _OwnStatistics(_Parameterised):
    axes: tuple[int, ...]

    centers: ClassVar[bool] = True
    """Whether the mean is subtracted. If not, it counts as 0."""

    def count(self, shape: Shape) -> Dim:
        return product(_picked(shape, self.axes))

    def statistics_shape(self, shape: Shape) -> Shape:
        return _picked(shape, _others(self.axes, len(shape)))

    def average(self, value: Expr, at: Axes) -> Expr:
        along = _picked(at, self.axes)
        count = loops.size(product(axis.extent for axis in along), float64)
        return loops.reduce_sum(value.cast(float64), *along) / count


class Normalize(_OwnStatistics):
    """Mean 0 and variance 1 over `axes`, then scaled and shifted."""

    outputs: ClassVar[tuple[str, ...]] = ("out", "mean", "variance")

    def infer(self, x: Spec, weight: Spec, bias: Spec) -> tuple[Spec, ...]:
        require_axes(self.axes, x)
        self.require_parameters(x, weight=weight, bias=bias)
        statistic = x.dense(self.statistics_shape(x.shape), float64)
        return x.dense(), statistic, statistic

    def reference(self, x: Array, weight: Array, bias: Array) -> tuple[Array, ...]:
        count = max(self.count(x.shape), 1)
        values = precise(x) if self.centers else np.zeros(x.shape)
        mean = values.sum(self.axes, keepdims=True) / count
        lost = (values - mean).sum(self.axes, keepdims=True) / count
        mean = np.where(np.isfinite(lost), mean + lost, mean)
        variance = np.square(x - mean).sum(self.axes, keepdims=True) / count
        unit = (x - mean) / np.sqrt(variance + self.epsilon)
        out = unit * self.spread_array(weight, x) + self.spread_array(bias, x)
        return out, mean.squeeze(self.axes), variance.squeeze(self.axes)

    def mean(self, value: Expr, at: Axes) -> Expr:
        rough = self.average(value, at)
        if value.dtype is not float64:
            return rough
        # float64 has no wider type to sum in, so a second pass finds what the first one lost.
        lost = self.average(value - rough, at)
        return loops.where(abs(lost) < math.inf, rough + lost, rough)

    def loop(self, at: Axes, x: Operand, weight: Operand, bias: Operand) -> tuple[Any, ...]:
        value = x[at].widened()
        dtype = value.dtype
        mean = self.mean(value, at) if self.centers else loops.constant(0, float64)
        centered, unit = (_half_centered(value, mean), 2) if self.centers else (value, 1)
        wide = centered.cast(float64)  # a float32 square can overflow
        variance = self.average(wide * wide, at) * unit**2
        scale = (unit / loops.call("sqrt", variance + given(self.epsilon, float64))).cast(dtype)
        gain, shift = self.parameter(at, weight, dtype), self.parameter(at, bias, dtype)
        out = centered * scale * gain + shift
        place = _picked(at, _others(self.axes, x.rank))
        return out, Put(place, mean), Put(place, variance)

    def vjp(
        self, grad: Tensor, call: Call, x: Tensor, weight: Tensor, mean: Tensor, variance: Tensor
    ) -> Grads:
        if mode().records:  # higher derivatives go through the statistics too
            wide = ops.cast(x, float64)
            if self.centers:
                mean = ops.reduce_mean(wide, self.axes)
                wide = wide - ops.reduce_mean(wide, self.axes, True)
            variance = ops.reduce_mean(ops.square(wide), self.axes)
        operands = x, weight, grad, mean, variance
        attributes = self.parameter_axes, self.epsilon, self.axes
        kind = NormalizeGrad if self.centers else RmsNormalizeGrad
        plan: Any = mode()[kind, *[each.spec for each in operands], *attributes]
        return (*plan(*operands), None, None, None)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        rows = {"parameter_axes": (1,), "epsilon": 1e-5, "axes": (1,)}
        yield Sample(draw(3, 37), draw(37), draw(37), **rows)
        yield Sample(draw(2, 5) + 200, 1.0, 0.0, **rows)


class NormalizeGrad(_OwnStatistics):
    """The gradients of Normalize's `x`, `weight` and `bias`."""

    outputs = ("for_x", "for_weight", "for_bias")
    differentiable = 3

    def infer(
        self, x: Spec, weight: Spec, grad: Spec, mean: Spec, variance: Spec
    ) -> tuple[Spec, ...]:
        require_axes(self.axes, x)
        self.require_parameters(x, weight=weight)
        require_shape(grad, x.shape, "grad")
        require_shape(mean, self.statistics_shape(x.shape), "mean")
        require_shape(variance, mean.shape, "variance")
        parameter = x.dense(_picked(x.shape, self.parameter_axes), x.dtype.widened)
        return x.dense(), parameter, parameter

    def expand(self, x: Tensor, weight: Tensor, grad: Tensor, *saved: Tensor) -> tuple[Tensor, ...]:
        def average(values: Tensor) -> Tensor:
            return ops.reduce_mean(values, self.axes, True)

        dtype, shape = x.spec.dtype, _spread_shape(x.spec.shape, _others(self.axes, x.spec.rank))
        mean, variance = (ops.reshape(ops.cast(each, float64), shape) for each in saved)
        grad = ops.cast(grad, dtype.widened)
        scale = ops.rsqrt(variance + self.epsilon)
        unit = ops.cast((ops.cast(x, float64) - mean) * scale, dtype.widened)
        scale = ops.cast(scale, dtype.widened)
        weighted = grad * ops.cast(self.spread(weight, x), dtype.widened)
        level = average(weighted) if self.centers else 0
        for_x = scale * (weighted - level - unit * average(weighted * unit))
        return ops.cast(for_x, dtype), *self.parameter_grads(grad, unit)

    def loop(self, at: Axes, x: Operand, weight: Operand, grad: Operand, *saved: Operand) -> Any:
        dtype = x.dtype.widened
        mean, variance = (s[_picked(at, _others(self.axes, x.rank))].cast(float64) for s in saved)
        scale = (1 / loops.call("sqrt", variance + given(self.epsilon, float64))).cast(dtype)
        unit, upstream = _half_centered(x[at].widened(), mean) * (scale * 2), grad[at].widened()
        place, shared = _picked(at, self.parameter_axes), _others(self.parameter_axes, x.rank)
        sums = [loops.reduce_sum(v, *_picked(at, shared)) for v in (upstream * unit, upstream)]
        for_parameters = [Put(place, total) for total in sums]
        gain = self.parameter(at, weight, dtype)
        if (
            self.centers and shared == self.axes
        ):  # batch norm: the same two sums serve all three gradients
            along, level = (total / loops.size(self.count(x.shape), dtype) for total in sums)
            return scale * gain * (upstream - level - unit * along), *for_parameters
        weighted = upstream * gain
        along, level = (self.average(v, at).cast(dtype) for v in (weighted * unit, weighted))
        flat = weighted - level if self.centers else weighted
        return [(scale * (flat - unit * along), None, None), (None, *for_parameters)]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for axis, count in enumerate((20, 3)):
            operands = draw(3, 20), draw(20), draw(3, 20), draw(count), draw.positive(count)
            yield Sample(*operands, parameter_axes=(1,), epsilon=0.1, axes=(axis,))


class RmsNormalize(Normalize):
    """A root mean square of 1 over `axes`, then scaled and shifted."""

    centers = False

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(37), 0.0, parameter_axes=(1,), epsilon=1e-5, axes=(1,))


class RmsNormalizeGrad(NormalizeGrad):
    centers = False

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        operands = draw(3, 20), draw(20), draw(3, 20), draw(3), draw.positive(3)
        yield Sample(*operands, parameter_axes=(1,), epsilon=0.1, axes=(1,))


def _affine(weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    return _ONE if weight is None else weight, _ZERO if bias is None else bias


def shrinkage(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """1, or for a float64 group whose squares would overflow a factor that prevents it.

    The group stays so large that an `epsilon` counts for as little as before.
    """
    size = ops.reduce_sum(ops.absolute(detached(x)) * 2.0**-64, axes, True)
    return ops.where(size > 2.0**336, ops.maximum(2.0**336 / size, 2.0**-700), 1.0)


def _within_reach(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return x * shrinkage(x, axes) if x.spec.dtype is float64 else x


def normalize(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axes: tuple[int, ...],
    parameter_axes: tuple[int, ...],
    epsilon: float,
) -> Tensor:
    if x.spec.dtype is float32 and product(_picked(x.spec.shape, axes)) == 2:
        # Two values become -1 and 1 but for `epsilon`, so their gradient cancels almost entirely.
        wide = _normalized(ops.cast(x, float64), weight, bias, axes, parameter_axes, epsilon)
        return ops.cast(wide, float32)
    return _normalized(_within_reach(x, axes), weight, bias, axes, parameter_axes, epsilon)


def _normalized(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axes: tuple[int, ...],
    parameter_axes: tuple[int, ...],
    epsilon: float,
) -> Tensor:
    weight, bias = _affine(weight, bias)
    plan: Any = mode()[Normalize, x.spec, weight.spec, bias.spec, parameter_axes, epsilon, axes]
    out: Tensor = plan(x, weight, bias)[0]
    return out


def rms_normalize(
    x: Tensor, weight: Tensor | None, axes: tuple[int, ...], epsilon: float
) -> Tensor:
    x, (weight, bias) = _within_reach(x, axes), _affine(weight, None)
    plan: Any = mode()[RmsNormalize, x.spec, weight.spec, bias.spec, axes, epsilon, axes]
    out: Tensor = plan(x, weight, bias)[0]
    return out
