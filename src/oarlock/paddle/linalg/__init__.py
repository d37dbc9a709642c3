"""Linear algebra."""

# ruff: noqa: F405

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor.diagonals import diagonal
from oarlock.paddle.tensor.linalg.contractions import multi_dot
from oarlock.paddle.tensor.linalg.decompositions import *
from oarlock.paddle.tensor.linalg.matrix_functions import *
from oarlock.paddle.tensor.linalg.norms import *
from oarlock.paddle.tensor.linalg.products import (
    cross,
    fp8_fp8_half_gemm_fused,
    matmul,
    matrix_transpose,
    vecdot,
)
from oarlock.paddle.tensor.linalg.solvers import (
    cholesky_inverse,
    cholesky_solve,
    lstsq,
    lu_solve,
    pinv,
    solve,
    triangular_solve,
)
from oarlock.paddle.tensor.linalg.solvers import inverse as inv
from oarlock.paddle.tensor.linalg.spectra import *
from oarlock.paddle.tensor.linalg.statistics import *

__all__ = [
    "cholesky", "cholesky_inverse", "cholesky_solve", "cond", "corrcoef", "cov", "cross", "det",
    "diagonal",
    "eig", "eigh", "eigvals", "eigvalsh", "fp8_fp8_half_gemm_fused", "householder_product", "inv",
    "lstsq", "lu", "lu_solve", "lu_unpack", "matmul", "matrix_exp", "matrix_norm", "matrix_power",
    "matrix_rank", "matrix_transpose", "multi_dot", "norm", "ormqr", "pca_lowrank", "pinv", "qr",
    "slogdet", "solve", "svd", "svd_lowrank", "svdvals", "triangular_solve", "vecdot",
    "vector_norm",
]  # fmt: skip

__getattr__ = module_getattr(__name__)
