"""Eigenvalues, singular values, and their vectors."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, known_less, minimum
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.linalg.matrices import adjoint, diagonal_shape
from oarlock.ops.rules import require_broadcast_to
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import public
from oarlock.paddle.tensor.random import randn

__all__ = [
    "eig", "eigh", "eigvals", "eigvalsh", "matrix_rank", "pca_lowrank", "svd", "svd_lowrank",
    "svdvals",
]  # fmt: skip

_DEFAULT_RANK = 6


@public("paddle.linalg", method=True)
@through_float32
def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, ...]:
    """The complex eigenvalues of each square matrix, and its eigenvectors as unit columns."""
    return ops.eig(x)


@public("paddle.linalg", method=True)
@through_float32
def eigvals(x: Tensor, name: str | None = None) -> Tensor:
    """The complex eigenvalues of each square matrix. Unlike those of `eig`, they have no
    gradient, as in Paddle."""
    return ops.eigvals(x)


def _is_upper(side: str) -> bool:
    if side not in ("L", "U"):
        raise ValueError(blame(f'`UPLO` must be "L" or "U", but got {side!r}'))
    return side == "U"


@public("paddle.linalg")
@through_float32
def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, ...]:
    """The rising eigenvalues and the eigenvectors of Hermitian matrices, from one triangle."""
    return ops.eigh(x, _is_upper(UPLO))


@public("paddle.linalg", method=True)
@through_float32
def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """The rising eigenvalues of Hermitian matrices, from one triangle."""
    return ops.eigvalsh(x, _is_upper(UPLO))


@public("paddle.linalg", out=True)
@through_float32
def svd(x: Tensor, full_matrices: bool = False, name: str | None = None) -> tuple[Tensor, ...]:
    """U, S and VH with `x == U @ diag(S) @ VH`. `full_matrices` makes U and VH square."""
    return ops.svd(x, bool(full_matrices))


@public("paddle.linalg")
@through_float32
def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """The singular values of each matrix, largest first."""
    return ops.singular_values(x)


@public("paddle.linalg")
@through_float32
def matrix_rank(
    x: Tensor,
    tol: float | Tensor | None = None,
    hermitian: bool = False,
    atol: float | Tensor | None = None,
    rtol: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, or else both `atol` and `rtol` times the largest.

    Without a positive `atol`, `rtol` defaults to the dtype's epsilon times the longer side.
    """
    if tol is not None:
        if atol is not None or rtol is not None:
            raise ValueError(blame("give `tol`, or `atol` and `rtol`, but not both"))
        atol, rtol = tol, 0.0
    shorter = diagonal_shape(x.spec)[-1]
    real = x.spec.dtype.real

    def tolerance(value: Any, name: str) -> Tensor:
        if isinstance(value, Tensor):
            return ops.cast(value, real)
        return ops.full((), args.real(value, name), real, x.spec.device)

    absolute = tolerance(0.0 if atol is None else atol, "atol")
    if rtol is None:
        longer = ops.size_of(sum(x.spec.shape[-2:]) - shorter)
        rtol = ops.cast(absolute <= 0, real) * longer * float(np.finfo(real.numpy).eps)
    return ops.matrix_rank(x, absolute, tolerance(rtol, "rtol"), bool(hermitian))


def _sketch_size(x: Tensor, q: int | None, may_be_empty: bool) -> Dim:
    most = diagonal_shape(x.spec)[-1]
    if q is None:
        return minimum(most, _DEFAULT_RANK)
    q = args.integer(q, "q")
    if q < 0 or (known_less(most, q) and not (may_be_empty and most == 0)):
        raise ValueError(blame(f"`q` must lie in [0, {most}], but got {q}"))
    return q


def _low_rank(x: Tensor, size: Dim, niter: int) -> tuple[Tensor, Tensor, Tensor]:
    """Halko, Martinsson and Tropp's method: find a basis of the rows, and decompose within it."""
    if args.integer(niter, "niter") < 0:
        raise ValueError(blame(f"`niter` must be 0 or more, but got {niter}"))
    flipped = adjoint(x)
    basis = ops.qr(ops.matmul(flipped, randn([x.spec.shape[-2], size], x.spec.dtype)))[0]
    for factor in [x, flipped] * niter:
        basis = ops.qr(ops.matmul(factor, basis))[0]
    u, s, vh = ops.svd(ops.matmul(x, basis))
    return u, s, ops.matmul(basis, adjoint(vh))


@public("paddle.linalg", method=True)
@through_float32
def svd_lowrank(
    x: Tensor,
    q: int | None = None,
    niter: int = 2,
    M: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and V for about the `q` largest singular values of `x - M`, by random projection."""
    size = _sketch_size(x, q, may_be_empty=True)
    if M is not None:
        require_broadcast_to(args.tensor(M, "M").spec, x.spec.shape, "M")
        x = x - M
    return _low_rank(x, size, niter)


@public("paddle.linalg", method=True)
@through_float32
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean: V holds the principal directions."""
    size = _sketch_size(x, q, may_be_empty=False)
    if center:
        x = x - ops.reduce_mean(x, (x.spec.rank - 2,), True)
    return _low_rank(x, size, niter)
