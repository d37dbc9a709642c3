"""Normalisations that make their own parameters."""

from typing import Any

from oarlock.core.dim import Dim, product
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Constant
from oarlock.paddle.framework.parameter import AttrLike, ParamAttr
from oarlock.paddle.nn import SpectralNorm
from oarlock.paddle.nn import functional as F
from oarlock.paddle.static.nn.parameters import Maker, activated

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "spectral_norm"]

_PACKAGE = "paddle.static.nn"


def _channels(x: Tensor, data_layout: str) -> Dim:
    is_first = checks.one_of(data_layout, "data_layout", ("NCHW", "NHWC")) == "NCHW"
    return checks.ranked(x, "input", 2, 3, 4, 5).spec.shape[1 if is_first else -1]


def _affine(maker: Maker, size: Dim, param_attr: AttrLike, bias_attr: AttrLike) -> tuple[Any, Any]:
    return maker.weight([size], param_attr, Constant(1.0)), maker.bias([size], bias_attr)


@public(_PACKAGE)
def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """A batch norm with new parameters and statistics. `in_place` is a hint about memory."""
    size = _channels(input, data_layout)
    maker = Maker("batch_norm", name, input.spec.dtype.widened)
    weight, bias = _affine(maker, size, param_attr, bias_attr)
    fixed: dict[str, Any] = {
        "trainable": False,
        "do_model_average": do_model_average_for_mean_and_var,
    }
    mean = maker.weight([size], ParamAttr(moving_mean_name, Constant(0.0), **fixed))
    variance = maker.weight([size], ParamAttr(moving_variance_name, Constant(1.0), **fixed))
    settings = not (is_test or use_global_stats), momentum, epsilon, data_layout
    return activated(F.batch_norm(input, mean, variance, weight, bias, *settings), act)


@public(_PACKAGE)
def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise over the axes from `begin_norm_axis` on, then `scale` and `shift` if asked."""
    spec = args.tensor(input, "input").spec
    sizes: Any = spec.shape[args.axis(begin_norm_axis, spec.rank, "begin_norm_axis") :]
    attrs = param_attr if scale else False, bias_attr if shift else False
    weight, bias = _affine(Maker("layer_norm", name, spec.dtype), product(sizes), *attrs)
    return activated(F.layer_norm(input, sizes, weight, bias, epsilon), act)


@public(_PACKAGE)
def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each group of a sample's channels, with a new scale and shift for each channel."""
    size = _channels(input, data_layout)
    weight, bias = _affine(Maker("group_norm", name, input.spec.dtype), size, param_attr, bias_attr)
    return activated(F.group_norm(input, groups, epsilon, weight, bias, data_layout), act)


@public(_PACKAGE)
def instance_norm(
    input: Tensor,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample, with a new scale and shift for each channel."""
    size = _channels(input, "NCHW")
    weight, bias = _affine(
        Maker("instance_norm", name, input.spec.dtype), size, param_attr, bias_attr
    )
    return F.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


@public(_PACKAGE)
def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """`weight` over its spectral norm, as a new `paddle.nn.SpectralNorm` estimates it."""
    dtype = args.tensor(weight, "weight").spec.dtype
    result: Tensor = SpectralNorm(weight.shape, dim, power_iters, eps, dtype)(weight)
    return result
