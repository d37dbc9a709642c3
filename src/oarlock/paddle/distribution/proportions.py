"""Distributions of shares that add up to 1."""

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle.distribution.arguments import (
    Shape,
    as_parameter,
    from_numbers,
    like,
    published,
    require_kind,
)
from oarlock.paddle.distribution.base import ExponentialFamily
from oarlock.paddle.distribution.formulas import log_gamma_draws, x_log_y
from oarlock.paddle.nn.functional import softmax
from oarlock.paddle.tensor import finfo, stack

__all__ = ["Beta", "Dirichlet"]


@published
class Dirichlet(ExponentialFamily):
    """Vectors of shares, whose mean is in proportion to `concentration`."""

    def __init__(self, concentration: Tensor) -> None:
        self.concentration = args.tensor(concentration, "concentration", TypeError)
        if not concentration.ndim or concentration.spec.shape[-1] == 0:
            wanted = "have a last axis that is not empty"
            raise ValueError(blame(f"`concentration` must {wanted}, but got {concentration.spec}"))
        super().__init__(concentration.shape[:-1], concentration.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        mean = self.mean
        return mean * (1 - mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        shares = softmax(log_gamma_draws(self.concentration, self._extend_shape(shape)), -1)
        limits = finfo(self.concentration.dtype)  # 0 and 1 could have no finite `log_prob`
        return like(shares, self.concentration).clip(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        shares = as_parameter(value, "value", self.concentration.dtype)
        return x_log_y(self.concentration - 1, shares).sum(-1) - self._log_beta()

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_logs()).sum(-1)

    def kl_divergence(self, other: "Dirichlet") -> Tensor:
        require_kind(other, "other", Dirichlet)
        tilt = ((self.concentration - other.concentration) * self._mean_logs()).sum(-1)
        return tilt + other._log_beta() - self._log_beta()

    def _log_beta(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_logs(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()


@published
class Beta(ExponentialFamily):
    """One share of two, whose mean is `alpha / (alpha + beta)`."""

    def __init__(self, alpha: Tensor | float, beta: Tensor | float) -> None:
        self.alpha, self.beta = from_numbers(alpha=alpha, beta=beta)
        self._dirichlet = Dirichlet(stack([self.alpha, self.beta], -1))
        super().__init__(self.alpha.shape)

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        total = self.alpha + self.beta
        return self.mean * (self.beta / total) / (total + 1)

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draws. As in Paddle, they lose a last axis of size 1."""
        return super().sample(shape).squeeze(-1)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._dirichlet.rsample(shape)[..., 0]

    def log_prob(self, value: Tensor | float) -> Tensor:
        share = as_parameter(value, "value", self.alpha.dtype)
        return self._dirichlet.log_prob(stack([share, 1 - share], -1))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

    def kl_divergence(self, other: "Beta") -> Tensor:
        require_kind(other, "other", Beta)
        return self._dirichlet.kl_divergence(other._dirichlet)
