"""Transforms that work on whole events, or say what an event is."""

import math
from collections.abc import Callable, Sequence

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution import constraint, variable
from oarlock.paddle.distribution.arguments import Shape, published, require_kind
from oarlock.paddle.distribution.transform.base import (
    Transform,
    Type,
    log_det_of_each,
    require_transforms,
    summed_log_det,
)
from oarlock.paddle.nn.functional import log_sigmoid, softmax
from oarlock.paddle.tensor import arange, concat, stack, zeros

__all__ = [
    "IndependentTransform", "ReshapeTransform", "SoftmaxTransform", "StackTransform",
    "StickBreakingTransform",
]  # fmt: skip

_VECTORS = variable.Independent(variable.real, 1)
_SHARES = variable.Variable(False, 1, constraint.simplex)


@published
class IndependentTransform(Transform):
    """`base`, with `reinterpreted_batch_rank` more axes in each event."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        require_kind(base, "base", Transform)
        if (rank := reinterpreted_batch_rank) <= 0:
            raise ValueError(blame(f"`reinterpreted_batch_rank` must be above 0, but got {rank}"))
        self._base, self._reinterpreted_batch_rank = base, rank

    @property
    def _domain(self) -> variable.Variable:
        return variable.Independent(self._base._domain, self._reinterpreted_batch_rank)

    @property
    def _codomain(self) -> variable.Variable:
        return variable.Independent(self._base._codomain, self._reinterpreted_batch_rank)

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    def _forward(self, x: Tensor) -> Tensor:
        return self._base.forward(x)

    def _inverse(self, y: Tensor) -> object:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return summed_log_det(self._base, x, self._domain.event_rank)

    def _forward_shape(self, shape: Shape) -> Shape:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._base.inverse_shape(shape)


@published
class ReshapeTransform(Transform):
    """Gives each event of `in_event_shape` the shape `out_event_shape`."""

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Shape, out_event_shape: Shape) -> None:
        require_kind(in_event_shape, "in_event_shape", Sequence)
        require_kind(out_event_shape, "out_event_shape", Sequence)
        if math.prod(in_event_shape) != math.prod(out_event_shape):
            got = f"{list(in_event_shape)} and {list(out_event_shape)}"
            raise ValueError(blame(f"the two shapes must hold as many elements, but got {got}"))
        self.in_event_shape, self.out_event_shape = tuple(in_event_shape), tuple(out_event_shape)

    @property
    def _domain(self) -> variable.Variable:
        return variable.Independent(variable.real, len(self.in_event_shape))

    @property
    def _codomain(self) -> variable.Variable:
        return variable.Independent(variable.real, len(self.out_event_shape))

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape([*x.shape[: x.ndim - len(self.in_event_shape)], *self.out_event_shape])

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape([*y.shape[: y.ndim - len(self.out_event_shape)], *self.in_event_shape])

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return zeros(x.shape[: x.ndim - len(self.in_event_shape)], x.dtype)

    def _forward_shape(self, shape: Shape) -> Shape:
        return _batch_of(shape, self.in_event_shape) + self.out_event_shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return _batch_of(shape, self.out_event_shape) + self.in_event_shape


@published
class StackTransform(Transform):
    """One of `transforms` for each position along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        require_transforms(transforms)
        require_kind(axis, "axis", int)
        if not transforms:
            raise TypeError(blame("`transforms` must hold a transform, but it is empty"))
        self.transforms, self.axis = transforms, axis

    @property
    def _domain(self) -> variable.Variable:
        return variable.Stack([each._domain for each in self.transforms], self.axis)

    @property
    def _codomain(self) -> variable.Variable:
        return variable.Stack([each._codomain for each in self.transforms], self.axis)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _forward(self, x: Tensor) -> Tensor:
        return self._sliced(x, lambda each, part: each.forward(part))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._sliced(y, lambda each, part: each.inverse(part))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._sliced(x, log_det_of_each)

    def _sliced(self, value: Tensor, apply: Callable[[Transform, Tensor], Tensor]) -> Tensor:
        axis, parts = variable.slices(value, self.axis, len(self.transforms))
        return stack(list(map(apply, self.transforms, parts)), axis)


@published
class SoftmaxTransform(Transform):
    """From vectors to shares. It forgets their level, so its inverse is just one of many."""

    _type, _domain, _codomain = Type.OTHER, _VECTORS, _SHARES

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(x, -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_shape(self, shape: Shape) -> Shape:
        return type(shape)(_resized(shape, 0))  # type: ignore[call-arg]

    _inverse_shape = _forward_shape


@published
class StickBreakingTransform(Transform):
    """From vectors to shares, one more: each element breaks a part off what is left of 1."""

    _type, _domain, _codomain = Type.BIJECTION, _VECTORS, _SHARES

    def _forward(self, x: Tensor) -> Tensor:
        logits, none = x - _log_pieces_left(x), zeros([*x.shape[:-1], 1], x.dtype)
        left = concat([none, log_sigmoid(-logits).cumsum(-1)], -1)
        return (left + concat([log_sigmoid(logits), none], -1)).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        broken = y[..., :-1]
        return broken.log() - (-broken.cumsum(-1)).log1p() + _log_pieces_left(broken)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        logits = x - _log_pieces_left(x)
        return (log_sigmoid(logits) + log_sigmoid(-logits).cumsum(-1)).sum(-1)

    def _forward_shape(self, shape: Shape) -> Shape:
        return _resized(shape, 1)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return _resized(shape, -1)


def _log_pieces_left(x: Tensor) -> Tensor:
    """The offsets that make a vector of zeros break the stick evenly."""
    return arange(x.shape[-1], 0, -1, dtype=x.dtype).log()


def _resized(shape: Shape, change: int) -> Shape:
    if not shape:
        raise ValueError(blame("`shape` must have 1 or more axes, but it is empty"))
    return (*shape[:-1], shape[-1] + change)


def _batch_of(shape: Shape, event: tuple[int, ...]) -> tuple[int, ...]:
    cut = len(shape) - len(event)
    if cut < 0 or tuple(shape[cut:]) != event:
        raise ValueError(blame(f"`shape` must end in {list(event)}, but got {list(shape)}"))
    return tuple(shape[:cut])
