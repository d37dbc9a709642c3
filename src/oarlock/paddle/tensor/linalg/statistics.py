"""Covariance and correlation."""

from oarlock import ops
from oarlock.core.dim import is_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.linalg.matrices import adjoint, as_column, diagonal_of
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import public

__all__ = ["corrcoef", "cov"]


def _variables(x: Tensor, rowvar: bool) -> Tensor:
    """One row of observations for each variable."""
    if x.spec.rank not in (1, 2):
        raise ValueError(blame(f"`x` must have one or two axes, but got {x.spec}"))
    if x.spec.rank == 1:
        return ops.reshape(x, (1, x.spec.size))
    return x if rowvar or is_equal(x.spec.shape[0], 1) else ops.swap_last(x)


def _weights(value: Tensor, name: str, rows: Tensor) -> Tensor:
    require_shape(args.tensor(value, name).spec, rows.spec.shape[1:], name)
    ops.refuse_any(value < 0, f"`{name}` must not be negative")
    return ops.cast(value, rows.spec.dtype.real)


@public("paddle.linalg", method=True)
@through_float32
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The covariances of the rows of `x`, or unless `rowvar` of its columns.

    `ddof` makes the estimate unbiased. `fweights` counts how often each observation occurred,
    and `aweights` says how much it matters.
    """
    rows, lost = _variables(x, rowvar), args.real(ddof, "ddof")
    weights = ops.full(rows.spec.shape[1:], 1, x.spec.dtype.real, x.spec.device)
    if fweights is not None:
        weights = _weights(fweights, "fweights", rows)
        ops.refuse_any(ops.not_equal(weights, ops.rint(weights)), "`fweights` must be integers")
    if aweights is not None:
        aweights = _weights(aweights, "aweights", rows)
        weights = weights * aweights
    total = ops.reduce_sum(weights, (0,))
    if fweights is not None or aweights is not None:
        ops.refuse_any(ops.equal(total, 0), "the weights must not sum to 0")
    each_counts = 1 if aweights is None else ops.reduce_sum(weights * aweights, (0,)) / total
    centred = rows - ops.reduce_sum(rows * weights, (1,), True) / total
    # What is left of the mean is its rounding error, which would pass for a constant's spread.
    centred = centred - ops.reduce_sum(centred * weights, (1,), True) / total
    freedom = ops.maximum(total - each_counts * lost, 0)
    result = ops.matmul(centred, adjoint(centred * weights)) / freedom
    return ops.reshape(result, ()) if is_equal(result.spec.size, 1) else result


@public("paddle.linalg", method=True)
@through_float32
def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Pearson's correlations of the rows of `x`, or unless `rowvar` of its columns."""
    covariances = cov(x, rowvar)
    if covariances.spec.rank == 0:
        return covariances / covariances
    spreads = ops.sqrt(ops.absolute(diagonal_of(covariances)))
    result = covariances / as_column(spreads) / spreads
    return result if x.spec.dtype.is_complex else ops.clip(result, -1, 1)
