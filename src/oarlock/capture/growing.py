"""Lists of tensors whose length only a run knows, as tensors that a branch or a loop can carry."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from oarlock import ops
from oarlock.core.dim import Dim, UndecidedError, product
from oarlock.core.dtype import DType, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.ir import control_flow
from oarlock.ir.tracer import current_trace


class Form:
    """What all items have in common. A size that may differ between them is None."""

    def __init__(self, dtype: DType, sizes: tuple[int | None, ...]) -> None:
        self.dtype, self.sizes = dtype, sizes


_form = functools.cache(Form)
"""In an outline, forms compare by identity."""


@dataclasses.dataclass(eq=False)
class GrowingList:
    """Both tensors start with a spare entry, since Paddle can fail on empty ones."""

    elements: Tensor
    """Those of all items, in one row."""
    table: Tensor
    """A row for each item: where its elements start, and its shape."""
    form: Form

    @property
    def count(self) -> Dim:
        return self.table.spec.shape[0] - 1

    def __add__(self, items: Iterable[Any]) -> "GrowingList":
        grown = self
        for x in items:
            form, start = form_of([grown, [x]]), grown.elements.spec.size
            if form is None:
                wanted = f"{self.form.dtype.label} tensors of {len(self.form.sizes)} axes"
                got = x.spec if isinstance(x, Tensor) else type(x).__name__
                raise UntraceableError(blame(f"this list must hold only {wanted}, but got {got}"))
            row = [ops.copy(ops.size_of(n), int64) for n in (start, *x.spec.shape)]
            row = [ops.concat([ops.reshape(n, (1, 1)) for n in row], 1)]
            elements = ops.concat([grown.elements, ops.reshape(x, (x.spec.size,))], 0)
            grown = GrowingList(elements, ops.concat([grown.table, *row], 0), form)
        return grown

    def _place_of(self, index: Any) -> tuple[Dim, tuple[Dim, ...]]:
        position = ops.reshape(ops.copy(ops.as_operand(index), int64), (1,))
        row = ops.gather_nd(ops.narrow(self.table, 0, 1, self.count), position, wraps=True)
        start, *sizes = current_trace().sizes(integers_at_run, (row,), 1 + len(self.form.sizes))
        pairs = zip(self.form.sizes, sizes, strict=True)
        return start, tuple([own if common is None else common for common, own in pairs])

    def __getitem__(self, index: Any) -> Tensor:
        if isinstance(index, slice):
            self._needs_length()
        start, shape = self._place_of(index)
        return ops.reshape(ops.narrow(self.elements, 0, start, product(shape)), shape)

    def stacked(self, axis: int) -> Tensor:
        shape = self._place_of(0)[1] if None in self.form.sizes else self.form.sizes
        own = ops.narrow(self.elements, 0, 1, self.elements.spec.size - 1)
        rows = ops.reshape(own, (self.count, *shape))
        return ops.transpose(rows, (*range(1, axis + 1), 0, *range(axis + 1, len(shape) + 1)))

    def joined(self, axis: int) -> Tensor:
        if self.form.sizes[axis] is not None:
            shape = (rows := self.stacked(axis)).spec.shape
            merged = *shape[:axis], product(shape[axis : axis + 2]), *shape[axis + 2 :]
            return ops.reshape(rows, merged)

        def turn(at: Tensor, whole: Tensor) -> tuple[Tensor, list[Tensor]]:
            return at + 1 < ops.size_of(self.count), [at + 1, ops.concat([whole, self[at]], axis)]

        second = ops.full((), 1, int64)
        return control_flow.while_loop(second < ops.size_of(self.count), turn, [second, self[0]])[1]

    def _needs_length(self) -> NoReturn:
        raise UndecidedError(blame("the length of this list is not known until run time"))

    __len__ = __iter__ = _needs_length


def integers_at_run(row: Tensor) -> Sequence[int]:
    return [int(each) for each in row.buffer]


def form_of(lists: Sequence[Any]) -> Form | None:
    """None unless these are lists of tensors of one dtype and number of axes."""
    forms = [each.form for each in lists if isinstance(each, GrowingList)]
    for each in lists:
        if type(each) is list and all(isinstance(x, Tensor) for x in each):
            forms += [Form(x.spec.dtype, x.spec.shape) for x in each]
        elif not isinstance(each, GrowingList):
            return None
    if len({(each.dtype, len(each.sizes)) for each in forms}) != 1:
        return None
    columns = map(set, zip(*[each.sizes for each in forms], strict=True))
    sizes = [column.pop() if len(column) == 1 else None for column in columns]
    return _form(forms[0].dtype, tuple([n if isinstance(n, int) else None for n in sizes]))


def as_growing(items: Any, form: Form) -> GrowingList:
    if isinstance(items, GrowingList):
        return items
    table = ops.full((1, 1 + len(form.sizes)), 0, int64)
    return GrowingList(ops.full((1,), 0, form.dtype), table, form) + list(items)
