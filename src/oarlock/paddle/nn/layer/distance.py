"""Distances and angles as layers."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import described
from oarlock.paddle.nn.layer.settings import Configured, alias_of

__all__ = ["CosineSimilarity", "PairwiseDistance"]


@public("paddle.nn")
class CosineSimilarity(Configured):
    """`functional.cosine_similarity` as a layer."""

    _prefix = "_"
    dim = alias_of("_axis")

    @with_aliases(dim="axis")
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__(axis=axis, eps=eps)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self._axis, self._eps)


@public("paddle.nn")
class PairwiseDistance(Configured):
    """`functional.pairwise_distance` as a layer."""

    eps, norm = alias_of("epsilon"), alias_of("p")

    @with_aliases(eps="epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__(p=p, epsilon=epsilon, keepdim=keepdim, name=name)

    @with_aliases(x1="x", x2="y")
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return F.pairwise_distance(x, y, self.p, self.epsilon, self.keepdim)

    def extra_repr(self) -> str:
        usual = [("epsilon", 1e-06), ("keepdim", False)]
        return described(**dict(each for each in self._settings().items() if each not in usual))
