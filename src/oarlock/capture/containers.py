"""Rewrites `rows.append(x)` and `rows[k] = x` as assignments, which branches and loops can carry.

That means the same only while nothing else holds the list or the dict.
"""

import ast
from typing import NamedTuple

from oarlock.capture.jumps import in_scope, statement

_READERS = {"len", "concat", "cat", "stack"}


class _Change(NamedTuple):
    name: str
    function: str
    """The one in `statements` that gives the variable's next value."""
    arguments: list[ast.expr]


def changes_as_assignments(definition: ast.FunctionDef, runtime: str) -> None:
    inside = [node for each in definition.body for node in in_scope(each)]
    parents = {child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)}
    changes = {
        node: found
        for node in inside
        if parents[node] is not definition and (found := _change(node))
    }
    for name in {each.name for each in changes.values()}:
        own = [node for node, each in changes.items() if each.name == name]
        for node in own if _is_private(name, own, inside, parents) else ():
            made = statement(f"{name} = {runtime}.{changes[node].function}({name})", node)
            made.value.args += changes[node].arguments  # type: ignore[attr-defined]
            for _, field in ast.iter_fields(parents[node]):
                if isinstance(field, list) and node in field:
                    field[field.index(node)] = made


def _change(node: ast.AST) -> _Change | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], [])):
            return _Change(
                name, "extended", [ast.copy_location(ast.List([item], ast.Load()), item)]
            )
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "extend"), [items], [])):
            return _Change(name, "extended", [items])
        case ast.AugAssign(ast.Name(name), ast.Add(), ast.List() as items):
            return _Change(name, "extended", [items])
        case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant() | ast.Name() as key)], value):
            return _Change(name, "with_item", [value, key])
    return None


def _is_private(
    name: str, changes: list[ast.AST], inside: list[ast.AST], parents: dict[ast.AST, ast.AST]
) -> bool:
    """Whether the function makes it, and hands it to none before its last change."""
    if any(_binds(node, name) for node in parents):
        return False
    uses = [node for node in parents if isinstance(node, ast.Name) and node.id == name]
    last = max(_last_line(node, uses, parents) for node in changes)
    early = [node for node in uses if node.lineno <= last and parents[node] not in changes]
    is_made = any(isinstance(node.ctx, ast.Store) and node in inside for node in early)
    return is_made and all(_is_harmless(node, parents) for node in early)


def _last_line(node: ast.AST, uses: list[ast.Name], parents: dict[ast.AST, ast.AST]) -> int:
    """The last line of the loops that may repeat `node` for the same object."""
    made = min(each.lineno for each in uses)
    while getattr(parents[node], "lineno", 0) > made:
        node = parents[node]
    return int(vars(node)["end_lineno"])


def _binds(node: ast.AST, name: str) -> bool:
    is_declared = isinstance(node, ast.Global | ast.Nonlocal) and name in node.names
    return is_declared or (isinstance(node, ast.arg) and node.arg == name)


def _is_harmless(use: ast.Name, parents: dict[ast.AST, ast.AST]) -> bool:
    match parent := parents[use]:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
            return target is use and _is_new(value)
        case ast.Tuple(targets, ast.Store()):
            match parents[parent]:
                case ast.Assign([_], ast.Tuple(values)):
                    return len(values) == len(targets) and _is_new(values[targets.index(use)])
        case ast.Call(ast.Name(called) | ast.Attribute(_, called)):
            return called in _READERS
        case ast.Attribute():  # a method that is kept would hold it
            is_view = parent.attr in ("keys", "values", "items")
            return getattr(parents[parent], "func", None) is parent and not is_view
    return isinstance(parent, ast.Subscript | ast.If | ast.While | ast.UnaryOp)


def _is_new(value: ast.expr | None) -> bool:
    match value:
        case ast.List() | ast.ListComp() | ast.Dict() | ast.Call(ast.Name("list" | "dict")):
            return True
    return False
