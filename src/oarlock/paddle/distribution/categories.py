"""Choices among several categories."""

import math

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle.distribution.arguments import (
    Parameter,
    Shape,
    array_dtype,
    from_data,
    like,
    published,
    require_axes,
    require_kind,
    sizes,
)
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import (
    counts_up_to,
    expectation,
    log_binomial,
    where,
    x_log_y,
)
from oarlock.paddle.nn.functional import log_softmax, softmax
from oarlock.paddle.tensor import binomial, full, multinomial, stack, zeros

__all__ = ["Categorical", "Multinomial"]


@published
class Categorical(Distribution):
    """A position along the last axis of `logits`.

    As in Paddle, draws, the entropy and the divergence take the softmax of `logits`, but `probs`
    and `log_prob` divide them by their sum.
    """

    def __init__(self, logits: Parameter, name: str | None = None) -> None:
        self.name = name or "Categorical"
        (self.logits,) = from_data(array_dtype(logits), logits=logits)
        require_axes(self.logits, "logits", 1)
        self.dtype = self.logits.spec.dtype.label
        super().__init__(self.logits.shape[:-1])

    def sample(self, shape: Shape = ()) -> Tensor:
        count, full_shape = math.prod(sizes(shape)), self._extend_shape(shape)
        if not count:
            return zeros(full_shape, "int64")
        rows = softmax(detached(self.logits), -1).reshape([-1, self.logits.shape[-1]])
        return multinomial(rows, count, replacement=True).t().reshape(full_shape)

    def entropy(self) -> Tensor:
        masses = log_softmax(self.logits, -1)
        return expectation(masses, -masses, -1)

    def kl_divergence(self, other: "Categorical") -> Tensor:
        """KL(self || other). As in Paddle, it keeps a last axis of size 1."""
        require_kind(other, "other", Categorical)
        masses = log_softmax(self.logits, -1)
        return expectation(masses, masses - log_softmax(other.logits, -1), -1).unsqueeze(-1)

    def probs(self, value: Tensor) -> Tensor:
        """The shares of the categories `value`. A vector of them is looked up in every row."""
        shares = self.logits / self.logits.sum(-1, keepdim=True)
        if args.tensor(value, "value", TypeError).ndim > 1 and shares.ndim > 1:
            return shares.take_along_axis(value, -1)
        return shares.index_select(value.flatten(), -1).reshape([*self.batch_shape, *value.shape])

    def log_prob(self, value: Tensor) -> Tensor:
        return self.probs(value).log()


@published
class Multinomial(Distribution):
    """How often each category comes in `total_count` draws, in proportion to `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: int, probs: Tensor) -> None:
        if not isinstance(total_count, int) or total_count < 1:
            wanted = "be an integer of 1 or more"
            raise ValueError(blame(f"`total_count` must {wanted}, but got {total_count!r}"))
        require_axes(args.tensor(probs, "probs", TypeError), "probs", 1)
        self.total_count, self.probs = total_count, probs / probs.sum(-1, keepdim=True)
        super().__init__(probs.shape[:-1], probs.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        # Each category in turn takes a binomial part of the draws that are left.
        probs = detached(self.probs).astype("float64")
        remaining = probs.flip([-1]).cumsum(-1).flip([-1])
        left, counts = full(self._extend_shape(shape)[:-1], self.total_count, "int64"), []
        for part in where(remaining > 0, probs / remaining, 0.0).unbind(-1):
            counts.append(binomial(left, part))
            left = left - counts[-1]
        return like(stack(counts, -1), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        counts, probs = like(value, self.probs).astype("float64"), self.probs.astype("float64")
        each = x_log_y(counts, probs) - (counts + 1).lgamma()
        return like(each.sum(-1) + (counts.sum(-1) + 1).lgamma(), self.probs)

    def entropy(self) -> Tensor:
        probs, total = self.probs.astype("float64"), self.total_count
        counts = counts_up_to(total, probs.ndim)
        masses = log_binomial(counts, like(total, probs), probs)
        each = expectation(masses, (counts + 1).lgamma(), 0) - total * x_log_y(probs, probs)
        return like(each.sum(-1) - math.lgamma(total + 1), self.probs)
