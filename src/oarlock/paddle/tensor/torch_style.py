"""Methods that Paddle took over from torch."""

from collections.abc import Callable

from oarlock import ops
from oarlock.core.dtype import ALL, FLOAT8S, DType, int32, uint8
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import attribute, member, public
from oarlock.paddle.device.places import refuse_pinning
from oarlock.paddle.tensor import dtypes
from oarlock.paddle.tensor.shapes import moveaxis, with_rank

__all__ = ["softmax"]

_NICKNAMES = ("cdouble", "cfloat", "double", "float", "half", "int", "long", "short")
_CASTS = {each.label: each for each in ALL if each not in FLOAT8S}
_CASTS |= {name: vars(dtypes)[name] for name in _NICKNAMES} | {"char": dtypes.int8, "byte": uint8}


def _add_cast(name: str, dtype: DType) -> None:
    def cast(self: Tensor) -> Tensor:
        is_wrapping = dtype is uint8 and self.spec.dtype.is_inexact  # so that -1.0 gives 255
        return ops.cast(ops.cast(self, int32) if is_wrapping else self, dtype)

    cast.__name__ = cast.__qualname__ = name
    cast.__doc__ = f"This tensor if it is {dtype.label}, and otherwise a copy that is."
    cast.__code__ = cast.__code__.replace(co_name=name)
    member(cast)


for _name, _dtype in _CASTS.items():
    _add_cast(_name, _dtype)


@member
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """This tensor in the dtype of `other`; copied only if need be."""
    return ops.cast(self, args.tensor(other, "other").spec.dtype)


@attribute
def mT(self: Tensor) -> Tensor:
    """A view with the last two axes swapped."""
    if self.spec.rank < 2:
        raise ValueError(blame(f"the tensor must have at least 2 axes, but got {self.spec}"))
    return moveaxis(self, -1, -2)


@member
def pin_memory(self: Tensor, blocking: bool = True) -> Tensor:
    """A copy in host memory that a GPU reads directly. Without a GPU, that is an error."""
    refuse_pinning()


@member
def apply(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """`func` of this whole tensor, which must need no gradient."""
    if self.spec.needs_grad:
        raise RuntimeError(blame("the tensor must need no gradient, but stop_gradient is False"))
    result = func(self)
    if not isinstance(result, Tensor):
        raise ValueError(blame(f"`func` must give a Tensor, but gave {type(result).__name__}"))
    return result


@member
def apply_(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """Become what `apply` gives."""
    return ops.rebind(self, apply(self, func))


@public(method=True, out=True)
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`: by default 0 for 0, 1 or 3 axes, and else 1."""
    rank = args.tensor(input, "input").spec.rank
    along = args.axis(int(rank not in (0, 1, 3)) if dim is None else dim, rank, "dim")
    x = input if dtype is None else ops.cast(input, args.dtype(dtype))
    result = ops.softmax(with_rank(x, 1), along)
    return result if rank else ops.reshape(result, ())
