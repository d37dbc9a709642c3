"""Determinants, powers and exponentials of square matrices."""

from oarlock import ops
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.linalg.matrices import identity, require_square
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32, widened
from oarlock.paddle._public import public
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["det", "matrix_exp", "matrix_power", "slogdet"]


@public("paddle.linalg")
@through_float32
def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant of each square matrix."""
    return ops.det(x)


@public("paddle.linalg", method=True)
@through_float32
def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The signs of the determinants stacked on the logarithms of their sizes."""
    shape, dtype = (1, *x.spec.shape[:-2]), x.spec.dtype
    return ops.concat([ops.reshape(ops.cast(each, dtype), shape) for each in ops.slogdet(x)], 0)


@public("paddle.linalg", method=True)
@through_float32
def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Each square matrix to the integer power `n`; a negative one takes the inverse's."""
    require_square(x.spec)
    n, size = args.integer(n, "n"), x.spec.shape[-1]
    if n == 0:  # through `x`, which keeps its batch and gets a gradient of zeros
        return ops.where(ops.full((), False, bool_, x.spec.device), x, identity(size, size, x))
    result = base = ops.inverse(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        result = ops.matmul(result, result)
        if bit == "1":
            result = ops.matmul(result, base)
    return ops.copy(x) if n == 1 else result


@public("paddle.linalg")
def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """The exponential of each square matrix: the sum of its powers over their factorials."""
    x = x if isinstance(x, Tensor) else to_tensor(x)
    if not x.spec.dtype.is_inexact:
        raise ValueError(blame(f"`x` must be float or complex, but got {x.spec.dtype.label}"))
    return ops.cast(ops.matrix_exp(widened(x)), x.spec.dtype) if x.spec.rank else ops.exp(x)
