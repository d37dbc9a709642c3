"""What the families of classifiers are built from."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle import nn
from oarlock.paddle.framework.initializers import Uniform
from oarlock.paddle.tensor import concat

PACKAGE = "paddle.vision.models"


class Classifier(nn.Layer):
    """A body, a pool if `with_pool`, and a head if `num_classes` is positive."""

    def __init__(self, num_classes: int, with_pool: bool = False) -> None:
        super().__init__()
        self.num_classes, self.with_pool = args.integer(num_classes, "num_classes"), with_pool

    def _through(self, x: Any, names: Iterable[str]) -> Any:
        # By name on every call, since fine-tuning replaces layers.
        for name in names:
            x = getattr(self, name)(x)
        return x

    def _classified(self, x: Any, pool: str | None, *head: str) -> Any:
        if pool and self.with_pool:
            x = getattr(self, pool)(x)
        return self._through(x.flatten(1), head) if self.num_classes > 0 else x


class Branches(nn.Layer):
    """Chains of named layers, whose ends are joined along the channels."""

    def __init__(self, *branches: Mapping[str, nn.Layer]) -> None:
        super().__init__()
        self._sources: dict[str, str | None] = {}
        for branch in branches:
            self.grow(branch)

    def grow(self, branch: Mapping[str, nn.Layer], after: str | None = None) -> None:
        """Add a chain that starts from the input, or forks `after` a layer."""
        for name, layer in branch.items():
            self.add_sublayer(name, layer)
            self._sources[name], after = after, name

    def forward(self, x: Tensor) -> Tensor:
        results: dict[str | None, Tensor] = {None: x}
        for name, source in self._sources.items():
            results[name] = getattr(self, name)(results[source])
        inner = set(self._sources.values())
        return concat([result for name, result in results.items() if name not in inner], 1)


def chain(**layers: nn.Layer) -> nn.Sequential:
    return nn.Sequential(*layers.items())


def uniform(fan_in: int, gain: float = 1) -> Uniform:
    bound = math.sqrt(gain / fan_in)
    return Uniform(-bound, bound)


def classic_dropout(p: float) -> nn.Dropout:
    """The first form of dropout, which scales at inference."""
    return nn.Dropout(p, mode="downscale_in_infer")


def multiple_of_eight(channels: float) -> int:
    """The nearest, or the next if that loses over a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest
