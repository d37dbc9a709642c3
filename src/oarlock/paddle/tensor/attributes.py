"""What a tensor says about itself."""

import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, cast

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import Shape, shapes_are_equal
from oarlock.core.dtype import INTEGERS, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, set_needs_grad
from oarlock.core.tracing import tracer
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, attach, attribute, member, public
from oarlock.paddle.device.names import Device
from oarlock.paddle.device.places import Place, place_of

__all__ = [
    "Size", "Tensor", "is_complex", "is_floating_point", "is_integer", "is_tensor", "numel",
    "shape",
]  # fmt: skip

Tensor.__module__ = "oarlock.paddle"


@public()
class Size(list[int]):
    """A shape: a list that also equals, and joins with, a tuple."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        picked = list.__getitem__(self, index)
        return Size(picked) if type(index) is slice else picked

    def __add__(self, other: Iterable[Any]) -> "Size":  # type: ignore[override]
        return Size([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Iterable[Any]) -> "Size":
        return Size([*other, *self]) if isinstance(other, list | tuple) else NotImplemented

    def __mul__(self, count: SupportsIndex) -> "Size":
        return Size(list.__mul__(self, count))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"paddle.Size({list(self)})"


class _ElementCount(int):
    """`x.size` is a count, and Paddle also lets `x.size(dim)` give sizes."""

    sizes: tuple[int, ...]

    def __call__(self, dim: int | None = None) -> Size | int:
        return Size(self.sizes) if dim is None else self.sizes[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def _element_count(x: Tensor) -> _ElementCount:
    """The number of elements. Called, it gives the shape, or the size of one axis."""
    if x.spec.is_symbolic:
        return cast(_ElementCount, _shown((x.spec.size,))[0])
    count = _ElementCount(math.prod(args.sizes_of(x)))
    count.sizes = args.sizes_of(x)
    return count


class _GeneratedName:
    """Names a tensor when it is first asked, so that making one pays nothing."""

    numbers = itertools.count()

    def __get__(self, x: Tensor | None, owner: type) -> Any:
        if x is None:
            return self
        return vars(x).setdefault("name", f"generated_tensor_{next(self.numbers)}")


def _require_bool(value: object, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(blame(f"`{name}` must be a bool, but got {type(value).__name__}"))


def _stops_gradient(x: Tensor) -> bool:
    """Whether no gradient flows into this tensor."""
    return not x.spec.needs_grad


def _set_stop_gradient(x: Tensor, stop: bool) -> None:
    _require_bool(stop, "stop_gradient")
    set_needs_grad(x, not stop)


def _requires_grad(x: Tensor) -> bool:
    """The opposite of `stop_gradient`."""
    return x.spec.needs_grad


@member
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and give this tensor."""
    _require_bool(requires_grad, "requires_grad")
    set_needs_grad(self, bool(requires_grad))
    return self


def _shape(x: Tensor) -> Size:
    """The size of each axis."""
    return Size(_shown(x.spec.shape) if x.spec.is_symbolic else x.spec.shape)  # type: ignore[arg-type]


def _shown(shape: Shape) -> list[Any]:
    trace = tracer()
    return [n if isinstance(n, int) else trace.shown(n) if trace else -1 for n in shape]


def _set_requires_grad(x: Tensor, needs: bool) -> None:
    requires_grad_(x, needs)


attach(
    shape=property(_shape),
    dtype=property(operator.attrgetter("spec.dtype"), doc="The type of the elements."),
    ndim=property(operator.attrgetter("spec.rank"), doc="The number of axes."),
    size=property(_element_count),
    stop_gradient=property(_stops_gradient, _set_stop_gradient),
    requires_grad=property(_requires_grad, _set_requires_grad),
    name=_GeneratedName(),
    persistable=False,
)


@attribute
def place(self: Tensor) -> Place:
    """Where the elements are."""
    return place_of(self.spec.device)


@attribute
def device(self: Tensor) -> Device:
    """The name of the device that the elements are on."""
    return Device(place(self))


@member
def get_device(self: Tensor) -> int:
    """The number of the tensor's device, or -1 on the CPU."""
    index = device(self).index
    return -1 if index is None else index


@attribute
def is_cuda(self: Tensor) -> bool:
    """Whether the elements are on an NVIDIA GPU."""
    return place(self).is_gpu_place()


@attribute
def is_leaf(self: Tensor) -> bool:
    """Whether no recorded call made this tensor."""
    return self.node is None


@attribute
def inplace_version(self: Tensor) -> int:
    """How often the memory has been changed in place."""
    return self.aliases.version


@member
def __len__(self: Tensor) -> int:
    if self.spec.rank == 0:
        raise AssertionError(blame("the tensor must have an axis, but it is 0-D"))
    return args.sizes_of(self)[0]


@member
def dim(self: Tensor) -> int:
    """The number of axes."""
    return self.spec.rank


attach(ndimension=dim, _inplace_version=inplace_version)


@member
def is_same_shape(self: Tensor, y: Tensor) -> bool:
    """Whether `y` has this shape."""
    return shapes_are_equal(self.spec.shape, args.tensor(y, "y").spec.shape)


@public(method=True)
def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as a 0-D int64 tensor."""
    spec = args.tensor(x, "x", TypeError).spec
    return ops.stored(ops.size_of(spec.size), int64, spec.device)


@public()
def shape(input: Tensor) -> Tensor:
    """The sizes, as an int64 vector."""
    sizes, device = args.tensor(input, "input").spec.shape, input.spec.device
    if tracer() is None or not sizes:
        return from_host(np.array(sizes, np.int64), device)
    parts = [ops.reshape(ops.stored(ops.size_of(n), int64, device), (1,)) for n in sizes]
    return ops.concat(parts, 0)


@public(method=True, aliases={"obj": "x"})
def is_tensor(x: object) -> bool:
    """Whether `x` is a tensor."""
    return isinstance(x, Tensor)


@public(method=True, aliases=INPUT)
def is_floating_point(x: Tensor) -> bool:
    """Whether the dtype is a real float."""
    return args.tensor(x, "x", TypeError).spec.dtype.is_float


@public(method=True, aliases=INPUT)
def is_complex(x: Tensor) -> bool:
    """Whether the dtype is complex."""
    return args.tensor(x, "x", TypeError).spec.dtype.is_complex


@public(method=True)
def is_integer(x: Tensor) -> bool:
    """Whether the dtype is an integer."""
    return args.tensor(x, "x", TypeError).spec.dtype in INTEGERS
