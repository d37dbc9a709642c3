"""What all distributions share."""

import inspect
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle.autograd.gradients import grad
from oarlock.paddle.autograd.modes import enable_grad, no_grad
from oarlock.paddle.distribution.arguments import Shape, published, require_kind, sizes
from oarlock.paddle.distribution.formulas import sum_last

__all__ = ["Distribution", "ExponentialFamily", "Independent"]


@published
class Distribution:
    """A batch of distributions, each over values of `event_shape`."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Draws and constants lie where the parameters do. A user's own class is left alone."""
        super().__init_subclass__(**options)
        own = dict(vars(cls)) if cls.__module__.startswith("oarlock.") else {}
        for name, method in own.items():
            if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
                setattr(cls, name, beside_its_tensors(method))

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)
        super().__init__()

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draws, of shape `shape + batch_shape + event_shape`."""
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        """Draws through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise self._lacks("entropy")

    def kl_divergence(self, other: Any) -> Tensor:
        """The Kullback-Leibler divergence KL(self || other)."""
        raise self._lacks("kl_divergence")

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the density, or of the mass, at `value`."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """The density, or the mass, at `value`."""
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """The older name of `prob`."""
        return self.prob(value)

    def _extend_shape(self, sample_shape: Shape) -> list[int]:
        return [*sizes(sample_shape), *self._batch_shape, *self._event_shape]

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(blame(f"{type(self).__name__} does not define `{name}`"))

    def _require_same_batch(self, other: "Distribution") -> None:
        if other.batch_shape != self.batch_shape:
            wanted, got = list(self.batch_shape), list(other.batch_shape)
            raise ValueError(blame(f"`other` must have the batch shape {wanted}, but got {got}"))


@published
class ExponentialFamily(Distribution):
    """Densities of the form exp(<t(x), theta> - F(theta) + k(x)).

    A subclass that gives theta, F and the mean of k gets its entropy and divergence from them.
    """

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        raise self._lacks("_natural_parameters")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._lacks("_mean_carrier_measure")

    def _log_normalizer(self, *parameters: Any) -> Tensor:
        raise self._lacks("_log_normalizer")

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return self._tangent_at([0.0] * len(self._natural_parameters)) - carrier

    def _tangent_at(self, point: Any) -> Tensor:
        """The tangent of F at this distribution's theta, evaluated at another theta."""
        with enable_grad():
            own = [each.clone() for each in self._natural_parameters]
            for each in own:
                each.stop_gradient = False
            height = self._log_normalizer(*own)
            slopes = grad(height.sum(), own, create_graph=True)
        tangent = height
        for slope, here, there in zip(slopes, own, point, strict=True):
            tangent = tangent + sum_last(slope * (there - here), len(self.event_shape))
        return tangent


@published
class Independent(Distribution):
    """`base`, with its last `reinterpreted_batch_rank` batch axes counted as part of one event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        require_kind(base, "base", Distribution)
        rank, most = reinterpreted_batch_rank, len(base.batch_shape)
        if not 0 < rank <= most:
            wanted = f"lie in [1, {most}]"
            raise ValueError(blame(f"`reinterpreted_batch_rank` must {wanted}, but got {rank}"))
        self._base, self._reinterpreted_batch_rank = base, rank
        super().__init__(base.batch_shape[:-rank], base.batch_shape[-rank:] + base.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._reinterpreted_batch_rank)
