"""What a tensor says about itself."""

import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

from oarlock import ops
from oarlock.core.dtype import INTEGERS, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, from_array, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, attach, member, public
from oarlock.paddle.device.places import CPUPlace

__all__ = [
    "Size", "Tensor", "is_complex", "is_floating_point", "is_integer", "is_tensor", "numel",
    "shape",
]  # fmt: skip

public()(Tensor)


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


def _set_stop_gradient(x: Tensor, stop: bool) -> None:
    if not isinstance(stop, bool | np.bool_):
        raise TypeError(blame(f"`stop_gradient` must be a bool, but got {type(stop).__name__}"))
    set_needs_grad(x, not stop)


attach(
    shape=property(lambda x: Size(x.spec.shape)),
    dtype=property(operator.attrgetter("spec.dtype")),
    ndim=property(operator.attrgetter("spec.rank")),
    size=property(_element_count),
    strides=property(lambda x: list(x.spec.strides)),
    place=property(lambda x: CPUPlace()),
    stop_gradient=property(lambda x: not x.spec.needs_grad, _set_stop_gradient),
    is_leaf=property(lambda x: x.node is None),
    inplace_version=property(operator.attrgetter("aliases.version")),
    name=_GeneratedName(),
    persistable=False,
)


@member
def __len__(self: Tensor) -> int:
    if self.spec.rank == 0:
        raise AssertionError(blame("the tensor must have an axis, but it is 0-D"))
    return args.sizes_of(self)[0]


@member
def dim(self: Tensor) -> int:
    """The number of axes."""
    return self.spec.rank


@member
def element_size(self: Tensor) -> int:
    """The number of bytes in one element."""
    return self.spec.dtype.itemsize


@member
def is_contiguous(self: Tensor) -> bool:
    """Whether the elements lie in row-major order, without gaps."""
    return self.spec.is_dense


@public(method=True)
def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as a 0-D int64 tensor."""
    return ops.full((), math.prod(args.sizes_of(args.tensor(x, "x", TypeError))), int64)


@public()
def shape(input: Tensor) -> Tensor:
    """The sizes, as an int64 vector."""
    return from_array(np.array(args.tensor(input, "input").spec.shape, np.int64))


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
