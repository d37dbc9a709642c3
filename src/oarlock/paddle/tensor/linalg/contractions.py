"""Products that sum over chosen axes."""

import functools
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, broadcast, is_equal, may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import broadcast_shapes, promote, require_axes
from oarlock.paddle import _args as args
from oarlock.paddle._floats import widened
from oarlock.paddle._public import public
from oarlock.paddle.tensor.linalg.labelled import Labels, Term, contract, estimate
from oarlock.paddle.tensor.linalg.products import factors

__all__ = ["einsum", "inner", "multi_dot", "tensordot"]

_SUBSCRIPTS = re.compile(r"([^\W\d_]*)(\.\.\.)?([^\W\d_]*)")


@public()
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply the operands and sum over the labels that the output lacks, as in "ij,jk->ik".

    Labels ignore case, `...` stands for the axes without one, and sizes of 1 broadcast. Without
    `->`, the output has the labels that occur once, in alphabetical order.
    """
    if not isinstance(equation, str):
        raise TypeError(blame(f"`equation` must be a string, but got {type(equation).__name__}"))
    specs = [args.tensor(each, "operands").spec for each in operands]
    inputs, output = _parsed(equation, tuple([spec.rank for spec in specs]))
    dtype = promote(specs) if any(spec.dtype.is_complex for spec in specs) else specs[0].dtype
    if not dtype.is_complex:
        for spec in specs:
            args.require_like(spec, dtype, "operands")
    terms = [Term(ops.cast(x, dtype), labels) for x, labels in zip(operands, inputs, strict=True)]
    return contract(terms, _label_sizes(terms, ValueError), output)


@functools.lru_cache(1024)
def _parsed(equation: str, ranks: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    """The labels of each operand and of the output. Those under `...` count back from -1."""
    left, arrow, right = equation.replace(" ", "").lower().partition("->")
    parts = left.split(",")

    def refuse(wanted: str, error: type[Exception] = AssertionError) -> Exception:
        return error(blame(f"`equation` must {wanted}, but got {equation!r}"))

    def split(subscripts: str) -> tuple[str, ...]:
        if match := _SUBSCRIPTS.fullmatch(subscripts):
            return match.groups("")
        raise refuse("have only letters and at most one `...` for each tensor")

    if len(parts) != len(ranks):
        raise refuse(f"label {len(ranks)} operands")
    inputs: list[Labels] = []
    most = 0
    for (before, ellipsis, after), rank in zip(map(split, parts), ranks, strict=True):
        unlabelled = rank - len(before + after)
        if unlabelled < 0 or (unlabelled and not ellipsis):
            raise refuse(f"label operands with {list(ranks)} axes")
        inputs.append((*before, *range(-unlabelled, 0), *after))
        most = max(most, unlabelled)
    counts = Counter(filter(str.isalpha, left))
    if not arrow:
        right = "..." + "".join(sorted(label for label, count in counts.items() if count == 1))
    before, ellipsis, after = split(right)
    if "..." in left and not ellipsis:
        raise refuse("keep `...` in its output")
    if not counts.keys() >= {*before, *after}:
        raise refuse("take the output's labels from the operands", ValueError)
    return inputs, (*before, *range(-most, 0), *after)


def _label_sizes(terms: Sequence[Term], error: type[Exception]) -> dict[Hashable, Dim]:
    sizes: dict[Hashable, Dim] = {}
    for tensor, labels in terms:
        for label, size in zip(labels, tensor.spec.shape, strict=True):
            joined = broadcast(sizes.get(label, 1), size)
            if joined is None:
                shapes = " and ".join(str(list(term.tensor.spec.shape)) for term in terms)
                got = f"{sizes[label]} and {size}, of shapes {shapes}"
                raise error(blame(f"paired axes must have one size, or 1, but got {got}"))
            sizes[label] = joined
    return sizes


@public(method=True)
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum products over pairs of axes: the last `axes` of `x` with the first of `y`, the listed
    axes of both, or a list for each. The shorter of two lists continues as the longer does."""
    x, y = factors(x, y)
    x_axes, y_axes = _paired_axes(axes, x.spec.rank, y.spec.rank)
    if x.spec.rank and y.spec.rank:  # Paddle looks at the sizes before it looks for repeats
        paired = [x.spec.shape[axis] for axis in x_axes], [y.spec.shape[axis] for axis in y_axes]
        broadcast_shapes(*map(tuple, paired), error=AssertionError)
    require_axes(x_axes, x.spec)
    require_axes(y_axes, y.spec)
    partners = dict(zip(y_axes, x_axes, strict=True))
    x_labels = tuple(range(x.spec.rank))
    y_labels = tuple([partners.get(axis, x.spec.rank + axis) for axis in range(y.spec.rank)])
    terms = [Term(x, x_labels), Term(y, y_labels)]
    output = tuple([label for label in x_labels + y_labels if label not in x_axes])
    return contract(terms, _label_sizes(terms, AssertionError), output)


def _paired_axes(axes: Any, x_rank: int, y_rank: int) -> tuple[list[int], list[int]]:
    if isinstance(axes, Tensor):
        axes = args.values_of(axes).tolist()
    if not isinstance(axes, list | tuple):
        count = args.integer(axes, "axes")
        if count < 0:
            raise AssertionError(blame(f"`axes` must be 0 or more, but got {count}"))
        count = min(count, x_rank + 1)  # any more is as wrong
        axes = [range(x_rank - count, x_rank), range(count)]
    elif not axes or isinstance(axes[0], int | np.integer):
        axes = [axes]
    first, second = (args.integers(each, "axes") for each in [*axes, ()][:2])
    first, second = first + second[len(first) :], second + first[len(second) :]
    return (
        [args.axis(each, x_rank, "axes", IndexError) for each in first],
        [args.axis(each, y_rank, "axes", IndexError) for each in second],
    )


@public(method=True)
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Sum products over the last axes. As in Paddle, a single element just scales the other."""
    left, right = args.tensor(x, "x").spec, args.tensor(y, "y").spec
    if is_equal(left.size, 1) or is_equal(right.size, 1):
        return x * y
    if not may_equal(left.shape[-1], right.shape[-1]):
        raise ValueError(blame(f"the last axes must have one size, but got {left} and {right}"))
    return tensordot(x, y, [-1])


@public("paddle.linalg", method=True)
def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The product of two or more matrices, in the cheapest order. The ends may be vectors."""
    chain = args.tensors(x, "x")
    ranks = [each.spec.rank for each in chain]
    if len(chain) < 2 or not {ranks[0], ranks[-1]} <= {1, 2} or not {*ranks[1:-1]} <= {2}:
        wanted = "hold two or more matrices, of which the ends may be vectors"
        raise ValueError(blame(f"`x` must {wanted}, but got {[each.spec for each in chain]}"))
    dtype = chain[0].spec.dtype
    for position, each in enumerate(chain):
        args.require_like(each.spec, dtype, f"x[{position}]")
    sizes = [1, *chain[0].spec.shape][-2:] + [[*each.spec.shape, 1][1] for each in chain[1:]]
    splits = _cheapest_splits([estimate(size) for size in sizes])
    # Splits in the order found, latest first, so that a long chain needs no recursion.
    spans = [(0, len(chain))]
    for start, stop in spans:
        if stop - start > 1:
            spans += (start, splits[start, stop]), (splits[start, stop], stop)
    done = {(at, at + 1): widened(each) for at, each in enumerate(chain)}
    for start, stop in reversed(spans):
        if stop - start > 1:
            split = splits[start, stop]
            done[start, stop] = ops.matmul(done.pop((start, split)), done.pop((split, stop)))
    return ops.cast(done[spans[0]], dtype)


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """For each span of a chain of matrices, where its last product should divide it."""
    count = len(sizes) - 1
    costs, splits = {(at, at + 1): 0 for at in range(count)}, {}
    for length in range(2, count + 1):
        for start, stop in zip(range(count), range(length, count + 1), strict=False):
            costs[start, stop], splits[start, stop] = min(
                (costs[start, at] + costs[at, stop] + sizes[start] * sizes[at] * sizes[stop], at)
                for at in range(start + 1, stop)
            )
    return splits
