"""Rewrites `return`, `break` and `continue` as flags, so that blocks can become functions."""

import ast
import itertools
from collections.abc import Iterator

RESULT, RETURNED = "_oarlock_result", "_oarlock_returned"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_LOOPS = (ast.For, ast.While)


def in_scope(node: ast.AST, stop: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """`node` and what it holds, without entering nested functions or the kinds in `stop`."""
    yield node
    if not isinstance(node, (*_SCOPES, *stop)):
        for child in ast.iter_child_nodes(node):
            yield from in_scope(child, stop)


def statement(source: str, model: ast.AST) -> ast.stmt:
    """A statement that tracebacks place on the line of `model`."""
    (parsed,) = ast.parse(source).body
    for node in ast.walk(parsed):
        ast.copy_location(node, model)
    return parsed


def without_jumps(body: list[ast.stmt]) -> list[ast.stmt]:
    """A function's statements. Each loop gets `stops`, the names of the flags that end it."""
    nested = (node for each in body if not isinstance(each, ast.Return) for node in in_scope(each))
    lowers_returns = any(isinstance(node, ast.Return) for node in nested)
    if not lowers_returns:
        return _Lowering(False).block(body, ())[0]
    ending = [] if _always_leaves(body) else [statement("return", body[-1])]
    lowered = _Lowering(True).block([*body, *ending], ())[0]
    return [
        statement(f"{RETURNED} = False", body[0]),
        *lowered,
        statement(f"return {RESULT}", body[-1]),
    ]


def _always_leaves(body: list[ast.stmt]) -> bool:
    match body[-1:]:
        case [ast.Return() | ast.Raise()]:
            return True
        case [ast.If() as last]:
            return _always_leaves(last.body) and _always_leaves(last.orelse)
        case [ast.With() as last]:
            return _always_leaves(last.body)
        case [ast.While(test=ast.Constant(value=True)) as last]:
            inside = (node for each in last.body for node in in_scope(each, _LOOPS))
            return not any(isinstance(node, ast.Break) for node in inside)
    return False


def _unless(flags: set[str], body: list[ast.stmt]) -> list[ast.stmt]:
    if not flags or not body:
        return body
    guard = statement(f"if not ({' or '.join(sorted(flags))}): pass", body[0])
    assert isinstance(guard, ast.If)
    guard.body = body
    return [guard]


class _Lowering:
    def __init__(self, lowers_returns: bool) -> None:
        self._lowers_returns, self._numbers = lowers_returns, itertools.count()

    def block(self, body: list[ast.stmt], loop: tuple[str, ...]) -> tuple[list[ast.stmt], set[str]]:
        """The new statements, and the flags that they may set. `loop` names the two of a loop."""
        done: list[ast.stmt] = []
        for position, each in enumerate(body):
            lowered, flags = self._statement(each, loop)
            done += lowered
            if flags:
                rest, later = self.block(body[position + 1 :], loop)
                return [*done, *_unless(flags, rest)], flags | later
        return done, set()

    def _statement(self, node: ast.stmt, loop: tuple[str, ...]) -> tuple[list[ast.stmt], set[str]]:
        match node:
            case ast.Break() | ast.Continue():
                flag = loop[isinstance(node, ast.Continue)]
                return [statement(f"{flag} = True", node)], {flag}
            case ast.Return() if self._lowers_returns:
                store = statement(f"{RESULT} = None", node)
                assert isinstance(store, ast.Assign)
                store.value = node.value or store.value
                return [store, statement(f"{RETURNED} = True", node)], {RETURNED}
            case ast.For() | ast.While():
                return self._loop(node, loop)
        if isinstance(node, _SCOPES):
            return [node], set()
        flags: set[str] = set()
        for owner in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                lowered, found = self.block(getattr(owner, field, []), loop)
                if lowered:
                    is_try_else = field == "orelse" and not isinstance(node, ast.If)
                    setattr(owner, field, _unless(flags, lowered) if is_try_else else lowered)
                flags |= found
        return [node], flags

    def _loop(
        self, node: ast.For | ast.While, outer: tuple[str, ...]
    ) -> tuple[list[ast.stmt], set[str]]:
        number = next(self._numbers)
        broke, skipped = f"_oarlock_broke_{number}", f"_oarlock_skipped_{number}"
        body, flags = self.block(node.body, (broke, skipped))
        node.body = [statement(f"{skipped} = False", node), *body] if skipped in flags else body
        stops = flags - {skipped}
        vars(node)["stops"] = sorted(stops)
        (otherwise, later), node.orelse = self.block(node.orelse, outer), []
        start = [statement(f"{broke} = False", node)] if broke in flags else []
        return [*start, node, *_unless(stops, otherwise)], (stops - {broke}) | later
