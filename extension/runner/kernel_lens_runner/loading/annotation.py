"""The statements of one case of a `# @bench` annotation: their order, axes and values."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..problems import Problem
from ..wire import Json
from .names import bound_by, read_by

WORK_NAMES = ("flops", "flops8", "flops16", "flops32", "flops64", "bytes")
_RESERVED = (*WORK_NAMES, "peak", "reference", "output", "atol", "rtol", "isolate", "where")


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    # `shared`, `case` or `override`.
    rank: str
    place: Json
    # The single name that the statement assigns, which may be `meta.NAME` or `metric.NAME`.
    name: str | None
    reads: set[str]
    text: str

    @property
    def is_reserved(self) -> bool:
        return self.name in _RESERVED or (self.name or "").startswith(("meta.", "metric."))

    @cached_property
    def binds(self) -> set[str]:
        return set() if self.is_reserved else bound_by(self.node)

    @property
    def value(self) -> ast.expr:
        assert isinstance(self.node, (ast.Assign, ast.Expr))
        return self.node.value

    def error(self, cause: str, remedy: str) -> Problem:
        return Problem("input", cause, remedy, self.place)


def _parse(given: Json, file: str) -> Statement:
    place = {"file": file, "line": given["line"], "column": given["column"]}
    try:
        (node,) = ast.parse(given["text"]).body
        ast.increment_lineno(node, given["line"] - 1)
        reads = read_by(node, file)
    except (SyntaxError, ValueError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is not one statement"
        cause = f"`{given['text'].strip()}` cannot be read: {reason}."
        raise Problem("input", cause, "Write it as in Python.", place) from None
    targets = node.targets if isinstance(node, ast.Assign) else []
    is_named = len(targets) == 1 and isinstance(targets[0], (ast.Name, ast.Attribute))
    name = ast.unparse(targets[0]) if is_named else None
    text = ast.unparse(node.value if isinstance(node, (ast.Assign, ast.Expr)) else node)
    return Statement(node, given["rank"], place, name, reads, text)


def _without_replaced(statements: Sequence[Statement]) -> list[Statement]:
    """A case's value takes the place of a shared one, and an override that of both."""
    kept: list[Statement] = []
    for statement in statements:
        name = statement.name
        earlier = [each for each in kept if name not in (None, "where") and each.name == name]
        if earlier and name in statement.reads and statement.rank == "override":
            kept.insert(kept.index(earlier[-1]) + 1, statement)
        elif earlier and name not in statement.reads and earlier[0].rank != statement.rank:
            kept[kept.index(earlier[0])] = statement
        else:
            kept.append(statement)
    return kept


def _in_order(statements: Sequence[Statement]) -> list[Statement]:
    """The statements in written order, except that a name's first assignment moves ahead of its uses."""
    ordered: list[Statement] = []
    entered: set[Statement] = set()

    def add(statement: Statement) -> None:
        if statement in entered:
            return
        entered.add(statement)
        for name in sorted(statement.reads):
            for first in [each for each in statements if name in each.binds][:1]:
                add(first)
        ordered.append(statement)

    for statement in statements:
        add(statement)
    return ordered


def _axes_in(node: ast.AST) -> Iterator[ast.Call]:
    for each in ast.walk(node):
        if isinstance(each, ast.Call) and isinstance(each.func, ast.Name) and each.func.id == "sweep":
            yield each


@dataclass
class _MetaReader(ast.NodeTransformer):
    """Puts the value of a `meta.NAME` where it is read."""

    statements: dict[str, Statement]

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        statement = self.statements.get(ast.unparse(node))
        return statement.value if statement else self.generic_visit(node)


@dataclass
class Axis:
    name: str
    # The arguments of the `sweep` call, as a tuple.
    values: ast.expr
    statement: Statement


class Annotation:
    def __init__(self, statements: Iterable[Json], file: str) -> None:
        self.file = file
        parsed = [_parse(each, file) for each in statements]
        launches = [each for each in parsed if isinstance(each.node, ast.Expr)]
        for earlier, later in zip(launches, launches[1:]):
            if earlier.rank == later.rank:
                raise later.error(
                    "A case has one launch.",
                    "Name the cases, as in `@bench[large]`, or move a call to the set-up with `_ = ...`.",
                )
        self.launch = launches[-1] if launches else None
        assignments = _in_order(_without_replaced([each for each in parsed if each not in launches]))
        self.setup = [each for each in assignments if not each.is_reserved]
        self.conditions = [each for each in assignments if each.name == "where"]
        self.reserved = {
            each.name or "": each for each in assignments if each.is_reserved and each.name != "where"
        }
        self.statements = [*assignments, *launches[-1:]]
        self.axes: list[Axis] = []
        for statement in self.statements:
            self._take_axes(statement)
        reader = _MetaReader({name: each for name, each in self.reserved.items() if name.startswith("meta.")})
        for statement in self.statements:
            if "meta" in statement.reads and statement not in reader.statements.values():
                statement.reads = read_by(reader.visit(statement.node), file)

    def _take_axes(self, statement: Statement) -> None:
        """Turns each `sweep(a, b)` into `sweep(number of the axis)`, which gives the point's value."""
        calls = list(_axes_in(statement.node))
        for i, call in enumerate(calls):
            name = statement.name or "argument"
            if len(calls) > 1 or any(axis.name == name for axis in self.axes):
                name = f"{name} {len(self.axes) + 1 if len(calls) == 1 else i + 1}"
            values = ast.copy_location(ast.Tuple(call.args, ast.Load()), call)
            call.args = [ast.copy_location(ast.Constant(len(self.axes)), call)]
            self.axes.append(Axis(name, values, statement))

    def global_names(self) -> set[str]:
        """The module's names that the annotation uses."""
        needed: set[str] = set()
        assigned: set[str] = set()
        for statement in [*self.setup, *self.statements]:
            needed |= statement.reads - assigned
            assigned |= statement.binds
        return needed

    def names_for_points(self) -> set[str]:
        """The names that the axes and conditions use, which are needed before there is a launch."""
        users = [*self.conditions, *(axis.statement for axis in self.axes)]
        setup = [each for user in users for each in self.setup_for(user.reads, user)]
        return {name for each in (*users, *setup) for name in each.reads}

    def setup_for(self, names: set[str], before: Statement) -> list[Statement]:
        """The part of the set-up that some names of a statement depend on."""
        earlier = self.setup[: self.setup.index(before)] if before in self.setup else self.setup
        needed: list[Statement] = []
        for statement in reversed(earlier):
            if statement.binds & names:
                needed.insert(0, statement)
                names = names | read_by(statement.node, self.file)
        return needed

    def run(self, statement: Statement, namespace: dict[str, Any]) -> None:
        exec(compile(ast.Module([statement.node], []), self.file, "exec", dont_inherit=True), namespace)

    def compiled(self, node: ast.expr) -> Any:
        return compile(ast.Expression(node), self.file, "eval", dont_inherit=True)
