"""Distributions of one fixed form, which two parameters move and stretch."""

import math

import numpy as np

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution.arguments import (
    Parameter,
    Shape,
    array_dtype,
    common_shape,
    from_data,
    from_numbers,
    like,
    published,
    require_kind,
)
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import impossible_where, open_uniform, where
from oarlock.paddle.distribution.transformed import TransformedDistribution
from oarlock.paddle.tensor import ones_like, uniform, zeros_like

__all__ = ["Cauchy", "Gumbel", "Laplace", "Uniform"]


@published
class Uniform(Distribution):
    """Equal density between `low` and `high`. As in Paddle, it is 0 at both ends."""

    def __init__(self, low: Parameter, high: Parameter, name: str | None = None) -> None:
        self.name = name or "Uniform"
        self.low, self.high = from_data(array_dtype(low, high), low=low, high=high)
        self.dtype = self.low.spec.dtype.label
        super().__init__(common_shape(self.low, self.high))

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def sample(self, shape: Shape = (), seed: int = 0) -> Tensor:
        """Draws, which as in Paddle carry gradients. A `seed` other than 0 fixes them."""
        fractions = uniform(self._extend_shape(shape), self.dtype, 0, 1, seed)
        return self.low + (self.high - self.low) * fractions

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.sample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        x = like(value, self.low)
        is_inside = (self.low < x).logical_and(x < self.high)
        return like(is_inside, x).log() - self.entropy()

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    def kl_divergence(self, other: "Uniform") -> Tensor:
        require_kind(other, "other", Uniform)
        sticks_out = (self.low < other.low).logical_or(self.high > other.high)
        return -impossible_where(sticks_out, self.entropy() - other.entropy())


@published
class Cauchy(Distribution):
    """The Cauchy distribution of median `loc`, whose quartiles lie `scale` from it."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, name: str | None = None) -> None:
        self.name = name or "Cauchy"
        self.loc, self.scale = from_numbers(loc=loc, scale=scale)
        self.dtype = self.loc.dtype
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        raise ValueError(blame("a Cauchy distribution has no mean, variance or deviation"))

    variance = stddev = mean

    def sample(self, shape: Shape = (), name: str | None = None) -> Tensor:
        return super().sample(shape)

    def rsample(self, shape: Shape = (), name: str | None = None) -> Tensor:
        fractions = open_uniform(self._extend_shape(shape), self.loc)
        return self.loc + self.scale * (math.pi * (fractions - 0.5)).tan()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw up to `value`."""
        return self._standardized(value).atan() / math.pi + 0.5

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    def kl_divergence(self, other: "Cauchy") -> Tensor:
        require_kind(other, "other", Cauchy)
        distance = (self.loc - other.loc).square() + (self.scale - other.scale).square()
        return (distance / (4 * self.scale * other.scale)).log1p()

    def _standardized(self, value: Tensor) -> Tensor:
        require_kind(value, "value", Tensor)
        return (like(value, self.loc) - self.loc) / self.scale


@published
class Laplace(Distribution):
    """A density that falls off from `loc` on both sides, by a factor of e for each `scale`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float) -> None:
        self.loc, self.scale = from_numbers(loc=loc, scale=scale)
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(open_uniform(self._extend_shape(shape), self.loc))

    def log_prob(self, value: Tensor | float) -> Tensor:
        return -(like(value, self.scale) - self.loc).abs() / self.scale - (2 * self.scale).log()

    def cdf(self, value: Tensor | float) -> Tensor:
        """The probability of a draw up to `value`."""
        z = (like(value, self.scale) - self.loc) / self.scale
        tail = where(z < 0, z, -z).exp() / 2  # `abs` would lose the slope at 0
        return where(z < 0, tail, 1 - tail)

    def icdf(self, value: Tensor | float) -> Tensor:
        """The point up to which draws have the probability `value`."""
        p = like(value, self.scale)
        depth = (2 * where(p < 0.5, p, 1 - p)).log()
        return self.loc + self.scale * where(p < 0.5, depth, -depth)

    def entropy(self) -> Tensor:
        return (2 * self.scale).log() + 1

    def kl_divergence(self, other: "Laplace") -> Tensor:
        require_kind(other, "other", Laplace)
        gap, ratio = (self.loc - other.loc).abs(), self.scale / other.scale
        return ratio * (-gap / self.scale).exp() + gap / other.scale - ratio.log() - 1


@published
class Gumbel(TransformedDistribution):
    """The limiting distribution of maxima, with its mode at `loc`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float) -> None:
        self.loc, self.scale = from_numbers(loc=loc, scale=scale)
        self.base_dist, self.transforms = Uniform(zeros_like(self.loc), ones_like(self.loc)), ()
        super().__init__(self.base_dist, self.transforms)

    @property
    def mean(self) -> Tensor:
        return self.loc + np.euler_gamma * self.scale

    @property
    def stddev(self) -> Tensor:
        return math.pi / math.sqrt(6) * self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def sample(self, shape: Shape = ()) -> Tensor:
        return Distribution.sample(self, shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        fractions = open_uniform(self._extend_shape(shape), self.loc)
        return self.loc - self.scale * (-fractions.log()).log()

    def log_prob(self, value: Tensor) -> Tensor:
        below = (self.loc - like(value, self.loc)) / self.scale
        return below - below.exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw up to `value`."""
        return (-((self.loc - value) / self.scale).exp()).exp()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + np.euler_gamma)
