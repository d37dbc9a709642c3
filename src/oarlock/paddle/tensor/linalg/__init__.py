"""Linear algebra. `paddle.linalg` shows most of it, and `paddle` the names in `__all__`."""

# ruff: noqa: F405

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor.linalg.contractions import *
from oarlock.paddle.tensor.linalg.decompositions import *
from oarlock.paddle.tensor.linalg.distances import *
from oarlock.paddle.tensor.linalg.histograms import *
from oarlock.paddle.tensor.linalg.matrix_functions import *
from oarlock.paddle.tensor.linalg.norms import *
from oarlock.paddle.tensor.linalg.products import *
from oarlock.paddle.tensor.linalg.solvers import *
from oarlock.paddle.tensor.linalg.spectra import *
from oarlock.paddle.tensor.linalg.statistics import *

__all__ = [
    "addmm", "addmm_", "baddbmm", "baddbmm_", "bincount", "bmm", "cdist", "cholesky", "cross",
    "dist", "dot", "eigvalsh", "einsum", "ger", "histogram", "histogram_bin_edges", "histogramdd",
    "inner", "inverse", "kron", "matmul", "matrix_transpose", "mm", "mv", "norm", "outer",
    "tensordot", "vecdot",
]  # fmt: skip

__getattr__ = module_getattr(__name__)
