"""Three functions under the names that torch gives them."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor import expm1, logsumexp, softmax

__all__ = ["expm1", "logsumexp", "softmax"]

__getattr__ = module_getattr(__name__)
