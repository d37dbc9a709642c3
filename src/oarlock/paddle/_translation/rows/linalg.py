"""Decompositions and solvers."""

from oarlock.paddle import linalg as L
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import scalar
from oarlock.paddle._translation.table import namesakes, rows

namesakes(L, 1, ("det", "eigvals", "multi_dot", "svdvals"))
namesakes(L, 2, ("solve",))
namesakes(T, 1, ("inverse",))

rows(
    cholesky=lambda x, *, upper: L.cholesky(x, upper),
    cholesky_solve=lambda x, y, *, upper: L.cholesky_solve(x, y, upper),
    eig=lambda x: tuple(L.eig(x)),
    # The `pinv` of Paddle 3.0 exports "UPLO", which its kernel takes for "U".
    eigh=lambda x, *, UPLO: tuple(L.eigh(x, "U" if UPLO == "UPLO" else UPLO)),
    eigvalsh=lambda x, *, uplo: L.eigvalsh(x, uplo),
    lstsq=lambda x, y, rcond, *, driver: tuple(L.lstsq(x, y, scalar(rcond), driver)),
    lu=lambda x, *, pivot: tuple(L.lu(x, pivot, True)),
    lu_solve=lambda b, lu, pivots, *, trans: L.lu_solve(b, lu, pivots, trans),
    lu_unpack=lambda x, pivots: tuple(L.lu_unpack(x, pivots)),
    matrix_power=lambda x, *, n: L.matrix_power(x, n),
    matrix_rank=lambda x, *, tol, use_default_tol, hermitian: L.matrix_rank(
        x, None if use_default_tol else tol, hermitian
    ),
    matrix_rank_atol_rtol=lambda x, atol, rtol, *, hermitian: L.matrix_rank(
        x, None, hermitian, atol, rtol
    ),
    matrix_rank_tol=lambda x, tol, *, use_default_tol, hermitian: L.matrix_rank(
        x, None if use_default_tol else tol, hermitian
    ),
    qr=lambda x, *, mode: (None, L.qr(x, mode)) if mode == "r" else tuple(L.qr(x, mode)),
    slogdet=lambda x: L.slogdet(x),
    slogdet_v2=lambda x: tuple(L.slogdet(x)),
    svd=lambda x, *, full_matrices: tuple(L.svd(x, full_matrices)),
    triangular_solve=lambda x, y, *, upper, transpose, unitriangular: L.triangular_solve(
        x, y, upper, transpose, unitriangular
    ),
)
