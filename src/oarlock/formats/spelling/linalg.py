"""Rows for linear algebra and Fourier transforms."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import minimum
from oarlock.core.dtype import int64
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import (
    ROWS,
    counting,
    pir,
    pir_results,
    repeat,
    speller,
    spells,
    typed,
    wanted,
)
from oarlock.formats.spelling.shapes import selected
from oarlock.ops import fourier
from oarlock.ops.linalg import (
    determinants,
    eigen,
    exponential,
    factorizations,
    pseudoinverses,
    singular,
    solvers,
)

_TAYLOR_TERMS = 18  # enough for float64, once the norm is at most 1


def _results(name: str, x: Tensor, **attributes: Any) -> list[Tensor]:
    return pir_results(name, [x], speller().wanted, **attributes)


ROWS |= {
    determinants.Det: lambda op, x: pir("det", x),
    eigen.Eigvals: lambda op, x: pir("eigvals", x),
    eigen.Eig: lambda op, x: _results("eig", x),
    eigen.Eigh: lambda op, x: _results("eigh", x, UPLO="U" if op.upper else "L"),
    factorizations.Cholesky: lambda op, x: pir("cholesky", x, upper=op.upper),
    factorizations.Lu: lambda op, x: _results("lu", x, pivot=True) if op.pivot else None,
    factorizations.Qr: lambda op, x: _results(
        "qr", x, mode="complete" if op.complete else "reduced"
    ),
    singular.SingularValues: lambda op, x: pir("svdvals", x),
    singular.Svd: lambda op, x: _results("svd", x, full_matrices=op.full),
    solvers.Inverse: lambda op, x: pir("inverse", x),
}


@spells(determinants.Slogdet)
def _slogdet(op: Op, x: Tensor) -> tuple[Tensor, Tensor]:
    both = pir("slogdet", x, like=x.spec.dense((2, *wanted().shape)))
    sign, logarithm = (ops.select(both, (at, *[None] * wanted().rank)) for at in (0, 1))
    return ops.real(logarithm), sign


@spells(eigen.Eigvalsh)
def _eigvalsh(op: eigen.Eigvalsh, x: Tensor) -> Any:
    return pir_results("eigvalsh", [x], [wanted(), x.spec], uplo="U" if op.upper else "L")[0]


@spells(solvers.Solve, solvers.TriangularSolve)
def _solve(op: Op, x: Tensor, y: Tensor) -> Tensor:
    x, y = (ops.broadcast_to(v, (*wanted().shape[:-2], *v.spec.shape[-2:])) for v in (x, y))
    if isinstance(op, solvers.TriangularSolve):
        return pir("triangular_solve", x, y, upper=op.upper, unitriangular=op.unit)
    return pir("solve", x, y)


def _adjoint(x: Tensor) -> Tensor:
    return ops.conj(ops.swap_last(x))


def _whole(x: Tensor, is_hermitian: bool) -> Tensor:
    """The matrix that a lower triangle stands for."""
    if not is_hermitian:
        return x
    size = x.spec.shape[-1]
    return ops.where(counting(size, 0, 2) >= counting(size), x, _adjoint(x))


def _spectrum(x: Tensor) -> list[Tensor]:
    *batch, rows, columns = x.spec.shape
    count = minimum(rows, columns)
    left, right = x.spec.dense((*batch, rows, count)), x.spec.dense((*batch, count, columns))
    return pir_results("svd", [x], [left, x.spec.dense((*batch, count), x.spec.dtype.real), right])


def _above(values: Tensor, share: Tensor) -> Tensor:
    largest = ops.reduce_max(values, (values.spec.rank - 1,), True)
    return values > largest * _beside(share, values)


def _beside(limit: Tensor, values: Tensor) -> Tensor:
    limit = typed(limit, values.spec.dtype)
    return ops.reshape(limit, (*limit.spec.shape, 1))


def _pseudoinverse(x: Tensor, rcond: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Also the singular values, and which of them count."""
    u, values, vh = _spectrum(x)
    counts = _above(values, rcond)
    inverses = ops.cast(ops.where(counts, ops.reciprocal(values), 0), x.spec.dtype)
    scaled = ops.reshape(inverses, (*inverses.spec.shape, 1)) * _adjoint(u)
    return ops.matmul(_adjoint(vh), scaled), values, counts


def _rank(counts: Tensor) -> Tensor:
    return ops.reduce_sum(ops.cast(counts, int64), (counts.spec.rank - 1,))


@spells(pseudoinverses.Pinv)
def _pinv(op: pseudoinverses.Pinv, x: Tensor, rcond: Tensor) -> Tensor:
    return _pseudoinverse(_whole(x, op.hermitian), rcond)[0]


@spells(pseudoinverses.MatrixRank)
def _matrix_rank(op: pseudoinverses.MatrixRank, x: Tensor, atol: Tensor, rtol: Tensor) -> Tensor:
    values = _spectrum(_whole(x, op.hermitian))[1]
    counts = ops.logical_and(_above(values, rtol), values > _beside(atol, values))
    return ops.cast(_rank(counts), wanted().dtype)


@spells(pseudoinverses.Lstsq)
def _lstsq(op: pseudoinverses.Lstsq, x: Tensor, y: Tensor, rcond: Tensor) -> Any:
    inverse, values, counts = _pseudoinverse(x, rcond)
    values = ops.zeros_like(values) if op.driver == "gelsy" else values
    return ops.matmul(inverse, y), ops.cast(_rank(counts), wanted(1).dtype), values


@spells(exponential.MatrixExp)
def _matrix_exp(op: Op, x: Tensor) -> Tensor:
    """Taylor's series of the matrices halved until they are small, and then as many squarings."""
    rank, size = x.spec.rank, x.spec.shape[-1]
    norms = ops.reduce_sum(ops.absolute(x), (rank - 2, rank - 1), True)
    halvings = ops.relu(ops.binary_exponent(norms))
    small = x * ops.power(0.5, halvings)
    result = one = ops.cast(ops.equal(counting(size, 0, 2), counting(size)), x.spec.dtype)
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = one + ops.matmul(small, result) / term

    def goes_on(left: Tensor) -> Tensor:
        return ops.reduce_any(left > 0, tuple(range(rank)))

    def step(power: Tensor, left: Tensor) -> list[Tensor]:
        return [goes_on(left - 1), ops.where(left > 0, ops.matmul(power, power), power), left - 1]

    return speller().loop(goes_on(halvings), step, [result, halvings])[0]


@spells(factorizations.RowOrder)
def _row_order(op: factorizations.RowOrder, pivots: Tensor) -> Tensor:
    last, count = pivots.spec.rank - 1, pivots.spec.shape[-1]
    places, pivots = ops.broadcast_to(counting(op.rows), wanted().shape), ops.cast(pivots, int64)

    def step(turn: Tensor, order: Tensor) -> list[Tensor]:
        at = ops.size_of(count - 1) - turn if op.undo else turn
        other = selected(pivots, ops.reshape(at, (1,)), last) - 1
        swap = ops.where(
            ops.equal(places, at), other, ops.where(ops.equal(places, other), at, places)
        )
        return [ops.take_along(order, swap, last)]

    return ops.cast(repeat(count, step, [places])[0], wanted().dtype)


@spells(fourier.FftC2c, fourier.FftR2c, fourier.FftC2r)
def _transform(op: Any, x: Tensor) -> Tensor | None:
    settings = {"axes": op.axes, "normalization": op.norm, "forward": op.forward}
    if isinstance(op, fourier.FftC2c):
        return pir("fft_c2c", ops.cast(x, wanted().dtype), **settings)
    if isinstance(op, fourier.FftR2c):
        return pir("fft_r2c", x, onesided=True, **settings)
    if isinstance(op.size, int):
        return pir("fft_c2r", x, last_dim_size=op.size, **settings)
    is_usual = op.size == 2 * (x.spec.shape[op.axes[-1]] - 1)
    return pir("fft_c2r", x, last_dim_size=0, **settings) if is_usual else None
