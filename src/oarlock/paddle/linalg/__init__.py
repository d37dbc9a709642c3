"""Linear algebra."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor.norms import cond, matrix_norm, norm, svdvals, vector_norm
from oarlock.paddle.tensor.norms import inverse as inv
from oarlock.paddle.tensor.products import matmul

__all__ = ["cond", "inv", "matmul", "matrix_norm", "norm", "svdvals", "vector_norm"]

__getattr__ = module_getattr(__name__)
