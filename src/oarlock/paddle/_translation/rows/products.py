"""Matrix products, embeddings and attention."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import bool_
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.table import namesakes, row, rows
from oarlock.paddle.nn import functional as F

_EPILOGUES: dict[str, Any] = {"": ops.copy, "none": ops.copy, "relu": F.relu, "gelu": F.gelu}

namesakes(T, 2, ("bmm", "dot", "kron", "mv"))
namesakes(F, 4, ("bilinear",))

rows(
    addmm=lambda start, x, y, *, beta, alpha: T.addmm(start, x, y, beta, alpha),
    baddbmm=lambda start, x, y, *, beta, alpha: T.baddbmm(start, x, y, beta, alpha),
    cross=lambda x, y, *, axis: T.cross(x, y, axis),
    einsum=lambda operands, *, equation: T.einsum(equation, *operands),
    embedding=lambda ids, weight, *, padding_idx=-1: F.embedding(
        ids, weight, None if padding_idx == -1 else padding_idx
    ),
    fused_gemm_epilogue=lambda x, y, bias, *, trans_x, trans_y, activation: _EPILOGUES[activation](
        T.matmul(x, y, trans_x, trans_y) + bias
    ),
    fused_softmax_mask=lambda x, mask: F.softmax(x + mask),
    linear_v2=lambda x, weight, bias, *, transpose_weight=False: F.linear(
        x, ops.swap_last(weight) if transpose_weight else weight, bias
    ),
    matmul=lambda x, y, *, transpose_x=False, transpose_y=False: T.matmul(
        x, y, transpose_x, transpose_y
    ),
)


@row("matmul_with_flatten")
def _flattened_product(
    x: Tensor, y: Tensor, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1
) -> Tensor:
    rows, columns = x.spec.shape[:x_num_col_dims], y.spec.shape[y_num_col_dims:]
    left = ops.reshape(x, (*rows, product(x.spec.shape[x_num_col_dims:])))
    right = ops.reshape(y, (product(y.spec.shape[:y_num_col_dims]), product(columns)))
    return ops.reshape(T.matmul(left, right), (*rows, *columns))


@row("fc")
def _fully_connected(
    x: Tensor, weight: Tensor, bias: Any, *, in_num_col_dims: int = 1, activation_type: str = ""
) -> Tensor:
    result = _flattened_product(x, weight, x_num_col_dims=in_num_col_dims)
    activated: Tensor = _EPILOGUES[activation_type](result if bias is None else result + bias)
    return activated


@row("flash_attn")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seed: Any,
    mask: Tensor | None,
    *,
    dropout: float,
    causal: bool,
    is_test: bool,
) -> Tensor:
    return F.scaled_dot_product_attention(query, key, value, mask, dropout, causal, not is_test)


@row("memory_efficient_attention")
def _attention_of_gpu_builds(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    query_offsets: Any,
    key_offsets: Any,
    diagonals: Any,
    key_lengths: Any,
    *,
    causal: bool,
    dropout_p: float,
    scale: float,
    is_test: bool,
) -> Tensor:
    """A negative `scale` stands for the usual one."""
    if any(each is not None for each in (query_offsets, key_offsets, diagonals, key_lengths)):
        raise NotImplementedError("packed sequences are not supported")
    query = query if scale < 0 else query * (scale * int(query.spec.shape[-1]) ** 0.5)
    return F.scaled_dot_product_attention(query, key, value, bias, dropout_p, causal, not is_test)


@row("fused_softmax_mask_upper_triangle")
def _causal_softmax(x: Tensor) -> Tensor:
    is_seen = T.tril(ops.full(x.spec.shape[-2:], True, bool_))
    return F.softmax(ops.where(is_seen, x, float("-inf")))
