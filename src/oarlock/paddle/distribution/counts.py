"""Distributions of counts: of successes, of failures and of events."""

import math
import numbers

from oarlock.core.tensor import Tensor, detached
from oarlock.paddle.distribution.arguments import (
    Parameter,
    Shape,
    broadcast,
    from_data,
    from_numbers,
    like,
    one_or_more,
    published,
    require_kind,
)
from oarlock.paddle.distribution.base import Distribution, ExponentialFamily
from oarlock.paddle.distribution.formulas import (
    counts_up_to,
    expectation,
    impossible_where,
    inside_unit,
    log_binomial,
    open_uniform,
    where,
    x_log_y,
)
from oarlock.paddle.tensor import binomial, poisson, rand

__all__ = ["Bernoulli", "Binomial", "Geometric", "Poisson"]

# From this rate on, a series gives a Poisson entropy to 1e-10. Below, twice as many counts do.
_LARGE_RATE = 200


def _log_trial(outcome: Tensor, probs: Tensor) -> Tensor:
    """The log of the chance of one trial's outcome, or its mean if `outcome` is a chance too."""
    is_moot = (outcome >= 1).logical_and(probs >= 1)
    return x_log_y(outcome, probs) + (1 - outcome) * (-where(is_moot, 0.0, probs)).log1p()


@published
class Bernoulli(ExponentialFamily):
    """1 with the probability `probs`, and otherwise 0."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Parameter, name: str | None = None) -> None:
        self.name = name or "Bernoulli"
        self.probs = inside_unit(*from_data(probs=probs))
        self.logits = self.probs.log() - (-self.probs).log1p()
        self.dtype = self.probs.spec.dtype.label
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        return like(rand(self._extend_shape(shape), self.dtype) < detached(self.probs), self.probs)

    def rsample(self, shape: Shape = (), temperature: float = 1.0) -> Tensor:
        """The logits of relaxed draws, whose sigmoids near 0 or 1 as `temperature` falls."""
        noise = open_uniform(self._extend_shape(shape), self.probs)
        return (self.logits + noise.log() - (-noise).log1p()) / temperature

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw up to `value`."""
        x = like(value, self.probs)
        return where(x < 0, 0.0, where(x < 1, 1 - self.probs, 1.0))

    def log_prob(self, value: Tensor) -> Tensor:
        return _log_trial(like(value, self.probs), self.probs)

    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)

    def kl_divergence(self, other: "Bernoulli") -> Tensor:
        require_kind(other, "other", Bernoulli)
        return self.log_prob(self.probs) - other.log_prob(self.probs)


@published
class Binomial(Distribution):
    """The successes in `total_count` trials of probability `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: Tensor | int, probs: Tensor | float) -> None:
        (chances,) = broadcast(probs=probs)
        self.probs, self.total_count = broadcast(probs=chances, total_count=total_count)
        self.total_count, self.dtype = like(self.total_count, chances), chances.dtype
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Shape = ()) -> Tensor:
        return like(
            binomial(self.total_count.expand(self._extend_shape(shape)), self.probs), self.probs
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return like(self._log_mass(like(value, self.probs)), self.probs)

    def entropy(self) -> Tensor:
        masses = self._log_mass(self._support(len(self.batch_shape)))
        return like(expectation(masses, -masses, 0), self.probs)

    def kl_divergence(self, other: "Binomial") -> Tensor:
        require_kind(other, "other", Binomial)
        counts = self._support(max(len(self.batch_shape), len(other.batch_shape)))
        own, others = (
            self._log_mass(counts),
            other._log_mass(counts.minimum(like(other.total_count, counts))),
        )
        finite = like(expectation(own, own - others, 0), self.probs)
        return where(self.total_count > other.total_count, math.inf, finite)

    def _log_mass(self, count: Tensor) -> Tensor:
        return log_binomial(count, self.total_count, inside_unit(self.probs))

    def _support(self, rank: int) -> Tensor:
        return counts_up_to(self.total_count.max() if self.total_count.size else 0, rank)


@published
class Geometric(Distribution):
    """The failures before the first success, in trials of probability `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Tensor | float) -> None:
        (self.probs,) = from_numbers(probs=probs)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def rsample(self, shape: Shape = ()) -> Tensor:
        """Draws. They are whole numbers, so their gradient is 0."""
        fractions = open_uniform(self._extend_shape(shape), self.probs)
        return (fractions.log() / (-self.probs).log1p()).floor()

    def pmf(self, k: Tensor | int) -> Tensor:
        """The probability of `k` failures."""
        return self.log_pmf(k).exp()

    def log_pmf(self, k: Tensor | int) -> Tensor:
        """The log of `pmf`."""
        failures = self._count(k)
        return impossible_where(failures < 0, self._log_run(failures) + self.probs.log())

    def log_prob(self, value: Tensor) -> Tensor:
        return self.log_pmf(value)

    def cdf(self, k: Tensor | int) -> Tensor:
        """The probability of up to `k` failures."""
        return -self._log_run((self._count(k) + 1).clip(min=0)).expm1()

    def entropy(self) -> Tensor:
        return -_log_trial(self.probs, self.probs) / self.probs

    def kl_divergence(self, other: "Geometric") -> Tensor:
        require_kind(other, "other", Geometric)
        # That of one trial, times the mean number of trials.
        return -self.entropy() - _log_trial(self.probs, other.probs) / self.probs

    def _count(self, k: Tensor | int) -> Tensor:
        require_kind(k, "k", numbers.Integral, Tensor)
        return like(k, self.probs)

    def _log_run(self, failures: Tensor) -> Tensor:
        is_moot = (failures <= 0).logical_and(self.probs >= 1)
        return failures * (-where(is_moot, 0.0, self.probs)).log1p()


@published
class Poisson(Distribution):
    """The number of events that come at `rate`, in one unit of time."""

    def __init__(self, rate: Tensor | float) -> None:
        self.rate = one_or_more(rate, "rate")
        self.dtype = self.rate.spec.dtype.label
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    variance = mean

    def sample(self, shape: Shape = ()) -> Tensor:
        return poisson(detached(self.rate).expand(self._extend_shape(shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        count, rate = like(value, self.rate).astype("float64"), self.rate.astype("float64")
        return like(_log_poisson(count, rate), self.rate)

    def entropy(self) -> Tensor:
        rate = self.rate.astype("float64")
        is_large = rate > _LARGE_RATE
        masses = _log_poisson(counts_up_to(2 * _LARGE_RATE, rate.ndim), where(is_large, 1.0, rate))
        t = 1 / where(is_large, rate, 1.0)
        series = (math.tau * math.e / t).log() / 2 - t * (1 / 12 + t * (1 / 24 + t * 19 / 360))
        return like(where(is_large, series, expectation(masses, -masses, 0)), self.rate)

    def kl_divergence(self, other: "Poisson") -> Tensor:
        require_kind(other, "other", Poisson)
        self._require_same_batch(other)
        own, others = self.rate.astype("float64"), other.rate.astype("float64")
        return like(x_log_y(own, own) - x_log_y(own, others) + others - own, self.rate)


def _log_poisson(count: Tensor, rate: Tensor) -> Tensor:
    events = where(count < 0, 0.0, count)
    return impossible_where(count < 0, x_log_y(events, rate) - rate - (events + 1).lgamma())
