"""Gives the user's functions twins whose control flow can be traced."""

import ast
import copy
import functools
import inspect
import linecache
import types
import weakref
from collections.abc import Callable
from typing import Any

from oarlock.capture.reach import is_library
from oarlock.capture.rewriting import RUNTIME, rewritten

ignored_modules: set[str] = set()
KEEP = "_oarlock_not_to_static"
"""An attribute that marks a function to be left as it is."""

_UNSUITED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_codes: weakref.WeakKeyDictionary[types.CodeType, dict[str, types.CodeType | None]]
_codes = weakref.WeakKeyDictionary()


def converted(function: Callable[..., Any], runtime: object) -> Callable[..., Any]:
    """`function`, rewritten to call `runtime`, if it is the user's and its source can be found."""
    if isinstance(function, types.MethodType):
        return types.MethodType(converted(function.__func__, runtime), function.__self__)
    if isinstance(function, functools.partial):
        called = converted(function.func, runtime)
        return functools.partial(called, *function.args, **function.keywords)
    if not isinstance(function, types.FunctionType) or getattr(function, KEEP, False):
        return function
    original, module = function.__code__, function.__globals__.get("__name__", "")
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    if any(f"{module}.".startswith(f"{each}.") for each in ignored_modules) or RUNTIME in cells:
        return function
    if is_library(module):
        # A decorator such as `no_grad` holds the user's function in its closure.
        inner: Any = getattr(function, "__wrapped__", None)
        twin = inner and converted(inner, runtime)
        held = [
            name
            for name, cell in cells.items()
            if twin is not inner and cell.cell_contents is inner
        ]
        cells |= {name: types.CellType(twin) for name in held}
        return _rebuilt(function, original, cells) if held else function
    by_file = _codes.setdefault(original, {})  # code objects are equal whatever their file
    if original.co_filename not in by_file:
        by_file[original.co_filename] = _compiled(function)
    code = by_file[original.co_filename]
    return (
        function
        if code is None
        else _rebuilt(function, code, cells | {RUNTIME: types.CellType(runtime)})
    )


def converted_source(function: Callable[..., Any]) -> str:
    plain: Any = getattr(function, "__func__", function)
    definition = _definition(plain)
    if definition is None:
        raise OSError(f"the source of {plain.__qualname__} cannot be found")
    return ast.unparse(rewritten(definition))


def _rebuilt(model: Any, code: types.CodeType, cells: dict[str, Any]) -> types.FunctionType:
    closure = tuple([cells[name] for name in code.co_freevars])
    made = types.FunctionType(code, model.__globals__, model.__name__, model.__defaults__, closure)
    made.__kwdefaults__ = model.__kwdefaults__
    return made


@functools.lru_cache(8)
def _parsed(source: str) -> ast.Module:
    return ast.parse(source)


def _definition(function: types.FunctionType) -> ast.FunctionDef | None:
    code = function.__code__
    try:
        module = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:  # a notebook's cell, or a file that has changed
        return None
    found = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    if len(found) != 1 or code.co_flags & _UNSUITED:
        return None
    node = copy.deepcopy(found[0])
    definition = ast.parse("def _oarlock_function(): return None").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args = node.args
    if isinstance(node, ast.Lambda):
        definition.body = [ast.copy_location(ast.Return(node.body), node)]
    else:
        definition.body = node.body
    return ast.copy_location(definition, node)


def _compiled(function: types.FunctionType) -> types.CodeType | None:
    definition, original = _definition(function), function.__code__
    if definition is None:
        return None
    # The class gives private names their mangling, and the outer function supplies the closure.
    owners = [part for part in original.co_qualname.split(".")[:-1] if part.isidentifier()]
    free = ", ".join([RUNTIME, *original.co_freevars])
    module = ast.parse(f"class {owners[-1] if owners else '_'}:\n def outer({free}): pass")
    outer: Any = next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    outer.body = [rewritten(definition)]
    code = compile(module, original.co_filename, "exec", dont_inherit=True)
    for _ in ("class", "outer", "function"):
        code = [each for each in code.co_consts if isinstance(each, types.CodeType)][-1]
    if not set(code.co_freevars) <= {RUNTIME, *original.co_freevars}:
        return None  # the file no longer holds this function's source
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)
