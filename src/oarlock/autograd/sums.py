"""Adding up the gradients that reach one tensor, with as little new memory as possible."""

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.autograd.node import Bundle
from oarlock.core.dtype import FLOATS
from oarlock.core.mode import run
from oarlock.core.op import Grads, View
from oarlock.core.tensor import UNSHARED, Tensor


class Patch:
    """A gradient that is `part` in a slice, and zero around it.

    A tensor that was cut into n slices would otherwise get n whole gradients to add up.
    """

    __slots__ = ("_part", "_spread", "_view", "_whole")

    def __init__(self, view: View, part: Tensor, spread: Callable[[Tensor], Grads]) -> None:
        self._view, self._part, self._spread = view, part, spread
        self._whole: Any = None

    def whole(self) -> Tensor:
        if self._whole is None:
            (self._whole,) = self._spread(self._part)
            del self._part
        whole: Tensor = self._whole
        return whole

    def plus(self, other: "Patch | Tensor") -> "Patch":
        """Add to this one, in place. Nothing has been added to `other`."""
        if isinstance(other, Patch):
            accumulate(run(other._view, self.whole()), other._part)
        else:
            accumulate(self.whole(), other)
        return self


def summed(earlier: Any, grad: Any) -> Any:
    """The sum of two tensors, patches or bundles."""
    if type(earlier) is Patch:
        return earlier.plus(grad)
    if type(grad) is Patch:
        return grad.plus(earlier)
    if not isinstance(grad, Bundle):
        return ops.add(earlier, grad)
    for position, part in grad.items():
        earlier[position] = ops.add(earlier[position], part) if position in earlier else part
    return earlier


def accumulate(total: Tensor, grad: Tensor) -> None:
    """`total += grad`, in one pass where the two are alike."""
    spec = total.spec
    is_alike = spec.dtype is grad.spec.dtype and spec.shape == grad.spec.shape
    may_overlap = grad.aliases is total.aliases is not UNSHARED
    if is_alike and spec.dtype in FLOATS and not may_overlap:
        ops.accumulate(total, grad)
        total.shared_aliases().version += 1
    else:
        ops.write(total, ops.add(total, grad))
