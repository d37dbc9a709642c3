"""Products of tensors whose axes have labels: the engine of `einsum` and `tensordot`."""

import itertools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from oarlock import ops
from oarlock.core.dim import Dim, product
from oarlock.core.tensor import Tensor
from oarlock.paddle._floats import widened

Labels: TypeAlias = tuple[Hashable, ...]

_TYPICAL_SIZE = 64


class Term(NamedTuple):
    tensor: Tensor
    labels: Labels

    def sizes(self, labels: Labels) -> tuple[Dim, ...]:
        return tuple([self.tensor.spec.shape[self.labels.index(label)] for label in labels])

    def arranged(self, labels: Labels) -> Tensor:
        if labels == self.labels:
            return self.tensor
        return ops.transpose(self.tensor, tuple(map(self.labels.index, labels)))

    def grouped(self, batch: Labels, *groups: Labels) -> Tensor:
        """The axes of `batch`, and then one axis for each group."""
        shape = (*self.sizes(batch), *[product(self.sizes(group)) for group in groups])
        return _reshaped(self.arranged(sum(groups, batch)), shape)


def estimate(size: Dim) -> int:
    """A size for comparing costs, even if it is symbolic."""
    return size if isinstance(size, int) else _TYPICAL_SIZE


def contract(terms: Sequence[Term], sizes: Mapping[Hashable, Dim], output: Labels) -> Tensor:
    """Multiply the terms and sum over the labels that `output` lacks. Sizes of 1 broadcast.

    A label that is repeated stands for a diagonal, in a term and in `output` alike.
    """
    first = terms[0].tensor
    pending = [_distinct(_unstretched(term, sizes)) for term in terms]
    if len(pending) > 2:
        pending = [Term(widened(tensor), labels) for tensor, labels in pending]
    while len(pending) > 1:
        at, later = _cheapest_pair(pending, sizes, output)
        right, left = pending.pop(later), pending.pop(at)
        needed = {*output}.union(*[term.labels for term in pending])
        pending.append(_multiplied(left, right, needed))
    result = _spread(_summed(pending[0], output), output)
    if len(terms) == 1 or not result.spec.is_dense or result.spec.dtype is not first.spec.dtype:
        return ops.copy(result, first.spec.dtype)
    return result


def _reshaped(x: Tensor, shape: tuple[Dim, ...]) -> Tensor:
    return x if x.spec.shape == shape else ops.reshape(x, shape)


def _unstretched(term: Term, sizes: Mapping[Hashable, Dim]) -> Term:
    """Drop the axes along which a term is only broadcast."""
    axes = zip(term.labels, term.tensor.spec.shape, strict=True)
    kept = [(label, size) for label, size in axes if size != 1 or sizes[label] == 1]
    shape = tuple([size for _, size in kept])
    return Term(_reshaped(term.tensor, shape), tuple([label for label, _ in kept]))


def _distinct(term: Term) -> Term:
    """Take diagonals until no label is repeated."""
    tensor, labels = term
    while len(set(labels)) < len(labels):
        second = next(axis for axis, label in enumerate(labels) if label in labels[:axis])
        repeated = labels[second]
        first = labels.index(repeated)
        tensor = ops.diagonal(tensor, 0, first, second)
        labels = (*labels[:first], *labels[first + 1 : second], *labels[second + 1 :], repeated)
    return Term(tensor, labels)


def _spread(term: Term, output: Labels) -> Tensor:
    """Lay a term out as `output`, on a diagonal wherever that repeats a label."""
    places: Labels = tuple(map(output.index, term.labels))
    term = Term(term.tensor, places)
    for place, label in enumerate(output):
        original = output.index(label)
        if original != place:
            order = (*[each for each in term.labels if each != original], original)
            term = Term(ops.diag_embed(term.arranged(order)), (*order, place))
    return term.arranged(tuple(range(len(output))))


def _summed(term: Term, needed: Collection[Hashable]) -> Term:
    axes = tuple([axis for axis, label in enumerate(term.labels) if label not in needed])
    if not axes:
        return term
    kept = tuple([label for label in term.labels if label in needed])
    return Term(ops.reduce_sum(widened(term.tensor), axes), kept)


def _cheapest_pair(
    terms: Sequence[Term], sizes: Mapping[Hashable, Dim], output: Labels
) -> tuple[int, ...]:
    """Greedily, the two terms whose product frees the most memory, and then costs the least."""

    def volume(labels: Collection[Hashable]) -> int:
        return math.prod(estimate(sizes[label]) for label in labels)

    def cost(pair: tuple[int, ...]) -> tuple[int, int]:
        left, right = (terms[at].labels for at in pair)
        needed = {*output}.union(*[t.labels for at, t in enumerate(terms) if at not in pair])
        both = {*left, *right}
        return volume(both & needed) - volume(left) - volume(right), volume(both)

    return (
        (0, 1) if len(terms) == 2 else min(itertools.combinations(range(len(terms)), 2), key=cost)
    )


def _multiplied(left: Term, right: Term, needed: set[Hashable]) -> Term:
    left, right = _summed(left, {*needed, *right.labels}), _summed(right, {*needed, *left.labels})
    batch = tuple([each for each in left.labels if each in right.labels and each in needed])
    depth = tuple([each for each in left.labels if each in right.labels and each not in needed])
    rows = tuple([each for each in left.labels if each not in right.labels])
    columns = tuple([each for each in right.labels if each not in left.labels])
    x, y = left.grouped(batch, rows, depth), right.grouped(batch, depth, columns)
    if not depth:
        result = x * y
    elif rows or columns:
        wider = max(x.spec.dtype, y.spec.dtype, key=lambda dtype: dtype.itemsize)  # after a sum
        result = ops.matmul(ops.cast(x, wider), ops.cast(y, wider))
    else:
        result = ops.reduce_sum(widened(x) * widened(ops.swap_last(y)), (len(batch) + 1,))
    shape = left.sizes(batch + rows) + right.sizes(columns)
    return Term(_reshaped(result, shape), batch + rows + columns)
