"""Rewrites a function's source so that its control flow goes through `statements`.

if x > 0:              def then():
    y = x                  nonlocal y
                           y = x
                       _oarlock.branch(x > 0, then, otherwise, ("y",), ...)
"""

import ast
import collections
from collections.abc import Iterable, Sequence

from oarlock.capture.containers import changes_as_assignments
from oarlock.capture.jumps import in_scope, statement, without_jumps

RUNTIME = "_oarlock"


def rewritten(definition: ast.FunctionDef) -> ast.FunctionDef:
    changes_as_assignments(definition, RUNTIME)
    definition.body = without_jumps(definition.body)
    rewriter = _Rewriter(definition)
    body = rewriter.block(definition.body)
    # A variable that only inner functions now assign must still be one of this function.
    own = _assigned(body) | rewriter.shared
    names = sorted(own - rewriter.declared["global"] - rewriter.declared["nonlocal"])
    unreached = [statement(f"if False: {' = '.join(names)} = None", definition)] if names else []
    declarations = [
        statement(f"{keyword} {', '.join(sorted(names))}", definition)
        for keyword, names in rewriter.declared.items()
        if names
    ]
    definition.body = [*declarations, *unreached, *body]
    return ast.fix_missing_locations(definition)


def _assigned(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str] = set()
    for node in (each for top in nodes for each in in_scope(top, (ast.comprehension,))):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            names.add(name)
    return names


def _reads(nodes: Iterable[ast.AST]) -> collections.Counter[str]:
    found: collections.Counter[str] = collections.Counter()
    for node in (each for top in nodes for each in ast.walk(top)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found[node.id] += 1
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found[node.target.id] += 1
        found.update(vars(node).get("stops", ()))
    return found


def _call(function: str, model: ast.AST, *arguments: ast.expr) -> ast.expr:
    callee = ast.Attribute(ast.Name(RUNTIME, ast.Load()), function, ast.Load())
    return ast.copy_location(ast.Call(callee, list(arguments), []), model)


def _later(value: ast.expr) -> ast.expr:
    return ast.copy_location(
        ast.Lambda(ast.arguments([], [], None, [], [], None, []), value), value
    )


def _literal(value: object) -> ast.expr:
    return ast.parse(repr(value), mode="eval").body


class _Rewriter(ast.NodeTransformer):
    def __init__(self, definition: ast.FunctionDef) -> None:
        inside = [node for each in definition.body for node in in_scope(each)]
        self.declared = {
            keyword: {name for node in inside if isinstance(node, kind) for name in node.names}
            for keyword, kind in (("global", ast.Global), ("nonlocal", ast.Nonlocal))
        }
        self.shared: set[str] = set()
        self._first = [*definition.args.posonlyargs, *definition.args.args][:1]
        self._reads, self._loops, self._tries, self._made = _reads(definition.body), 0, 0, 0

    def block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        changed = [self.visit(each) for each in body]
        return [one for each in changed for one in (each if isinstance(each, list) else [each])]

    def _function(
        self, body: Sequence[ast.stmt], names: set[str], model: ast.AST
    ) -> ast.FunctionDef:
        self._made += 1
        made = statement(f"def _oarlock_block_{self._made}(_oarlock_item=None): pass", model)
        assert isinstance(made, ast.FunctionDef)
        outer = names & self.declared["global"]
        for keyword, chosen in (("global", outer), ("nonlocal", names - outer)):
            made.body += (
                [statement(f"{keyword} {', '.join(sorted(chosen))}", model)] if chosen else []
            )
        made.body += self.block(body)
        return made

    def _variables(self, node: ast.stmt, names: set[str]) -> ast.expr:
        """For each variable that `node` assigns, whether anything may read it afterwards."""
        self.shared |= names
        inside, free = _reads([node]), self.declared["nonlocal"]
        return _literal(
            {
                name: bool(self._loops or name in free or self._reads[name] > inside[name])
                for name in sorted(names - self.declared["global"])
            }
        )

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        names = _assigned([*node.body, *node.orelse])
        variables = self._variables(node, names)
        blocks = [self._function(body, names, node) for body in (node.body, node.orelse)]
        called = [ast.Name(block.name, ast.Load()) for block in blocks]
        run = _call("branch", node.test, self.visit(node.test), *called, variables)
        return [*blocks, ast.copy_location(ast.Expr(run), node)]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        test = ast.copy_location(ast.Return(node.test), node.test)
        return self._loop(node, "while_loop", [test], node.body)

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        item = ast.Assign([node.target], ast.Name("_oarlock_item", ast.Load()))
        items = ast.copy_location(ast.Return(node.iter), node.iter)
        return self._loop(node, "for_loop", [items], [ast.copy_location(item, node), *node.body])

    def _loop(
        self, node: ast.stmt, runner: str, head: list[ast.stmt], body: list[ast.stmt]
    ) -> list[ast.stmt]:
        names = _assigned([*head, *body])
        variables = self._variables(node, names)
        self._loops += 1
        blocks = [self._function(each, names, node) for each in (head, body)]
        self._loops -= 1
        called = [ast.Name(block.name, ast.Load()) for block in blocks]
        run = _call(runner, node, *called, variables, _literal(vars(node)["stops"]))
        return [*blocks, ast.copy_location(ast.Expr(run), node)]

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self._tries += 1
        self.generic_visit(node)
        self._tries -= 1
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if node.exc is None or node.cause is not None or self._tries:
            return self.generic_visit(node)
        return ast.copy_location(ast.Expr(_call("throw", node, self.visit(node.exc))), node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        message = [] if node.msg is None else [_later(self.visit(node.msg))]
        return ast.copy_location(
            ast.Expr(_call("require", node, self.visit(node.test), *message)), node
        )

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """A variable of an outer function cannot be annotated."""
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return self.generic_visit(ast.copy_location(plain, node))

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        """It is rewritten in its own turn, when it is called."""
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = visit_FunctionDef

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            if not node.args and self._first:
                node.args = [
                    ast.Name(name, ast.Load()) for name in ("__class__", self._first[0].arg)
                ]
            return node
        node.func = _call("callee", node.func, node.func)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("negation", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if _assigned([node]):
            return node
        runner = "conjunction" if isinstance(node.op, ast.And) else "disjunction"
        return _call(runner, node, *map(_later, node.values))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if _assigned([node]):
            return node
        return _call("choice", node, node.test, _later(node.body), _later(node.orelse))
