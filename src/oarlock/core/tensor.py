"""The tensor. Its operators come from `ops`, and Paddle's methods from the facade."""

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import ref

import numpy as np

from oarlock.core.dtype import BY_NUMPY, bool_, complex128, float64, int64
from oarlock.core.errors import blame
from oarlock.core.spec import CPU, Spec

if TYPE_CHECKING:
    from oarlock.core import tensor_members  # a stub of what the facade attaches

    TensorMembers: TypeAlias = tensor_members.TensorMembers
else:
    TensorMembers = object

Array: TypeAlias = np.ndarray[Any, Any]
Number: TypeAlias = bool | int | float | complex
Hook: TypeAlias = Callable[["Tensor"], "Tensor | None"]


class Aliases:
    """What tensors over the same memory share: a count of writes, and the live views."""

    version = 0
    views: dict["ref[Tensor]", None] | None = None  # in order of creation
    owner: "ref[Tensor] | None" = None  # the parameter or variable whose memory it is


UNSHARED = Aliases()
"""Stands in until a tensor is first viewed or written, and never changes."""


class Tensor(TensorMembers):
    """An n-dimensional array that can record how it was computed.

    Kernels trust `spec` to describe `buffer`, so the two only ever change together.
    Never give this class a `__getattr__`: it would slow every attribute read of every op.
    """

    __slots__ = ("__dict__", "__weakref__", "aliases", "buffer", "node", "spec")

    buffer: Any  # a NumPy array on the CPU
    spec: Spec
    node: Any  # the tape node that made it, or None for a leaf
    aliases: Aliases

    origin: tuple["Tensor", Any] | None = None  # of a view: its parent, and the View op
    accumulated: "Tensor | None" = None  # by backward passes; `autograd.leaves` shows it as `grad`
    cleared = False  # whether `grad` is zeros, rather than None, while nothing is accumulated
    hooks: dict[int, Hook] | None = None  # of a leaf; other tensors keep theirs on the node

    def shared_aliases(self) -> Aliases:
        if self.aliases is UNSHARED:
            self.aliases = Aliases()
        return self.aliases

    if TYPE_CHECKING:
        grad: "Tensor | None"

        def __getattr__(self, name: str) -> Any: ...
        def __add__(self, other: "Tensor | Number") -> "Tensor": ...
        def __radd__(self, other: Number) -> "Tensor": ...
        def __sub__(self, other: "Tensor | Number") -> "Tensor": ...
        def __rsub__(self, other: Number) -> "Tensor": ...
        def __mul__(self, other: "Tensor | Number") -> "Tensor": ...
        def __rmul__(self, other: Number) -> "Tensor": ...
        def __truediv__(self, other: "Tensor | Number") -> "Tensor": ...
        def __rtruediv__(self, other: Number) -> "Tensor": ...
        def __neg__(self) -> "Tensor": ...
        def __lt__(self, other: "Tensor | Number") -> "Tensor": ...
        def __le__(self, other: "Tensor | Number") -> "Tensor": ...
        def __gt__(self, other: "Tensor | Number") -> "Tensor": ...
        def __ge__(self, other: "Tensor | Number") -> "Tensor": ...
        def __getitem__(self, index: Any) -> "Tensor": ...
        def __setitem__(self, index: Any, value: Any) -> None: ...


_new = object.__new__

spec_of: Callable[[Tensor], Spec] = operator.attrgetter("spec")
"""With `map`, it runs no Python code for each tensor."""


def wrap(buffer: Any, spec: Spec) -> Tensor:
    """A leaf over `buffer`, which `spec` must describe exactly."""
    tensor = _new(Tensor)
    tensor.buffer = buffer
    tensor.spec = spec
    tensor.node = None
    tensor.aliases = UNSHARED
    return tensor


def from_array(array: Array) -> Tensor:
    """A CPU leaf that takes over `array`. It is copied only if kernels could not use it."""
    dtype = BY_NUMPY[array.dtype]
    flags = array.flags
    if flags.c_contiguous and flags.aligned and flags.writeable and type(array) is np.ndarray:
        return wrap(array, Spec(array.shape, dtype))
    strides = tuple(step // dtype.itemsize for step in array.strides)
    whole_steps = all(step % dtype.itemsize == 0 for step in array.strides)
    if whole_steps and flags.aligned and flags.writeable and 0 not in strides:
        return wrap(np.asarray(array), Spec(array.shape, dtype, CPU, strides))
    return wrap(np.array(array, order="C"), Spec(array.shape, dtype))


_NUMBER_SPECS = {
    python: Spec((), dtype, is_number=True)
    for python, dtype in {bool: bool_, int: int64, float: float64, complex: complex128}.items()
}


def number(value: Number) -> Tensor:
    """A Python number as an operand. Plans are keyed by its type, so its value is free to vary."""
    # Equal values may share one operand, but for the zeros, which are equal whatever their sign.
    return (
        _recent_number(value)
        if type(value) is int or (type(value) is float and value)
        else _number(value)
    )


def _number(value: Number) -> Tensor:
    spec = _NUMBER_SPECS[type(value)]
    try:
        return wrap(np.array(value, spec.dtype.numpy), spec)
    except OverflowError:
        raise OverflowError(blame(f"an integer must fit in int64, but got {value}")) from None


_recent_number = functools.lru_cache(256, typed=True)(_number)


def detached(tensor: Tensor) -> Tensor:
    """A leaf over the same memory, which wants no gradient."""
    twin = wrap(tensor.buffer, tensor.spec.with_grad(False))
    twin.aliases = tensor.shared_aliases()
    return twin


def original(tensor: Tensor) -> Tensor:
    """The parameter that `tensor` was detached from, or else `tensor`."""
    owner = tensor.aliases.owner() if tensor.aliases.owner else None
    is_alias = (
        owner is not None and owner.buffer is tensor.buffer and not vars(tensor).get("persistable")
    )
    return owner if owner is not None and is_alias else tensor


def set_needs_grad(tensor: Tensor, needs_grad: bool) -> None:
    if needs_grad != tensor.spec.needs_grad:
        tensor.spec = tensor.spec.with_grad(needs_grad)
        tensor.origin = None  # its gradient no longer follows its parent's
