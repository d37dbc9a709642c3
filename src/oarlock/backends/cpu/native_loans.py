"""Lending a block as an array, in generated code: Python takes longer over it than a small op."""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import ref

import numpy as np

from oarlock.backends.cpu.builtins import (
    Builtin,
    array_function,
    data_of,
    held,
    slot_word,
    table_of,
)
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Value, Variable
from oarlock.core.dtype import int64
from oarlock.core.tensor import Array

ALIGNMENT = 64
_WRITEABLE = 0x400


class Loan(ref[Array]):
    __slots__ = ("block",)
    block: Array


class _Word(enum.IntEnum):
    """A lender's table. Objects are given by their addresses."""

    NEW_ARRAY = 0
    SET_BASE = 1
    RANK = 2
    ARRAY_CLASS = 3
    LOAN_CLASS = 4
    DTYPE = 5
    IDLE = 6
    TAKE = 7
    GIVE_BACK = 8
    LOANS = 9
    GROW = 10
    SIZES = 11


def lender(
    shape: Sequence[int],
    dtype: np.dtype[Any],
    idle: list[Loan],
    loans: dict[int, Loan],
    grow: Callable[[], Array],
) -> Callable[[], Array]:
    """A function that gives an array over the last `idle` block, or else over one from `grow`.

    The array starts at the block's first aligned byte. Its loan waits in `loans`, under the
    block's id, and joins `idle` when the array dies.
    """
    objects = np.ndarray, Loan, dtype, idle, idle.pop, idle.append, loans, grow
    functions = map(array_function, ("NewFromDescr", "SetBaseObject"))
    table = table_of([*functions, len(shape), *map(id, objects), *shape], objects)
    with jit.lock:
        lend: Callable[[], Array] = _builtin().over(table)
    return lend


@functools.cache
def _builtin() -> Builtin:
    return Builtin([lend_function()])


def lend_function() -> Function:
    f = Function("lend", 3)
    table, arguments = data_of(f, f.parameters[0]), f.stack(2)
    probe = Loan(Loan)  # type: ignore[arg-type]
    probe.block = np.empty(0)
    block_word = slot_word(probe, "block")

    def read(word: _Word) -> Value:
        return (table + word).load()

    block, array, loan = (Variable(f.constant(0)) for _ in range(3))
    is_idle = f.call("PyList_Size", read(_Word.IDLE)) > 0
    with f.when(is_idle):  # the last one back is the warmest
        ended = f.call("PyObject_CallNoArgs", read(_Word.TAKE))
        with f.when(ended.differs(0)):
            block.value = held(f, (f.pointer(ended, int64) + block_word).load())
            f.call("Py_DecRef", ended)
    with f.when(~is_idle):
        block.value = f.call("PyObject_CallNoArgs", read(_Word.GROW))
    with f.when(block.value.differs(0)):
        start = (data_of(f, block.value).address() + (ALIGNMENT - 1)) & -ALIGNMENT
        layout = held(f, read(_Word.DTYPE)), read(_Word.RANK), table + _Word.SIZES, 0
        kind = read(_Word.ARRAY_CLASS)
        array.value = f.call(read(_Word.NEW_ARRAY), kind, *layout, start, _WRITEABLE, 0)
    with f.when(array.value.differs(0)):
        f.call(read(_Word.SET_BASE), array.value, held(f, block.value))
        arguments.store(array.value)
        (arguments + 1).store(read(_Word.GIVE_BACK))
        loan.value = f.call("PyObject_Vectorcall", read(_Word.LOAN_CLASS), arguments, 2, 0)
    with f.when(loan.value.differs(0)):
        (f.pointer(loan.value, int64) + block_word).store(held(f, block.value))
        key = f.call("PyLong_FromVoidPtr", block.value)
        with f.when(key.differs(0)):
            f.call("PyDict_SetItem", read(_Word.LOANS), key, loan.value)
        f.call("Py_DecRef", key)
    has_failed = f.call("PyErr_Occurred").differs(0)
    for dropped in (loan.value, block.value, has_failed.select(array.value, 0)):
        f.call("Py_DecRef", dropped)
    f.result = has_failed.select(0, array.value)
    return f
