"""Applies a product's elementwise epilogue to rows of its result while they are in the cache.

The epilogue is a small kernel of its own, which the product's kernel calls by address. So each
product is compiled once, whatever follows it.
"""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock import loops
from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.launcher import bind
from oarlock.codegen import jit
from oarlock.codegen.evaluation import evaluate
from oarlock.codegen.lowered import Integer, KernelFunction, Value
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import int64
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.ops.convolution import Conv
from oarlock.ops.epilogues import Finished


class Reach(enum.Enum):
    """What an operand of the epilogue has a value for."""

    ALL = enum.auto()  # one for all of the result
    COLUMN = enum.auto()
    ELEMENT = enum.auto()


class Finishing(NamedTuple):
    """What a compiled graph asks of a template, beside the product."""

    kernel: int = 0
    """The epilogue's address, if there is one. It sees the result as dense rows of channels."""
    operands: int = 0
    """How many buffers it reads. They follow the result among the launch's arguments."""
    has_fixed_weight: bool = False
    """If so, a stage with a `recipe` that reads only the weight runs once, and costs nothing."""

    def buffers(self, result: int) -> range:
        """The result's position, and those of the operands after it."""
        return range(result, result + 1 + self.operands)

    def bind(
        self,
        kernel: int,
        buffers: Sequence[int],
        sizes: Sequence[int] | Array,
        items: int,
        work: float,
    ) -> Launch:
        """As `launcher.bind`. With fixed weights, subnormals count as zero."""
        if not self.has_fixed_weight:
            return bind(kernel, buffers, sizes, items, work)
        return bind(_flushing(), buffers, np.concatenate([[kernel], sizes]), items, work)

    def afterwards(self, rows: int, columns: int) -> Launch:
        """The epilogue as a launch of (result, *operands), for a kernel that cannot call it."""
        return bind(self.kernel, self.buffers(0), [columns, 0, columns], rows, 2 * rows * columns)


PLAIN = Finishing()


class Finisher:
    """Calls the epilogue from a kernel whose buffer `result` is followed by its operands."""

    def __init__(self, f: KernelFunction, kernel: Value, result: int, columns: Value) -> None:
        self.f, self.kernel, self.result, self.sizes = f, kernel, result, f.stack(3)
        self.sizes.store(columns)

    def __call__(self, top: Value, bottom: Value, left: Integer, right: Integer) -> None:
        f = self.f
        with f.when(self.kernel.differs(0)):
            (self.sizes + 1).store(left)
            (self.sizes + 2).store(right)
            buffers = f.pointer(f.parameters[0], int64) + self.result
            f.call(self.kernel, buffers, self.sizes, top, bottom, 0)


Template = Callable[[Any, Sequence[Spec], Spec, Finishing], Launch | None]


def finished(
    template: Template, op: Finished, specs: Sequence[Spec], result: Spec
) -> Launch | None:
    """The product by `template`, with its epilogue inside if the layouts allow, or else after."""
    count = len(specs) - op.extras
    factors, extras, goal = range(count), range(count, len(specs)), len(specs)
    finishing = Finishing(has_fixed_weight=op.has_fixed_weight)
    channel = 1 if isinstance(op.product, Conv) else result.rank - 1
    reaches = [_reach(spec, result, channel) for spec in specs[count:]]
    # An epilogue inside would hold a channels-first result to the templates that transpose it.
    is_in_rows = result.strides[channel] == 1 or result.shape[channel] == 1 or op.has_fixed_weight
    is_inside = is_in_rows and None not in reaches and result.dtype is result.dtype.widened
    if op.epilogue is not None and is_inside:
        scalars = [spec if spec.is_number else spec.dense(()) for spec in (result, *specs[count:])]
        kernel = _compiled(op.epilogue, op.place, tuple(scalars), tuple(reaches))
        finishing = finishing._replace(kernel=kernel, operands=op.extras)
    product = template(op.product, specs[:count], result, finishing)
    if product is None:
        return None
    stages = new_stages()
    stages.add(product, *factors, goal, *extras[: finishing.operands])
    if op.epilogue is not None and not is_inside:
        at, own = loops.axes(result.shape), loops.Operand(goal, result)
        value = op.finish(at, own[at], [loops.Operand(n, specs[n]) for n in extras])
        stages.add(compile_kernel(loops.kernel_of(value, at, [own])), *range(goal + 1))
    return stages


def _reach(operand: Spec, result: Spec, channel: int) -> Reach | None:
    lead = result.rank - operand.rank
    layout = enumerate(zip(operand.shape, operand.strides, strict=True), lead)
    moving = {axis: stride for axis, (size, stride) in layout if size != 1 and stride != 0}
    if not moving:
        return Reach.ALL
    if moving == {channel: 1}:
        return Reach.COLUMN
    own = {axis: stride for axis, stride in enumerate(result.strides) if result.shape[axis] != 1}
    return Reach.ELEMENT if moving == own and own.get(channel) == 1 else None


@functools.cache
def _compiled(op: Op, place: int, scalars: tuple[Spec, ...], reaches: tuple[Reach, ...]) -> int:
    return jit.load_built(epilogue_kernel, op, place, scalars, reaches, host_target())


def epilogue_kernel(
    op: Op, place: int, scalars: Sequence[Spec], reaches: Sequence[Reach], target: Target
) -> KernelFunction:
    """`scalars` are the types of the result and the operands; `op` takes the result at `place`."""
    f, dtype = KernelFunction(), scalars[0].dtype
    lanes = target.lanes(dtype)
    stride, left, right = map(f.size, range(3))
    result, *operands = (f.buffer(at, spec.dtype) for at, spec in enumerate(scalars))
    own, *others = (loops.Operand(at, spec) for at, spec in enumerate(scalars))
    formula = Finished.element(op, [*others[:place], own, *others[place:]])
    shared = [
        operand.load() if reach is Reach.ALL else None
        for operand, reach in zip(operands, reaches, strict=True)
    ]

    def finish(row: Value, column: Value, mask: Value | None) -> None:
        element = row * stride + column
        values = [(result + element).load(lanes, mask)]
        for operand, reach, value in zip(operands, reaches, shared, strict=True):
            offset = column if reach is Reach.COLUMN else element
            values.append((operand + offset).load(lanes, mask) if value is None else value)
        (result + element).store(evaluate(formula.cast(dtype), values).splat(lanes), mask)

    whole = left + ((right - left) & -lanes)
    for row in f.range(f.first, f.last):
        for column in f.range(left, whole, lanes):
            finish(row, column, None)
        with f.when(whole < right):
            finish(row, whole, f.first_lanes(right - whole, lanes))
    return f


@functools.cache
def _flushing() -> int:
    return jit.load_built(flushing_kernel)


def flushing_kernel() -> KernelFunction:
    """Runs the kernel whose address is its first size, with subnormals as zero.

    Published weights hold thousands of them, and each costs some processors a hundred cycles.
    """
    f = KernelFunction()
    buffers, sizes, *rest = f.parameters
    with f.flushing_subnormals():
        f.result = f.call(f.size(0), buffers, sizes + int64.itemsize, *rest)
    return f
