"""The initializers as functions, which overwrite a tensor in place and give None."""

import numpy as np

from oarlock import ops
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import (
    Assign,
    Constant,
    Initializer,
    KaimingNormal,
    KaimingUniform,
    Normal,
    TruncatedNormal,
    Uniform,
    XavierNormal,
    XavierUniform,
    fans_of,
)
from oarlock.paddle.framework.initializers import calculate_gain as calculate_gain
from oarlock.paddle.nn.initializer.structured import Dirac, Orthogonal

_PACKAGE = "paddle.nn.init"


def _fill(tensor: Tensor, initializer: Initializer) -> None:
    """Unlike the initializer itself, this reaches the memory that a view shares."""
    values = ops.zeros(args.tensor(tensor, "tensor").spec)
    initializer(values)
    with using(mode().recording(False)):
        ops.write(tensor, values)


def _calculate_fan_in_and_fan_out(var: Tensor) -> tuple[int, int]:
    """Private in Paddle too, but models that come from torch call it."""
    return fans_of(args.sizes_of(var))


@public(_PACKAGE)
def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """`KaimingUniform`, with a negative slope of `a`."""
    _fill(tensor, KaimingUniform(None, a, nonlinearity, mode))


@public(_PACKAGE)
def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """`KaimingNormal`, with a negative slope of `a`."""
    _fill(tensor, KaimingNormal(None, a, nonlinearity, mode))


@public(_PACKAGE)
def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """`XavierUniform`."""
    _fill(tensor, XavierUniform(fan_in, fan_out, gain))


@public(_PACKAGE)
def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """`XavierNormal`."""
    _fill(tensor, XavierNormal(fan_in, fan_out, gain))


@public(_PACKAGE)
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> None:
    """Draws evenly from [a, b)."""
    _fill(tensor, Uniform(a, b))


@public(_PACKAGE)
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> None:
    """Draws from a normal distribution."""
    _fill(tensor, Normal(mean, std))


@public(_PACKAGE)
def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> None:
    """Draws from the part of a normal distribution between the values `a` and `b`."""
    _fill(tensor, TruncatedNormal(mean, std, a, b))


@public(_PACKAGE)
def constant_(tensor: Tensor, val: float) -> None:
    """The same value everywhere."""
    _fill(tensor, Constant(val))


@public(_PACKAGE)
def ones_(tensor: Tensor) -> None:
    """1 everywhere."""
    constant_(tensor, 1)


@public(_PACKAGE)
def zeros_(tensor: Tensor) -> None:
    """0 everywhere."""
    constant_(tensor, 0)


@public(_PACKAGE)
def eye_(tensor: Tensor) -> None:
    """The identity matrix, as far as it fits."""
    rows, columns = args.sizes_of(checks.ranked(tensor, "tensor", 2, error=AssertionError))
    _fill(tensor, Assign(np.eye(rows, columns)))


@public(_PACKAGE)
def dirac_(tensor: Tensor, groups: int = 1) -> None:
    """`Dirac`."""
    _fill(tensor, Dirac(groups))


@public(_PACKAGE)
def orthogonal_(tensor: Tensor, gain: float = 1) -> None:
    """`Orthogonal`."""
    _fill(tensor, Orthogonal(gain))
