"""Functions on batches of sequences that differ in length."""

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public

__all__ = ["gather_tree", "sequence_mask"]


def within_lengths(lengths: Tensor, width: Dim) -> Tensor:
    """Whether each position along a new last axis comes before its length."""
    positions = ops.numbering((width,), lengths.spec.device)
    if lengths.spec.dtype.is_float:
        positions = ops.cast(positions, lengths.spec.dtype.widened)
    else:
        lengths = ops.cast(lengths, positions.spec.dtype)
    return positions < lengths[..., None]


@public("paddle.nn.functional")
def sequence_mask(
    x: Tensor,
    maxlen: int | Tensor | None = None,
    dtype: args.DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """A new last axis, 1 before each length and 0 from it on. By default the longest ends it."""
    spec, width = args.tensor(x, "x").spec, -1 if maxlen is None else args.integer(maxlen, "maxlen")
    if width < 0:
        longest = ops.reduce_max(x, args.axes(None, spec.rank)) if spec.size else 0
        width = max(int(args.real(longest, "x")), 0)
    return ops.cast(within_lengths(x, width), args.dtype(dtype))


@public("paddle.nn.functional")
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The whole sequence that ends in each beam. Both tensors are [steps, batch, beams]."""
    return ops.gather_tree(args.tensor(ids, "ids"), args.tensor(parents, "parents"))
