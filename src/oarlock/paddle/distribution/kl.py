"""Kullback-Leibler divergences, chosen by the classes of both distributions."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle.distribution.arguments import published
from oarlock.paddle.distribution.base import Distribution, ExponentialFamily
from oarlock.paddle.distribution.categories import Categorical
from oarlock.paddle.distribution.continuous_bernoulli import ContinuousBernoulli
from oarlock.paddle.distribution.counts import Bernoulli, Binomial, Geometric, Poisson
from oarlock.paddle.distribution.gammas import Exponential, Gamma
from oarlock.paddle.distribution.locations import Cauchy, Laplace, Uniform
from oarlock.paddle.distribution.normals import LogNormal, MultivariateNormal, Normal
from oarlock.paddle.distribution.proportions import Beta, Dirichlet

__all__ = ["kl_divergence", "register_kl"]

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Tensor])
_WITH_METHOD = (
    Bernoulli, Beta, Binomial, Categorical, Cauchy, ContinuousBernoulli, Dirichlet, Exponential,
    Gamma, Geometric, Laplace, LogNormal, MultivariateNormal, Normal, Poisson, Uniform,
)  # fmt: skip
_rules: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {
    (kind, kind): lambda p, q: p.kl_divergence(q) for kind in _WITH_METHOD
}


@beside_its_tensors
@published
def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q), by the rule registered for the nearest bases of their classes."""
    of_p, of_q = type(p).__mro__, type(q).__mro__
    matches = [(left, right) for left in of_p for right in of_q if (left, right) in _rules]
    if not matches:
        raise _no_rule(p, q)
    nearest_to_q = min(matches, key=lambda pair: of_q.index(pair[1]))
    if _rules[matches[0]] is not _rules[nearest_to_q]:
        pair = f"{matches[0][0].__name__}, {nearest_to_q[1].__name__}"
        warnings.warn(blame(f"two rules fit; settle it by register_kl({pair})"), RuntimeWarning, 2)
    return _rules[matches[0]](p, q)


@published
def register_kl(cls_p: type[Distribution], cls_q: type[Distribution]) -> Callable[[_Rule], _Rule]:
    """A decorator that makes a function the rule of `kl_divergence` for two classes."""
    for name, kind in (("cls_p", cls_p), ("cls_q", cls_q)):
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise TypeError(blame(f"`{name}` must be a subclass of Distribution, but got {kind}"))

    def register(rule: _Rule) -> _Rule:
        _rules[cls_p, cls_q] = rule
        return rule

    return register


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman_divergence(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise _no_rule(p, q)
    return q._log_normalizer(*q._natural_parameters) - p._tangent_at(q._natural_parameters)


def _no_rule(p: object, q: object) -> NotImplementedError:
    pair = f"{type(p).__name__} and {type(q).__name__}"
    return NotImplementedError(blame(f"there is no rule for {pair}; add one with register_kl"))
