"""Dropout as layers."""

from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.settings import Configured

__all__ = ["AlphaDropout", "Dropout", "Dropout2D", "Dropout3D", "FeatureAlphaDropout"]


@public("paddle.nn")
class Dropout(Configured):
    """`functional.dropout` as a layer, which follows `train` and `eval`."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__(p=p, axis=axis, mode=mode, name=name, inplace=inplace)

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)


@public("paddle.nn")
class Dropout2D(Configured):
    """`functional.dropout2d` as a layer, which follows `train` and `eval`."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(p=p, data_format=data_format, name=name)

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.data_format)


@public("paddle.nn")
class Dropout3D(Configured):
    """`functional.dropout3d` as a layer, which follows `train` and `eval`."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p=p, data_format=data_format, name=name)

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.data_format)


@public("paddle.nn")
class AlphaDropout(Configured):
    """`functional.alpha_dropout` as a layer, which follows `train` and `eval`."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(p=p, name=name)

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training)


@public("paddle.nn")
class FeatureAlphaDropout(Configured):
    """`functional.feature_alpha_dropout` as a layer, which follows `train` and `eval`."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(p=p, name=name)

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training)
