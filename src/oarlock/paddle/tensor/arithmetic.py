"""Arithmetic between tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Number, Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT_OTHER, public

__all__ = [
    "add", "add_n", "div", "div_", "divide", "divide_", "floor_divide", "floor_divide_",
    "floor_mod", "floor_mod_", "gcd", "gcd_", "increment", "lcm", "lcm_", "lerp", "mod", "mod_",
    "mul", "multiply", "multiply_", "pow", "pow_", "remainder", "remainder_", "scale", "sub",
    "sub_", "subtract", "subtract_", "true_divide",
]  # fmt: skip

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "exp": ops.exp,
    "gelu": lambda x: ops.gelu(x, approximate=False),
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "silu": ops.silu,
    "softmax": lambda x: ops.softmax(x, x.spec.rank - 1),
    "sqrt": ops.sqrt,
    "tanh": ops.tanh,
}


def _times(y: Tensor, alpha: Number) -> Tensor:
    return args.tensor(y, "y") if alpha == 1 else args.tensor(y, "y") * args.number(alpha, "alpha")


def _tensor_or_number(value: Any, error: type[Exception] = ValueError) -> Tensor | Number:
    return value if isinstance(value, Tensor) else args.number(value, "y", error)


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER)
def add(
    x: Tensor,
    y: Tensor,
    name: str | None = None,
    *,
    alpha: Number = 1,
) -> Tensor:
    """`x + alpha * y`."""
    if alpha == 1 and isinstance(x, Tensor) and isinstance(y, Tensor):
        return ops.add(x, y)
    return ops.add(args.tensor(x, "x"), _times(y, alpha))


@public(method=True)
def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape and dtype."""
    first, *rest = [inputs] if isinstance(inputs, Tensor) else args.tensors(inputs, "inputs")
    total = ops.cast(first, first.spec.dtype.widened) if rest else ops.copy(first)
    for position, term in enumerate(rest, 1):
        args.require_like(term.spec, first.spec.dtype, f"inputs[{position}]")
        if {term.spec.shape, first.spec.shape} != {(), (1,)}:
            require_shape(term.spec, first.spec.shape, f"inputs[{position}]")
        total += term
    return ops.cast(total, first.spec.dtype)


@public(method=True)
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value`, in place, to a tensor of one element."""
    spec, step = args.tensor(x, "x").spec, args.real(value, "value")
    if known_less(1, spec.size):
        raise ValueError(blame(f"`x` must have one element, but got {spec}"))
    with using(mode().recording(False)):  # the gradient is what it was, and a leaf stays a leaf
        return ops.write(x, x + (step if spec.dtype.is_inexact else int(step)))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("sub",))
def subtract(x: Tensor, y: Tensor, name: str | None = None, *, alpha: Number = 1) -> Tensor:
    """`x - alpha * y`."""
    return ops.subtract(args.tensor(x, "x"), _times(y, alpha))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("mul",))
def multiply(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * y`."""
    return ops.multiply(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("div",))
def divide(
    x: Tensor, y: Tensor, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """`x / y`, rounded towards zero with "trunc", or downwards with "floor"."""
    x, y = args.tensor(x, "x"), args.tensor(y, "y")
    if rounding_mode is None:
        return ops.divide(x, y)
    if rounding_mode == "floor":
        return ops.floor_divide(x, y)
    if rounding_mode != "trunc":
        wanted = "be None, 'trunc' or 'floor'"
        raise ValueError(blame(f"`rounding_mode` must {wanted}, but got {rounding_mode!r}"))
    if x.spec.dtype.is_inexact or y.spec.dtype.is_inexact:
        return ops.trunc(ops.divide(x, y))
    floored = ops.floor_divide(x, y)
    fell = ops.logical_and(floored < 0, ops.remainder(x, y))
    return floored + ops.cast(fell, floored.spec.dtype)


@public(method=True, out=True)
def true_divide(input: Tensor, other: Tensor) -> Tensor:
    """`input / other`."""
    return ops.divide(args.tensor(input, "input"), args.tensor(other, "other"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER)
def floor_divide(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """`x / y`, rounded downwards."""
    return ops.floor_divide(args.tensor(x, "x"), _tensor_or_number(y))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("mod", "floor_mod"))
def remainder(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """What `floor_divide` leaves over, which has the sign of `y`."""
    return ops.remainder(args.tensor(x, "x"), _tensor_or_number(y))


@public(method=True, twin=True, out=True, aliases={"input": "x", "exponent": "y"})
def pow(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """`x` to the power `y`."""
    exponent = _tensor_or_number(y, TypeError)
    is_whole = isinstance(exponent, float) and exponent.is_integer()
    if not args.tensor(x, "x").spec.dtype.is_inexact and is_whole:
        exponent = int(args.real(exponent, "y"))  # unlike `**`, this keeps integers
    return ops.power(x, exponent)


@public(method=True, twin=True, aliases=INPUT_OTHER)
def gcd(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The greatest common divisor of each pair of integers."""
    return ops.gcd(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True, aliases=INPUT_OTHER)
def lcm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The least common multiple of each pair of integers."""
    return ops.lcm(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True)
def lerp(x: Tensor, y: Tensor, weight: Tensor | float, name: str | None = None) -> Tensor:
    """`x + weight * (y - x)`."""
    share = weight if isinstance(weight, Tensor) else args.real(weight, "weight")
    return ops.lerp(args.tensor(x, "x"), args.tensor(y, "y"), share)


@public(method=True, twin=True)
def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`, and then `act`."""
    if act is not None and act not in _ACTIVATIONS:
        raise NotImplementedError(blame(f"`act` may be {', '.join(_ACTIVATIONS)}, not {act!r}"))
    dtype = args.tensor(x, "x").spec.dtype
    factor: Tensor | Number
    offset = args.real(bias, "bias")
    if dtype.is_inexact:
        x = ops.widened(x)
        factor = args.scalar(scale, "scale", x.spec.dtype)
    elif (factor := args.real(scale, "scale")) % 1 == offset % 1 == 0:
        factor, offset = int(factor), int(offset)
    else:
        x = ops.cast(x, float64)
    if offset == 0:
        result = x * factor
    else:
        result = ops.affine(x, factor, offset) if bias_after_scale else (x + offset) * factor
    result = ops.cast(result, dtype)
    return result if act is None else _ACTIVATIONS[act](result)
