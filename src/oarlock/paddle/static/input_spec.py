"""The declared type of a graph's input."""

from collections.abc import Sequence
from typing import Any

from oarlock.core.dim import symbol
from oarlock.core.errors import blame
from oarlock.core.placement import current_device
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public

__all__ = ["InputSpec"]


@public("paddle.static")
class InputSpec:
    """A shape, in which None or -1 stands for any size, and a dtype."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: args.DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, list | tuple):
            raise TypeError(blame(f"`shape` must be a list or a tuple, but got {shape!r}"))
        if not all(size is None or isinstance(size, int) for size in shape):
            raise ValueError(blame(f"`shape` must hold integers or None, but got {shape!r}"))
        self.shape = tuple([-1 if size is None or size < 0 else size for size in shape])
        self.dtype = None if dtype is None else args.dtype(dtype)
        self.name, self.stop_gradient = name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> "InputSpec":
        """The type of a tensor, by default under its name."""
        given = args.tensor(tensor, "tensor")
        shape = [size if isinstance(size, int) else -1 for size in given.spec.shape]
        return cls(shape, given.spec.dtype, name or given.name)

    @classmethod
    def from_numpy(cls, ndarray: Array, name: str | None = None) -> "InputSpec":
        """The type of an array."""
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> "InputSpec":
        """Put an axis of this size in front, in place."""
        sizes = args.integers(batch_size, "batch_size")
        if len(sizes) != 1:
            raise ValueError(blame(f"`batch_size` must be one size, but got {list(sizes)}"))
        self.shape = (*sizes, *self.shape)
        return self

    def unbatch(self) -> "InputSpec":
        """Take the first axis away, in place."""
        if not self.shape:
            raise ValueError(blame("the shape must have an axis to take away, but got ()"))
        self.shape = self.shape[1:]
        return self

    def __repr__(self) -> str:
        fields = f"shape={self.shape}, dtype={self.dtype}, name={self.name}"
        return f"{type(self).__name__}({fields}, stop_gradient={self.stop_gradient})"

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype, self.stop_gradient))


def open_spec(shape: Any, dtype: args.DTypeLike) -> Spec:
    """A type with a new symbol for each size that is None or -1."""
    if not isinstance(shape, list | tuple):
        raise TypeError(blame(f"`shape` must be a list or a tuple, but got {shape!r}"))
    sizes = [-1 if size is None else args.integer(size, "shape") for size in shape]
    return Spec(
        tuple([symbol() if size == -1 else size for size in sizes]),
        args.dtype(dtype),
        current_device(),
    )
