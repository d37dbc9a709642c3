"""Rewrites `rows.append(x)` as an assignment to `rows`, which a branch or a loop can carry.

That means the same only while nothing else holds the list.
"""

import ast

from oarlock.capture.jumps import in_scope, statement

_READERS = {"len", "concat", "cat", "stack"}


def appends_as_assignments(definition: ast.FunctionDef, runtime: str) -> None:
    inside = [node for each in definition.body for node in in_scope(each)]
    parents = {child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)}
    growths = {
        node: found
        for node in inside
        if not isinstance(parents[node], ast.FunctionDef) and (found := _growth(node))
    }
    for name in {name for name, _ in growths.values()}:
        own = [node for node, (grown, _) in growths.items() if grown == name]
        if not _is_private(name, own, inside, parents):
            continue
        for node in own:
            made = statement(f"{name} = {runtime}.extended({name})", node)
            made.value.args.append(growths[node][1])  # type: ignore[attr-defined]
            for _, field in ast.iter_fields(parents[node]):
                if isinstance(field, list) and node in field:
                    field[field.index(node)] = made


def _growth(node: ast.AST) -> tuple[str, ast.expr] | None:
    """The list that a statement lengthens, and by which items."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], [])):
            return name, ast.copy_location(ast.List([item], ast.Load()), item)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "extend"), [items], [])):
            return None if isinstance(items, ast.Starred) else (name, items)
        case ast.AugAssign(ast.Name(name), ast.Add(), ast.List() as items):
            return name, items
    return None


def _is_private(
    name: str, growths: list[ast.AST], inside: list[ast.AST], parents: dict[ast.AST, ast.AST]
) -> bool:
    """Whether the function makes the list, and hands it to none before it has stopped growing."""
    if any(_binds(node, name) for node in parents):
        return False
    uses = [node for node in parents if isinstance(node, ast.Name) and node.id == name]
    last = max(_end_of_growth(node, uses, parents) for node in growths)
    early = [node for node in uses if node.lineno <= last and parents[node] not in growths]
    is_made = any(isinstance(node.ctx, ast.Store) and node in inside for node in early)
    return is_made and all(_is_harmless(node, parents) for node in early)


def _end_of_growth(node: ast.AST, uses: list[ast.Name], parents: dict[ast.AST, ast.AST]) -> int:
    """The last line of the loops that may repeat `node` for the same list."""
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
            return target is use and _is_new_list(value)
        case ast.Tuple(_, ast.Store()):
            match parents[parent]:
                case ast.Assign([_], ast.Tuple(values)):
                    return all(map(_is_new_list, values))
        case ast.Call(ast.Name(called) | ast.Attribute(_, called)):
            return called in _READERS
        case ast.Attribute():  # a method that is kept would hold the list
            return getattr(parents[parent], "func", None) is parent
    return isinstance(parent, ast.Subscript | ast.If | ast.While | ast.UnaryOp)


def _is_new_list(value: ast.expr | None) -> bool:
    match value:
        case ast.List() | ast.ListComp() | ast.Call(ast.Name("list")):
            return True
    return False
