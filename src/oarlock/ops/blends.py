"""Weighted sums of elements at computed places: what interpolation and sampling come down to.

`x` is [batch, outer, source, inner], and `places` and `weights` are [batch, taps, goal]:

    out[b, o, g, i] = sum over t of weights[b, t, g] * x[b, o, places[b, t, g], i]

A place outside the source adds nothing. Each of the three ops is bilinear, and its gradients are
the other two.
"""

from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape
from oarlock.core.dtype import FLOATS, float32, float64, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Operand, Put
from oarlock.ops.reductions import precise
from oarlock.ops.rules import replaced, require_indices, require_shape

__all__ = ["blend"]


def _blended_shape(x: Spec, places: Spec) -> Shape:
    require_indices(places, "places")
    if (x.rank, places.rank) != (4, 3):
        raise ValueError(blame(f"`x` and `places` must have 4 and 3 axes, but got {x}, {places}"))
    require_shape(places, replaced(places.shape, 0, x.shape[0]), "places")
    return replaced(x.shape, 2, places.shape[2])


def _usable(places: Array, extent: Dim) -> tuple[Array, Array, Array, Array]:
    """The batch, tap, goal and source of each place that lies inside."""
    batch, tap, goal = np.nonzero((places >= 0) & (places < extent))
    return batch, tap, goal, places[batch, tap, goal]


def _located(place: Expr, extent: Dim) -> tuple[Expr, Expr]:
    source = place.cast(int64)
    return source, loops.within(source, extent)


class Blend(Op):
    dtypes = FLOATS

    def infer(self, x: Spec, places: Spec, weights: Spec) -> Spec:
        require_shape(weights, places.shape, "weights")
        return x.dense(_blended_shape(x, places))

    def reference(self, x: Array, places: Array, weights: Array) -> Array:
        batch, tap, goal, source = _usable(places, x.shape[2])
        result = np.zeros(replaced(x.shape, 2, places.shape[2]))
        terms = precise(x)[batch, :, source] * weights[batch, tap, goal, None, None]
        np.add.at(np.moveaxis(result, 2, 1), (batch, goal), terms)
        return result

    def loop(self, at: Axes, x: Operand, places: Operand, weights: Operand) -> Expr:
        tap = Axis(places.shape[1], short=True)
        entry = at[0], tap, at[2]
        source, inside = _located(places[entry], x.shape[2])
        value = x.guarded(replaced(at, 2, source), inside).widened()
        return loops.reduce_sum(value * weights.guarded(entry, inside).cast(value.dtype), tap)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, places: Tensor, weights: Tensor) -> Grads:
        return (
            _input_grad(grad, places, weights, x.spec.shape[2]) if call.needs[0] else None,
            None,
            _weights_grad(x, places, grad) if call.needs[2] else None,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 5, 1), draw.indices(2, 4, 19, low=-1, below=6), draw(2, 4, 19))
        yield Sample(draw(1, 2, 3, 19), draw.indices(1, 2, 4, low=-1, below=4), draw(1, 2, 4))


class BlendInputGrad(Op):
    extent: Dim

    dtypes = (float32, float64)

    def infer(self, upstream: Spec, places: Spec, weights: Spec) -> Spec:
        require_shape(upstream, _blended_shape(upstream, places), "grad")
        require_shape(weights, places.shape, "weights")
        return upstream.dense(replaced(upstream.shape, 2, self.extent))

    def reference(self, upstream: Array, places: Array, weights: Array) -> Array:
        batch, tap, goal, source = _usable(places, self.extent)
        result = np.zeros(replaced(upstream.shape, 2, self.extent))
        terms = precise(upstream)[batch, :, goal] * weights[batch, tap, goal, None, None]
        np.add.at(np.moveaxis(result, 2, 1), (batch, source), terms)
        return result

    def loop(
        self, at: Axes, upstream: Operand, places: Operand, weights: Operand
    ) -> list[Expr | Put]:
        batch, outer, goal, inner = every = loops.axes(upstream.shape)
        tap = Axis(places.shape[1], short=True)
        source, inside = _located(places[batch, tap, goal], self.extent)
        term = upstream[every] * weights[batch, tap, goal].cast(upstream.dtype)
        over = batch, outer, tap, goal, inner
        spread = Put((batch, outer, source, inner), term, "add", inside, over)
        return [loops.constant(0, upstream.dtype), spread]

    def vjp(
        self, grad: Tensor, call: Call, upstream: Tensor, places: Tensor, weights: Tensor
    ) -> Grads:
        return (
            blend(grad, places, weights) if call.needs[0] else None,
            None,
            _weights_grad(grad, places, upstream) if call.needs[2] else None,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        places = draw.indices(2, 4, 6, low=-1, below=6)
        yield Sample(draw(2, 3, 6, 19), places, draw(2, 4, 6), extent=5)


class BlendWeightsGrad(Op):
    dtypes = (float32, float64)

    def infer(self, x: Spec, places: Spec, upstream: Spec) -> Spec:
        require_shape(upstream, _blended_shape(x, places), "grad")
        return x.dense(places.shape)

    def reference(self, x: Array, places: Array, upstream: Array) -> Array:
        batch, tap, goal, source = _usable(places, x.shape[2])
        terms = precise(x)[batch, :, source] * upstream[batch, :, goal]
        result = np.zeros(places.shape)
        result[batch, tap, goal] = terms.sum((1, 2))
        return result

    def loop(self, at: Axes, x: Operand, places: Operand, upstream: Operand) -> Expr:
        batch, _, goal = at
        outer, inner = Axis(x.shape[1]), Axis(x.shape[3])
        source, inside = _located(places[at], x.shape[2])
        value = x.guarded((batch, outer, source, inner), inside)
        term = value * upstream[batch, outer, goal, inner].cast(x.dtype)
        return loops.where(inside, loops.reduce_sum(term, outer, inner), 0)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, places: Tensor, upstream: Tensor) -> Grads:
        return (
            _input_grad(upstream, places, grad, x.spec.shape[2]) if call.needs[0] else None,
            None,
            blend(x, places, grad) if call.needs[2] else None,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 5, 1), draw.indices(2, 4, 19, low=-1, below=6), draw(2, 3, 19, 1))


def blend(x: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    return mode()[Blend, x.spec, places.spec, weights.spec](x, places, weights)


def _input_grad(upstream: Tensor, places: Tensor, weights: Tensor, extent: Dim) -> Tensor:
    upstream = ops.cast(upstream, upstream.spec.dtype.widened)  # sums are kept in float32
    plan = mode()[BlendInputGrad, upstream.spec, places.spec, weights.spec, extent]
    return plan(upstream, places, weights)


def _weights_grad(x: Tensor, places: Tensor, upstream: Tensor) -> Tensor:
    x = ops.cast(x, x.spec.dtype.widened)
    return mode()[BlendWeightsGrad, x.spec, places.spec, upstream.spec](x, places, upstream)
