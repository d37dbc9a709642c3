"""Layers that put margins around their input."""

from typing import Any, ClassVar

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = [
    "CircularPad1D", "CircularPad1d", "CircularPad2D", "CircularPad2d", "CircularPad3D",
    "CircularPad3d", "ConstantPad1D", "ConstantPad1d", "ConstantPad2D", "ConstantPad2d",
    "ConstantPad3D", "ConstantPad3d", "Pad1D", "Pad2D", "Pad3D", "ReflectionPad1D",
    "ReflectionPad1d", "ReflectionPad2D", "ReflectionPad2d", "ReflectionPad3D", "ReflectionPad3d",
    "ReplicationPad1D", "ReplicationPad1d", "ReplicationPad2D", "ReplicationPad2d",
    "ReplicationPad3D", "ReplicationPad3d", "ZeroPad1D", "ZeroPad1d", "ZeroPad2D", "ZeroPad2d",
    "ZeroPad3D", "ZeroPad3d",
]  # fmt: skip


class _Pad(Layer):
    """`padding` is one amount for every side, or two for each spatial axis from the last back."""

    _count: ClassVar[int]

    def __init__(
        self, padding: Any, mode: str, value: float, data_format: str, name: str | None
    ) -> None:
        super().__init__()
        is_listed = isinstance(padding, Tensor | list | tuple)
        self.padding = padding if is_listed else [padding] * (2 * self._count)
        self._mode, self.value, self._data_format, self._name = mode, value, data_format, name

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, self.padding, self._mode, self.value, self._data_format)

    def extra_repr(self) -> str:
        return described(
            padding=self.padding,
            mode=self._mode,
            value=self.value,
            data_format=self._data_format,
            name=self._name,
        )


@public("paddle.nn")
class Pad1D(_Pad):
    """`functional.pad` around sequences."""

    _count = 1

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


@public("paddle.nn")
class ConstantPad1D(Pad1D):
    """Margins of `value`."""

    def __init__(
        self, padding: Any, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


@public("paddle.nn")
class ZeroPad1D(Pad1D):
    """Margins of zeros."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


@public("paddle.nn")
class ReflectionPad1D(Pad1D):
    """Margins that mirror the input, without repeating its edge."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


@public("paddle.nn")
class ReplicationPad1D(Pad1D):
    """Margins that repeat the edge."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


@public("paddle.nn")
class CircularPad1D(Pad1D):
    """Margins taken from the opposite side."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


@public("paddle.nn")
class Pad2D(_Pad):
    """`functional.pad` around images."""

    _count = 2

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


@public("paddle.nn")
class ConstantPad2D(Pad2D):
    """Margins of `value`."""

    def __init__(
        self, padding: Any, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


@public("paddle.nn")
class ZeroPad2D(Pad2D):
    """Margins of zeros."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


@public("paddle.nn")
class ReflectionPad2D(Pad2D):
    """Margins that mirror the input, without repeating its edge."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


@public("paddle.nn")
class ReplicationPad2D(Pad2D):
    """Margins that repeat the edge."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


@public("paddle.nn")
class CircularPad2D(Pad2D):
    """Margins taken from the opposite side."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


@public("paddle.nn")
class Pad3D(_Pad):
    """`functional.pad` around volumes."""

    _count = 3

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


@public("paddle.nn")
class ConstantPad3D(Pad3D):
    """Margins of `value`."""

    def __init__(
        self, padding: Any, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


@public("paddle.nn")
class ZeroPad3D(Pad3D):
    """Margins of zeros."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


@public("paddle.nn")
class ReflectionPad3D(Pad3D):
    """Margins that mirror the input, without repeating its edge."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


@public("paddle.nn")
class ReplicationPad3D(Pad3D):
    """Margins that repeat the edge."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


@public("paddle.nn")
class CircularPad3D(Pad3D):
    """Margins taken from the opposite side."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


CircularPad1d = CircularPad1D
CircularPad2d = CircularPad2D
CircularPad3d = CircularPad3D
ConstantPad1d = ConstantPad1D
ConstantPad2d = ConstantPad2D
ConstantPad3d = ConstantPad3D
ReflectionPad1d = ReflectionPad1D
ReflectionPad2d = ReflectionPad2D
ReflectionPad3d = ReflectionPad3D
ReplicationPad1d = ReplicationPad1D
ReplicationPad2d = ReplicationPad2D
ReplicationPad3d = ReplicationPad3D
ZeroPad1d = ZeroPad1D
ZeroPad2d = ZeroPad2D
ZeroPad3d = ZeroPad3D
