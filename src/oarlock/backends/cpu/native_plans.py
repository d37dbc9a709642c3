"""Eager plans in generated code, which make their results in a third of the time of Python's."""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import buffers, is_cached
from oarlock.backends.cpu.builtins import (
    Builtin,
    array_function,
    class_of,
    data_of,
    held,
    slot_word,
    table_of,
    tensor_slots,
)
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Pointer, Value, Variable
from oarlock.core.dtype import bool_, int64
from oarlock.core.mode import Plan
from oarlock.core.spec import Spec
from oarlock.core.tensor import UNSHARED, Tensor
from oarlock.core.timeline import watch
from oarlock.core.tracing import no_values

MAX_TENSORS = 64


class _Word(enum.IntEnum):
    """The start of a plan's table. Objects are given by their addresses."""

    NEW_ARRAY = 0
    ARRAY_CLASS = 1
    TENSOR_CLASS = 2
    NONE = 3
    TRUE = 4
    UNSHARED = 5
    REFUSE = 6
    TIMELINE = 7  # the address of the slot
    LAUNCH = 8
    WATCHED = 9
    EXPLAIN = 10
    ARITY = 11
    RESULTS = 12
    FIRST_RESULT = 13


class _Result(enum.IntEnum):
    """The words of each result."""

    OPERAND = 0  # that it is stored into, or -1
    SPEC = 1
    ALLOCATOR = 2  # 0 for an array that is too small to be cached
    DTYPE = 3
    RANK = 4
    SIZES = 5


def native_plan(
    launch: Launch,
    arity: int,
    results: Sequence[Spec | int],
    explain: Callable[..., Any],
    watched: Launch | None = None,
) -> Plan:
    """See `Backend.plan`."""
    objects: list[object] = []

    def address(value: object) -> int:
        objects.append(value)
        return id(value)

    shared = np.ndarray, Tensor, None, True, UNSHARED, no_values
    words = [
        array_function("NewFromDescr"),
        *map(id, shared),
        id(watch) + 8 * slot_word(watch, "timeline"),
    ]
    words += *map(address, (launch, watched or launch, explain)), arity, len(results)
    sizes: list[Any] = []
    first_size = len(words) + len(results) * len(_Result)
    for result in results:
        if isinstance(result, int):
            words += result, 0, 0, 0, 0, 0
            continue
        allocator = address(buffers.allocator_for(result)) if is_cached(result) else 0
        words += -1, address(result), allocator, address(result.dtype.numpy), result.rank
        words.append(first_size + len(sizes))
        sizes += result.shape
    with jit.lock:
        plan: Plan = _builtin().over(table_of(words + sizes, objects))
    return plan


def allocating(specs: Sequence[Spec]) -> Callable[[], Sequence[Tensor]]:
    """A function that gives a new, uninitialised tensor for each Spec."""
    if len(specs) > MAX_TENSORS:
        first, others = allocating(specs[:MAX_TENSORS]), allocating(specs[MAX_TENSORS:])
        return lambda: [*first(), *others()]
    plan = native_plan(lambda *buffers: None, 0, specs, no_values)
    return plan if len(specs) > 1 else lambda: [plan()]


@functools.cache
def _builtin() -> Builtin:
    return Builtin([plan_function()])


def plan_function() -> Function:
    """`plan(self, operands, count)`: make the results, launch on every buffer, and give them."""
    f = Function("plan", 3)
    arrays, made = f.stack(MAX_TENSORS), f.stack(MAX_TENSORS)
    table, operands = data_of(f, f.parameters[0]), f.pointer(f.parameters[1], int64)
    arity, wanted = _read(table, _Word.ARITY), _read(table, _Word.RESULTS)
    slots = tensor_slots()

    count, failed = Variable(f.constant(0)), Variable(f.constant(False, bool_))
    with f.repeat_while(lambda: (count.value < wanted) & ~failed.value):
        result = table + (count.value * len(_Result) + _Word.FIRST_RESULT)
        tensor = _result(f, table, result, operands, slots)
        (made + count.value).store(tensor)
        failed.value = tensor.equals(0)
        count.value += (~failed.value).convert(int64)

    with f.when(~failed.value):
        all_arrays = Variable(f.constant(True, bool_))  # a tensor of a graph has none
        for at in f.range(0, arity + wanted):
            tensor = (operands + at).where(at < arity, made + (at - arity)).load()
            # Held, since another thread may give the tensor a new buffer during the launch.
            array = held(f, (f.pointer(tensor, int64) + slots["buffer"]).load())
            (arrays + at).store(array)
            all_arrays.value &= class_of(f, array).equals(_read(table, _Word.ARRAY_CLASS))
        timeline = (table + _Word.TIMELINE).load_pointer(int64).load()
        is_watched = timeline.differs(_read(table, _Word.NONE))
        launch = is_watched.select(_read(table, _Word.WATCHED), _read(table, _Word.LAUNCH))
        launch = all_arrays.value.select(launch, _read(table, _Word.REFUSE))
        status = f.call("PyObject_Vectorcall", launch, arrays, arity + wanted, 0)
        for at in f.range(0, arity + wanted):
            f.call("Py_DecRef", (arrays + at).load())
        is_refused = status.equals(_read(table, _Word.TRUE))
        with f.when(is_refused):  # this call raises
            f.call("PyObject_Vectorcall", _read(table, _Word.EXPLAIN), operands, arity, 0)
        failed.value = is_refused | status.equals(0)
        f.call("Py_DecRef", status)

    given = Variable(f.constant(0))
    with f.when(~failed.value & wanted.equals(1)):
        given.value = held(f, made.load())
    with f.when(~failed.value & (wanted > 1)):
        given.value = f.call("PyTuple_New", wanted)
        for at in f.range(0, given.value.equals(0).select(0, wanted)):
            f.call("PyTuple_SetItem", given.value, at, held(f, (made + at).load()))
    for at in f.range(0, count.value):
        f.call("Py_DecRef", (made + at).load())
    f.result = given.value
    return f


def _result(
    f: Function, table: Pointer, result: Pointer, operands: Pointer, slots: dict[str, int]
) -> Value:
    """A new reference to one result, or 0 with an exception set."""
    operand, tensor = _read(result, _Result.OPERAND), Variable(f.constant(0))
    with f.when(operand >= 0):
        tensor.value = held(f, (operands + operand).load())
    with f.when(operand < 0):
        array = _array(f, table, result)
        with f.when(array.differs(0)):
            tensor.value = f.call("PyType_GenericAlloc", _read(table, _Word.TENSOR_CLASS), 0)
        with f.when(tensor.value.differs(0)):
            values = {
                "buffer": array,
                "spec": _read(result, _Result.SPEC),
                "node": _read(table, _Word.NONE),
                "aliases": _read(table, _Word.UNSHARED),
            }
            for name, value in values.items():
                (f.pointer(tensor.value, int64) + slots[name]).store(held(f, value))
        f.call("Py_DecRef", array)
    return tensor.value


def _array(f: Function, table: Pointer, result: Pointer) -> Value:
    allocator, array = _read(result, _Result.ALLOCATOR), Variable(f.constant(0))
    with f.when(allocator.differs(0)):
        array.value = f.call("PyObject_CallNoArgs", allocator)
    with f.when(allocator.equals(0)):
        kind, dtype = _read(table, _Word.ARRAY_CLASS), held(f, _read(result, _Result.DTYPE))
        rank, sizes = _read(result, _Result.RANK), table + _read(result, _Result.SIZES)
        array.value = f.call(_read(table, _Word.NEW_ARRAY), kind, dtype, rank, sizes, 0, 0, 0, 0)
    return array.value


def _read(words: Pointer, position: int) -> Value:
    return (words + position).load()
