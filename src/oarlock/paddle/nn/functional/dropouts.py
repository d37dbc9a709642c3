"""Dropping elements or whole channels at random, during training."""

from collections.abc import Collection, Sequence

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._execution import in_training
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.activation.elementwise import SELU_ALPHA, SELU_SCALE
from oarlock.paddle.tensor.generators import next_seed

__all__ = [
    "alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"


def _mask(x: Tensor, varying: Collection[int], p: float, scale: float) -> Tensor:
    """0 with probability `p` and otherwise `scale`, drawn anew only along the `varying` axes."""
    shape = tuple([size if at in varying else 1 for at, size in enumerate(x.spec.shape)])
    dtype = ops.real(x).spec.dtype if x.spec.dtype.is_complex else x.spec.dtype
    return ops.dropout(ops.full(shape, 1, dtype, x.spec.device), p, scale, next_seed())


@public(_PACKAGE, aliases=INPUT)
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
    p = checks.fraction(p, "p")
    if p == 0:
        return args.tensor(x, "x")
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
        result = x * _mask(x, varying, p, scale)
    if training and not upscales:
        in_training(result, x, lambda x: x * (1 - p))
    return ops.write(x, result) if inplace else result


@public(_PACKAGE)
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Drop whole channels of [batch, channels, length], the same ones in every sample."""
    rank = checks.ranked(input, "input", 2, 3, error=RuntimeError).spec.rank
    return dropout(input, p, rank - 2, training, inplace)


def _drop_channels(x: Tensor, p: float, training: bool, layout: str, extents: str) -> Tensor:
    checks.one_of(layout, "data_format", (f"NC{extents}", f"N{extents}C"))
    return dropout(checks.ranked(x, "x", len(layout)), p, (0, layout.index("C")), training)


@public(_PACKAGE)
def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Drop whole channels of each image."""
    return _drop_channels(x, p, training, data_format, "HW")


@public(_PACKAGE)
def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Drop whole channels of each volume."""
    return _drop_channels(x, p, training, data_format, "DHW")


def _saturate(x: Tensor, p: float, training: bool, varying: Collection[int]) -> Tensor:
    p = checks.fraction(p, "p")
    if not training:
        return x
    if p == 1:
        return in_training(ops.cast(x * 0, x.spec.dtype), x, ops.copy)
    floor, wide = -SELU_ALPHA * SELU_SCALE, ops.widened(checks.floats(x))
    gain = ((1 - p) * (1 + p * floor**2)) ** -0.5
    kept = ops.where(_mask(wide, varying, p, 1.0) > 0, wide, floor)
    return in_training(ops.cast((kept - floor * p) * gain, x.spec.dtype), x, ops.copy)


@public(_PACKAGE)
def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Set elements to `selu`'s lower limit, and restore a mean of 0 and a variance of 1."""
    return _saturate(x, p, training, range(args.tensor(x, "x").spec.rank))


@public(_PACKAGE)
def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """`alpha_dropout` of whole channels, which lie along the second axis."""
    if args.tensor(x, "x").spec.rank < 2 and training and p != 1:
        raise ValueError(blame(f"`x` must have 2 axes or more, but got shape {list(x.spec.shape)}"))
    return _saturate(x, p, training, (0, 1))
