"""Activation functions."""

from oarlock import ops
from oarlock.core.dtype import float64
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.checks import floats

__all__ = [
    "elu", "gelu", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu", "log_softmax", "mish",
    "relu", "relu6", "sigmoid", "silu", "softmax", "softplus", "swish", "tanh",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"
_INPUT = {"input": "x"}


@public(_PACKAGE)
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """max(x, 0)."""
    return ops.relu(x if isinstance(x, Tensor) and x.spec.dtype.is_float else floats(x))


@public(_PACKAGE)
def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x` kept between 0 and 6."""
    return ops.hardtanh(floats(x), 0.0, 6.0)


@public(_PACKAGE)
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x`, with its negative values multiplied by `negative_slope`."""
    return ops.leaky_relu(floats(x), checks.real(negative_slope, "negative_slope"))


@public(_PACKAGE)
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return ops.elu(floats(x), checks.real(alpha, "alpha"))


@public(_PACKAGE, aliases=_INPUT)
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times its normal distribution function, or with True or "tanh" an approximation."""
    if type(approximate) is not bool:
        approximate = checks.one_of(approximate, "approximate", ("none", "tanh")) == "tanh"
    x = x if isinstance(x, Tensor) and x.spec.dtype.is_float else floats(x)
    return ops.gelu(x, approximate)


@public(_PACKAGE, out=True, aliases=_INPUT)
def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """1 / (1 + exp(-x))."""
    return ops.sigmoid(args.tensor(x, "x"))


@public(_PACKAGE, out=True, aliases=_INPUT)
def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return ops.tanh(args.tensor(x, "x"))


@public(_PACKAGE, aliases=_INPUT)
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """x * sigmoid(x)."""
    if inplace:  # the gradient needs the values about to be lost
        return ops.write(x, ops.silu(ops.copy(floats(x))))
    return ops.silu(floats(x))


@public(_PACKAGE)
def swish(x: Tensor, name: str | None = None) -> Tensor:
    """x * sigmoid(x)."""
    return ops.silu(floats(x))


@public(_PACKAGE, aliases=_INPUT)
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """log(1 + exp(beta * x)) / beta, or `x` itself where beta * x exceeds `threshold`."""
    beta, threshold = checks.real(beta, "beta"), checks.real(threshold, "threshold")
    if floats(x).spec.dtype is not float64 and beta == 1 and threshold >= 20:
        return ops.softplus(x)  # which rounds to `x` beyond the threshold anyway
    scaled = x * beta
    return ops.where(scaled > threshold, x, ops.softplus(scaled) / beta)


@public(_PACKAGE)
def mish(x: Tensor, name: str | None = None) -> Tensor:
    """x * tanh(softplus(x))."""
    return floats(x) * ops.tanh(ops.softplus(x))


@public(_PACKAGE)
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x` kept between `min` and `max`."""
    return ops.hardtanh(floats(x), checks.real(min, "min"), checks.real(max, "max"))


@public(_PACKAGE)
def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """slope * x + offset, kept between 0 and 1."""
    line = floats(x) * checks.real(slope, "slope") + checks.real(offset, "offset")
    return ops.hardtanh(line, 0.0, 1.0)


@public(_PACKAGE)
def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """x * relu6(x + 3) / 6."""
    return floats(x) * (ops.hardtanh(x + 3, 0.0, 6.0) / 6)


def _logits(x: Tensor, axis: int, dtype: args.DTypeLike | None) -> tuple[Tensor, int]:
    """`x` in `dtype`, with at least one axis, and `axis` counted from the front."""
    rank = args.tensor(x, "x").spec.rank
    x = x if dtype is None else ops.cast(x, args.dtype(dtype))
    return x if rank else ops.reshape(x, (1,)), args.axis(axis, rank)


@public(_PACKAGE, out=True, aliases={"input": "x", "dim": "axis"})
def softmax(
    x: Tensor, axis: int = -1, dtype: args.DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """exp(x), scaled to sum to 1 along `axis`. `dtype` is applied first."""
    if isinstance(x, Tensor) and type(axis) is int and dtype is None:
        rank = x.spec.rank
        if -rank <= axis < rank:
            return ops.softmax(x, axis % rank)
    result = ops.softmax(*_logits(x, axis, dtype))
    return result if x.spec.rank else ops.reshape(result, ())


@public(_PACKAGE)
def log_softmax(
    x: Tensor, axis: int = -1, dtype: args.DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    result = ops.log_softmax(*_logits(x, axis, dtype))
    return result if x.spec.rank else ops.reshape(result, ())
