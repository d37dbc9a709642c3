"""Arithmetic between two operands."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Shape
from oarlock.core.dtype import FLOATS, INEXACT, INTEGERS, NUMBERS, Kind
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Number, Tensor
from oarlock.loops import Expr
from oarlock.ops.partials import WithPartials, summed_to
from oarlock.ops.pointwise import Binary, Pointwise, Unary, as_operand, binary_entry, bind_operators

__all__ = [
    "add", "affine", "divide", "floor_divide", "lerp", "multiply", "power", "remainder", "subtract",
]  # fmt: skip


class Add(Binary):
    reference = staticmethod(np.add)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x + y

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return grad, grad


class Subtract(Binary):
    dtypes = NUMBERS
    reference = staticmethod(np.subtract)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x - y

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return grad, -ops.sum_to(grad, call.specs[1].shape) if call.needs[1] else None


class Multiply(Binary):
    reference = staticmethod(np.multiply)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x * y

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        return [
            _summed_product(spec.shape, grad, other) if needed else None
            for spec, needed, other in zip(call.specs, call.needs, (y, x), strict=True)
        ]


def _summed_product(shape: Shape, grad: Tensor, factor: Tensor) -> Tensor:
    is_whole = shape == grad.spec.shape
    return grad * factor if is_whole else summed_to(shape, Multiply(), grad, factor)


class Divide(WithPartials, Binary):
    dtypes = INEXACT
    floats_only = True
    reference = staticmethod(np.divide)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x / y

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        return self.partials(grad, call, x, y)

    def partial(self, position: int, grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return -(grad / y) * (x / y) if position else grad / y


class _ByNumber(Pointwise):
    """A linear op of a tensor and a number, whose gradient does not need the tensor."""

    def vjp(self, grad: Tensor, call: Call, y: Tensor) -> Grads:
        return mode()[type(self), grad.spec, y.spec](grad, y), None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), 2.5)


class MultiplyByNumber(_ByNumber, Multiply):  # type: ignore[misc]
    pass


class DivideByNumber(_ByNumber, Divide):  # type: ignore[misc]
    pass


class _FlooredDivision(Binary):
    """Division that rounds towards minus infinity, as Python's does."""

    dtypes = (*INTEGERS, *FLOATS)

    def require_divisor(self, y: Array) -> None:
        if y.dtype.kind in "iu" and not y.all():
            raise ZeroDivisionError(blame("an integer divisor `y` must not contain 0"))

    def truncated(self, x: Expr, y: Expr) -> tuple[Expr, Expr]:
        """C's remainder, and whether it lies on the wrong side of zero."""
        if y.dtype.kind is Kind.INTEGER:
            y = loops.where(loops.require(y.differs(0)), y, 1)
        rest = x % y
        return rest, rest.differs(0) & ((rest < 0) ^ (y < 0))


class FloorDivide(_FlooredDivision):
    differentiable = 0

    def reference(self, x: Array, y: Array) -> Array:
        self.require_divisor(y)
        return np.floor_divide(x, y)

    def formula(self, x: Expr, y: Expr) -> Expr:
        rest, overshoots = self.truncated(x, y)
        if not x.dtype.is_float:
            return x // y - overshoots.cast(x.dtype)
        quotient = loops.call("rint", (x - rest) / y) - overshoots.cast(x.dtype)
        return loops.where(y.equals(0), x / y, loops.call("copysign", quotient, x / y))


class Remainder(_FlooredDivision):
    """A complex quotient is not floored but rounded, with halves away from zero, as in Paddle."""

    dtypes = NUMBERS

    def reference(self, x: Array, y: Array) -> Array:
        self.require_divisor(y)
        if x.dtype.kind != "c":
            return np.remainder(x, y)
        quotient = x / y
        real, imag = (np.trunc(2 * v) - np.trunc(v) for v in (quotient.real, quotient.imag))
        return np.asarray(x - y * (real + 1j * imag))

    def formula(self, x: Expr, y: Expr) -> Expr:
        rest, overshoots = self.truncated(x, y)
        rest = loops.where(overshoots, rest + y, rest)
        return loops.call("copysign", rest, y) if x.dtype.is_float else rest

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        if not call.needs[1]:
            return grad, None
        is_complex = grad.spec.dtype.is_complex
        quotient = ops.rint((x - remainder(x, y)) / y) if is_complex else floor_divide(x, y)
        return grad, -grad * quotient


class Power(Binary):
    dtypes = NUMBERS

    def reference(self, x: Array, y: Array) -> Array:
        if x.dtype.kind != "i":
            return np.power(x, y)
        # A negative power is a fraction, which truncates to 0 unless the base is 1 or -1.
        return np.where((y < 0) & (abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))

    def formula(self, x: Expr, y: Expr) -> Expr | None:
        return loops.call("pow", x, y) if x.dtype.is_float else None

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        x, y = (ops.cast(each, grad.spec.dtype.widened) for each in (x, y))
        for_x = for_y = None
        # Replacing the operands, not the results, keeps 0 * inf out of higher derivatives too.
        if call.needs[0]:
            flat = ops.logical_and(ops.equal(x, 0), ops.equal(y, 0))
            for_x = grad * y * _power(ops.where(flat, 1, x), y - 1)
        if call.needs[1]:
            x = ops.copy(x) if x.spec.is_number else x  # a choice between numbers is float32
            flat = ops.logical_and(ops.equal(x, 0), y >= 0)
            for_y = grad * _power(x, y) * ops.log(ops.where(flat, 1, x))
        return for_x, for_y

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(3, 37), draw(37))
        yield Sample(draw(5), 4)
        yield Sample(2.0, draw(5))


class Cube(Unary):
    dtypes = FLOATS

    def reference(self, x: Array) -> Array:
        return np.asarray(x * x * x)

    def formula(self, x: Expr) -> Expr:
        return x * x * x

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return 3 * grad * x * x


class Affine(Pointwise):
    """`x * y + z`, where only `x` has a gradient."""

    dtypes = NUMBERS
    constants = (1, 2)

    def reference(self, x: Array, y: Array, z: Array) -> Array:
        return np.asarray(x * y + z)

    def formula(self, x: Expr, y: Expr, z: Expr) -> Expr:
        return x * y + z

    def vjp(self, grad: Tensor, call: Call, y: Tensor) -> Grads:
        return grad * y, None, None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(), draw())


class Lerp(Pointwise):
    """The point at `z` of the way from `x` to `y`. Both ends are exact."""

    dtypes = INEXACT
    floats_only = True

    def reference(self, x: Array, y: Array, z: Array) -> Array:
        return np.asarray(self._between(np.where, x, y, z))

    def formula(self, x: Expr, y: Expr, z: Expr) -> Expr:
        point: Expr = self._between(loops.where, x, y, z)
        return point

    @staticmethod
    def _between(where: Callable[..., Any], x: Any, y: Any, z: Any) -> Any:
        gap = y - x  # it can overflow where the result does not
        from_nearer_end = where(abs(z) < 0.5, x + z * gap, y - (1 - z) * gap)
        return where(abs(gap) < np.inf, from_nearer_end, x * (1 - z) + y * z)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor, z: Tensor) -> Grads:
        grad = ops.widened(grad)  # the gradient of `x` is a difference
        for_y = grad * z
        return grad - for_y, for_y, grad * (y - x) if call.needs[2] else None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(37), draw(3, 1, low=0, high=1))
        yield Sample(draw(5), draw(5), 0.25)


add = binary_entry(Add)
subtract = binary_entry(Subtract)
multiply = binary_entry(Multiply, MultiplyByNumber)
divide = binary_entry(Divide, DivideByNumber)
floor_divide = binary_entry(FloorDivide)
remainder = binary_entry(Remainder)
_power = binary_entry(Power)


def power(x: Tensor | Number, y: Tensor | Number) -> Tensor:
    if isinstance(x, Tensor) and x.spec.dtype.is_float and type(y) in (int, float):
        # The common exponents have forms that are several times cheaper.
        if y == 2:
            return ops.square(x)
        if y == 3:
            return mode()[Cube, x.spec](x)
        if y == 0.5:
            return ops.sqrt(x)
    elif isinstance(x, Tensor) and x.spec.dtype in INTEGERS and type(y) is int and y == 2:
        return multiply(x, x)
    return _power(x, y)


def affine(x: Tensor, factor: Tensor | Number, offset: Tensor | Number) -> Tensor:
    factor, offset = as_operand(factor), as_operand(offset)
    return mode()[Affine, x.spec, factor.spec, offset.spec](x, factor, offset)


def lerp(x: Tensor, y: Tensor, weight: Tensor | Number) -> Tensor:
    weight = as_operand(weight)
    return mode()[Lerp, x.spec, y.spec, weight.spec](x, y, weight)


bind_operators(
    add=add,
    radd=lambda x, y: add(y, x),
    sub=subtract,
    rsub=lambda x, y: subtract(y, x),
    mul=multiply,
    rmul=multiply,
    truediv=divide,
    rtruediv=lambda x, y: divide(y, x),
)
