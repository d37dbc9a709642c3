"""Batch normalisation: `Normalize` with running statistics, and the use of those."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import float64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, number
from oarlock.loops import Axes, Expr, Operand, Put, given
from oarlock.ops.norms import Normalize, _affine, _Parameterised
from oarlock.ops.reductions import precise

__all__ = ["batch_norm", "batch_norm_inference"]


class BatchNorm(Normalize):
    """Normalize, which also moves running statistics towards those of a batch that is not empty."""

    updates = {3: 3, 4: 4}
    constants = (3, 4)
    outputs = (*Normalize.outputs, "running_mean", "running_variance")

    def infer(  # type: ignore[override]
        self, x: Spec, weight: Spec, bias: Spec, old_mean: Spec, old_variance: Spec, momentum: Spec
    ) -> tuple[Spec, ...]:
        self.require_parameters(x, running_mean=old_mean, running_var=old_variance)
        return *super().infer(x, weight, bias), old_mean, old_variance

    def reference(self, x: Array, *others: Array) -> tuple[Array, ...]:
        weight, bias, *running, momentum = others
        out, *fresh = super().reference(x, weight, bias)
        if x.size:
            running = [
                momentum * a + (1 - momentum) * b for a, b in zip(running, fresh, strict=True)
            ]
        return out, *fresh, *running

    def loop(self, at: Axes, x: Operand, *others: Operand) -> tuple[Any, ...]:
        weight, bias, *running, momentum = others
        out, *fresh = super().loop(at, x, weight, bias)
        kept = momentum[()]
        moved = [
            Put(new.at, kept * old[new.at].cast(float64) + (1 - kept) * new.value)
            for old, new in zip(running, fresh, strict=True)
        ]
        return out, *fresh, *moved

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for shape, axes in [((2, 3, 4, 5), (0, 2, 3)), ((4, 19), (0,))]:
            weight, bias, mean, variance = (draw.positive(shape[1]) for _ in range(4))
            operands = draw(*shape), weight, bias, mean, variance, 0.75
            yield Sample(*operands, parameter_axes=(1,), epsilon=1e-5, axes=axes)


class BatchNormInference(_Parameterised):
    """Normalisation by statistics that are given."""

    constants = (3, 4)

    def infer(self, x: Spec, weight: Spec, bias: Spec, mean: Spec, variance: Spec) -> Spec:
        self.require_parameters(
            x, weight=weight, bias=bias, running_mean=mean, running_var=variance
        )
        return x.dense()

    def reference(self, x: Array, *parameters: Array) -> Array:
        weight, bias, mean, variance = (self.spread_array(each, x) for each in parameters)
        return np.asarray((precise(x) - mean) / np.sqrt(variance + self.epsilon) * weight + bias)

    def loop(self, at: Axes, x: Operand, *parameters: Operand) -> Expr:
        dtype = x.dtype.widened
        weight, bias, mean, variance = (self.parameter(at, each, dtype) for each in parameters)
        scale = weight / loops.call("sqrt", variance + given(self.epsilon, dtype))
        return (x[at].widened() - mean) * scale + bias

    def vjp(
        self, grad: Tensor, call: Call, x: Tensor, weight: Tensor, mean: Tensor, variance: Tensor
    ) -> Grads:
        mean, variance = self.spread(detached(mean), x), self.spread(detached(variance), x)
        scale = ops.rsqrt(variance + self.epsilon)
        for_x = grad * (scale * self.spread(weight, x)) if call.needs[0] else None
        if not any(call.needs[1:]):
            return (for_x,)
        return for_x, *self.parameter_grads(grad, (x - mean) * scale)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        operands = draw(2, 3, 19), draw(3), draw(3), draw(3), draw.positive(3)
        yield Sample(*operands, parameter_axes=(1,), epsilon=1e-5)


def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    channel_axis: int,
    momentum: float,
    epsilon: float,
) -> Tensor:
    """Normalise by the batch's statistics, and update `mean` and `variance` in place."""
    weight, bias = _affine(weight, bias)
    kept = number(momentum)
    specs = x.spec, weight.spec, bias.spec, mean.spec, variance.spec, kept.spec
    axes = (*range(channel_axis), *range(channel_axis + 1, x.spec.rank))
    plan: Any = mode()[BatchNorm, *specs, (channel_axis,), epsilon, axes]
    out: Tensor = plan(x, weight, bias, mean, variance, kept)[0]
    return out


def batch_norm_inference(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    channel_axis: int,
    epsilon: float,
) -> Tensor:
    weight, bias = _affine(weight, bias)
    specs = x.spec, weight.spec, bias.spec, mean.spec, variance.spec
    plan = mode()[BatchNormInference, *specs, (channel_axis,), epsilon]
    return plan(x, weight, bias, mean, variance)
