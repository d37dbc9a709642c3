"""The lowered form: explicit loops over vectors and pointers, built by running Python.

    for i in f.range(0, count, lanes):           # the body runs once, and is recorded
        (out + i).store((x + i).load(lanes) * 2)

Schedules and templates write it, and a renderer only prints it.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self, TypeAlias, cast

from oarlock.core.dtype import DType, bool_, int32, int64, uint8
from oarlock.loops.arithmetic import COMPARISONS, Arithmetic

_FLUSH_BITS = 0x8040  # in x86's MXCSR


class Value(Arithmetic):
    """A scalar or a vector. A scalar that meets a vector is repeated in every lane."""

    __slots__ = ("dtype", "function", "lanes", "literal", "number")

    def __init__(self, function: "Function", dtype: DType, lanes: int, literal: Any = None) -> None:
        self.function, self.dtype, self.lanes, self.literal = function, dtype, lanes, literal
        self.number = next(function.numbers)

    def apply(self, operation: str, *operands: Any) -> Self:
        values = self.function.aligned([self.like(each) for each in operands])
        dtype = bool_ if operation in COMPARISONS else self.dtype
        return cast(Self, self.function.emit(operation, values, dtype, values[0].lanes))

    def like(self, value: Any) -> "Value":
        if not isinstance(value, Value):
            return self.function.constant(value, self.dtype)
        assert value.dtype is self.dtype, f"{value.dtype} meets {self.dtype}"
        return value

    def multiply_add(self, factor: Any, addend: Any) -> "Value":
        """`self * factor + addend`, in one rounding where the processor can."""
        return self.apply("fmuladd", self, factor, addend)

    def select(self, chosen: Any, otherwise: Any) -> "Value":
        """`chosen` in the lanes where this condition holds."""
        model = next((v for v in (chosen, otherwise) if isinstance(v, Value)), None)
        model = self.function.constant(0) if model is None else model
        values = self.function.aligned([self, model.like(chosen), model.like(otherwise)])
        return self.function.emit("select", values, model.dtype, values[0].lanes)

    def convert(self, dtype: DType) -> "Value":
        """The machine's conversion. `scalars.cast` also covers what it leaves undefined."""
        if dtype is self.dtype:
            return self
        return self.function.emit("convert", [self], dtype, self.lanes)

    def bits_as(self, dtype: DType) -> "Value":
        return self.function.emit("bitcast", [self], dtype, self.lanes)

    def splat(self, lanes: int) -> "Value":
        if self.lanes == lanes:
            return self
        assert self.lanes == 1, f"{self.lanes} lanes meet {lanes}"
        if self.literal is not None:
            return Value(self.function, self.dtype, lanes, self.literal)
        return self.function.emit("splat", [self], self.dtype, lanes)

    def shuffle(self, order: Sequence[int], other: "Value | None" = None) -> "Value":
        """Lanes by position, counting on into `other`. A single lane gives a scalar."""
        operands = [self, self if other is None else other]
        return self.function.emit("shuffle", operands, self.dtype, len(order), tuple(order))

    def fold(self, combine: Callable[["Value", "Value"], "Value"], lanes: int = 1) -> "Value":
        """Combine halves until `lanes` are left."""
        value = self
        while value.lanes > lanes:
            half = value.lanes // 2
            value = combine(value.shuffle(range(half)), value.shuffle(range(half, 2 * half)))
        return value

    def any(self) -> "Value":
        return self if self.lanes == 1 else self.function.emit("any", [self], bool_, 1)


Integer: TypeAlias = Value | int


class Pointer:
    """The address of an element of `dtype`, or one address for each lane."""

    __slots__ = ("dtype", "function", "lanes", "number")

    def __init__(self, function: "Function", dtype: DType, lanes: int = 1) -> None:
        self.function, self.dtype, self.lanes = function, dtype, lanes
        self.number = next(function.numbers)

    def __add__(self, elements: Integer) -> "Pointer":
        offset = self.function.integer(elements)
        return self.function.emit_pointer("advance", [self, offset], self.dtype, offset.lanes)

    def to(self, dtype: DType) -> "Pointer":
        """The same address, of another kind of element."""
        return self.function.emit_pointer("advance", [self, self.function.constant(0)], dtype)

    def where(self, condition: Value, otherwise: "Pointer") -> "Pointer":
        chosen = condition.select(self.address(), otherwise.address())
        return self.function.pointer(chosen, self.dtype)

    def address(self) -> Value:
        return self.function.emit("address", [self], int64, 1)

    def load(self, lanes: int = 1, mask: Value | None = None) -> Value:
        """Consecutive elements, or one for each lane's address. Masked lanes are unread, and 0."""
        lanes = max(lanes, self.lanes)
        operands: list[Operand] = [self] if mask is None else [self, mask.splat(lanes)]
        if self.dtype is bool_:  # a byte in memory, and a bit in registers
            return self.function.emit("load", operands, uint8, lanes).differs(0)
        return self.function.emit("load", operands, self.dtype, lanes)

    def store(self, value: Value | float, mask: Value | None = None) -> None:
        if not isinstance(value, Value):
            value = self.function.constant(value, self.dtype)
        assert value.dtype is self.dtype, f"{value.dtype} is stored as {self.dtype}"
        value = value.convert(uint8) if self.dtype is bool_ else value
        masks = [] if mask is None else [mask.splat(value.lanes)]
        self.function.effect("store", [self, value, *masks])

    def stream(self, value: Value) -> None:
        """Store past the caches, at a multiple of the vector's size. "end_streams" must follow."""
        self.function.effect(
            "stream", [self, value.convert(uint8) if value.dtype is bool_ else value]
        )

    def load_pointer(self, dtype: DType) -> "Pointer":
        """The address that is stored here."""
        return self.function.pointer(self.to(int64).load(), dtype)

    def prefetch(self) -> None:
        self.function.effect("prefetch", [self])

    def atomic(self, operation: str, value: Integer = 0) -> Value:
        """Sequentially consistent "load", "xchg", "add" or "or". Gives the earlier value."""
        return self.function.emit(
            "atomic", [self, self.function.integer(value)], int64, 1, operation
        )


Operand: TypeAlias = Value | Pointer


class Variable:
    """A value that changes, such as an accumulator. It lives in registers."""

    def __init__(self, initial: Value) -> None:
        self.function, self.dtype, self.lanes = initial.function, initial.dtype, initial.lanes
        self.number = next(self.function.numbers)
        self.function.variables.append(self)
        self.value = initial

    @property
    def value(self) -> Value:
        return self.function.emit("get", [], self.dtype, self.lanes, self)

    @value.setter
    def value(self, value: Value) -> None:
        self.function.effect("set", [value.splat(self.lanes)], self)


class Instruction(NamedTuple):
    result: Operand | None
    operation: str
    operands: Sequence[Operand]
    detail: Any


class Loop(NamedTuple):
    test: list["Statement"]
    condition: Value
    body: list["Statement"]


class Branch(NamedTuple):
    condition: Value
    body: list["Statement"]


Statement: TypeAlias = Instruction | Loop | Branch


class Function:
    """A function under construction. Its parameters and its result are 64-bit words."""

    def __init__(self, name: str, arity: int) -> None:
        self.name = name
        self.numbers = itertools.count()
        self.parameters = [Value(self, int64, 1) for _ in range(arity)]
        self.variables: list[Variable] = []
        self.body: list[Statement] = []
        self.result = self.constant(0)
        self._open = self.body

    def constant(self, literal: Any, dtype: DType = int64, lanes: int = 1) -> Value:
        return Value(self, dtype, lanes, literal)

    def integer(self, value: Integer) -> Value:
        return value if isinstance(value, Value) else self.constant(value)

    def lane_numbers(self, lanes: int, dtype: DType = int64) -> Value:
        return Value(self, dtype, lanes, tuple(range(lanes)))

    def vector(self, lanes: Sequence[Value]) -> Value:
        return self.emit("vector", lanes, lanes[0].dtype, len(lanes))

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """The mask of the lanes below `count`, which may be negative or above `lanes`."""
        return self.lane_numbers(lanes, int32) < count.minimum(lanes).maximum(0).convert(int32)

    def pointer(self, address: Value, dtype: DType) -> Pointer:
        return self.emit_pointer("pointer", [address], dtype)

    def stack(self, count: Integer, dtype: DType = int64) -> Pointer:
        """Room that lasts until the function returns. Never ask for it inside a loop."""
        return self.emit_pointer("stack", [self.integer(count)], dtype)

    def address_of(self, function: "Function") -> Value:
        return self.emit("function", [], int64, 1, function.name)

    def call(self, callee: "str | Function | Value", *arguments: Operand | int) -> Value:
        """Call a C function by name, one of this module, or an address, on whole words."""
        words = [a.address() if isinstance(a, Pointer) else self.integer(a) for a in arguments]
        if isinstance(callee, Value):
            return self.emit("call", [callee, *words], int64, 1)
        return self.emit(
            "call", words, int64, 1, callee if isinstance(callee, str) else callee.name
        )

    def range(self, start: Integer, stop: Integer, step: Integer = 1) -> Iterator[Value]:
        counter = Variable(self.integer(start))
        with self.repeat_while(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = index + step

    @contextmanager
    def repeat_while(self, holds: Callable[[], Value]) -> Iterator[None]:
        with self._block() as test:
            condition = holds()
        with self._block() as body:
            yield
        self._open.append(Loop(test, condition, body))

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self._block() as body:
            yield
        self._open.append(Branch(condition, body))

    @contextmanager
    def flushing_subnormals(self) -> Iterator[None]:
        """Subnormal operands and results are zero inside, on processors that they slow down."""
        saved, changed = self.stack(1, int32), self.stack(1, int32)
        self.effect("save_float_mode", [saved])
        changed.store(saved.load() | _FLUSH_BITS)
        self.effect("set_float_mode", [changed])
        yield
        self.effect("set_float_mode", [saved])

    def aligned(self, values: Sequence[Value]) -> list[Value]:
        lanes = max(value.lanes for value in values)
        return [value.splat(lanes) for value in values]

    def emit(
        self,
        operation: str,
        operands: Sequence[Operand],
        dtype: DType,
        lanes: int,
        detail: Any = None,
    ) -> Value:
        result = Value(self, dtype, lanes)
        self._open.append(Instruction(result, operation, operands, detail))
        return result

    def emit_pointer(
        self, operation: str, operands: Sequence[Operand], dtype: DType, lanes: int = 1
    ) -> Pointer:
        result = Pointer(self, dtype, lanes)
        self._open.append(Instruction(result, operation, operands, None))
        return result

    def effect(self, operation: str, operands: Sequence[Operand] = (), detail: Any = None) -> None:
        self._open.append(Instruction(None, operation, operands, detail))

    @contextmanager
    def _block(self) -> Iterator[list[Statement]]:
        outer, self._open = self._open, []
        yield self._open
        self._open = outer


class KernelFunction(Function):
    """What the CPU's launcher calls: it does the work items from `first` up to `last`.

    It gives 1 if a check on data failed. `scratch` is the calling thread's own memory.
    """

    def __init__(self) -> None:
        super().__init__("kernel", 5)
        buffers, sizes, self.first, self.last, scratch = self.parameters
        self._buffers, self._sizes = self.pointer(buffers, int64), self.pointer(sizes, int64)
        self.scratch = self.pointer(scratch, uint8)

    def buffer(self, position: int, dtype: DType) -> Pointer:
        return (self._buffers + position).load_pointer(dtype)

    def size(self, position: Integer) -> Value:
        return (self._sizes + position).load()
