"""Matrix and vector products."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import may_equal, shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import promote, require_dtype
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED
from oarlock.paddle._public import INPUT_OTHER, public, respelled

__all__ = ["bmm", "dot", "matmul", "mm"]


def _factors(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Products promote only where one factor is complex."""
    specs = args.tensor(x, "x").spec, args.tensor(y, "y").spec
    if any(spec.dtype.is_complex for spec in specs):
        return ops.cast(x, promote(specs)), ops.cast(y, promote(specs))
    require_dtype(y.spec, x.spec.dtype, "y")
    return x, y


@public(method=True, out=True, aliases=INPUT_OTHER, hot=True)
def matmul(
    x: Tensor = REQUIRED,
    y: Tensor = REQUIRED,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    **spelled: Any,
) -> Tensor:
    """The matrix product, over leading axes that broadcast. A vector is a row or a column."""
    if spelled:
        return respelled(matmul, locals())
    if not (isinstance(x, Tensor) and isinstance(y, Tensor) and x.spec.dtype is y.spec.dtype):
        x, y = _factors(x, y)
    return ops.matmul(x, y, transpose_x, transpose_y)


@public(method=True)
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """The matrix product, as `matmul` computes it."""
    return matmul(args.tensor(input, "input"), args.tensor(mat2, "mat2"))


@public(method=True, out=True, aliases={"input": "x", "mat2": "y"})
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The products of two equally long stacks of matrices."""
    x, y = _factors(x, y)
    if not (x.spec.rank == y.spec.rank == 3 and may_equal(x.spec.shape[0], y.spec.shape[0])):
        wanted = "have 3 axes and one batch size"
        raise ValueError(blame(f"`x` and `y` must {wanted}, but got {x.spec} and {y.spec}"))
    return ops.matmul(x, y)


@public(method=True, out=True, aliases={"input": "x", "tensor": "y"})
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The dot product of two vectors, or of each pair of rows of two matrices."""
    x, y = _factors(x, y)
    if x.spec.rank not in (1, 2) or not shapes_may_equal(x.spec.shape, y.spec.shape):
        wanted = "be vectors or matrices of one shape"
        raise RuntimeError(blame(f"`x` and `y` must {wanted}, but got {x.spec} and {y.spec}"))
    dtype = x.spec.dtype
    products = ops.cast(x, dtype.widened) * ops.cast(y, dtype.widened)
    return ops.cast(ops.reduce_sum(products, (x.spec.rank - 1,)), dtype)
