"""Finds what a public call did before, in generated code, by a key of its arguments.

Each argument adds words to the key: a tensor its Spec, a number its type and bits, a list or a
slice its type, length and items, and a constant such as None or a string its address. So whoever
stores a key must keep those objects alive.
"""

import enum
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends.cpu.builtins import (
    Builtin,
    class_of,
    data_of,
    table_of,
    tensor_slots,
    word_of,
)
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Integer, Pointer, Value, Variable
from oarlock.core.dtype import DType, bool_, int32, int64
from oarlock.core.mode import current_mode
from oarlock.core.tensor import Array, Tensor

_MAX_WORDS = 128
_MAX_TENSORS = 32
_ROOM = _MAX_WORDS + 4  # an argument adds its own words before the next one checks for room
_BODY = object.__basicsize__ // 8
_CONSTANTS = type(None), bool, str, DType, type(...)


class _Word(enum.IntEnum):
    """The finder's table. Objects are given by their addresses."""

    EPOCH = 0
    MODE = 1
    KNOWN = 2
    MISSED = 3
    NONE = 4
    TENSOR = 5
    INT = 6
    FLOAT = 7
    TUPLE = 8
    LIST = 9
    SLICE = 10
    CONSTANTS = 11


class _Key(enum.IntEnum):
    """The words of a key under construction, on the stack."""

    LENGTH = 0
    TENSOR_COUNT = 1
    SPARE = 2
    TENSORS = 3
    WORDS = 3 + _MAX_TENSORS


def finder(known: dict[bytes, Any], missed: Callable[..., Any]) -> tuple[Callable[..., Any], Array]:
    """`call(function, args, keywords)`, and a counter whose value is part of every key.

    It gives `known[key](*tensors)`, or `missed(key, function, args, keywords)` for a new key.
    It calls `function` if the key's entry is None, or if the arguments have no key.
    """
    _require_usual_layouts()
    objects = current_mode, known, missed, None, Tensor, int, float, tuple, list, slice
    table = table_of([0, *map(id, (*objects, *_CONSTANTS))], objects)
    with jit.lock:
        return Builtin(functions()).over(table), table[:1]


def functions() -> list[Function]:
    describe = _describe()
    return [describe, _call(describe)]


def _call(describe: Function) -> Function:
    f = Function("shortcut", 3)
    key, table = f.stack(_Key.WORDS + _ROOM), data_of(f, f.parameters[0])
    function, args, keywords = ((f.pointer(f.parameters[1], int64) + at).load() for at in range(3))
    spare, position, name, given = key + _Key.SPARE, f.stack(1), f.stack(1), f.stack(4)
    for counter in (key + _Key.LENGTH, key + _Key.TENSOR_COUNT, position):
        counter.store(0)
    f.call("PyContextVar_Get", _read(table, _Word.MODE), 0, spare)
    mode = spare.load()
    f.call("Py_DecRef", mode)  # only its address is needed
    _append(key, _read(table, _Word.EPOCH), mode, function)

    fits = Variable(f.call(describe, table, key, args).differs(0))
    with f.repeat_while(
        lambda: fits.value & _is_true(f.call("PyDict_Next", keywords, position, name, spare))
    ):
        value = spare.load()
        named = f.call(describe, table, key, name.load())
        fits.value = (named & f.call(describe, table, key, value)).differs(0)

    result, is_plain = Variable(f.constant(0)), Variable(~fits.value)
    with f.when(fits.value):
        text = f.call("PyBytes_FromStringAndSize", key + _Key.WORDS, _read(key, _Key.LENGTH) * 8)
        with f.when(text.differs(0)):
            entry = f.call("PyDict_GetItem", _read(table, _Word.KNOWN), text)
            is_plain.value = entry.equals(_read(table, _Word.NONE))
            with f.when(entry.equals(0)):
                for at, word in enumerate((text, function, args, keywords)):
                    (given + at).store(word)
                result.value = f.call(
                    "PyObject_Vectorcall", _read(table, _Word.MISSED), given, 4, 0
                )
            with f.when(entry.differs(0) & ~is_plain.value):
                result.value = _call_holding(
                    entry, key + _Key.TENSORS, _read(key, _Key.TENSOR_COUNT)
                )
            f.call("Py_DecRef", text)
    with f.when(is_plain.value):
        result.value = f.call("PyObject_Call", function, args, keywords)
    f.result = result.value
    return f


def _call_holding(callee: Value, arguments: Pointer, count: Value) -> Value:
    """During the call, another thread may empty the table or a list that lent an argument."""
    f = callee.function

    def for_each(counting: str) -> None:
        f.call(counting, callee)
        for at in f.range(0, count):
            f.call(counting, _read(arguments, at))

    for_each("Py_IncRef")
    result = f.call("PyObject_Vectorcall", callee, arguments, count, 0)
    for_each("Py_DecRef")
    return result


def _describe() -> Function:
    """`describe(table, key, value)` adds a value to the key, and gives 0 if it cannot."""
    f = Function("describe", 3)
    table, key = (f.pointer(word, int64) for word in f.parameters[:2])
    value = f.parameters[2]
    fields, kind = f.pointer(value, int64), class_of(f, value)
    is_open, fits = Variable(_read(key, _Key.LENGTH) < _MAX_WORDS), Variable(f.constant(0))

    def case(condition: Value) -> Any:
        applies = is_open.value & condition
        is_open.value &= ~applies
        return f.when(applies)

    def items(count: Value, item: Callable[[Value], Value]) -> None:
        _append(key, kind, count)
        fits.value, at = f.constant(1), Variable(f.constant(0))
        with f.repeat_while(lambda: fits.value.differs(0) & (at.value < count)):
            fits.value = f.call(f, table, key, item(at.value))
            at.value += 1

    def tensor() -> None:
        count = _read(key, _Key.TENSOR_COUNT)
        with f.when(count < _MAX_TENSORS):
            _append(key, _read(fields, tensor_slots()["spec"]))
            (key + (count + _Key.TENSORS)).store(value)
            (key + _Key.TENSOR_COUNT).store(count + 1)
            fits.value = f.constant(1)

    def is_a(base: _Word) -> Value:
        found = Variable(f.constant(False, bool_))
        with f.when(is_open.value):
            found.value = _is_true(f.call("PyType_IsSubtype", kind, _read(table, base)))
        return found.value

    with case(kind.equals(_read(table, _Word.TENSOR))):
        tensor()
    with case(kind.equals(_read(table, _Word.TUPLE))):
        items(f.call("PyTuple_Size", value), lambda at: f.call("PyTuple_GetItem", value, at))
    with case(kind.equals(_read(table, _Word.INT))):
        _append(key, kind, f.call("PyLong_AsLongLongAndOverflow", value, key + _Key.SPARE))
        fits.value = (key + _Key.SPARE).to(int32).load().equals(0).convert(int64)
    with case(kind.equals(_read(table, _Word.FLOAT))):
        _append(key, kind, _read(fields, _BODY))
        fits.value = f.constant(1)
    is_constant = f.constant(False, bool_)
    for at in range(len(_CONSTANTS)):
        is_constant |= kind.equals(_read(table, _Word.CONSTANTS + at))
    with case(is_constant):
        _append(key, value)
        fits.value = f.constant(1)
    with case(kind.equals(_read(table, _Word.SLICE))):
        items(f.constant(3), lambda at: _read(fields, at + _BODY))
    with case(is_a(_Word.LIST)):
        items(f.call("PyList_Size", value), lambda at: f.call("PyList_GetItem", value, at))
    with case(is_a(_Word.TENSOR)):
        _append(key, kind)
        tensor()
    f.result = fits.value
    return f


def _append(key: Pointer, *words: Value) -> None:
    length = _read(key, _Key.LENGTH)
    for at, word in enumerate(words):
        (key + (length + (_Key.WORDS + at))).store(word)
    (key + _Key.LENGTH).store(length + len(words))


def _read(words: Pointer, position: Integer) -> Value:
    return (words + position).load()


def _is_true(c_int: Value) -> Value:
    return c_int.convert(int32).differs(0)


def _require_usual_layouts() -> None:
    bounds, half = slice(int, float, list), 0.5
    found = [word_of(bounds, _BODY + at) for at in range(3)] + [word_of(half, _BODY)]
    if found != [id(int), id(float), id(list), np.float64(half).view(np.uint64)]:
        raise RuntimeError("Oarlock needs CPython's usual layout of slices and floats")
