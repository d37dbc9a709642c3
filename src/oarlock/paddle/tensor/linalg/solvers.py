"""Inverses and linear systems."""

from oarlock import ops
from oarlock.core.dim import is_equal, shapes_are_equal
from oarlock.core.dtype import float64, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, number
from oarlock.ops.linalg.matrices import adjoint, as_column, nothing, require_square
from oarlock.ops.rules import require_indices, require_rank, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import public

__all__ = [
    "cholesky_inverse", "cholesky_solve", "inverse", "lstsq", "lu_solve", "pinv", "solve",
    "triangular_solve",
]  # fmt: skip

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


def _matrices(value: Tensor, name: str) -> Tensor:
    require_rank(args.tensor(value, name).spec, 2, name)
    return value


@public(method=True)
@through_float32
def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of each square matrix."""
    return ops.inverse(x)


@public("paddle.linalg", method=True)
@through_float32
def pinv(
    x: Tensor, rcond: float | Tensor = 1e-15, hermitian: bool = False, name: str | None = None
) -> Tensor:
    """The Moore-Penrose inverse. Singular values up to `rcond` times the largest count as 0."""
    return ops.pinv(x, number(float(args.real(rcond, "rcond"))), bool(hermitian))


@public("paddle.linalg", method=True, out=True, aliases={"A": "x", "B": "y"})
@through_float32
def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None) -> Tensor:
    """The solution of `x @ out == y`, or unless `left` of `out @ x == y`.

    `y` holds vectors if it has one axis, or the shape of `x` without the last.
    """
    if not left:
        x, y = ops.swap_last(_matrices(x, "x")), ops.swap_last(_matrices(y, "y"))
    if args.tensor(y, "y").spec.rank == 1 or shapes_are_equal(y.spec.shape, x.spec.shape[:-1]):
        columns = ops.solve(x, as_column(y))
        result = ops.reshape(columns, columns.spec.shape[:-1])
    else:
        result = ops.solve(x, y)
    return result if left else ops.swap_last(result)


@public("paddle.linalg")
@through_float32
def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """The solution of `x @ out == y` for one triangle of `x`, or for its transpose."""
    x = ops.swap_last(_matrices(x, "x")) if transpose else x
    is_upper = bool(upper) != bool(transpose)
    return ops.triangular_solve(x, args.tensor(y, "y"), is_upper, bool(unitriangular))


@public("paddle.linalg", method=True)
@through_float32
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The solution of `A @ out == x`, where `y` is the Cholesky factor of A."""
    require_square(args.tensor(y, "y").spec, "y")
    lower = adjoint(y) if upper else y
    halfway = ops.triangular_solve(lower, _matrices(x, "x"), upper=False)
    return ops.triangular_solve(adjoint(lower), halfway, upper=True)


@public("paddle.linalg", method=True)
@through_float32
def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `x`."""
    if x.spec.rank != 2:
        raise ValueError(blame(f"`x` must be one matrix, but got {x.spec}"))
    inverted = ops.inverse(adjoint(x) if upper else x)
    return ops.matmul(adjoint(inverted), inverted)


@public("paddle.linalg")
@through_float32
def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """The solution of `A @ out == b`, from the results of `lu` for A.

    With `trans` "T" the system is that of the transpose, and with "C" of the adjoint.
    """
    if trans not in ("N", "T", "C"):
        raise ValueError(blame(f'`trans` must be "N", "T" or "C", but got {trans!r}'))
    require_square(args.tensor(lu, "lu").spec, "lu")
    order, size = args.tensor(pivots, "pivots").spec, lu.spec.shape[-1]
    require_indices(order, "pivots")
    require_shape(order, (*order.shape[:-1], size), "pivots")
    if trans == "N":
        swapped = ops.swap_rows(_matrices(b, "b"), pivots)
        halfway = ops.triangular_solve(lu, swapped, upper=False, unit=True)
        return ops.triangular_solve(lu, halfway, upper=True)
    flipped = adjoint(lu) if trans == "C" else ops.swap_last(lu)
    halfway = ops.triangular_solve(flipped, _matrices(b, "b"), upper=False)
    swapped = ops.triangular_solve(flipped, halfway, upper=True, unit=True)
    return ops.swap_rows(swapped, pivots, undo=True)


@public("paddle.linalg", method=True)
def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest `out` that minimises `|x @ out - y|`, the squared residuals, the rank of `x`
    and its singular values. Those that `driver` does not find are empty.

    As in Paddle, none has a gradient; `pinv(x) @ y` has one.
    """
    driver = "gelsy" if driver is None else driver
    if driver not in _DRIVERS:
        raise ValueError(blame(f"`driver` must be one of {_DRIVERS}, but got {driver!r}"))
    if not _matrices(x, "x").spec.dtype.is_inexact:
        raise ValueError(blame(f"`x` must be float or complex, but got {x.spec.dtype.label}"))
    if rcond is None:
        precision = 1e-15 if x.spec.dtype.real is float64 else 1e-7
        rcond = precision * max(args.sizes_of(x)[-2:])
    with using(mode().recording(False)):
        return _least_squares(x, _matrices(y, "y"), float(args.real(rcond, "rcond")), driver)


@through_float32
def _least_squares(
    x: Tensor, y: Tensor, rcond: float, driver: str
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    by_svd = driver in ("gelsd", "gelss")
    # "gels" assumes a full rank, at which "gelsy" gives the same.
    solution, rank, values = ops.lstsq(x, y, number(rcond), driver if by_svd else "gelsy")
    (rows, columns), is_empty = (
        x.spec.shape[-2:],
        any(is_equal(each.spec.size, 0) for each in (x, y)),
    )
    residuals = nothing(x, values.spec.dtype)
    # The shape of the residuals depends on the rank's value.
    is_deficient = by_svd and not is_empty and (args.values_of(rank) < columns).any()
    if driver != "gelsy" and columns < rows and not is_deficient:
        errors = ops.absolute(ops.matmul(x, solution) - y)
        residuals = ops.reduce_sum(ops.square(errors), (x.spec.rank - 2,))
    if driver == "gels" or is_empty:
        rank = nothing(x, int64)
    return (
        solution,
        residuals,
        rank,
        values if by_svd and not is_empty else nothing(x, values.spec.dtype),
    )
