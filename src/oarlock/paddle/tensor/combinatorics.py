"""Picks and tables of elements, and the shapes that broadcasting gives."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.core import dim
from oarlock.core.dim import Dim, is_equal, product
from oarlock.core.dtype import int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_indices, require_rank, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import public
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = [
    "broadcast_shape", "broadcast_shapes", "cartesian_prod", "combinations", "multiplex", "take",
    "vander",
]  # fmt: skip


_UNKNOWN = -1


@public(method=True)
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """The elements of flattened `x` at `index`. `mode` may "wrap" or "clip" one that is outside."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(blame(f"`mode` must be 'raise', 'wrap' or 'clip', but got {mode!r}"))
    size, spec = args.tensor(x, "x").spec.size, args.tensor(index, "index", TypeError).spec
    if spec.dtype not in (int32, int64):
        raise TypeError(blame(f"`index` must be int32 or int64, but got {spec.dtype.label}"))
    places = ops.reshape(index, (spec.size, 1))
    if mode == "wrap" and not is_equal(size, 0):
        places = ops.remainder(ops.cast(places, int64), ops.size_of(size))
    elif mode == "clip":
        places = ops.clip(ops.cast(places, int64), 0, ops.size_of(size - 1))
    return ops.reshape(ops.gather_nd(ops.reshape(x, (size,)), places), spec.shape)


@public(method=True)
def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Row `i` of `inputs[index[i, 0]]`, for each row of `index`."""
    choices = args.tensors(inputs, "inputs")
    first, spec = choices[0].spec, args.tensor(index, "index").spec
    require_rank(first, 2, "inputs[0]")
    for position, choice in enumerate(choices):
        if not dim.shapes_may_equal(choice.spec.shape, first.shape):
            got = f"{first} and, at {position}, {choice.spec}"
            raise RuntimeError(blame(f"`inputs` must have one shape, but got {got}"))
    require_indices(spec, "index")
    require_shape(spec, (spec.size, 1), "index")
    rows = ops.cast(ops.numbering(spec.shape, spec.device), spec.dtype)
    stacked = ops.concat([ops.reshape(choice, (1, *first.shape)) for choice in choices], 0)
    try:
        return ops.gather_nd(stacked, ops.concat([index, rows], 1), wraps=False)
    except IndexError as error:
        raise RuntimeError(*error.args) from None  # Paddle's class


def _length(x: Tensor, name: str, error: type[Exception]) -> Dim:
    if args.tensor(x, name).spec.rank != 1:
        raise error(blame(f"`{name}` must have 1 axis, but got {x.spec}"))
    return x.spec.shape[0]


def _ways(pool: int, chosen: int) -> int:
    """The binomial coefficient, or, quickly, another number that is also too large for a size."""
    return math.comb(pool, min(chosen, pool - chosen, 64)) if chosen <= pool else 0


@public(method=True)
def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """One row for each way to choose `r` elements of the vector `x`, in their order."""
    size, width = args.integer(_length(x, "x", TypeError), "x"), args.integer(r, "r")
    if width < 0:
        raise ValueError(blame(f"`r` must not be negative, but got {width}"))
    if width == 0:
        return ops.zeros(x.spec.dense((0,)))
    count = _ways(size + width - 1 if with_replacement else size, width)
    result = x.spec.dense((count, width))
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    choices = choose(range(size), width) if count else ()
    places = np.fromiter(itertools.chain.from_iterable(choices), np.int64, count * width)
    return ops.reshape(take(x, to_tensor(places, place=result.device)), result.shape)


@public()
def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """One row for each way to take an element from each vector. One vector is returned as it is."""
    vectors = args.tensors(x, "x")
    sizes = tuple([_length(each, f"x[{at}]", ValueError) for at, each in enumerate(vectors)])
    if len(vectors) == 1:
        return vectors[0]
    columns = []
    for at, vector in enumerate(vectors):
        repeats = product(sizes[:at]), sizes[at], product(sizes[at + 1 :]), 1
        columns.append(ops.broadcast_to(ops.reshape(vector, (1, sizes[at], 1, 1)), repeats))
    return ops.concat([ops.reshape(column, (product(sizes), 1)) for column in columns], 1)


@public(method=True)
def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """One row for each element of the vector `x`, with its first `n` powers, by default falling."""
    size = _length(x, "x", ValueError)
    width = size if n is None else args.integer(n, "n")
    bases = ops.broadcast_to(ops.reshape(x, (size, 1)), (size, width))
    return ops.contiguous(ops.shifted(ops.cumprod(bases, 1, not increasing), 1, not increasing, 1))


def _broadcast_size(a: int, b: int) -> Dim | None:
    if min(a, b) >= 0:
        return dim.broadcast(a, b)
    return _UNKNOWN if max(a, b) == 1 else max(a, b, _UNKNOWN)


@public(method=True)
def broadcast_shape(x_shape: IntsLike, y_shape: IntsLike) -> list[int]:
    """The shape that two shapes broadcast to. A size of -1 is one that is not known yet."""
    left, right = args.integers(x_shape, "x_shape"), args.integers(y_shape, "y_shape")
    pairs = itertools.zip_longest(reversed(left), reversed(right), fillvalue=1)
    sizes = [size for a, b in pairs if isinstance(size := _broadcast_size(a, b), int)]
    if len(sizes) < max(len(left), len(right)):
        got = f"{list(left)} and {list(right)}"
        raise ValueError(blame(f"the shapes must broadcast together, but got {got}"))
    return sizes[::-1]


@public(method=True)
def broadcast_shapes(*shapes: IntsLike) -> list[int]:
    """The shape that any number of shapes broadcast to."""
    common: list[int] = []
    for shape in shapes:
        common = broadcast_shape(common, shape)
    return common
