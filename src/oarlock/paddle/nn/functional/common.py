"""The linear map and dropout."""

from collections.abc import Sequence

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor.generators import next_seed

__all__ = ["dropout", "linear"]


@public("paddle.nn.functional")
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """x @ weight + bias, where `weight` has shape [in_features, out_features]."""
    try:
        return ops.linear(x, weight, bias)
    except AttributeError:  # checked only now, so that a good call pays nothing
        checks.require_tensors({"x": x, "weight": weight}, optional={"bias": bias})
        raise


@public("paddle.nn.functional", aliases={"input": "x"})
def dropout(
    x: Tensor,
    p: float | Tensor = 0.5,
    axis: int | Sequence[int] | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """In training, zero each element with probability `p`.

    The mask varies only along `axis`, if that is given. To keep the expected value, mode
    "upscale_in_train" divides by 1 - p in training, and "downscale_in_infer" multiplies after it.
    """
    p = checks.real(p, "p")
    if p == 0:
        return args.tensor(x, "x")
    if not 0 < p <= 1:
        raise ValueError(blame(f"`p` must lie in [0, 1], but got {p}"))
    checks.one_of(mode, "mode", ("upscale_in_train", "downscale_in_infer"))
    upscales, spec = mode == "upscale_in_train", args.tensor(x, "x").spec
    scale = 1 / (1 - p) if upscales and p < 1 else 1.0
    if not training and upscales:
        return x if inplace else ops.copy(x)
    if not training:
        result = x * (1 - p)
    elif axis is None:
        result = ops.dropout(x, p, scale, next_seed())
    else:
        varying = [args.axis(each, spec.rank) for each in args.integers(axis, "axis")]
        shape = tuple([size if at in varying else 1 for at, size in enumerate(spec.shape)])
        result = x * ops.dropout(ops.full(shape, 1, spec.dtype, spec.device), p, scale, next_seed())
    return ops.write(x, result) if inplace else result
