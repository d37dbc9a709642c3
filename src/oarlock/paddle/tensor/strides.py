"""Views with strides of the caller's choosing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.spec import CPU, dense_strides
from oarlock.core.tensor import Tensor, from_array
from oarlock.core.tracing import tracer
from oarlock.ops.rules import require_dtype
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import member, public
from oarlock.paddle.tensor.shapes import with_rank

__all__ = ["as_strided", "unfold"]


def _storage(x: Tensor) -> Tensor:
    """The memory that `x` is part of, as a vector. Gradients flow through it to the base."""
    base = x
    while base.origin is not None and base.origin[0].spec.dtype is x.spec.dtype:
        base = base.origin[0]
    if tracer() is not None:
        return _traced_storage(base)
    owner: Any = base.buffer.base if base.spec.device == CPU else None
    is_part = type(owner) is np.ndarray and owner.dtype == base.buffer.dtype
    if is_part and not base.spec.needs_grad and owner.size > base.spec.size:
        base = from_array(owner)  # a view made under no_grad has no `origin`
        base.aliases = x.shared_aliases()
    strides = args.integers(base.spec.strides, "strides")
    ordered = ops.transpose(base, tuple(sorted(range(len(strides)), key=lambda at: -strides[at])))
    if not ordered.spec.is_dense:
        got = f"strides {list(strides)}; pass a contiguous copy"
        raise ValueError(blame(f"`x` must cover its memory without gaps, but has {got}"))
    return ops.reshape(ordered, (ordered.spec.size,))


def _traced_storage(base: Tensor) -> Tensor:
    """A graph chooses layouts, and cannot see around the memory that it is given."""
    buffer: Any = base.buffer
    is_whole = getattr(buffer, "root", buffer) is buffer
    if not (is_whole and base.spec.is_dense):
        raise NotImplementedError(blame("in a graph, `x` must be a view of a row-major tensor"))
    return ops.reshape(base, (base.spec.size,))


@public(method=True)
def as_strided(
    x: Tensor, shape: IntsLike, stride: IntsLike, offset: int = 0, name: str | None = None
) -> Tensor:
    """A view of the memory under `x`. `stride` counts elements, and `offset` counts bytes."""
    itemsize = args.tensor(x, "x").spec.dtype.itemsize
    start, spare = divmod(args.integer(offset, "offset"), itemsize)
    if spare:
        raise ValueError(blame(f"`offset` must be a multiple of {itemsize}, but got {offset}"))
    sizes, steps = args.integers(shape, "shape"), args.integers(stride, "stride")
    return ops.as_strided(_storage(x), sizes, steps, start)


@public(method=True, aliases={"dimension": "axis"})
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """A view of the windows of `size`, `step` apart along `axis`. Each lies along the last axis."""
    along = args.axis(axis, args.tensor(x, "x").spec.rank)
    width, gap = args.integer(size, "size"), args.integer(step, "step")
    windows = ops.unfold(with_rank(x, 1), along, width, gap)
    return windows if x.spec.rank else ops.select(windows, (0, None))


def _padded(vector: Tensor, count: int) -> Tensor:
    """`vector` if it has `count` elements, and otherwise a copy with zeros after it."""
    missing = count - args.sizes_of(vector)[0]
    if missing <= 0:
        return vector
    return ops.concat([vector, ops.zeros(vector.spec.dense((missing,)))], 0)


@member
def set_(
    self: Tensor,
    source: Tensor | None = None,
    shape: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
    offset: int = 0,
    name: str | None = None,
) -> Tensor:
    """Become a view of the memory under `source`, or empty. What reaches past that memory is 0."""
    if source is None:
        return ops.rebind(self, ops.full((0,), 0, self.spec.dtype, self.spec.device))
    require_dtype(args.tensor(source, "source").spec, self.spec.dtype, "source")
    if shape is None and stride is None and not offset:
        return ops.rebind(self, source)
    sizes = args.sizes_of(source) if shape is None else args.integers(shape, "shape")
    usual: Any = source.spec.strides if shape is None else dense_strides(sizes)
    steps = args.integers(usual if stride is None else stride, "stride")
    last = sum((size - 1) * step for size, step in zip(sizes, steps, strict=False))
    last += args.integer(offset, "offset") // self.spec.dtype.itemsize
    memory = _padded(_storage(source), 0 if 0 in sizes else last + 1)
    return ops.rebind(self, as_strided(memory, sizes, steps, offset))


@member
def resize_(
    self: Tensor, shape: Sequence[int], fill_zero: bool = False, name: str | None = None
) -> Tensor:
    """Take on `shape`, keeping the leading elements. New ones are 0 even without `fill_zero`."""
    sizes = args.integers(shape, "shape")
    count: Any = self.spec.dense(sizes).size
    elements = _padded(ops.reshape(self, (self.spec.size,)), count)
    return ops.rebind(self, ops.reshape(ops.narrow(elements, 0, 0, count), sizes))
