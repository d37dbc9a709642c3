"""Jacobians and Hessians, whose rows are computed when they are first indexed."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.autograd import engine
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._public import public

__all__ = ["hessian", "jacobian"]


@public("paddle.autograd")
class Jacobian:
    """The derivatives of `ys` by `xs`. Index it, or use it as the tensor that it stands for."""

    def __init__(self, ys: Tensor, xs: Tensor, is_batched: bool = False) -> None:
        self._ys, self._xs, self._lead = ys, xs, int(is_batched)
        for name, each in (("ys", ys), ("xs", xs)):
            if args.tensor(each, name).spec.rank - self._lead not in (0, 1):
                wanted = f"have {self._lead} or {self._lead + 1} axes"
                raise ValueError(blame(f"`{name}` must {wanted}, but got {each.spec}"))
        if is_batched and ys.spec.shape[0] != xs.spec.shape[0]:
            raise ValueError(blame(f"the batch sizes must agree, but got {ys.spec} and {xs.spec}"))
        self._rows: dict[int, Tensor] = {}
        self.shape = [*args.sizes_of(ys), *args.sizes_of(xs)[self._lead :]]

    def _row(self, row: int) -> Tensor:
        """The gradient of one element of each sample's `ys`, in the shape of `xs`."""
        if row not in self._rows:
            ys, xs = self._ys, self._xs
            seed = ops.zeros_like(ys)
            seed[(..., row) if ys.spec.rank > self._lead else ...] = 1
            (grad,) = engine.gradients([ys], [seed], [xs], retain_graph=True, create_graph=True)
            self._rows[row] = ops.zeros_like(xs) if grad is None else grad
            set_needs_grad(self._rows[row], xs.spec.needs_grad)
        return self._rows[row]

    def _stacked(self, rows: range) -> Tensor:
        lead, sizes = self._lead, args.sizes_of(self._xs)
        if not rows:
            return ops.full(
                (*sizes[:lead], 0, *sizes[lead:]), 0, self._xs.spec.dtype, self._xs.spec.device
            )
        layer = (*sizes[:lead], 1, *sizes[lead:])
        return ops.concat([ops.reshape(self._row(row), layer) for row in rows], lead)

    def _whole(self) -> Tensor:
        if self._ys.spec.rank == self._lead:
            return self._row(0)
        return self._stacked(range(self.shape[self._lead]))

    def __getitem__(self, indexes: Any) -> Tensor:
        entries, lead = list(indexes) if isinstance(indexes, tuple) else [indexes], self._lead
        is_basic = all(type(entry) in (int, slice) for entry in entries)
        if not (is_basic and len(entries) > lead and self._ys.spec.rank > lead):
            return self._whole()[indexes]
        rows = range(self.shape[lead])[entries[lead]]
        is_one = isinstance(rows, int)
        entries[lead] = 0 if is_one else slice(None)
        return self._stacked(range(rows, rows + 1) if is_one else rows)[tuple(entries)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole(), name)


@public("paddle.autograd")
class Hessian(Jacobian):
    """The second derivatives of one value for each sample."""


def _on_whole(operation: Callable[[Any, Any], Any]) -> Callable[[Jacobian, Any], Any]:
    return lambda x, y: operation(x._whole(), y._whole() if isinstance(y, Jacobian) else y)


_OPERATORS = "add sub mul truediv floordiv mod pow matmul eq ne lt le gt ge"
for _name in _OPERATORS.split():
    setattr(Jacobian, f"__{_name}__", _on_whole(getattr(operator, _name)))


def _for_each(tensors: Any, function: Callable[[Any], Any]) -> Any:
    return tuple(map(function, tensors)) if isinstance(tensors, Sequence) else function(tensors)


def _is_batched(batch_axis: int | None) -> bool:
    if batch_axis not in (None, 0):
        raise ValueError(blame(f"`batch_axis` must be None or 0, but got {batch_axis!r}"))
    return batch_axis is not None


@public("paddle.autograd")
def jacobian(
    ys: Tensor | Sequence[Tensor], xs: Tensor | Sequence[Tensor], batch_axis: int | None = None
) -> Any:
    """The `Jacobian` of each of `ys` by each of `xs`, in tuples where those are sequences."""
    is_batched = _is_batched(batch_axis)
    return _for_each(ys, lambda y: _for_each(xs, lambda x: Jacobian(y, x, is_batched)))


@public("paddle.autograd")
def hessian(ys: Tensor, xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    """The `Hessian` of `ys` by each pair of `xs`, in tuples if that is a sequence."""
    is_batched = _is_batched(batch_axis)
    samples = args.sizes_of(args.tensor(ys, "ys"))[:is_batched]
    if any(size != 1 for size in ys.spec.shape[is_batched:]):
        raise ValueError(blame(f"`ys` must have one element for each sample, but got {ys.spec}"))
    slopes = jacobian(ops.reshape(ys, samples), xs, batch_axis)
    return _for_each(slopes, lambda s: _for_each(xs, lambda x: Hessian(s._whole(), x, is_batched)))
