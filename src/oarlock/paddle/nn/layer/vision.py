"""Layers that resize images, or rearrange their pixels and channels."""

from typing import Any, ClassVar

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.folding import SINGULARS
from oarlock.paddle.nn.functional.geometry import FORMATS, is_channels_last
from oarlock.paddle.nn.functional.vision import factor_of
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = [
    "ChannelShuffle", "Fold", "PixelShuffle", "PixelUnshuffle", "Unfold", "Upsample",
    "UpsamplingBilinear2D", "UpsamplingBilinear2d", "UpsamplingNearest2D", "UpsamplingNearest2d",
]  # fmt: skip


class _Resize(Layer):
    def __init__(self, size: Any, scale_factor: Any, data_format: Any, name: str | None) -> None:
        super().__init__()
        self.size, self.scale_factor = size, scale_factor
        self.data_format, self.name = data_format, name

    def _described(self, **method: Any) -> str:
        goal = (
            {"size": self.size}
            if self.scale_factor is None
            else {"scale_factor": self.scale_factor}
        )
        return described(**goal, **method, data_format=self.data_format, name=self.name)


@public("paddle.nn")
class Upsample(_Resize):
    """`functional.interpolate` as a layer."""

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, data_format, name)
        self.mode, self.align_corners, self.align_mode = mode.lower(), align_corners, align_mode
        self.recompute_scale_factor = recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            align_mode=self.align_mode,
            data_format=self.data_format,
            recompute_scale_factor=self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        return self._described(
            mode=self.mode, align_corners=self.align_corners, align_mode=self.align_mode
        )


class _ResizeImages(_Resize):
    _method: ClassVar[tuple[str, bool]]

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            [size] * 2 if isinstance(size, int) else size, scale_factor, data_format, name
        )

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(x, self.size, self.scale_factor, *self._method, 0, self.data_format)

    def extra_repr(self) -> str:
        return self._described()


@public("paddle.nn")
class UpsamplingNearest2D(_ResizeImages):
    """`functional.interpolate` of images, in mode "nearest"."""

    _method = "nearest", False


@public("paddle.nn")
class UpsamplingBilinear2D(_ResizeImages):
    """`functional.interpolate` of images, in mode "bilinear" with `align_corners`."""

    _method = "bilinear", True


UpsamplingBilinear2d, UpsamplingNearest2d = UpsamplingBilinear2D, UpsamplingNearest2D


class _Shuffle(Layer):
    """Keeps its one setting as an attribute, with an underscore before its name."""

    def __init__(self, setting: str, value: int, data_format: str, name: str | None) -> None:
        super().__init__()
        setattr(self, f"_{setting}", factor_of(value, setting))
        is_channels_last(data_format, FORMATS[2])
        self._setting, self._data_format, self._name = setting, data_format, name

    def extra_repr(self) -> str:
        layout = {} if self._data_format == "NCHW" else {"data_format": self._data_format}
        setting = {self._setting: getattr(self, f"_{self._setting}")}
        return described(**setting, **layout, name=self._name)


@public("paddle.nn")
class PixelShuffle(_Shuffle):
    """`functional.pixel_shuffle` as a layer."""

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__("upscale_factor", upscale_factor, data_format, name)

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(x, self._upscale_factor, self._data_format)


@public("paddle.nn")
class PixelUnshuffle(_Shuffle):
    """`functional.pixel_unshuffle` as a layer."""

    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__("downscale_factor", downscale_factor, data_format, name)

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_unshuffle(x, self._downscale_factor, self._data_format)


@public("paddle.nn")
class ChannelShuffle(_Shuffle):
    """`functional.channel_shuffle` as a layer."""

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__("groups", groups, data_format, name)

    def forward(self, x: Tensor) -> Tensor:
        return F.channel_shuffle(x, self._groups, self._data_format)


class _Blocks(Layer):
    def __init__(
        self,
        kernel_sizes: Any,
        dilations: Any = 1,
        paddings: Any = 0,
        strides: Any = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.kernel_sizes, self.dilations, self.name = kernel_sizes, dilations, name
        self.paddings, self.strides = paddings, strides

    def extra_repr(self) -> str:
        return described(
            kernel_size=self.kernel_sizes,
            dilation=self.dilations,
            padding=self.paddings,
            stride=self.strides,
            name=self.name,
        )


@public("paddle.nn")
class Unfold(_Blocks):
    """`functional.unfold` as a layer."""

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_sizes, self.strides, self.paddings, self.dilations)


def _alias_of(name: str) -> property:
    return property(
        lambda self: getattr(self, name), lambda self, value: setattr(self, name, value)
    )


@public("paddle.nn")
class Fold(_Blocks):
    """`functional.fold` as a layer."""

    output_size, kernel_size, stride, padding, dilation = map(_alias_of, SINGULARS.values())

    @with_aliases(**SINGULARS)
    def __init__(
        self,
        output_sizes: Any,
        kernel_sizes: Any,
        dilations: Any = 1,
        paddings: Any = 0,
        strides: Any = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_sizes, dilations, paddings, strides, name)
        self.output_sizes = output_sizes

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_sizes, self.strides, self.paddings, self.dilations
        return F.fold(input, self.output_sizes, *window)
