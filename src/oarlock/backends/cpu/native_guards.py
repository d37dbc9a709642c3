"""Checking that thousands of Python references are as they were, in generated code."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

from oarlock.backends.cpu.builtins import Builtin, data_of, table_of
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Value, Variable
from oarlock.core.dtype import bool_, int64


def guard(
    sized: Iterable[Sized],
    lookups: Iterable[tuple[Callable[[str], Any], str]],
    attributes: Iterable[tuple[object, str]],
    iterables: Iterable[Iterable[Any]],
) -> Callable[[], bool]:
    """A function that tells whether all of these still give the very objects that they give now.

    It compares the length of what is `sized`, `get(name)` for each lookup, each attribute, and
    the items that each iterable has now.
    """
    objects: list[object] = []

    def addresses(*values: object) -> list[int]:
        objects.extend(values)
        return [*map(id, values)]

    contents = [(each, list(each)) for each in iterables]
    sections = [
        [[*addresses(each), len(each)] for each in sized],
        [addresses(get, name, get(name)) for get, name in lookups],
        [addresses(owner, name, getattr(owner, name)) for owner, name in attributes],
        [[*addresses(each), len(items), *addresses(*items)] for each, items in contents],
    ]
    words = [word for rows in sections for row in ([len(rows)], *rows) for word in row]
    with jit.lock:
        holds: Callable[[], bool] = _builtin().over(table_of(words, objects))
    return holds


@functools.cache
def _builtin() -> Builtin:
    return Builtin([guard_function()])


def guard_function() -> Function:
    f = Function("guard", 3)
    table = data_of(f, f.parameters[0])
    position, holds = Variable(f.constant(0)), Variable(f.constant(True, bool_))

    def word() -> Value:
        at = position.value
        position.value = at + 1
        return (table + at).load()

    def rows() -> Iterator[None]:
        """As many turns as the next word says, while all holds."""
        left = Variable(f.constant(0))
        with f.when(holds.value):
            left.value = word()
        with f.repeat_while(lambda: holds.value & (left.value > 0)):
            yield
            left.value -= 1

    def expect(found: Value) -> None:
        holds.value = found.equals(word())
        f.call("Py_DecRef", found)

    for _ in rows():
        holds.value = f.call("PyObject_Size", word()).equals(word())
    for _ in rows():
        get, name = word(), table + position.value
        word()
        expect(f.call("PyObject_Vectorcall", get, name, 1, 0))
    for _ in rows():
        expect(f.call("PyObject_GetAttr", word(), word()))
    for _ in rows():
        iterator = f.call("PyObject_GetIter", word())
        holds.value = iterator.differs(0)
        for _ in rows():
            expect(f.call("PyIter_Next", iterator))
        f.call("Py_DecRef", iterator)
    f.call("PyErr_Clear")  # what has been deleted has changed
    f.result = f.call("PyBool_FromLong", holds.value.convert(int64))
    return f
