"""Factorisations of matrices, and the solvers and statistics built on them."""

from typing import Any

import torch
from torch import Tensor

from .entries import Family, Random, require, require_finite, unary
from .values import inexact, like

linalg = Family("linalg.", in_float32=True)


@linalg
def qr(x: Tensor, mode: str) -> Any:
    # torch differentiates R only when it has computed Q too.
    return torch.linalg.qr(x).R if mode == "r" else torch.linalg.qr(x, mode)


@linalg
def lu(x: Tensor, pivot: bool, get_infos: bool) -> Any:
    factors = torch.linalg.lu_factor_ex(x, pivot=pivot)
    require(factors.LU.diagonal(0, -2, -1)[..., :-1].all(), "a pivot of 0 before the last")
    return factors if get_infos else factors[:2]


@linalg
def lu_unpack(x: Tensor, y: Tensor, unpack_ludata: bool, unpack_pivots: bool) -> Any:
    require(y.shape[-1:] == (min(x.shape[-2:], default=0),), "another number of pivots than steps")
    return torch.lu_unpack(x, y, unpack_ludata, unpack_pivots)


@linalg
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str) -> Tensor:
    if trans == "T":
        return torch.linalg.lu_solve(lu, pivots, b.conj(), adjoint=True).conj()
    return torch.linalg.lu_solve(lu, pivots, b, adjoint=trans == "C")


@linalg
def triangular_solve(
    x: Tensor, y: Tensor, upper: bool, transpose: bool, unitriangular: bool
) -> Tensor:
    matrix = x.mT if transpose else x
    return torch.linalg.solve_triangular(
        matrix, y, upper=upper != transpose, unitriangular=unitriangular
    )


@linalg
def cond(x: Tensor, p: Any) -> Tensor:
    """Written out for the norms in which torch.linalg.cond has no gradient."""
    if p in (None, 2, -2):
        return torch.linalg.cond(x, p)
    return torch.linalg.matrix_norm(x, p) * torch.linalg.matrix_norm(x.inverse(), p)


@linalg
def matrix_rank(x: Tensor, tol: Any, hermitian: bool, atol: Any, rtol: Any) -> Tensor:
    bounds = {"atol": atol if tol is None else tol, "rtol": rtol}
    given = {name: like(bound, x.real) for name, bound in bounds.items() if bound is not None}
    if x.numel() and inexact(x) is x and x.abs().max() > torch.finfo(x.dtype).max / 16:
        x = x / 1024  # or the largest singular value could overflow
        given |= {"atol": given["atol"] / 1024} if "atol" in given else {}
    return torch.linalg.matrix_rank(x, hermitian=hermitian, **given)


@linalg
def cov(x: Tensor, rowvar: bool, ddof: bool, fweights: Any, aweights: Any) -> Tensor:
    return torch.cov(
        x if rowvar else x.t(),
        correction=int(ddof),
        fweights=None if fweights is None else fweights.long(),
        aweights=None if aweights is None else aweights.to(x.dtype),
    )


@linalg
def corrcoef(x: Tensor, rowvar: bool) -> Tensor:
    """A constant is moved to 0, or the rounding error of its mean would pass for a spread."""
    rows = x if rowvar else x.t()
    if rows.ndim:
        rows = rows - torch.where((rows == rows[..., :1]).all(-1, True), rows.detach(), 0)
    return torch.corrcoef(rows)


@linalg
def svd_lowrank(x: Tensor, q: int | None, niter: int, M: Tensor | None) -> Any:
    """A random sketch finds the true factors only if it is as wide as the matrix."""
    full_rank = min(x.shape[-2:])
    rank = min(6, full_rank) if q is None else q
    u, s, vh = torch.linalg.svd(x if M is None else x - M, full_matrices=False)
    factors = u[..., :rank], s[..., :rank], vh.mH[..., :rank]
    if rank < full_rank:
        raise Random(factors)
    return factors


linalg.same(torch.linalg, unary, "det eig eigvals inv matrix_exp svdvals")


def _slogdet(x: Tensor) -> Tensor:
    """torch gives a determinant of NaN the sign 0."""
    sign, logarithm = torch.linalg.slogdet(x)
    return torch.stack([sign.masked_fill(logarithm.isnan(), torch.nan), logarithm.to(x.dtype)])


def _cholesky_inverse(x: Tensor, upper: bool) -> Tensor:
    """Paddle reads all of `x`, and torch only one triangle."""
    if x.equal(x.triu() if upper else x.tril()):
        return torch.cholesky_inverse(x, upper)
    inverse = torch.linalg.inv(x.mH if upper else x)
    return inverse.mH @ inverse


@linalg
def lstsq(x: Tensor, y: Tensor, rcond: float | None, driver: str | None) -> Any:
    require_finite(x=x)  # it has no rank
    if x.ndim > 1 and x.numel() and inexact(x) is x:
        require(y.numel() or driver not in ("gelsd", "gelss"), "a system without right-hand sides")
        blur = torch.finfo(x.dtype).eps * max(x.shape[-2:])
        if driver == "gels" or (rcond is not None and rcond < blur):
            values = torch.linalg.svdvals(x.detach())
            require((values[..., -1] > blur * values[..., 0]).all(), "a rank that rounding decides")
    return torch.linalg.lstsq(x, y, rcond, driver=driver)


@linalg
def ormqr(x: Tensor, tau: Tensor, y: Tensor, left: bool, transpose: bool) -> Tensor:
    """torch conjugates the Q that it transposes, and Paddle does not."""
    reflectors = (x.conj_physical(), tau.conj_physical()) if transpose else (x, tau)
    return torch.ormqr(*reflectors, y, left, transpose)


linalg.define(
    slogdet=_slogdet,
    cholesky=lambda x, upper: torch.linalg.cholesky(x, upper=upper),
    cholesky_inverse=_cholesky_inverse,
    cholesky_solve=lambda x, y, upper: torch.cholesky_solve(
        x, y.triu() if upper else y.tril(), upper
    ),
    eigh=lambda x, UPLO: torch.linalg.eigh(x, UPLO),
    eigvalsh=lambda x, UPLO: torch.linalg.eigvalsh(x, UPLO),
    householder_product=lambda x, tau: torch.linalg.householder_product(x, tau),
    matrix_power=lambda x, n: torch.linalg.matrix_power(x, n),
    pca_lowrank=lambda x, q, center, niter: svd_lowrank(
        x, q, niter, x.mean(-2, keepdim=True) if center else None
    ),
    pinv=lambda x, rcond, hermitian: torch.linalg.pinv(x, rcond, hermitian),
    solve=lambda x, y, left: torch.linalg.solve(x, y, left=left),
    svd=lambda x, full_matrices: torch.linalg.svd(x, full_matrices),
)
linalg.alias(diagonal="diagonal", matrix_transpose="matrix_transpose")
Family().alias(cholesky="linalg.cholesky", inverse="linalg.inv", eigvalsh="linalg.eigvalsh")
