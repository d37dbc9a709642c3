# Written by tools/write_stubs.py.
# ruff: noqa
# fmt: off
from oarlock.core.dtype import DType as DType
from oarlock.core.tensor import Tensor as Tensor
from typing import Any, TypeAlias
import builtins
import collections.abc
import numpy

DTypeLike: TypeAlias = DType | str | numpy.dtype[Any] | type
IntsLike: TypeAlias = int | list[Any] | tuple[Any, ...] | Tensor
Array: TypeAlias = numpy.ndarray[Any, Any]

__all__ = ['cholesky', 'cholesky_inverse', 'cholesky_solve', 'cond', 'corrcoef', 'cov', 'cross', 'det', 'diagonal', 'eig', 'eigh', 'eigvals', 'eigvalsh', 'fp8_fp8_half_gemm_fused', 'householder_product', 'inv', 'lstsq', 'lu', 'lu_solve', 'lu_unpack', 'matmul', 'matrix_exp', 'matrix_norm', 'matrix_power', 'matrix_rank', 'matrix_transpose', 'multi_dot', 'norm', 'ormqr', 'pca_lowrank', 'pinv', 'qr', 'slogdet', 'solve', 'svd', 'svd_lowrank', 'svdvals', 'triangular_solve', 'vecdot', 'vector_norm']

def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor: 'The triangular factor of each positive-definite matrix, read from the same triangle.'
def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor: 'The inverse of the matrix whose Cholesky factor is `x`.'
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor: 'The solution of `A @ out == x`, where `y` is the Cholesky factor of A.'
def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor: 'The condition number of each matrix in the norm `p`, by default 2.'
def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor: "Pearson's correlations of the rows of `x`, or unless `rowvar` of its columns."
def cov(x: Tensor, rowvar: bool = True, ddof: bool = True, fweights: Tensor | None = None, aweights: Tensor | None = None, name: str | None = None) -> Tensor: 'The covariances of the rows of `x`, or unless `rowvar` of its columns.'
def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor: 'The cross product along `axis`, by default the first of size 3.'
def det(x: Tensor, name: str | None = None) -> Tensor: 'The determinant of each square matrix.'
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None, *, out: Any = None) -> Tensor: 'A view of the diagonal `offset` places above the main one, as the last axis.'
def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, ...]: 'The complex eigenvalues of each square matrix, and its eigenvectors as unit columns.'
def eigh(x: Tensor, UPLO: str = 'L', name: str | None = None) -> tuple[Tensor, ...]: 'The rising eigenvalues and the eigenvectors of Hermitian matrices, from one triangle.'
def eigvals(x: Tensor, name: str | None = None) -> Tensor: 'The complex eigenvalues of each square matrix. Unlike those of `eig`, they have no'
def eigvalsh(x: Tensor, UPLO: str = 'L', name: str | None = None) -> Tensor: 'The rising eigenvalues of Hermitian matrices, from one triangle.'
def fp8_fp8_half_gemm_fused(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, bias: Tensor | None = None, scale: float = 1.0, output_dtype: str = 'float16', act: str = 'identity', name: str | None = None) -> Tensor: '`act(scale * (x @ y) + bias)` for float8 factors, as float16 or bfloat16.'
def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor: 'The first columns of a product of reflections, which are stored as LAPACK stores Q.'
def inv(x: Tensor, name: str | None = None) -> Tensor: 'The inverse of each square matrix.'
def lstsq(x: Tensor, y: Tensor, rcond: float | None = None, driver: str | None = None, name: str | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]: 'The shortest `out` that minimises `|x @ out - y|`, the squared residuals, the rank of `x`'
def lu(x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None) -> tuple[Tensor, ...]: 'The LU factors in one matrix, and the row swaps, counted from 1.'
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str = 'N', name: str | None = None) -> Tensor: 'The solution of `A @ out == b`, from the results of `lu` for A.'
def lu_unpack(x: Tensor, y: Tensor, unpack_ludata: bool = True, unpack_pivots: bool = True, name: str | None = None) -> tuple[Tensor, Tensor, Tensor]: 'P, L and U from the results of `lu`. Those that are not asked for are empty.'
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, name: str | None = None, *, out: Any = None) -> Tensor: 'The matrix product, over leading axes that broadcast. A vector is a row or a column.'
def matrix_exp(x: Tensor, name: str | None = None) -> Tensor: 'The exponential of each square matrix: the sum of its powers over their factorials.'
def matrix_norm(x: Tensor, p: float | str = 'fro', axis: IntsLike = ..., keepdim: bool = False, name: str | None = None) -> Tensor: 'The norm of each matrix, whose rows and columns lie along the two of `axis`.'
def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor: "Each square matrix to the integer power `n`; a negative one takes the inverse's."
def matrix_rank(x: Tensor, tol: float | Tensor | None = None, hermitian: bool = False, atol: float | Tensor | None = None, rtol: float | Tensor | None = None, name: str | None = None) -> Tensor: 'How many singular values exceed `tol`, or else both `atol` and `rtol` times the largest.'
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor: 'A view of `x` with its last two axes swapped.'
def multi_dot(x: collections.abc.Sequence[Tensor], name: str | None = None) -> Tensor: 'The product of two or more matrices, in the cheapest order. The ends may be vectors.'
def norm(x: Tensor, p: float | str | None = None, axis: IntsLike | None = None, keepdim: bool = False, out: Tensor | None = None, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor: 'A matrix norm over two axes, and otherwise a vector norm; by default of order 2.'
def ormqr(x: Tensor, tau: Tensor, y: Tensor, left: bool = True, transpose: bool = False, name: str | None = None) -> Tensor: 'Multiply `y`, from the left or the right, by `householder_product(x, tau)` or its'
def pca_lowrank(x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None) -> tuple[Tensor, Tensor, Tensor]: '`svd_lowrank` of samples in rows, less their mean: V holds the principal directions.'
def pinv(x: Tensor, rcond: float | Tensor = 1e-15, hermitian: bool = False, name: str | None = None) -> Tensor: 'The Moore-Penrose inverse. Singular values up to `rcond` times the largest count as 0.'
def qr(x: Tensor, mode: str = 'reduced', name: str | None = None) -> Tensor | tuple[Tensor, ...]: 'Q, with orthonormal columns, and the triangular R. "complete" makes Q square, and "r"'
def slogdet(x: Tensor, name: str | None = None) -> Tensor: 'The signs of the determinants stacked on the logarithms of their sizes.'
def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None, *, out: Any = None) -> Tensor: 'The solution of `x @ out == y`, or unless `left` of `out @ x == y`.'
def svd(x: Tensor, full_matrices: bool = False, name: str | None = None, *, out: Any = None) -> tuple[Tensor, ...]: 'U, S and VH with `x == U @ diag(S) @ VH`. `full_matrices` makes U and VH square.'
def svd_lowrank(x: Tensor, q: int | None = None, niter: int = 2, M: Tensor | None = None, name: str | None = None) -> tuple[Tensor, Tensor, Tensor]: 'U, S and V for about the `q` largest singular values of `x - M`, by random projection.'
def svdvals(x: Tensor, name: str | None = None) -> Tensor: 'The singular values of each matrix, largest first.'
def triangular_solve(x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False, name: str | None = None) -> Tensor: 'The solution of `x @ out == y` for one triangle of `x`, or for its transpose.'
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor: 'The sum of `conj(x) * y` along `axis`.'
def vector_norm(x: Tensor, p: float = 2.0, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None, *, dtype: DTypeLike | None = None, out: Any = None) -> Tensor: '`sum(|x| ** p) ** (1 / p)` over `axis`. Order 0 counts, and ±inf give the extremes.'
