"""The memory that a schedule's launches work on, before there is any."""

from collections.abc import Hashable
from typing import cast
from weakref import WeakValueDictionary

from oarlock.backends.api import Launch, Place, backend
from oarlock.core.op import View
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, wrap

Derived = WeakValueDictionary[Hashable, Tensor]
"""What has been made of constants, such as packed weights, for as long as a schedule uses it."""


class Slot:
    """Memory that a run will have, or a view of it."""

    def __init__(self, spec: Spec, parent: "Slot | None" = None, view: View | None = None) -> None:
        self.spec, self.parent, self.view = spec, parent, view
        self.root: Slot = parent.root if parent else self
        self.offset = 0
        if parent and view and spec.size:
            step = cast(int, view.offset(parent.spec)) * parent.spec.dtype.itemsize
            self.offset = parent.offset + step


class ConstantSlot(Slot):
    def __init__(self, spec: Spec, key: Hashable, tensor: Tensor | None) -> None:
        super().__init__(spec)
        self.key, self._tensor = key, tensor

    def tensor(self, derived: Derived) -> Tensor:
        assert self._tensor is not None
        return self._tensor


class DerivedSlot(ConstantSlot):
    """What `launch` makes of a constant. It is made only if a launch of the schedule reads it."""

    def __init__(self, spec: Spec, recipe: Hashable, launch: Launch, source: Slot) -> None:
        self._root, self._source, self._launch = cast(ConstantSlot, source.root), source, launch
        super().__init__(spec, (self._root.key, source.offset, recipe), None)

    def tensor(self, derived: Derived) -> Tensor:
        made = derived.get(self.key)
        if made is None:
            whole, device = self.spec.dense((self.spec.size,)), backend(self.spec.device)
            made = wrap(device.allocator(whole)(), whole)
            places = [Place(0, self._source.offset, self._source.spec), Place(1, 0, self.spec)]
            device.replay([(self._launch, places)])(self._root.tensor(derived).buffer, made.buffer)
            derived[self.key] = made
        return made
