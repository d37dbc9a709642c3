"""Generated code as built-in functions, and what such code may assume about CPython and NumPy."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Pointer, Value
from oarlock.core.dtype import int64
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, wrap

_FASTCALL = 0x80
_DATA_WORD = object.__basicsize__ // 8  # an array's data pointer follows the object's header
# Places in NumPy's table of C functions, which never change.
_ARRAY_FUNCTIONS = {"NewFromDescr": 94, "SetBaseObject": 282}


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Builtin:
    """The last of `functions`, `f(self, arguments, count)`, where `self` is an array of words."""

    def __init__(self, functions: list[Function]) -> None:
        probe = np.empty(1)
        if word_of(probe, _DATA_WORD) != probe.ctypes.data:
            raise RuntimeError("Oarlock needs a 64-bit CPython, and NumPy's usual array layout")
        name = functions[-1].name.encode()
        self._definition = _MethodDef(name, jit.load(*functions), _FASTCALL, None)
        keep_for_ever(self)

    def over(self, words: Array) -> Any:
        create = _c_api("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object,
                        ctypes.c_void_p)  # fmt: skip
        return create(ctypes.addressof(self._definition), words, None)


class _Table(np.ndarray[Any, Any]):
    objects: Sequence[object]


def table_of(words: Sequence[Any], objects: Sequence[object]) -> Array:
    """An array of `words`, which keeps the `objects` that they point at alive."""
    table = np.array(words, np.int64).view(_Table)
    table.objects = objects
    return table


def keep_for_ever(value: object) -> None:
    """For memory that generated code uses until the process ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def word_of(value: object, position: int) -> int:
    return ctypes.c_size_t.from_address(id(value) + 8 * position).value


def slot_word(owner: object, name: str) -> int:
    """The word at which `owner` has a slot, whose value no other slot of it may hold."""
    words = [word_of(owner, at) for at in range(type(owner).__basicsize__ // 8)]
    return words.index(id(getattr(owner, name)))


def data_of(f: Function, array: Value) -> Pointer:
    return data_word(f, array).load_pointer(int64)


def data_word(f: Function, array: Value) -> Pointer:
    return f.pointer(array, int64) + _DATA_WORD


def class_of(f: Function, value: Value) -> Value:
    return (f.pointer(value, int64) + (_DATA_WORD - 1)).load()


def held(f: Function, value: Value) -> Value:
    f.call("Py_IncRef", value)
    return value


def tensor_slots() -> dict[str, int]:
    """The word of a Tensor at which each of its fields lies."""
    probe = wrap(object(), Spec((), int64))
    probe.node = object()
    return {name: slot_word(probe, name) for name in ("buffer", "spec", "node", "aliases")}


@functools.cache
def array_function(name: str) -> int:
    """The address of a function of NumPy's, whose name starts with `PyArray_`."""
    opened = _c_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    table = opened(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
    return ctypes.c_size_t.from_address(table + 8 * _ARRAY_FUNCTIONS[name]).value


@functools.cache
def _c_api(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))
