"""Losses that reach one of very many classes in several small choices, with their weights."""

from collections.abc import Sequence
from itertools import pairwise

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer

__all__ = ["AdaptiveLogSoftmaxWithLoss", "HSigmoidLoss"]


@public("paddle.nn")
class HSigmoidLoss(Layer):
    """`functional.hsigmoid_loss`. With `is_custom`, `num_classes` counts the tree's inner nodes."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_classes = checks.at_least(num_classes, "num_classes", 1 if is_custom else 2)
        self._is_sparse, nodes = is_sparse, num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        tree = self._num_classes, self.weight, self.bias, path_table, path_code
        return F.hsigmoid_loss(input, label, *tree, self._is_sparse)


@public("paddle.nn")
class AdaptiveLogSoftmaxWithLoss(Layer):
    """`functional.adaptive_log_softmax_with_loss`. Each cluster is `div_value` times narrower.

    As in Paddle, `parameters` and `state_dict` leave out the `tail_weights`.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*args.integers(cutoffs, "cutoffs"), n_classes]
        if len(self.cutoffs) < 2 or any(low >= high for low, high in pairwise([0, *self.cutoffs])):
            wanted = f"rise strictly between 0 and {n_classes}"
            raise ValueError(blame(f"`cutoffs` must {wanted}, but got {self.cutoffs[:-1]}"))
        self.in_features, self.n_classes, self.div_value = in_features, n_classes, div_value
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        attr = bias_attr if head_bias else False
        self.head_bias = self.create_parameter([self.head_size], attr, is_bias=True)
        self.tail_weights = []
        for depth, (low, high) in enumerate(pairwise(self.cutoffs), 1):
            width = int(in_features // div_value**depth)
            shapes = [in_features, width], [width, high - low]
            self.tail_weights.append([self.create_parameter(each, weight_attr) for each in shapes])

    def _tails_like(self, input: Tensor) -> list[list[Tensor]]:
        """`to` does not reach the tails, so they follow the input's dtype."""
        dtype = args.tensor(input, "input").spec.dtype
        return [[ops.cast(weight, dtype) for weight in pair] for pair in self.tail_weights]

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self._tails_like(input), self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes, as [batch, n_classes]."""
        scores = F.linear(checks.ranked(input, "input", 2), self.head_weight, self.head_bias)
        head = ops.log_softmax(scores, 1)
        parts = [ops.narrow(head, 1, 0, self.shortlist_size)]
        for column, (narrowing, scoring) in enumerate(self._tails_like(input), self.shortlist_size):
            inside = ops.log_softmax(ops.matmul(ops.matmul(input, narrowing), scoring), 1)
            parts.append(inside + ops.narrow(head, 1, column, 1))
        return ops.concat(parts, 1)

    def predict(self, input: Tensor) -> Tensor:
        """Each sample's likeliest class."""
        return ops.argmax(self.log_prob(input), (1,))
