"""Memory as a trace sees it: which value a tensor holds now, and through which views."""

from oarlock.core.op import View
from oarlock.core.tracing import Placeholder
from oarlock.ir.program import Value


class Cell(Placeholder):
    """Stands for an array. A write gives it a new value."""

    def __init__(self, value: Value, owner: object) -> None:
        self.value = value
        self.owner = owner
        """The region that made it, or None for memory that the trace found."""

    @property
    def root(self) -> "Cell":
        return self


class ViewCell(Cell):
    """A view of `parent`. `value` is what it showed when the parent held `source`."""

    def __init__(self, value: Value, parent: Cell, op: View, source: Value) -> None:
        super().__init__(value, parent.owner)
        self.parent, self.op, self.source = parent, op, source

    @property
    def root(self) -> Cell:
        return self.parent.root
