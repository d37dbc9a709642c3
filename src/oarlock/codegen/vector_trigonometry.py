"""The circular functions and their inverses as polynomials, in vector registers."""

import math
from collections.abc import Callable

from oarlock.codegen.lowered import Value, Variable
from oarlock.codegen.vector_maths import libm, polynomial, with_sign_of
from oarlock.core.dtype import float32, float64, int32

# pi/2 in parts of 33 bits, whose products with any count of quarter turns below 2**20 are exact.
_QUARTER_TURN_PARTS = {
    float32: (1.5707963267341256, 6.077100506506192e-11),
    float64: (
        1.5707963267341256,
        6.077100506303966e-11,
        2.0222662487111665e-21,
        8.4784276603689e-32,
    ),
}
_LARGEST_REDUCED = 2.0**20

# How many terms of each Taylor series follow the first.
_SINE_TERMS = {float32: 4, float64: 8}
_ARCTANGENT_TERMS = {float32: 8, float64: 19}


def _reduced(x: Value) -> tuple[Value, Value, Value]:
    """(sin r, cos r, n), where x = r + n pi/2 and r is at most pi/4 either way."""
    rest = x.convert(float64)
    turns = rest.apply("rint", rest * (2 / math.pi))
    for part in _QUARTER_TURN_PARTS[x.dtype]:
        rest = turns.multiply_add(-part, rest)
    r = rest.convert(x.dtype)
    square, orders = r * r, range(1, _SINE_TERMS[x.dtype] + 1)
    odd = polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in orders])
    even = polynomial(square, [1, *[(-1) ** k / math.factorial(2 * k) for k in orders]])
    return (r * square).multiply_add(odd, r), even, turns.convert(int32)


def _turned(sine: Value, cosine: Value, turns: Value) -> Value:
    """The sine, some quarter turns later."""
    magnitude = (turns & 1).equals(0).select(sine, cosine)
    return (turns & 2).equals(0).select(magnitude, -magnitude)


def _periodic(name: str, x: Value, of_reduced: Callable[[Value, Value, Value], Value]) -> Value:
    """C handles the angles that are too large to reduce here, and the infinite ones and NaN."""
    reducible = abs(x) < _LARGEST_REDUCED
    result = Variable(of_reduced(*_reduced(reducible.select(x, 0))))
    with x.function.when((~reducible).any()):
        result.value = reducible.select(result.value, libm(name, x))
    return result.value


def sin(x: Value) -> Value:
    return x.equals(0).select(x, _periodic("sin", x, _turned))


def cos(x: Value) -> Value:
    return _periodic("cos", x, lambda sine, cosine, turns: _turned(sine, cosine, turns + 1))


def tan(x: Value) -> Value:
    def ratio(sine: Value, cosine: Value, turns: Value) -> Value:
        even = (turns & 1).equals(0)
        return even.select(sine, -cosine) / even.select(cosine, sine)

    return x.equals(0).select(x, _periodic("tan", x, ratio))


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    steep = rise > run
    slope = steep.select(run, rise) / steep.select(rise, run)
    slope = rise.equals(run).select(rise.equals(0).select(rise, 1), slope)  # 0 / 0 and inf / inf
    # atan(s) = pi/4 + atan((s - 1) / (s + 1)) keeps the series' argument below tan(pi/8).
    shifts = slope > math.tan(math.pi / 8)
    t = shifts.select((slope - 1) / (slope + 1), slope)
    taylor = [(-1) ** k / (2 * k + 1) for k in range(1, _ARCTANGENT_TERMS[x.dtype] + 1)]
    angle = (t * t * t).multiply_add(polynomial(t * t, taylor), t)
    angle = shifts.select(angle + math.pi / 4, angle)
    angle = steep.select(math.pi / 2 - angle, angle)
    return with_sign_of((with_sign_of(x.like(1), x) < 0).select(math.pi - angle, angle), y)


def atan(x: Value) -> Value:
    return atan2(x, x.like(1))


def _other_side(x: Value) -> Value:
    """Of a right triangle with a hypotenuse of 1."""
    return x.apply("sqrt", (1 - x) * (1 + x))


def asin(x: Value) -> Value:
    return atan2(x, _other_side(x))


def acos(x: Value) -> Value:
    return atan2(_other_side(x), x)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    function.__name__: function for function in (sin, cos, tan, asin, acos, atan, atan2)
}
