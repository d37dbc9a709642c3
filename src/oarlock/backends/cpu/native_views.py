"""The plans of views, in generated code. They do what `eager.plans.viewing` does."""

import enum
import functools
import sys
from typing import Any

import numpy as np

from oarlock.backends.cpu.builtins import (
    Builtin,
    array_function,
    class_of,
    data_of,
    held,
    table_of,
    tensor_slots,
)
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Pointer, Value, Variable
from oarlock.core.dtype import int32, int64
from oarlock.core.mode import Plan
from oarlock.core.op import View
from oarlock.core.spec import Spec
from oarlock.core.tensor import UNSHARED, Aliases, Tensor

_WRITEABLE = 0x400


class _Word(enum.IntEnum):
    """A plan's table. Objects are given by their addresses."""

    ARRAY_CLASS = 0
    TENSOR_CLASS = 1
    ALIASES_CLASS = 2
    NONE = 3
    UNSHARED = 4
    ORIGIN = 5
    VIEWS = 6
    POP = 7
    OP = 8
    SPEC = 9
    DTYPE = 10
    OTHERWISE = 11
    NEW_ARRAY = 12
    SET_BASE = 13
    TRACKS = 14
    OFFSET = 15
    RANK = 16
    SIZES = 17  # the strides follow


def native_view(op: View, operand: Spec, result: Any, tracks: bool, otherwise: Plan) -> Plan:
    """`otherwise` gets the tensors whose buffer is no array."""
    names = map(sys.intern, ["origin", "views", "pop"])
    objects: list[object] = [np.ndarray, Tensor, Aliases, None, UNSHARED, *names]
    objects += op, result, result.dtype.numpy, otherwise
    size = result.dtype.itemsize
    words = [*map(id, objects), *map(array_function, ["NewFromDescr", "SetBaseObject"]), tracks]
    words += op.offset(operand) * size, result.rank, *result.shape
    words += [stride * size for stride in result.strides]
    with jit.lock:
        plan: Plan = _builtin().over(table_of(words, objects))
    return plan


@functools.cache
def _builtin() -> Builtin:
    return Builtin([view_function()])


def view_function() -> Function:
    """`view(self, operands, count)`, which gives 0 with an exception set if memory runs out."""
    f = Function("view", 3)
    table, x = data_of(f, f.parameters[0]), f.pointer(f.parameters[1], int64).load()
    words, slots = {word: (table + word).load() for word in _Word}, tensor_slots()
    source, view = (f.pointer(x, int64) + slots["buffer"]).load(), Variable(f.constant(0))
    is_array = class_of(f, source).equals(words[_Word.ARRAY_CLASS])
    with f.when(~is_array):
        view.value = f.call("PyObject_Vectorcall", words[_Word.OTHERWISE], f.parameters[1], 1, 0)
    with f.when(is_array):
        array = _array(words, table + _Word.SIZES, source)
        with f.when(array.differs(0)):
            aliases = _shared_aliases(words, f.pointer(x, int64) + slots["aliases"])
            with f.when(aliases.differs(0)):
                view.value = f.call("PyType_GenericAlloc", words[_Word.TENSOR_CLASS], 0)
            with f.when(view.value.differs(0)):
                values = array, words[_Word.SPEC], words[_Word.NONE], aliases
                for name, value in zip(("buffer", "spec", "node", "aliases"), values, strict=True):
                    (f.pointer(view.value, int64) + slots[name]).store(held(f, value))
                with f.when(words[_Word.TRACKS].differs(0)):
                    _track(words, view, x, aliases)
            f.call("Py_DecRef", aliases)
            f.call("Py_DecRef", array)
    f.result = view.value
    return f


def _array(words: dict[_Word, Value], sizes: Pointer, source: Value) -> Value:
    f, rank = source.function, words[_Word.RANK]
    kind, dtype = words[_Word.ARRAY_CLASS], held(f, words[_Word.DTYPE])
    layout = rank, sizes, sizes + rank, data_of(f, source).address() + words[_Word.OFFSET]
    array = f.call(words[_Word.NEW_ARRAY], kind, dtype, *layout, _WRITEABLE, 0)
    with f.when(array.differs(0)):
        f.call(words[_Word.SET_BASE], array, held(f, source))  # a new array takes any base
    return array


def _shared_aliases(words: dict[_Word, Value], slot: Pointer) -> Value:
    """A new reference to what `Tensor.shared_aliases` gives."""
    f, aliases = slot.function, Variable(slot.load())
    with f.when(aliases.value.equals(words[_Word.UNSHARED])):
        aliases.value = f.call("PyObject_CallNoArgs", words[_Word.ALIASES_CLASS])
        with f.when(aliases.value.differs(0)):
            earlier = slot.load()
            slot.store(aliases.value)
            f.call("Py_DecRef", earlier)
    return held(f, aliases.value)


def _track(words: dict[_Word, Value], view: Variable, x: Value, aliases: Value) -> None:
    """`view.origin = x, op`, and `aliases.views[ref(view, aliases.views.pop)] = None`."""
    f = x.function
    origin, views, pop, reference, status = (Variable(f.constant(n)) for n in (0, 0, 0, 0, -1))

    def succeeds(name: str, *arguments: Value) -> Any:
        return f.when(f.call(name, *arguments).convert(int32).equals(0))

    origin.value = f.call("PyTuple_New", 2)
    with f.when(origin.value.differs(0)):
        for at, part in enumerate((x, words[_Word.OP])):
            f.call("PyTuple_SetItem", origin.value, at, held(f, part))
        with succeeds("PyObject_SetAttr", view.value, words[_Word.ORIGIN], origin.value):
            views.value = f.call("PyObject_GetAttr", aliases, words[_Word.VIEWS])
    with f.when(views.value.equals(words[_Word.NONE])):
        f.call("Py_DecRef", views.value)
        views.value, fresh = f.constant(0), f.call("PyDict_New")
        setting = aliases, words[_Word.VIEWS], fresh
        with f.when(fresh.differs(0)), succeeds("PyObject_SetAttr", *setting):
            views.value = held(f, fresh)
        f.call("Py_DecRef", fresh)
    with f.when(views.value.differs(0)):
        pop.value = f.call("PyObject_GetAttr", views.value, words[_Word.POP])
    with f.when(pop.value.differs(0)):
        reference.value = f.call("PyWeakref_NewRef", view.value, pop.value)
    with f.when(reference.value.differs(0)):
        status.value = f.call("PyDict_SetItem", views.value, reference.value, words[_Word.NONE])
    for temporary in (origin, views, pop, reference):
        f.call("Py_DecRef", temporary.value)
    with f.when(status.value.convert(int32).differs(0)):
        f.call("Py_DecRef", view.value)
        view.value = f.constant(0)
