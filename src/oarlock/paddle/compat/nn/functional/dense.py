"""The linear map, softmax and attention, with torch's parameters."""

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F

__all__ = ["linear", "scaled_dot_product_attention", "softmax"]

_PACKAGE = "paddle.compat.nn.functional"


@public(_PACKAGE)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, where `weight` has shape [out_features, in_features]."""
    is_vector = args.tensor(weight, "weight").spec.rank < 2
    return F.linear(input, weight if is_vector else ops.swap_last(weight), bias)


def _without_stack_level(
    given: tuple[object, ...], keywords: dict[str, object]
) -> tuple[object, ...]:
    """torch takes the stack level of a warning before `dtype`."""
    keywords.pop("_stacklevel", None)
    return given[:2] + given[3:] if len(given) > 2 and type(given[2]) is int else given


@public(_PACKAGE, out=True, respell=_without_stack_level)
def softmax(input: Tensor, dim: int | None = None, dtype: args.DTypeLike | None = None) -> Tensor:
    """A softmax along `dim`: by default the first axis of 0, 1 or 3, and else the second."""
    rank = args.tensor(input, "input").spec.rank
    return F.softmax(input, int(rank not in (0, 1, 3)) if dim is None else dim, dtype)


def _swap_heads(x: Tensor, name: str) -> Tensor:
    rank = checks.ranked(x, name, 3, 4).spec.rank
    return ops.transpose(x, (*range(rank - 3), rank - 2, rank - 3, rank - 1))


@public(_PACKAGE)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention over [batch, heads, length, features]. Dropout applies whenever it is not 0."""
    if is_causal and attn_mask is not None:
        raise RuntimeError(blame("give `attn_mask` or `is_causal`, not both"))
    operands = _swap_heads(query, "query"), _swap_heads(key, "key"), _swap_heads(value, "value")
    result = F.scaled_dot_product_attention(
        *operands, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return _swap_heads(result, "query")
