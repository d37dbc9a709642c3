"""Waiting times: the gamma distribution and its special cases."""

from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution.arguments import (
    Parameter,
    Shape,
    as_parameter,
    common_shape,
    from_data,
    like,
    published,
    require_kind,
    require_positive,
)
from oarlock.paddle.distribution.base import ExponentialFamily
from oarlock.paddle.distribution.formulas import (
    impossible_where,
    log_gamma_draws,
    open_uniform,
    where,
    x_log_y,
)
from oarlock.paddle.tensor import finfo, full_like

__all__ = ["Chi2", "Exponential", "Gamma"]


@published
class Exponential(ExponentialFamily):
    """The wait for an event that comes at `rate`."""

    def __init__(self, rate: Parameter) -> None:
        (self.rate,) = from_data(rate=rate)
        self.dtype = self.rate.spec.dtype.label
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean.square()

    def rsample(self, shape: Shape = ()) -> Tensor:
        return -open_uniform(self._extend_shape(shape), self.rate).log() / self.rate

    def log_prob(self, value: Tensor | float) -> Tensor:
        x = as_parameter(value, "value", self.dtype)
        return impossible_where(x < 0, self.rate.log() - self.rate * x)

    def cdf(self, value: Tensor | float) -> Tensor:
        """The probability of a draw up to `value`."""
        x = as_parameter(value, "value", self.dtype)
        return -(-self.rate * where(x < 0, 0.0, x)).expm1()

    def icdf(self, value: Tensor | float) -> Tensor:
        """The point up to which draws have the probability `value`."""
        return -(-as_parameter(value, "value", self.dtype)).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    def kl_divergence(self, other: "Exponential") -> Tensor:
        require_kind(other, "other", Exponential)
        ratio = other.rate / self.rate
        return ratio - 1 - ratio.log()


@published
class Gamma(ExponentialFamily):
    """The wait for `concentration` events that come at `rate`."""

    def __init__(self, concentration: Parameter, rate: Parameter) -> None:
        self.concentration, self.rate = from_data(concentration=concentration, rate=rate)
        self.dtype = self.concentration.spec.dtype.label
        super().__init__(common_shape(self.concentration, self.rate))

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, shape: Shape = ()) -> Tensor:
        drawn = log_gamma_draws(self.concentration, self._extend_shape(shape)).exp()
        return (like(drawn, self.concentration) / self.rate).clip(min=finfo(self.dtype).tiny)

    def log_prob(self, value: Tensor | float) -> Tensor:
        x, alpha = as_parameter(value, "value", self.dtype), self.concentration
        falling = x_log_y(alpha - 1, where(x < 0, 1.0, x)) - self.rate * x
        return impossible_where(x < 0, falling + alpha * self.rate.log() - alpha.lgamma())

    def entropy(self) -> Tensor:
        alpha = self.concentration
        return alpha + alpha.lgamma() - (alpha - 1) * alpha.digamma() - self.rate.log()

    def kl_divergence(self, other: "Gamma") -> Tensor:
        require_kind(other, "other", Gamma)
        alpha, beta, ratio = self.concentration, other.concentration, other.rate / self.rate
        of_shapes = (alpha - beta) * alpha.digamma() - alpha.lgamma() + beta.lgamma()
        return of_shapes + alpha * (ratio - 1) - beta * ratio.log()


@published
class Chi2(Gamma):
    """The sum of the squares of `df` standard normal draws."""

    def __init__(self, df: Parameter) -> None:
        (self.df,) = from_data(df=df)
        require_positive(self.df, "df")
        super().__init__(self.df / 2, full_like(self.df, 0.5))
