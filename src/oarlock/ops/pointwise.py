"""The bases of ops that work on each element alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from oarlock import loops
from oarlock.core.dtype import BY_NUMPY, INEXACT, DType, convert, float32
from oarlock.core.errors import blame
from oarlock.core.mode import Mode, Plan, mode, using
from oarlock.core.op import Call, Grads, Op
from oarlock.core.placement import current_device
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Number, Tensor, from_array, number, wrap
from oarlock.core.tracing import OpenSize
from oarlock.loops import Axes, Expr, Operand
from oarlock.ops.copies import size_of, transfer
from oarlock.ops.rules import broadcast_shapes, promote

__all__ = ["as_operand"]


class Pointwise(Op):
    """Broadcasts and promotes its operands. A subclass gives `formula` instead of `loop`."""

    floats_only: ClassVar[bool] = False
    """Whether bool and integer operands are computed as float32."""

    def formula(self, *args: Any, **kwargs: Any) -> Expr | None:
        """One element of the result, from one of each operand."""
        raise NotImplementedError

    def common_dtype(self, specs: Sequence[Spec]) -> DType:
        dtype = promote(specs)
        return float32 if self.floats_only and not dtype.is_inexact else dtype

    def operand_dtypes(self, specs: Sequence[Spec]) -> list[DType]:
        """What each operand is cast to before narrow floats are widened."""
        common = self.common_dtype(specs)
        return [common.widened if spec.is_number else common for spec in specs]

    def result_dtype(self, common: DType) -> DType:
        return common

    def results(self, *specs: Spec) -> tuple[Spec, ...]:
        common = self.common_dtype(specs)
        if common not in self.dtypes:
            self.refuse(common)
        leader = next((spec for spec in specs if not spec.is_number), specs[0])
        shape = broadcast_shapes(*[spec.shape for spec in specs])
        return (leader.dense(shape, self.result_dtype(common)),)

    def infer(self, x: Spec, y: Spec | None = None, z: Spec | None = None) -> Spec:
        return self.results(*filter(None, (x, y, z)))[0]

    def evaluate(self, specs: Sequence[Spec], arrays: Sequence[Array]) -> Any:
        pairs = zip(arrays, self.operand_dtypes(specs), strict=True)
        return self.reference(*[convert(convert(a, dtype), dtype.widened) for a, dtype in pairs])

    def span(self) -> tuple[int, ...]:
        return ()

    def loop(self, at: Axes, *operands: Operand) -> Expr | None:
        pairs = zip(operands, self.operand_dtypes([x.spec for x in operands]), strict=True)
        return self.formula(*[x[at].cast(dtype).widened() for x, dtype in pairs])


class Binary(Pointwise):
    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw.positive(3, 37))
        yield Sample(draw(2, 1, 5), -draw.positive(4, 1))
        yield Sample(draw(5), 2)
        yield Sample(1.5, draw.positive(5))


class Unary(Pointwise):
    """A function of one operand. Its `gradient(grad, x)` runs as one fused kernel."""

    dtypes = INEXACT
    floats_only = True

    def gradient(self, *args: Any, **kwargs: Any) -> Tensor:
        raise NotImplementedError

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        return (mode()[UnaryGrad, grad.spec, x.spec, self](grad, x),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37))


class Named(Unary):
    """A function whose class has the name that NumPy and C both know it by."""

    def reference(self, x: Array) -> Array:
        return np.asarray(getattr(np, type(self).__name__.lower())(x))

    def formula(self, x: Expr) -> Expr:
        return loops.call(type(self).__name__.lower(), x)


class UnaryFromResult(Unary):
    """A function whose `gradient(grad, out)` reads its result, so its operand can be freed."""

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        return (mode()[UnaryGrad, grad.spec, out.spec, self](grad, out),)


class UnaryGrad(Pointwise):
    """The gradient of `op`. Its formula is the rule's own ops, substituted into each other."""

    op: Unary

    dtypes = INEXACT

    def expand(self, grad: Tensor, saved: Tensor) -> Tensor:
        return self.op.gradient(grad, saved)

    def formula(self, *values: Expr) -> Expr:
        return inlined(self.expand, values)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        from oarlock.ops.activations import Silu

        yield Sample(draw(3, 37), draw(3, 37), op=Silu())


def inlined(function: Callable[..., Tensor], values: Sequence[Expr]) -> Expr:
    """What a function of tensors, which calls only pointwise ops, gives for one element."""
    with using(_INLINING):
        result: Expr = function(*[wrap(v, Spec((), v.dtype)) for v in values]).buffer
    return result


def _inline(inlining: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
    """Plan a pointwise call on tensors whose buffers are loop expressions."""
    assert isinstance(op, Pointwise), f"a fused gradient cannot call {op}"
    (result,), dtypes = op.results(*specs), op.operand_dtypes(specs)

    def plan(*operands: Tensor) -> Tensor:
        values = [
            loops.given(x.buffer, dtype) if x.spec.is_number else x.buffer.cast(dtype)
            for x, dtype in zip(operands, dtypes, strict=True)
        ]
        return wrap(op.formula(*values), result)

    return plan


_INLINING = Mode(records=False)
_INLINING.planner = _inline


def as_operand(value: object, beside: object = None) -> Tensor:
    """A tensor, a number or a NumPy array, as an operand. An array joins the tensor `beside`."""
    if type(value) in (float, int, bool, complex):
        return number(value)  # type: ignore[arg-type]
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.generic) and (value.dtype.kind in "biufc" or value.dtype in BY_NUMPY):
        return number(value.item())
    if isinstance(value, np.ndarray) and value.dtype in BY_NUMPY:
        device = beside.spec.device if isinstance(beside, Tensor) else current_device()
        return transfer(from_array(np.array(value, order="C")), device)
    if isinstance(value, int | float | complex):  # a subclass, such as an IntEnum
        return number(value * 1)
    if isinstance(value, OpenSize):
        return size_of(value.dim)
    got = type(value).__name__
    raise TypeError(blame(f"an operand must be a Tensor or a number, but got {got}"))


def unary_entry(kind: type[Op]) -> Callable[[Tensor], Tensor]:
    def entry(x: Tensor) -> Tensor:
        return mode()[kind, x.spec](x)

    return entry


def binary_entry(
    kind: type[Op], by_number: type[Op] | None = None
) -> Callable[[Tensor | Number, Tensor | Number], Tensor]:
    """`by_number` replaces `kind` when the second operand is a Python number."""
    by_number = by_number or kind

    def entry(x: Tensor | Number, y: Tensor | Number) -> Tensor:
        if not isinstance(x, Tensor):
            x = as_operand(x, y)
        if isinstance(y, Tensor):
            return mode()[kind, x.spec, y.spec](x, y)
        y = as_operand(y, x)
        return mode()[by_number if y.spec.is_number else kind, x.spec, y.spec](x, y)

    return entry


def bind_operators(**operators: Callable[..., Tensor]) -> None:
    """Give Tensor the operators that gradient rules are written in."""
    for name, function in operators.items():
        setattr(Tensor, f"__{name}__", function)
