"""Which of Paddle's kinds of tensor this is: a dense one, on one device."""

import enum

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import attach, member

__all__: list[str] = []


class VarType(enum.Enum):
    DENSE_TENSOR = 7


attach(
    type=VarType.DENSE_TENSOR,
    layout="NCHW",
    **dict.fromkeys(("num_shard", "placements", "process_mesh")),
)


@member
def is_dense(self: Tensor) -> bool:
    """Whether every element is stored."""
    return True


@member
def is_dist(self: Tensor) -> bool:
    """Whether the elements are spread over several processes."""
    return False


@member
def is_selected_rows(self: Tensor) -> bool:
    """Whether only some rows are stored, as in Paddle's gradient of a sparse embedding."""
    return False


@member
def is_sparse_coo(self: Tensor) -> bool:
    """Whether elements are stored with their coordinates."""
    return False


@member
def is_sparse_csr(self: Tensor) -> bool:
    """Whether elements are stored as compressed rows."""
    return False


@member
def is_sparse(self: Tensor) -> bool:
    """Whether the tensor is in either sparse format."""
    return bool(self.is_sparse_coo() or self.is_sparse_csr())


@member
def sparse_dim(self: Tensor) -> int:
    """The number of axes that are stored sparsely."""
    return 0


@member
def dense_dim(self: Tensor) -> int:
    """The number of axes that are stored in full."""
    return self.spec.rank


@member
def value(self: Tensor) -> Tensor:
    """This tensor. Older programs call it on the way to `get_tensor`."""
    return self
