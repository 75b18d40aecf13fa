"""Which global names a statement reads, binds and changes."""

from __future__ import annotations

import ast
import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_GLOBAL_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS")


@lru_cache(maxsize=1024)
def _loads(code: CodeType) -> frozenset[str]:
    """Disassembling is slow, and an edit leaves most code equal to what it was."""
    own = frozenset(each.argval for each in dis.get_instructions(code) if each.opname in _GLOBAL_LOADS)
    return own.union(*(_loads(each) for each in code.co_consts if isinstance(each, CodeType)))


def read_by(node: ast.stmt | ast.expr, file: str) -> set[str]:
    """The globals that a node reads.

    It is compiled, since the compiler tells globals from locals in functions too.
    """
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.expr) else node
    return set(_loads(compile(ast.Module([statement], []), file, "exec", dont_inherit=True)))


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run in the statement's own scope."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def root_of(node: ast.AST) -> str | None:
    """`a` of `a.b[0].c()`."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def imported_by(statement: ast.stmt) -> set[str]:
    return {
        node.asname or node.name.split(".")[0] for node in own_nodes(statement) if isinstance(node, ast.alias)
    }


def bound_by(statement: ast.stmt) -> set[str]:
    names = imported_by(statement)
    for node in own_nodes(statement):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def stored_into(nodes: Iterator[ast.AST]) -> set[str]:
    """The names whose attributes or items are assigned."""
    targets = (
        node
        for node in nodes
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store)
    )
    return {root for root in map(root_of, targets) if root}


def changes_by_method(statement: ast.stmt) -> set[str]:
    """The names that a statement may change by calling a method, or by assigning an item."""
    owners = (
        node.func if isinstance(node, ast.Call) else node
        for node in ast.walk(statement)
        if (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute))
        or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
    )
    return {root for root in map(root_of, owners) if root}


def find_definition(tree: ast.Module, line: int) -> tuple[ast.stmt, ast.FunctionDef] | None:
    """The function whose `def` is on a line, and the top-level statement that holds it."""
    for statement in tree.body:
        if statement.lineno <= line <= (statement.end_lineno or line):
            for node in ast.walk(statement):
                if isinstance(node, ast.FunctionDef) and node.lineno == line:
                    return statement, node
    return None
