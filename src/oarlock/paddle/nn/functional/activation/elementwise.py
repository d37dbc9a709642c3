"""Activation functions that work on each element alone."""

from oarlock import ops
from oarlock.core.dim import may_equal
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import replaced
from oarlock.paddle import _args as args
from oarlock.paddle._execution import in_training
from oarlock.paddle._floats import not_complex, through_float32
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.checks import floats
from oarlock.paddle.tensor.random import uniform

__all__ = [
    "celu", "elu", "elu_", "gelu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "hardtanh_", "leaky_relu", "leaky_relu_", "log_sigmoid", "logsigmoid", "mish", "prelu", "relu",
    "relu6", "relu_", "rrelu", "selu", "sigmoid", "silu", "softplus", "softshrink", "softsign",
    "swish", "tanh", "tanh_", "tanhshrink", "thresholded_relu", "thresholded_relu_",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"
_INPUT_LAMBD = {"input": "x", "lambd": "threshold"}
_FORMATS = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


@public(_PACKAGE, twin=True)
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """max(x, 0)."""
    return ops.relu(x if isinstance(x, Tensor) and x.spec.dtype.is_float else floats(x))


@public(_PACKAGE)
def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x` kept between 0 and 6."""
    return ops.relu6(floats(x))


@public(_PACKAGE, twin=True)
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x`, with its negative values multiplied by `negative_slope`."""
    return ops.leaky_relu(floats(x), checks.real(negative_slope, "negative_slope"))


@public(_PACKAGE, twin=True)
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return ops.elu(floats(x), checks.real(alpha, "alpha"))


@public(_PACKAGE, aliases=INPUT)
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times its normal distribution function, or with True or "tanh" an approximation."""
    if type(approximate) is not bool:
        approximate = checks.one_of(approximate, "approximate", ("none", "tanh")) == "tanh"
    x = x if isinstance(x, Tensor) and x.spec.dtype.is_float else floats(x)
    return ops.gelu(x, approximate)


@public(_PACKAGE, out=True, aliases=INPUT)
def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """1 / (1 + exp(-x))."""
    return ops.sigmoid(args.tensor(x, "x"))


@public(_PACKAGE, twin=True, out=True, aliases=INPUT)
def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return ops.tanh(args.tensor(x, "x"))


@public(_PACKAGE, aliases=INPUT)
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """x * sigmoid(x)."""
    if inplace:  # the gradient needs the values about to be lost
        return ops.write(x, ops.silu(ops.copy(floats(x))))
    return ops.silu(floats(x))


@public(_PACKAGE)
def swish(x: Tensor, name: str | None = None) -> Tensor:
    """x * sigmoid(x)."""
    return ops.silu(floats(x))


@public(_PACKAGE, aliases=INPUT)
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """log(1 + exp(beta * x)) / beta, or `x` itself where beta * x exceeds `threshold`."""
    beta, threshold = checks.real(beta, "beta"), checks.real(threshold, "threshold")
    if floats(x).spec.dtype is not float64 and beta == 1 and threshold >= 20:
        return ops.softplus(x)  # which rounds to `x` beyond the threshold anyway
    if beta == 0 > threshold:  # the other branch's slope would be 0 / 0
        return ops.copy(x)
    scaled = ops.widened(x) * beta
    return ops.where(scaled > threshold, x, ops.cast(ops.softplus(scaled) / beta, x.spec.dtype))


@public(_PACKAGE)
def mish(x: Tensor, name: str | None = None) -> Tensor:
    """x * tanh(softplus(x))."""
    return ops.mish(floats(x))


@public(_PACKAGE, twin=True)
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x` kept between `min` and `max`."""
    return ops.hardtanh(floats(x), checks.real(min, "min"), checks.real(max, "max"))


@public(_PACKAGE)
def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """slope * x + offset, kept between 0 and 1."""
    line = ops.widened(floats(x)) * checks.real(slope, "slope") + checks.real(offset, "offset")
    return ops.cast(ops.hardtanh(line, 0.0, 1.0), x.spec.dtype)


@public(_PACKAGE)
def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """x * relu6(x + 3) / 6."""
    return ops.hardswish(floats(x))


@public(_PACKAGE)
def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""
    if (alpha := checks.real(alpha, "alpha")) == 0:
        raise ZeroDivisionError(blame("`alpha` divides `x`, so it cannot be 0"))
    return ops.elu(floats(x), alpha, rate=1 / alpha)


@public(_PACKAGE)
def selu(
    x: Tensor, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
) -> Tensor:
    """scale * elu(x, alpha). The defaults keep a mean of 0 and a variance of 1."""
    scale, alpha = checks.real(scale, "scale"), checks.real(alpha, "alpha")
    if scale <= 1 or alpha < 0:
        wanted = "`scale` must exceed 1 and `alpha` must be 0 or more"
        raise ValueError(blame(f"{wanted}, but got {scale} and {alpha}"))
    return ops.elu(floats(x), scale * alpha, slope=scale)


@public(_PACKAGE)
def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`leaky_relu` with a trained slope: one for all of `x`, or one for each channel."""
    shape, slopes = floats(x).spec.shape, args.tensor(weight, "weight").spec
    layout = (1,) * len(shape)
    fits = slopes.rank < 2
    if slopes.size != 1:
        axis = 1 if checks.one_of(data_format, "data_format", _FORMATS)[1] == "C" else -1
        fits = fits and len(shape) > 1 and may_equal(shape[axis], slopes.size)
        layout = replaced(layout, axis % max(len(shape), 1), slopes.size)
    if not fits:
        wanted = f"hold one slope, or one for each channel of shape {list(shape)}"
        raise AssertionError(blame(f"`weight` must {wanted}, but got shape {list(slopes.shape)}"))
    weight = ops.cast(not_complex(weight, "weight"), x.spec.dtype)
    return ops.where(x > 0, x, x * ops.reshape(weight, layout))


@public(_PACKAGE)
def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`leaky_relu` with slopes drawn from [lower, upper) in training, and their mean after it."""
    if not isinstance(lower, float) or not isinstance(upper, float):
        raise TypeError(blame(f"`lower` and `upper` must be floats, but got {lower!r}, {upper!r}"))
    if not 0 <= lower <= upper <= 1:
        raise ValueError(blame(f"0 <= `lower` <= `upper` <= 1 must hold, but got {lower}, {upper}"))
    if not training:
        return ops.leaky_relu(floats(x), (lower + upper) / 2)
    result = ops.where(x < 0, x * uniform(floats(x).spec.shape, x.spec.dtype, lower, upper), x)
    return in_training(result, x, lambda x: rrelu(x, lower, upper, False))


@public(_PACKAGE, twin=True)
def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """`x` where it exceeds `threshold`, and `value` elsewhere."""
    is_low = floats(x) <= checks.real(threshold, "threshold")
    return ops.where(is_low, checks.real(value, "value"), x)


@public(_PACKAGE, aliases=_INPUT_LAMBD)
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x`, but 0 where it is nearer to 0 than `threshold`."""
    return ops.where(ops.absolute(floats(x)) < checks.real(threshold, "threshold"), 0, x)


@public(_PACKAGE, aliases=_INPUT_LAMBD)
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved towards 0 by `threshold`, but not past it."""
    if (threshold := checks.real(threshold, "threshold")) < 0:
        raise ValueError(blame(f"`threshold` must be 0 or more, but got {threshold}"))
    wide = ops.widened(floats(x))
    return ops.cast(wide - ops.clip(wide, -threshold, threshold), x.spec.dtype)


@public(_PACKAGE)
@through_float32
def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """x - tanh(x)."""
    return x - ops.tanh(x)


@public(_PACKAGE)
@through_float32
def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """x / (1 + |x|)."""
    return x / (1 + ops.absolute(x))


@public(_PACKAGE, aliases=INPUT, synonyms=("logsigmoid",))
def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of `sigmoid`, without its underflow."""
    return -ops.softplus(-floats(x))
