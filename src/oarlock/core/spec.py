"""Everything about a tensor but its values."""

import functools
from collections import deque
from typing import Any
from weakref import WeakValueDictionary

from oarlock.core.dim import Dim, Shape, Symbolic, product
from oarlock.core.dtype import DType
from oarlock.core.errors import blame

CPU = "cpu"
MAX_RANK = 32
MAX_ELEMENTS = 2**59  # so that no byte offset of a 16-byte dtype overflows 64 bits


class Spec:
    """Shape, strides in elements, dtype, device, and whether a gradient is wanted.

    Specs are interned and hashed by identity, which makes a plan's lookup cheap.
    `is_number` marks a Python number, whose dtype yields to that of any tensor.
    """

    __slots__ = (
        "__weakref__",
        "_toggled",
        "device",
        "dtype",
        "is_dense",
        "is_number",
        "is_symbolic",
        "needs_grad",
        "rank",
        "shape",
        "size",
        "strides",
    )

    shape: Shape
    strides: Shape
    dtype: DType
    device: str
    needs_grad: bool
    is_number: bool
    rank: int
    size: Dim
    is_dense: bool
    is_symbolic: bool
    _toggled: "Spec | None"

    def __new__(
        cls,
        shape: Shape,
        dtype: DType,
        device: str = CPU,
        strides: Shape | None = None,
        needs_grad: bool = False,
        is_number: bool = False,
    ) -> "Spec":
        row_major = dense_strides(shape)
        strides = row_major if strides is None else strides
        key = shape, dtype, device, strides, needs_grad, is_number
        spec = _interned.get(key)
        if spec is None:
            _require_possible(shape)
            spec = object.__new__(cls)
            spec.shape, spec.dtype, spec.device, spec.strides = shape, dtype, device, strides
            spec.needs_grad, spec.is_number, spec._toggled = needs_grad, is_number, None
            spec.rank, spec.size = len(shape), product(shape)
            spec.is_symbolic = Symbolic in map(type, shape)
            spec.is_dense = spec.size == 0 or all(
                size == 1 or a == b for size, a, b in zip(shape, strides, row_major, strict=True)
            )
            _interned[key] = spec
            _recent.append(spec)
        return spec

    def dense(self, shape: Shape | None = None, dtype: DType | None = None) -> "Spec":
        """A fresh row-major result on the same device, by default of this shape and dtype."""
        return Spec(self.shape if shape is None else shape, dtype or self.dtype, self.device)

    def strided(self, shape: Shape, strides: Shape) -> "Spec":
        """A view of the same memory."""
        return Spec(shape, self.dtype, self.device, strides)

    def may_overlap(self) -> bool:
        """Whether two elements could share their memory, as in sliding windows."""
        if self.is_dense:
            return False
        reach = 0
        layout: Any = zip(self.strides, self.shape, strict=True)
        for stride, size in sorted((abs(stride), size) for stride, size in layout if size != 1):
            if stride <= reach:
                return True
            reach += stride * (size - 1)
        return False

    def with_grad(self, needs_grad: bool) -> "Spec":
        if needs_grad == self.needs_grad:
            return self
        if self._toggled is None:
            self._toggled = Spec(self.shape, self.dtype, self.device, self.strides, needs_grad)
        return self._toggled

    def __repr__(self) -> str:
        return f"{self.dtype.label}{list(self.shape)}"


_interned: WeakValueDictionary[tuple[Any, ...], Spec] = WeakValueDictionary()
_recent: deque[Spec] = deque(maxlen=256)  # a call that no plan keeps would make its Specs anew


@functools.lru_cache(maxsize=4096)
def dense_strides(shape: Shape) -> Shape:
    strides: list[Dim] = []
    step: Dim = 1
    for size in reversed(shape):
        strides.append(step)
        step = step * size
    return tuple(reversed(strides))


def channels_last(spec: Spec) -> Spec:
    """A [batch, channels, *spatial] shape, laid out with the channels innermost."""
    batch, *spatial, channel = dense_strides((spec.shape[0], *spec.shape[2:], spec.shape[1]))
    return spec.strided(spec.shape, (batch, channel, *spatial))


def _require_possible(shape: Shape) -> None:
    known = [size for size in shape if isinstance(size, int)]
    if len(shape) > MAX_RANK:
        raise ValueError(blame(f"a tensor has at most {MAX_RANK} axes, but got {len(shape)}"))
    if any(size < 0 for size in known):
        raise ValueError(blame(f"sizes cannot be negative, but got shape {list(shape)}"))
    if product(filter(None, known)) >= MAX_ELEMENTS:
        raise ValueError(blame(f"a tensor has under 2**59 elements, but got shape {list(shape)}"))
