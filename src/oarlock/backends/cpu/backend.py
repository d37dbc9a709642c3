"""The CPU's implementation of the back-end interface."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from oarlock.backends.api import Backend, Launch
from oarlock.backends.cpu.buffers import buffers
from oarlock.core.op import View
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.loops import Kernel


class CpuBackend(Backend):
    def allocator(self, spec: Spec) -> Callable[[], Array]:
        return buffers.allocator(cast(tuple[int, ...], spec.shape), spec.dtype.numpy)

    def viewer(self, op: View, operand: Spec, result: Spec) -> Callable[[Array], Array]:
        return op.reference

    def read(self, buffer: Array, spec: Spec) -> Array:
        return buffer

    def write(self, buffer: Array, spec: Spec, values: Array) -> None:
        np.copyto(buffer, values)

    def synchronize(self) -> None:
        """A launch returns when its work is done."""

    def supports(self, specs: Sequence[Spec]) -> bool:
        return False

    def compile(self, kernel: Kernel) -> Launch:
        raise NotImplementedError
