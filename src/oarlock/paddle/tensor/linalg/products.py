"""Matrix and vector products."""

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dim import is_equal, may_equal, shapes_may_equal
from oarlock.core.dtype import FLOAT8S, INTEGERS, bfloat16, bool_, float16, float32
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.linalg.matrices import as_row
from oarlock.ops.rules import (
    promote,
    require_broadcast_to,
    require_rank,
    require_shape,
)
from oarlock.paddle import _args as args
from oarlock.paddle._floats import widened
from oarlock.paddle._public import INPUT_OTHER, public

__all__ = [
    "addmm", "addmm_", "baddbmm", "baddbmm_", "bmm", "cross", "dot", "fp8_fp8_half_gemm_fused",
    "ger", "kron", "matmul", "matrix_transpose", "mm", "mv", "outer", "vecdot",
]  # fmt: skip

_FIRST_AXIS_OF_THREE = 9
"""Paddle's default `axis` for `cross`, one past its last possible axis."""


def factors(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """As in Paddle, products promote only for a complex factor, or floats times integers."""
    specs = args.tensor(x, "x").spec, args.tensor(y, "y").spec
    if any(spec.dtype.is_complex for spec in specs):
        return ops.cast(x, promote(specs)), ops.cast(y, promote(specs))
    if x.spec.dtype.is_float and y.spec.dtype in INTEGERS:
        return x, ops.cast(y, x.spec.dtype)
    args.require_like(y.spec, x.spec.dtype, "y")
    return x, y


@public(method=True, out=True, aliases=INPUT_OTHER)
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product, over leading axes that broadcast. A vector is a row or a column."""
    if not (isinstance(x, Tensor) and isinstance(y, Tensor) and x.spec.dtype is y.spec.dtype):
        x, y = factors(x, y)
    return ops.matmul(x, y, transpose_x, transpose_y)


@public(method=True)
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """The matrix product, as `matmul` computes it."""
    return matmul(args.tensor(input, "input"), args.tensor(mat2, "mat2"))


@public(method=True, out=True, aliases={"input": "x", "mat2": "y"})
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The products of two equally long stacks of matrices."""
    x, y = factors(x, y)
    if not (x.spec.rank == y.spec.rank == 3 and may_equal(x.spec.shape[0], y.spec.shape[0])):
        wanted = "have 3 axes and one batch size"
        raise ValueError(blame(f"`x` and `y` must {wanted}, but got {x.spec} and {y.spec}"))
    return ops.matmul(x, y)


@public(method=True, out=True, aliases={"input": "x", "tensor": "y"})
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The dot product of two vectors, or of each pair of rows of two matrices."""
    x, y = factors(x, y)
    if x.spec.rank not in (1, 2) or not shapes_may_equal(x.spec.shape, y.spec.shape):
        wanted = "be vectors or matrices of one shape"
        raise RuntimeError(blame(f"`x` and `y` must {wanted}, but got {x.spec} and {y.spec}"))
    return ops.cast(_summed_products(x, y, -1), x.spec.dtype)


def _summed_products(x: Tensor, y: Tensor, axis: Any) -> Tensor:
    products = widened(x) * widened(y)
    return ops.reduce_sum(products, args.axes(axis, products.spec.rank))


@public()
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of `conj(x) * y` along `axis`."""
    dtype = promote([args.tensor(x, "x").spec, args.tensor(y, "y").spec])
    result = _summed_products(ops.conj(x), y, axis)
    return ops.cast(result, dtype) if dtype.is_float else result


@public(method=True)
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    if (args.tensor(x, "x").spec.rank, args.tensor(vec, "vec").spec.rank) != (2, 1):
        wanted = "be a matrix and a vector"
        raise ValueError(blame(f"`x` and `vec` must {wanted}, but got {x.spec} and {vec.spec}"))
    return matmul(x, vec)


@public(method=True, twin=True)
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * (x @ y)` for two matrices."""
    _require_ranks(input, x, y, 2)
    return _added_product(input, x, y, beta, alpha)


@public(method=True, twin=True)
def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * (x @ y)` for two stacks of matrices.

    As in Paddle, an `input` with two axes holds one row for each product.
    """
    _require_ranks(input, x, y, 3)
    return _added_product(as_row(input) if input.spec.rank == 2 else input, x, y, beta, alpha)


def _require_ranks(input: Tensor, x: Tensor, y: Tensor, rank: int) -> None:
    ranks = {"input": (rank - 1, rank), "x": (rank,), "y": (rank,)}
    for (name, allowed), value in zip(ranks.items(), (input, x, y), strict=True):
        if args.tensor(value, name).spec.rank not in allowed:
            wanted = " or ".join(map(str, allowed))
            raise ValueError(blame(f"`{name}` must have {wanted} axes, but got {value.spec}"))
        args.require_like(value.spec, input.spec.dtype, name)


def _added_product(input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    beta, alpha = args.real(beta, "beta"), args.real(alpha, "alpha")
    if not input.spec.dtype.is_inexact:
        if beta % 1 or alpha % 1:
            got = f"{beta} and {alpha} for {input.spec.dtype.label}"
            raise ValueError(blame(f"`beta` and `alpha` must be whole numbers, but got {got}"))
        beta, alpha = int(beta), int(alpha)
    product, start = ops.matmul(widened(x), widened(y)), widened(input)
    require_broadcast_to(input.spec, product.spec.shape, "input")
    if beta == 0:  # as in BLAS, not even a NaN is read then
        start = ops.where(ops.full((), False, bool_, start.spec.device), start, 0)
    result = (start if beta == 1 else start * beta) + (product if alpha == 1 else product * alpha)
    return ops.cast(result, input.spec.dtype)


@public(method=True, out=True, aliases={"input": "x", "vec2": "y"}, synonyms=("ger",))
def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The matrix of the products of each element of `x` with each element of `y`."""
    column = ops.reshape(args.tensor(x, "x"), (x.spec.size, 1))
    return column * ops.reshape(args.tensor(y, "y"), (1, y.spec.size))


@public(method=True)
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The Kronecker product: a copy of `y`, scaled, in the place of each element of `x`."""
    x, y = factors(x, y)
    rank = max(x.spec.rank, y.spec.rank)
    blocks, block = ((1,) * (rank - each.spec.rank) + each.spec.shape for each in (x, y))
    pairs = list(zip(blocks, block, strict=True))
    used = [pair for pair in pairs if pair != (1, 1)]
    spread_x = ops.reshape(x, tuple(size for count, _ in used for size in (count, 1)))
    spread_y = ops.reshape(y, tuple(size for _, count in used for size in (1, count)))
    return ops.reshape(spread_x * spread_y, tuple(a * b for a, b in pairs))


@public(method=True, aliases={"dim": "axis"})
def cross(
    x: Tensor, y: Tensor, axis: int | None = _FIRST_AXIS_OF_THREE, name: str | None = None
) -> Tensor:
    """The cross product along `axis`, by default the first of size 3."""
    spec = args.tensor(x, "x").spec
    require_shape(args.tensor(y, "y").spec, spec.shape, "y")
    args.require_like(y.spec, spec.dtype, "y")
    candidates = range(spec.rank)
    if axis is not None and args.integer(axis, "axis") != _FIRST_AXIS_OF_THREE:
        candidates = candidates[args.axis(axis, spec.rank, error=IndexError) :][:1]
    fits = is_equal if len(candidates) > 1 else may_equal
    along = next((each for each in candidates if fits(spec.shape[each], 3)), None)
    if along is None:
        got = f"axes {list(candidates)} of shape {list(spec.shape)}"
        raise ValueError(blame(f"`axis` must have size 3, but got {got}"))
    twice = [ops.concat([widened(each)] * 2, along) for each in (x, y)]
    (x1, y1), (x2, y2) = ([ops.narrow(each, along, shift, 3) for each in twice] for shift in (1, 2))
    return ops.cast(x1 * y2 - x2 * y1, spec.dtype)


@public(method=True)
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """A view of `x` with its last two axes swapped."""
    require_rank(args.tensor(x, "x").spec, 2, "x")
    return ops.swap_last(x)


@public("paddle.linalg")
def fp8_fp8_half_gemm_fused(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    bias: Tensor | None = None,
    scale: float = 1.0,
    output_dtype: str = "float16",
    act: str = "identity",
    name: str | None = None,
) -> Tensor:
    """`act(scale * (x @ y) + bias)` for float8 factors, as float16 or bfloat16."""
    activations: dict[str, Callable[[Tensor], Tensor]] = {
        "identity": lambda each: each,
        "relu": ops.relu,
        "gelu": lambda each: ops.gelu(each, False),
    }
    dtype = args.dtype(output_dtype, "output_dtype")
    if dtype not in (float16, bfloat16):
        raise ValueError(blame(f"`output_dtype` must be a 16-bit float, but got {dtype.label}"))
    if act not in list(activations):
        raise ValueError(blame(f"`act` must be one of {list(activations)}, but got {act!r}"))
    if not {args.tensor(x, "x").spec.dtype, args.tensor(y, "y").spec.dtype} <= {*FLOAT8S}:
        raise ValueError(blame(f"`x` and `y` must be float8, but got {x.spec} and {y.spec}"))
    result = matmul(widened(x), widened(y), transpose_x, transpose_y) * args.real(scale, "scale")
    if bias is not None:
        require_broadcast_to(args.tensor(bias, "bias").spec, result.spec.shape, "bias")
        result = result + ops.cast(bias, float32)
    return ops.cast(activations[act](result), dtype)
