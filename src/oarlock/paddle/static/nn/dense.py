"""Layers that multiply by their weights, or look rows up in them."""

import functools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Constant
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.static.nn.parameters import Maker, activated

__all__ = ["bilinear_tensor_product", "embedding", "fc", "prelu", "row_conv"]

_PACKAGE = "paddle.static.nn"


@public(_PACKAGE)
def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: AttrLike = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A linear layer on the axes from `num_flatten_dims` on. The products of several `x` add up."""
    inputs = args.tensors([x] if isinstance(x, Tensor) else x, "x", TypeError)
    attrs = weight_attr if isinstance(weight_attr, list | tuple) else [weight_attr]
    if len(attrs) not in (1, len(inputs)):
        raise ValueError(
            blame(f"`weight_attr` must have {len(inputs)} items, but got {len(attrs)}")
        )
    maker, products = Maker("fc", name, inputs[0].spec.dtype), []
    for each, attr in zip(inputs, [*attrs] * len(inputs), strict=False):
        shape = each.spec.shape
        split = args.axis(num_flatten_dims, len(shape) + (num_flatten_dims > 0), "num_flatten_dims")
        rows = (*shape[:split], product(shape[split:]))
        weight = maker.weight([rows[-1], size], attr)
        products.append(ops.matmul(each if rows == shape else ops.reshape(each, rows), weight))
    total, bias = functools.reduce(ops.add, products), maker.bias([size], bias_attr)
    return activated(total if bias is None else total + bias, activation)


@public(_PACKAGE)
def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: AttrLike = None,
    dtype: args.DTypeLike = "float32",
) -> Tensor:
    """The rows of a table of shape `size`. `is_sparse` changes nothing: gradients are dense."""
    if is_distributed:
        raise checks.unsupported("`is_distributed`")
    table = Maker("embedding", None, args.dtype(dtype)).weight(size, param_attr)
    return F.embedding(input, table, padding_idx)


@public(_PACKAGE)
def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
) -> Tensor:
    """x @ weight[i] @ y + bias[i] for each pair of rows, and each i below `size`."""
    widths = checks.ranked(x, "x", 2).spec.shape[1], checks.ranked(y, "y", 2).spec.shape[1]
    maker = Maker("bilinear_tensor_product", name, x.spec.dtype)
    weight = maker.weight([size, *widths], param_attr)
    return activated(F.bilinear(x, y, weight, maker.bias([1, size], bias_attr)), act)


@public(_PACKAGE)
def prelu(
    x: Tensor,
    mode: str,
    param_attr: AttrLike = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`leaky_relu` with a trained slope for "all" elements, each "channel" or each "element"."""
    shape = checks.floats(x).spec.shape
    stored = spread = (1, *shape[1:]) if mode == "element" else (1,) * len(shape)
    if checks.one_of(mode, "mode", ("all", "channel", "element")) == "channel":
        formats = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")
        is_first = checks.one_of(data_format, "data_format", formats)[1] == "C"
        channel = args.axis(1 if is_first else -1, len(shape))
        stored = (1, shape[1], 1, 1) if is_first else (1, 1, 1, shape[-1])
        spread = tuple([size if at == channel else 1 for at, size in enumerate(shape)])
    maker = Maker("prelu", name, x.spec.dtype)
    slopes = maker.weight((1,) if mode == "all" else stored, param_attr, Constant(0.25))
    return ops.where(x > 0, x, x * ops.reshape(slopes, spread))


@public(_PACKAGE)
def row_conv(
    input: Tensor, future_context_size: int, param_attr: AttrLike = None, act: str | None = None
) -> Tensor:
    """Each step of [batch, steps, features] as a weighted sum of itself and the next ones."""
    features = checks.ranked(input, "input", 3).spec.shape[2]
    ahead = checks.at_least(future_context_size, "future_context_size", 0)
    weight = Maker("row_conv", None, input.spec.dtype).weight([ahead + 1, features], param_attr)
    filters, groups = weight.T.unsqueeze(1), args.integer(features, "features")
    result = F.conv1d(input, filters, None, 1, [0, ahead], 1, groups, "NLC")
    return activated(result, act)
