"""Gradients of pointwise ops in one pass each, with the sum that undoes a broadcast."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Shape
from oarlock.core.dtype import INEXACT, DType
from oarlock.core.mode import run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.loops import Axes, Expr, Operand, Put
from oarlock.ops.pointwise import Pointwise, inlined
from oarlock.ops.reductions import Sum, stretched_axes


class WithPartials(Pointwise):
    """An op whose `vjp` calls `partials`, and that gives `partial` in pointwise ops."""

    compares: ClassVar[bool] = False
    """Whether its gradient compares operands, for which a number must be rounded like them."""

    def partial(self, position: int, *args: Any, **kwargs: Any) -> Tensor:
        """One operand's gradient, in the result's shape, from `grad` and the saved values."""
        raise NotImplementedError

    def partials(self, grad: Tensor, call: Call, *saved: Tensor) -> Grads:
        return [
            self._gradient(position, spec.shape, grad, *saved) if needed else None
            for position, (spec, needed) in enumerate(zip(call.specs, call.needs, strict=True))
        ]

    def _gradient(self, position: int, shape: Shape, grad: Tensor, *saved: Tensor) -> Tensor:
        if tracer() is not None:  # a graph fuses by itself
            return self.partial(position, grad, *saved)
        return summed_to(shape, Partial(self, position), grad, *saved)


class Partial(Pointwise):
    """`op.partial`, with its ops substituted into each other."""

    op: WithPartials
    position: int

    dtypes = INEXACT

    def common_dtype(self, specs: Sequence[Spec]) -> DType:
        return specs[0].dtype

    def operand_dtypes(self, specs: Sequence[Spec]) -> list[DType]:
        return [specs[0].dtype] * len(specs) if self.op.compares else super().operand_dtypes(specs)

    def expand(self, grad: Tensor, *saved: Tensor) -> Tensor:
        dtype = grad.spec.dtype
        alike = [x if x.spec.is_number else ops.cast(x, dtype) for x in saved]
        part = self.op.partial(self.position, grad, *alike)
        return ops.broadcast_to(part, grad.spec.shape)

    def formula(self, *values: Expr) -> Expr:
        return inlined(self.expand, values)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        from oarlock.ops.arithmetic import Divide

        yield Sample(draw(3, 37), draw(37), draw.positive(3, 1), op=Divide(), position=1)


class SumOf(Op):
    """The sum over `axes`, which are kept, of a pointwise op's result."""

    term: Pointwise
    axes: tuple[int, ...]

    dtypes = INEXACT

    def infer(self, *specs: Spec) -> Spec:
        return Sum(self.axes, True).infer(*self.term.results(*specs))

    def expand(self, *operands: Tensor) -> Tensor:
        return ops.reduce_sum(run(self.term, *operands), self.axes, True)

    def loop(self, at: Axes, *operands: Operand) -> Put | None:
        every = loops.axes(self.term.results(*[x.spec for x in operands])[0].shape)
        value, total = self.term.loop(every, *operands), Sum(self.axes, True)
        if value is None:
            return None
        along = tuple([every[axis] for axis in self.axes])
        return Put(total.reduced(every, 0, True), total.fold(value, along))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        from oarlock.ops.arithmetic import Multiply

        yield Sample(draw(3, 37), draw(37), term=Multiply(), axes=(0,))
        yield Sample(draw(2, 3, 19), np.ones((3, 1)), term=Multiply(), axes=(0, 2))


def summed_to(shape: Shape, term: Pointwise, grad: Tensor, *others: Tensor) -> Tensor:
    """`term(grad, *others)`, which has the shape of `grad`, as the gradient of one of `shape`."""
    if shape == grad.spec.shape or tracer() is not None:
        result: Tensor = run(term, grad, *others)
        return result
    total: Tensor = run(SumOf(term, stretched_axes(shape, grad.spec.shape)), grad, *others)
    return total if total.spec.shape == shape else ops.reshape(total, shape)
