"""Tensor functions with torch's parameters and results."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.dim import shapes_are_equal
from oarlock.core.dtype import Kind, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import all_stored, public
from oarlock.paddle.tensor import reductions, sorting, splits, statistics, uniques
from oarlock.paddle.tensor.generators import Generator
from oarlock.paddle.tensor.linalg.matrix_functions import slogdet as stacked_slogdet
from oarlock.paddle.tensor.shapes import squeeze

_PACKAGE = "paddle.compat"


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


@public(_PACKAGE)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the values are the same, in whatever dtypes."""
    shapes = args.tensor(input, "input").spec.shape, args.tensor(other, "other").spec.shape
    if not shapes_are_equal(*shapes):
        return False
    higher = builtins.max(input.spec.dtype, other.spec.dtype, key=lambda dtype: dtype.kind)
    pair = [x if x.spec.dtype.kind == higher.kind else ops.cast(x, higher) for x in (input, other)]
    if higher.kind is Kind.INTEGER:  # only floats promote by themselves
        pair = [ops.cast(x, int64) for x in pair]
    return bool(reductions.all(ops.equal(*pair)))


def _extreme(x: Tensor, dim: Any, keepdim: bool, other: Any, is_max: bool) -> Any:
    args.tensor(x, "input", TypeError)
    if other is not None or isinstance(dim, Tensor):
        if keepdim or (other is not None and dim is not None):
            raise TypeError(blame("a second tensor must come without `dim` and `keepdim`"))
        other = args.tensor(dim if other is None else other, "other", TypeError)
        return ops.maximum(x, other) if is_max else ops.minimum(x, other)
    if dim is None:
        if keepdim:
            raise TypeError(blame("`keepdim` must come with `dim`"))
        return reductions.max(x) if is_max else reductions.min(x)
    along = args.axis(dim, x.spec.rank, "dim")
    if x.spec.rank == 0:
        return ValuesAndIndices(ops.copy(x), ops.full((), 0, int64, x.spec.device))
    indices = (reductions.argmax if is_max else reductions.argmin)(x, along, True)
    both = ops.take_along(x, indices, along), indices
    return ValuesAndIndices(*[each if keepdim else squeeze(each, along) for each in both])


@public(_PACKAGE, out=True)
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The largest element; those along `dim`, with indices; or the larger of two tensors."""
    return _extreme(input, dim, keepdim, other, is_max=True)


@public(_PACKAGE, out=True)
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The smallest element; those along `dim`, with indices; or the smaller of two tensors."""
    return _extreme(input, dim, keepdim, other, is_max=False)


def _lower_median(function: Callable[..., Any], x: Tensor, dim: int | None, keepdim: bool) -> Any:
    if dim is None:
        return function(x, None, keepdim, "min")
    values, indices = function(x, args.integer(dim, "dim"), keepdim, "min")
    return ValuesAndIndices(values, ops.maximum(indices, 0))


@public(_PACKAGE, out=True)
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of the middle two elements, with their indices if there is a `dim`."""
    return _lower_median(statistics.median, input, dim, keepdim)


@public(_PACKAGE, out=True)
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """`median` of the elements that are not NaN."""
    return _lower_median(statistics.nanmedian, input, dim, keepdim)


@public(_PACKAGE)
def seed() -> int:
    """Restart the random draws from a seed that cannot be foreseen, and give it."""
    return Generator().seed()


@public(_PACKAGE)
def slogdet(x: Tensor, out: Sequence[Tensor] | None = None) -> Any:
    """The signs of the determinants, and the logarithms of their sizes."""
    stacked = stacked_slogdet(x)
    sizes = ops.cast(stacked[1], stacked.spec.dtype.real)
    return all_stored(out, SlogdetResult(ops.copy(stacked[0]), sizes))


@public(_PACKAGE)
def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    stable: bool = False,
    out: Sequence[Tensor] | None = None,
) -> Any:
    """The elements in order along `dim`, and their indices. The order is always stable."""
    order = sorting.argsort(args.tensor(input, "input"), dim, descending, stable)
    rank = input.spec.rank
    values = ops.take_along(input, order, args.axis(dim, rank)) if rank else ops.copy(input)
    return all_stored(out, ValuesAndIndices(values, order))


@public(_PACKAGE)
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Copies of parts along `dim`: of the given sizes, or of one size but for a shorter last."""
    name, along = "split_size_or_sections", args.axis_of(tensor, dim, "tensor")
    if isinstance(split_size_or_sections, list | tuple):
        sizes = list(args.integers(split_size_or_sections, name))
        if any(size < 0 for size in sizes):
            raise ValueError(blame(f"`{name}` must hold sizes of 0 or more, but got {sizes}"))
    else:
        size = args.integer(split_size_or_sections, name)
        if size < 1:
            raise AssertionError(blame(f"`{name}` must be at least 1, but got {size}"))
        count, rest = divmod(args.sizes_of(tensor)[along], size)
        sizes = [size] * count + [rest] * bool(rest)
    return tuple(splits.split(tensor, sizes, along))


@public(_PACKAGE)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always sorted, and the indices asked for."""
    return uniques.unique(input, False, return_inverse, return_counts, dim)
