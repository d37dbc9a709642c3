"""Joining tensors."""

from collections.abc import Sequence

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.tensor.shapes import with_rank

__all__ = [
    "block_diag", "cat", "column_stack", "concat", "concatenate", "dstack", "hstack", "row_stack",
    "stack", "vstack",
]  # fmt: skip

_TENSORS_DIM = {"tensors": "x", "dim": "axis"}


@public(method=True, out=True, aliases=_TENSORS_DIM, synonyms=("cat", "concatenate"))
def concat(x: Sequence[Tensor], axis: int | Tensor = 0, name: str | None = None) -> Tensor:
    """The tensors joined along an axis that they have."""
    parts = args.tensors(x, "x")
    return ops.concat(parts, args.axis_of(parts[0], axis, "x[0]"))


@public(method=True, out=True, aliases=_TENSORS_DIM)
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    parts = args.tensors(x, "x")
    shape = parts[0].spec.shape
    for position, part in enumerate(parts):
        if part.spec.shape != shape:
            require_shape(part.spec, shape, f"x[{position}]")
    along = args.axis(axis, len(shape) + 1)
    if along < len(shape) and not any(part.spec.is_symbolic for part in parts):
        return ops.reshape(ops.concat(parts, along), (*shape[:along], len(parts), *shape[along:]))
    layer = (*shape[:along], 1, *shape[along:])
    return ops.concat([ops.reshape(part, layer) for part in parts], along)


@public()
def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Vectors joined end to end, or tensors of more axes joined along the second."""
    parts = [with_rank(part, 1) for part in args.tensors(x, "x")]
    return ops.concat(parts, int(parts[0].spec.rank > 1))


@public(synonyms=("row_stack",))
def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along the first axis. A vector counts as a row."""
    return ops.concat([with_rank(part, 2) for part in args.tensors(x, "x")], 0)


@public()
def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along the third axis, after `atleast_3d`."""
    return ops.concat([with_rank(part, 3) for part in args.tensors(x, "x")], 2)


@public()
def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along the second axis. A vector counts as a column."""
    parts = [
        part if part.spec.rank > 1 else ops.reshape(part, (part.spec.size, 1))
        for part in args.tensors(x, "x")
    ]
    return ops.concat(parts, 1)


@public(method=True)
def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere."""
    blocks = [with_rank(each, 2) for each in args.tensors(inputs, "inputs")]
    for position, block in enumerate(blocks):
        if block.spec.rank > 2:
            raise ValueError(blame(f"`inputs[{position}]` must be a matrix, but got {block.spec}"))
    bands = []
    left: Dim = 0
    right = sum(block.spec.shape[1] for block in blocks)
    for block in blocks:
        height, width = block.spec.shape
        before, after = (ops.zeros(block.spec.dense((height, n))) for n in (left, right - width))
        bands.append(ops.concat([before, block, after], 1))
        left, right = left + width, right - width
    return ops.concat(bands, 0)
