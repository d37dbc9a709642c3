"""Paddle's many spellings of dtypes, sizes and axes, read into the ones that torch takes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

Axes = int | list[int] | tuple[int, ...] | None

HALVES = (torch.float16, torch.bfloat16)


@contextmanager
def widened() -> Iterator[None]:
    """Make every inexact dtype that a call names or implies a double-precision one."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def as_dtype(named: Any) -> Any:
    """The torch dtype for a dtype, its name, or a Python or NumPy type. None stays None."""
    if named is None:
        return None
    if not isinstance(named, torch.dtype):
        name = named if isinstance(named, str) and named[:6] in ("bfloat", "float8") else None
        name = name or np.dtype(named).name
        # Paddle hands bfloat16 to NumPy as uint16, and reads that name back the same way.
        named = getattr(torch, "bfloat16" if name == "uint16" else name)
    if torch.get_default_dtype() != torch.float64:
        return named
    if named.is_complex:
        return torch.complex128
    return torch.float64 if named.is_floating_point else named


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_tensors(change, item) for item in value]
    return value


def number(value: Any) -> Any:
    """A Python number, from itself or from a tensor of one element."""
    return value.item() if isinstance(value, Tensor) else value


def plain(value: Any) -> Any:
    """Sizes or axes as Python numbers, given as a tensor or as a list that holds tensors."""
    if isinstance(value, Tensor):
        return (value.flatten() if value.ndim else value).long().tolist()
    if isinstance(value, list | tuple):
        return [plain(v) if isinstance(v, list | tuple) else number(v) for v in value]
    return value


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def single(value: Any, default: Any = None) -> Any:
    """The one item of a list, or the value itself, or `default` for None."""
    (item,) = listed(value)
    return default if item is None else item


def per_axis(value: Any, rank: int) -> list[Any]:
    """One value for each of `rank` axes, from one for all or one for each."""
    items = listed(value)
    return items * rank if len(items) == 1 else items


def axes_of(x: Tensor, axis: Axes) -> list[int]:
    """The axes of a reduction, where None and an empty list both mean all."""
    return list(range(x.ndim)) if axis is None or axis == [] else listed(axis)


def like(value: Any, x: Tensor) -> Tensor:
    """A number or tensor as a tensor of the dtype of `x`."""
    return (value if isinstance(value, Tensor) else exact(value)).to(x.dtype)


def exact(value: Any) -> Tensor:
    """Python numbers as a tensor, without the rounding to float32 that torch would apply."""
    return torch.from_numpy(np.array(value))


def promoted(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """Two operands, either of which may be a Python number, as tensors of one dtype."""
    dtype = torch.result_type(x, y)
    # Paddle wraps an integer that the dtype cannot hold, and torch only does so in a cast.
    x, y = (exact(each) if type(each) is int and abs(each) < 2**63 else each for each in (x, y))
    return torch.as_tensor(x, dtype=dtype), torch.as_tensor(y, dtype=dtype)


def inexact(x: Tensor) -> Tensor:
    return x if x.is_floating_point() or x.is_complex() else x.to(torch.get_default_dtype())


def unit_for(x: Tensor, axes: list[int]) -> Tensor:
    """1, or for a group whose squares would overflow float64 a large power of 2 to divide by."""
    is_huge = (x.detach().abs().double().nan_to_num(0, 0) > 2.0**500).any(axes, keepdim=True)
    return torch.where(is_huge, x.real.new_tensor(2.0**600 if is_huge.any() else 1), 1)


def affine(x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
    """`x * scale + bias`, either of which may be absent."""
    scaled = x if scale is None else x * scale
    return scaled if bias is None else scaled + bias


def overwrite(target: Tensor, value: Tensor) -> Tensor:
    """Leave `value` in an argument that the call writes to, and return it."""
    target.data = value.detach().clone()
    return value


class _Rerouted(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, value: Tensor, surrogate: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, grad


def with_gradient_of(surrogate: Tensor, value: Tensor) -> Tensor:
    """`value`, differentiated as `surrogate` is: for gradients that Paddle defines by rule."""
    return _Rerouted.apply(value.detach(), surrogate)
