"""The distribution of transformed draws."""

from collections.abc import Sequence

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution.arguments import Shape, published, require_kind
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import sum_last
from oarlock.paddle.distribution.transform.base import ChainTransform, Transform, summed_log_det

__all__ = ["TransformedDistribution"]


@published
class TransformedDistribution(Distribution):
    """Draws from `base`, passed through each of `transforms` in turn."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        require_kind(base, "base", Distribution)
        self._base, self._transforms, self._chain = base, transforms, ChainTransform(transforms)
        shape, taken = base.batch_shape + base.event_shape, self._chain._domain.event_rank
        if len(shape) < taken:
            wanted = f"draw values of {taken} or more axes"
            raise ValueError(blame(f"`base` must {wanted}, but its shape is {list(shape)}"))
        result = self._chain.forward_shape(shape)
        rank = self._chain._codomain.event_rank + max(len(base.event_shape) - taken, 0)
        super().__init__(result[: len(result) - rank], result[len(result) - rank :])

    def sample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        rank, stretches = len(self.event_shape), []
        for each in reversed(self._transforms):
            value = each.inverse(value)
            rank += each._domain.event_rank - each._codomain.event_rank
            stretches.append(summed_log_det(each, value, rank))
        result = sum_last(self._base.log_prob(value), rank - len(self._base.event_shape))
        for stretch in stretches:
            result = result - stretch
        return result
