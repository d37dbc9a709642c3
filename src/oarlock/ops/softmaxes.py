"""Softmax, its logarithm, and the cross entropy built on it."""

from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Operand, Put
from oarlock.ops.gathers import IndexOutOfRange
from oarlock.ops.reductions import precise
from oarlock.ops.rules import replaced, require_axes, require_indices, require_shape

__all__ = ["cross_entropy", "log_softmax", "softmax"]


def _log_softmax(x: Array, axis: int) -> Array:
    shifted = precise(x) - x.max(axis, keepdims=True, initial=-np.inf)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))


def _peak_and_log_total(value: Expr, along: Axis) -> tuple[Expr, Expr]:
    """Two parts of log(sum(exp(value))), kept apart since the first can swamp the second."""
    peak = loops.reduce_max(value, along)
    return peak, loops.call("log", loops.reduce_sum(loops.call("exp", value - peak), along))


class _AlongAxis(Op):
    axis: int

    dtypes = FLOATS

    def infer(self, x: Spec, *others: Spec) -> Spec:
        require_axes([self.axis], x)
        for other in others:
            require_shape(other, x.shape, "grad")
        return x.dense()

    def span(self) -> tuple[int, ...]:
        return (self.axis,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axis=1)
        yield Sample(draw(2, 3, 20), axis=1)
        yield Sample(draw(5) + 100, axis=0)  # exp overflows unless the peak is taken out


class Softmax(_AlongAxis):
    def reference(self, x: Array) -> Array:
        return np.exp(_log_softmax(x, self.axis))

    def loop(self, at: Axes, x: Operand) -> Expr:
        value, along = x[at].widened(), at[self.axis]
        weight = loops.call("exp", value - loops.reduce_max(value, along))
        return weight * (1 / loops.reduce_sum(weight, along))

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        return (mode()[SoftmaxGrad, out.spec, grad.spec, self.axis](out, grad),)


class LogSoftmax(_AlongAxis):
    def reference(self, x: Array) -> Array:
        return _log_softmax(x, self.axis)

    def loop(self, at: Axes, x: Operand) -> Expr:
        value = x[at].widened()
        peak, log_total = _peak_and_log_total(value, at[self.axis])
        return value - peak - log_total

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        grad = ops.widened(grad)  # its sum can overflow float16, and a chance can vanish in it
        return (grad - ops.exp(ops.widened(out)) * ops.reduce_sum(grad, (self.axis,), True),)


class SoftmaxGrad(_AlongAxis):
    def expand(self, out: Tensor, grad: Tensor) -> Tensor:
        return out * (grad - ops.reduce_sum(out * grad, (self.axis,), True))

    def loop(self, at: Axes, out: Operand, grad: Operand) -> Expr:
        weight, upstream = out[at].widened(), grad[at].widened()
        return weight * (upstream - loops.reduce_sum(weight * upstream, at[self.axis]))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37) / 10, draw(3, 37), axis=1)


class _Labelled(Op):
    """`label` has the shape of `logits`, but size 1 on the axis of classes."""

    axis: int
    ignore_index: int

    dtypes = FLOATS

    def require_labels(self, logits: Spec, label: Spec) -> None:
        require_axes([self.axis], logits)
        require_indices(label, "label")
        require_shape(label, replaced(logits.shape, self.axis, 1), "label")

    def counts(self, label: Expr) -> Expr:
        return label.cast(int64).differs(loops.as_index(self.ignore_index))


class CrossEntropy(_Labelled):
    """Minus the log-probability of each label, and 0 for an ignored one."""

    def infer(self, logits: Spec, label: Spec) -> Spec:
        self.require_labels(logits, label)
        return logits.dense(label.shape)

    def reference(self, logits: Array, label: Array) -> Array:
        counted, classes = label != self.ignore_index, logits.shape[self.axis]
        wrong = label[counted & ((label < 0) | (label >= classes))]
        if wrong.size:
            wanted = f"lie in [0, {classes}) or equal ignore_index"
            raise IndexOutOfRange(blame(f"`label` must {wanted}, but got {wrong[0]}"))
        chosen: Array = label == np.indices(logits.shape, sparse=True)[self.axis]
        losses = np.where(chosen & counted, -_log_softmax(logits, self.axis), 0)
        return np.asarray(losses.sum(self.axis, keepdims=True))

    def loop(self, at: Axes, logits: Operand, label: Operand) -> Put:
        classes = Axis(logits.shape[self.axis])
        value = logits[replaced(at, self.axis, classes)].widened()
        peak, log_total = _peak_and_log_total(value, classes)
        counted = self.counts(label[at])
        target, valid = loops.checked(loops.where(counted, label[at], 0), classes.extent, False)
        chosen = logits.guarded(replaced(at, self.axis, target), valid).widened()
        return Put(at, loops.where(counted, log_total - (chosen - peak), 0))

    def vjp(self, grad: Tensor, call: Call, logits: Tensor, label: Tensor) -> Grads:
        return run(CrossEntropyGrad(self.axis, self.ignore_index), logits, label, grad), None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 37), draw.indices(4, 1, below=37), axis=1, ignore_index=-100)
        yield Sample(draw(2, 3, 20), draw.indices(2, 1, 20, below=4), axis=1, ignore_index=3)


class CrossEntropyGrad(_Labelled):
    def infer(self, logits: Spec, label: Spec, grad: Spec) -> Spec:
        self.require_labels(logits, label)
        require_shape(grad, label.shape, "grad")
        return logits.dense()

    def expand(self, logits: Tensor, label: Tensor, grad: Tensor) -> Tensor:
        counted = ops.not_equal(label, self.ignore_index)
        spread = ops.where(counted, softmax(logits, self.axis) * grad, 0)
        return ops.put_along(spread, ops.where(counted, label, -1), -grad, self.axis, lenient=True)

    def loop(self, at: Axes, logits: Operand, label: Operand, grad: Operand) -> Expr:
        probability = Softmax(self.axis).loop(at, logits)
        chosen = label[at].cast(int64).equals(at[self.axis]).cast(probability.dtype)
        return loops.where(self.counts(label[at]), (probability - chosen) * grad[at].widened(), 0)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        label = draw.indices(4, 1, below=3)
        yield Sample(draw(4, 20), label, draw(4, 1), axis=1, ignore_index=2)


def softmax(x: Tensor, axis: int) -> Tensor:
    return mode()[Softmax, x.spec, axis](x)


def log_softmax(x: Tensor, axis: int) -> Tensor:
    return mode()[LogSoftmax, x.spec, axis](x)


def cross_entropy(logits: Tensor, label: Tensor, axis: int, ignore_index: int) -> Tensor:
    return mode()[CrossEntropy, logits.spec, label.spec, axis, ignore_index](logits, label)
