"""What all transforms share, and chains of them."""

import enum
from collections.abc import Sequence
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle.distribution import variable
from oarlock.paddle.distribution.arguments import Shape, published, require_axes, require_kind
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import sum_last
from oarlock.paddle.tensor import zeros

__all__ = ["ChainTransform", "Transform"]


class Type(enum.Enum):
    """How a transform pairs its domain with its codomain."""

    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: "Type") -> bool:
        return _type in (cls.BIJECTION, cls.INJECTION)


@published
class Transform:
    """A map `y = f(x)`.

    A subclass defines `_forward`, `_inverse`, and `_forward_log_det_jacobian` or its inverse twin.
    """

    _type = Type.INJECTION

    def __call__(self, input: Any) -> Any:
        """Transform a tensor or a distribution, or put another transform after this one."""
        from oarlock.paddle.distribution.transformed import TransformedDistribution

        if isinstance(input, Distribution):
            return TransformedDistribution(input, [self])
        return (
            ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)
        )

    def forward(self, x: Tensor) -> Tensor:
        """`f(x)`."""
        return self._forward(_checked(x, "x", self._domain))

    def inverse(self, y: Tensor) -> Any:
        """The `x` that gives `y`, or a tuple if there are several."""
        return self._inverse(_checked(y, "y", self._codomain))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """`log |det f'(x)|`, for each event."""
        _checked(x, "x", self._domain)
        if not self._is_injective():
            raise self._lacks("forward_log_det_jacobian, since it is not injective")
        if self._defines("_forward_log_det_jacobian"):
            return self._forward_log_det_jacobian(x)
        return -self._inverse_log_det_jacobian(self.forward(x))  # type: ignore[no-any-return]

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        """The same for the inverse map, at `y`."""
        return self._inverse_log_det_jacobian(_checked(y, "y", self._codomain))

    def forward_shape(self, shape: Shape) -> Shape:
        """The shape of `f(x)` for an `x` of `shape`."""
        require_kind(shape, "shape", Sequence)
        return self._forward_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        """The shape of `x` for an `f(x)` of `shape`."""
        require_kind(shape, "shape", Sequence)
        return self._inverse_shape(shape)

    @property
    def _domain(self) -> variable.Variable:
        return variable.real

    @property
    def _codomain(self) -> variable.Variable:
        return variable.real

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def _forward(self, x: Tensor) -> Tensor:
        raise self._lacks("_forward")

    def _inverse(self, y: Tensor) -> Any:
        raise self._lacks("_inverse")

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        raise self._lacks("_forward_log_det_jacobian")

    def _inverse_log_det_jacobian(self, y: Tensor) -> Any:
        return -self._forward_log_det_jacobian(self._inverse(y))

    def _forward_shape(self, shape: Shape) -> Shape:
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return shape

    def _defines(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(Transform, name)

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(blame(f"{type(self).__name__} has no {name}"))


@published
class ChainTransform(Transform):
    """Each of `transforms` in turn."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        require_transforms(transforms)
        self.transforms = transforms

    @property
    def _domain(self) -> variable.Variable:
        return _widened([(each._domain, each._codomain) for each in self.transforms])

    @property
    def _codomain(self) -> variable.Variable:
        return _widened([(each._codomain, each._domain) for each in reversed(self.transforms)])

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _forward(self, x: Tensor) -> Tensor:
        for each in self.transforms:
            x = each.forward(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.transforms):
            y = each.inverse(y)
        return y

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total, rank = zeros([], x.dtype), self._domain.event_rank
        for each in self.transforms:
            total, x = total + summed_log_det(each, x, rank), each.forward(x)
            rank += each._codomain.event_rank - each._domain.event_rank
        return total

    def _forward_shape(self, shape: Shape) -> Shape:
        for each in self.transforms:
            shape = each.forward_shape(shape)
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        for each in reversed(self.transforms):
            shape = each.inverse_shape(shape)
        return shape


def require_transforms(transforms: Sequence[Transform]) -> None:
    require_kind(transforms, "transforms", Sequence)
    for position, each in enumerate(transforms):
        require_kind(each, f"transforms[{position}]", Transform)


def log_det_of_each(transform: Transform, x: Tensor) -> Tensor:
    """The log determinant for each event of `x`, where the transform may give one for all."""
    events = x.shape[: x.ndim - transform._domain.event_rank]
    return transform.forward_log_det_jacobian(x) + zeros(events, x.dtype)


def summed_log_det(transform: Transform, x: Tensor, rank: int) -> Tensor:
    """The log determinant for events of `rank` axes, which may be more than the transform's."""
    extra = rank - transform._domain.event_rank
    return (
        sum_last(log_det_of_each(transform, x), extra)
        if extra
        else transform.forward_log_det_jacobian(x)
    )


def _checked(value: Tensor, name: str, events: variable.Variable) -> Tensor:
    require_kind(value, name, Tensor)
    require_axes(value, name, events.event_rank)
    return value


def _widened(steps: list[tuple[variable.Variable, variable.Variable]]) -> variable.Variable:
    """What the first step takes, with events of enough axes for every later step."""
    needed = gained = 0
    for taken, given in steps:
        needed = max(needed, taken.event_rank - gained)
        gained += given.event_rank - taken.event_rank
    first = steps[0][0] if steps else variable.real
    return variable.Independent(first, needed - first.event_rank)
