"""Copying, casting, detaching and overwriting whole tensors."""

import copy as copying
import itertools
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.backends.registry import GPU
from oarlock.core.dim import shapes_are_equal
from oarlock.core.dtype import BY_LABEL, DType
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import CPU
from oarlock.core.tensor import Array, Tensor, detached, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, values_of
from oarlock.paddle._public import attach, member, public, stored
from oarlock.paddle.device.places import device_named, one_of_kind
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["assign", "cast", "cast_", "clone"]

_TAPE_STATE = ("accumulated", "cleared", "hooks", "origin")
_copy_numbers = itertools.count()


@public(method=True)
def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy, through which gradients flow."""
    return ops.copy(args.tensor(x, "x"))


@public(method=True, twin=True)
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy in `dtype`."""
    return ops.copy(args.tensor(x, "x"), args.dtype(dtype))


@public()
def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """Copy a tensor, an array, a list or a number, into `output` if it is given."""
    if isinstance(x, Tensor):
        result = ops.copy(x)
    elif isinstance(x, list | tuple) and x and all(isinstance(each, Tensor) for each in x):
        result = ops.concat([ops.reshape(each, (1, *each.spec.shape)) for each in x], 0)
    elif isinstance(x, list | tuple | int | float | complex | np.generic):
        result = to_tensor(np.array(x, ndmin=1))  # unlike to_tensor, it keeps float64
    else:
        result = to_tensor(x)
    return stored(output, result)


@member
def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    """This tensor if it has `dtype`, and otherwise a copy in it."""
    return ops.cast(self, args.dtype(dtype))


@member
def contiguous(self: Tensor) -> Tensor:
    """This tensor if it is row-major, and otherwise a copy that is."""
    return ops.contiguous(self)


@member
def to(self: Tensor, *given: Any, **named: Any) -> Tensor:
    """This tensor on a device, in a dtype, or like another tensor; copied only if need be."""
    if not given and not named:
        raise TypeError(blame("give a device, a dtype or another tensor"))
    roles = {_role_in_to(value): value for value in given if value is not None}
    return _converted(self, **roles, **named)


def _role_in_to(value: object) -> str:
    if isinstance(value, Tensor | bool):
        return "other" if isinstance(value, Tensor) else "blocking"
    is_label = isinstance(value, str) and value in BY_LABEL
    return "dtype" if is_label or isinstance(value, DType | np.dtype | type) else "device"


def _converted(
    x: Tensor,
    device: Any = None,
    dtype: DTypeLike | None = None,
    other: Tensor | None = None,
    copy: bool = False,
    blocking: bool | None = None,  # later calls always see the whole copy
    non_blocking: bool = False,
) -> Tensor:
    like = x if other is None else args.tensor(other, "other")
    chosen = like.spec.dtype if dtype is None else args.dtype(dtype)
    goal = like.spec.device if device is None else device_named(device, "device")
    moved = ops.transfer(x, goal)
    return ops.copy(x, chosen) if copy and moved is x else ops.cast(moved, chosen)


@member
def cpu(self: Tensor) -> Tensor:
    """This tensor in the host's memory."""
    return ops.transfer(self, CPU)


@member
def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """This tensor on an NVIDIA GPU: by default the current one, or else the first."""
    return ops.transfer(self, one_of_kind(GPU, device_id, "device_id"))


@member
def detach(self: Tensor) -> Tensor:
    """A leaf over the same memory, which needs no gradient."""
    return detached(self)


@member
def detach_(self: Tensor) -> Tensor:
    """Forget how this tensor was computed."""
    set_needs_grad(self, False)
    self.node = self.origin = None
    return self


def set_data(x: Tensor, value: Tensor) -> None:
    spec = args.tensor(value, "data").spec
    if spec.dense() is not x.spec.dense():
        x.grad = None
    with using(mode().recording(False)):
        ops.rebind(x, value)


attach(data=property(detached, set_data))


@member
def set_value(self: Tensor, value: Tensor | Array) -> None:
    """Overwrite the values, outside the tape, from a tensor or array of this shape and dtype."""
    if isinstance(value, np.ndarray):
        value = to_tensor(value, place=self.spec.device)
    got = args.tensor(value, "value", AssertionError).spec
    if got.dtype is not self.spec.dtype or not shapes_are_equal(got.shape, self.spec.shape):
        raise AssertionError(blame(f"`value` must be {self.spec}, but got {got}"))
    with using(mode().recording(False)):
        ops.write(self, ops.transfer(value, self.spec.device))


@member
def copy_(self: Tensor, other: Tensor, blocking: bool = True, non_blocking: bool = False) -> Tensor:
    """Take on the values and the shape of `other`, outside the tape."""
    wanted, got = self.spec.dtype, args.tensor(other, "other").spec.dtype
    if got is not wanted:
        raise RuntimeError(blame(f"`other` must be {wanted.label}, but got {got.label}"))
    if shapes_are_equal(other.spec.shape, self.spec.shape):
        set_value(self, other)
    else:
        set_data(self, ops.copy(ops.transfer(detached(other), self.spec.device)))
    return self


@member
def fill_(self: Tensor, value: float) -> Tensor:
    """Set every element to `value`."""
    self[...] = args.number(value, "value")
    return self


@member
def zero_(self: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(self, 0)


def _restored(
    kind: type[Tensor], values: Array, needs_grad: bool, device: str | None = None
) -> Tensor:
    source = from_host(np.array(values, order="C"), device)
    x = object.__new__(kind)
    x.buffer, x.spec = source.buffer, source.spec.with_grad(needs_grad)
    x.node, x.aliases = None, source.aliases
    return x


def _attributes(x: Tensor) -> dict[str, Any]:
    return {name: value for name, value in vars(x).items() if name not in _TAPE_STATE}


@member
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    return _restored, (type(self), values_of(self), self.spec.needs_grad), _attributes(self)


@member
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    spec = self.spec
    twin = memo[id(self)] = _restored(type(self), values_of(self), spec.needs_grad, spec.device)
    vars(twin).update(copying.deepcopy(_attributes(self), memo))
    # Optimizers key their state by name, so a copy needs one of its own.
    vars(twin)["name"] = f"{self.name}_deepcopy_{next(_copy_numbers)}"
    return twin
