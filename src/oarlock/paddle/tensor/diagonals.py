"""Diagonals and triangles of matrices."""

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import Dim
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import INPUT, member, public
from oarlock.paddle.tensor.copies import assign
from oarlock.paddle.tensor.shapes import moveaxis

__all__ = [
    "diag", "diag_embed", "diagflat", "diagonal", "diagonal_scatter", "tril", "tril_",
    "tril_indices", "triu", "triu_", "triu_indices",
]  # fmt: skip


def _plane(rank: int, first: Any, second: Any, error: type[Exception]) -> tuple[int, int]:
    if rank < 2:
        raise error(blame(f"a diagonal needs 2 axes or more, but got {rank}"))
    rows, columns = (args.axis(each, rank, error=error) for each in (first, second))
    if rows == columns:
        raise ValueError(blame(f"the two axes must differ, but got {first} and {second}"))
    return rows, columns


@public(method=True, out=True, aliases={"input": "x", "dim1": "axis1", "dim2": "axis2"})
def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """A view of the diagonal `offset` places above the main one, as the last axis."""
    plane = _plane(args.tensor(x, "x").spec.rank, axis1, axis2, IndexError)
    return ops.diagonal(x, args.integer(offset, "offset"), *plane)


@public(method=True)
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """A copy of a matrix's diagonal, or a vector as the diagonal amid `padding_value`."""
    spec, shift = args.tensor(x, "x").spec, args.integer(offset, "offset")
    if spec.rank > 2:
        raise ValueError(blame(f"`x` must be a vector or a matrix, but got {spec}"))
    if spec.rank == 2:
        return ops.copy(ops.diagonal(x, shift, 0, 1))
    side, padding = spec.size + abs(shift), args.number(padding_value, "padding_value")
    background = ops.broadcast_to(ops.full((), padding, spec.dtype, spec.device), (side, side))
    return ops.set_diagonal(background, x, shift, 0, 1)


@public(method=True)
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """A matrix with the elements of `x` on one diagonal."""
    return diag(ops.reshape(x, (args.tensor(x, "x").spec.size,)), offset)


@public(method=True)
def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices over the axes `dim1` and `dim2`, with the last axis of `input` on one diagonal."""
    values = input if isinstance(input, Tensor) else assign(input)
    rank = values.spec.rank + 1
    plane = _plane(rank, dim1, dim2, IndexError)
    matrices = ops.diag_embed(values, args.integer(offset, "offset"))
    return ops.contiguous(moveaxis(matrices, (rank - 2, rank - 1), plane))


@public(method=True)
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """A copy of `x` with `y` in the place of a `diagonal`."""
    plane = _plane(args.tensor(x, "x").spec.rank, axis1, axis2, AssertionError)
    shift = args.integer(offset, "offset")
    shape = ops.diagonal(x, shift, *plane).spec.shape
    if args.tensor(y, "y").spec.shape != shape:
        raise AssertionError(blame(f"`y` must have shape {list(shape)}, but got {y.spec}"))
    return ops.set_diagonal(x, y, shift, *plane)


@member
def fill_diagonal_tensor(
    self: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`diagonal_scatter`, under other names for the axes."""
    return diagonal_scatter(self, y, offset, dim1, dim2)


@member
def fill_diagonal_tensor_(
    self: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`fill_diagonal_tensor`, in place."""
    return ops.write(self, diagonal_scatter(self, y, offset, dim1, dim2))


@member
def fill_diagonal_(
    self: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """Fill the main diagonal, moved sideways by `offset`. With `wrap`, a tall matrix repeats it."""
    spec, shift = self.spec, args.integer(offset, "offset")
    require_rank(spec, 2, "x")
    sizes = args.sizes_of(self)
    if spec.rank > 2 and len(set(sizes)) > 1:
        wanted = "be a matrix, or have axes of one size"
        raise ValueError(blame(f"`x` must {wanted}, but got shape {list(sizes)}"))
    width, end = sizes[1], math.prod(sizes)
    if spec.rank == 2 and not wrap:
        end = min(end, width * width)
    step = sum(math.prod(sizes[axis + 1 :]) for axis in range(spec.rank))
    main = np.arange(0, end, step)
    shift = max(-width, min(shift, width))
    columns = main % (width or 1) + shift
    positions = from_host(main[(columns >= 0) & (columns < width)] + shift)
    fill = ops.full((), args.number(value, "value"), spec.dtype, spec.device)
    return ops.write(self, ops.scatter_flat(self, positions, fill, adds=False))


def _on_or_below(rows: Dim, columns: Dim, diagonal: int) -> Tensor:
    limit = max(-(2**62), min(diagonal, 2**62))
    return ops.numbering((columns,)) <= ops.numbering((rows, 1)) + limit


def _lower_part(x: Tensor, diagonal: int) -> Tensor:
    require_rank(args.tensor(x, "x").spec, 2, "x")
    rows, columns = x.spec.shape[-2:]
    return _on_or_below(rows, columns, diagonal)


@public(method=True, twin=True, out=True, aliases=INPUT)
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix of `x` with zeros above a diagonal."""
    return ops.where(_lower_part(x, args.integer(diagonal, "diagonal")), x, False)


@public(method=True, twin=True, out=True, aliases=INPUT)
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix of `x` with zeros below a diagonal."""
    return ops.where(_lower_part(x, args.integer(diagonal, "diagonal") - 1), False, x)


def _triangle_indices(row: Any, col: Any, offset: Any, dtype: DTypeLike, upper: bool) -> Tensor:
    rows = args.integer(row, "row")
    columns = rows if col is None else args.integer(col, "col")
    if rows < 0 or columns < 0:
        raise TypeError(blame(f"`row` and `col` must be 0 or more, but got {rows} and {columns}"))
    chosen = args.index_dtype(dtype, max(rows, columns) - 1)
    Spec((rows, columns), bool_)  # refuses an impossible size before the axes are numbered
    lower = _on_or_below(rows, columns, args.integer(offset, "offset") - upper)
    pairs = ops.nonzero(ops.logical_not(lower) if upper else lower)
    return ops.copy(ops.swap_last(pairs), chosen)


@public()
def tril_indices(row: int, col: int, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows, and below them the columns, of the elements that `tril` keeps."""
    return _triangle_indices(row, col, offset, dtype, upper=False)


@public()
def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """The rows, and below them the columns, of the elements that `triu` keeps."""
    return _triangle_indices(row, col, offset, dtype, upper=True)
