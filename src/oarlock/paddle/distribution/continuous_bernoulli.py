"""The continuous Bernoulli distribution."""

from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution.arguments import Shape, like, one_or_more, published, require_kind
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import inside_unit, where
from oarlock.paddle.tensor import rand

__all__ = ["ContinuousBernoulli"]


@published
class ContinuousBernoulli(Distribution):
    """A density on [0, 1] in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    That is `exp(t * x)` for the logit `t`. Its formulas are 0 / 0 at `t = 0`, so series stand in
    for them where `probs` lies within `lims`, and all are worked in float64.
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Tensor | float, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        self.probs = inside_unit(one_or_more(probs, "probs"))
        self.lims, self.dtype = like(lims, self.probs), self.probs.dtype
        wide = self.probs.astype("float64")
        self._logit = wide.log() - (-wide).log1p()
        is_within = (self.probs > self.lims[0]).logical_and(self.probs <= self.lims[1])
        self._is_flat = is_within.logical_or(self._logit.abs() <= 0)
        self._steep = where(self._is_flat, 1.0, self._logit)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return like(self._mean(), self.probs)

    @property
    def variance(self) -> Tensor:
        s, t = self._logit.square(), self._steep
        exact = 1 / t.square() - 0.25 / (t / 2).sinh().square()
        return like(where(self._is_flat, 1 / 12 - s * (1 / 240 - s / 6048), exact), self.probs)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.icdf(rand(self._extend_shape(shape), self.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        return like(self._log_density(like(value, self._logit)), self.probs)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw up to `value`."""
        x, s, t = like(value, self._logit).clip(0, 1), self._logit, self._steep
        series = x - x * (1 - x) * s * (0.5 - s * (1 - 2 * x) / 12)
        return like(where(self._is_flat, series, (t * x).expm1() / t.expm1()), self.probs)

    def icdf(self, value: Tensor) -> Tensor:
        """The point up to which draws have the probability `value`."""
        p, s, t = like(value, self._logit), self._logit, self._steep
        series = p + p * (1 - p) * s * (0.5 + s * (1 - 2 * p) / 6)
        return like(where(self._is_flat, series, (p * t.expm1()).log1p() / t), self.probs)

    def entropy(self) -> Tensor:
        return like(-self._log_density(self._mean()), self.probs)

    def kl_divergence(self, other: "ContinuousBernoulli") -> Tensor:
        require_kind(other, "other", ContinuousBernoulli)
        self._require_same_batch(other)
        mean = self._mean()
        return like(self._log_density(mean) - other._log_density(mean), self.probs)

    def _mean(self) -> Tensor:
        s, t = self._logit, self._steep
        return where(
            self._is_flat, 0.5 + s * (1 / 12 - s.square() / 720), -1 / (-t).expm1() - 1 / t
        )

    def _log_density(self, x: Tensor) -> Tensor:
        """Linear in `x`, so its mean is its value at the mean."""
        s, t = self._logit, self._steep
        series = s / 2 + s.square() * (1 / 24 - s.square() / 2880)
        return s * x - where(self._is_flat, series, (t.expm1() / t).log())
