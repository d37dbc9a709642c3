"""Copy definitions out of the checker's own source, so that scripts judge exactly as it does."""

import ast
import functools
import importlib
import inspect
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import resolve_name
from typing import NamedTuple

_OWN_PACKAGE = "oarlock."


class Excerpt(NamedTuple):
    imports: list[str]
    definitions: list[str]  # each after those that it uses


class _Statement(NamedTuple):
    text: str
    uses: tuple[str, ...] = ()
    is_import: bool = False


class _Elsewhere(NamedTuple):
    module: str
    name: str


def excerpt(source: str, modules: Sequence[str]) -> Excerpt:
    """What `source` uses of `modules`, and what that uses in turn. Annotations are not followed."""
    seen: set[_Statement] = set()
    found = Excerpt([], [])

    def include(module: str, name: str) -> None:
        for binding in _bindings(module).get(name, ()):
            if isinstance(binding, _Elsewhere):
                include(*binding)
            elif binding not in seen:
                seen.add(binding)
                for used in binding.uses:
                    include(module, used)
                (found.imports if binding.is_import else found.definitions).append(binding.text)

    for name in _used_names(ast.parse(source)):
        for module in modules:
            include(module, name)
    return found._replace(imports=sorted(found.imports, key=lambda line: (line[0] == "f", line)))


@functools.cache
def _bindings(module: str) -> dict[str, list[_Statement | _Elsewhere]]:
    """For each global name, the statements that give it its value."""
    source = inspect.getsource(importlib.import_module(module))
    lines = source.splitlines()
    bindings: dict[str, list[_Statement | _Elsewhere]] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            bindings |= {name: [origin] for name, origin in _imported(node, module)}
            continue
        start = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        while start and lines[start - 1].startswith("#"):
            start -= 1
        statement = _Statement("\n".join(lines[start : node.end_lineno]), (*_used_names(node),))
        for name in _bound_names(node):
            bindings.setdefault(name, []).append(statement)
    return bindings


def _imported(
    node: ast.Import | ast.ImportFrom, module: str
) -> Iterator[tuple[str, _Statement | _Elsewhere]]:
    for alias in node.names:
        name, line = alias.asname or alias.name, f"import {ast.unparse(alias)}"
        if isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            if home.startswith(_OWN_PACKAGE):
                yield name, _Elsewhere(home, alias.name)
                continue
            line = f"from {home} {line}"
        yield name, _Statement(line, is_import=True)


def _bound_names(node: ast.stmt) -> Iterable[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return []
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


def _used_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _used_names(child)
