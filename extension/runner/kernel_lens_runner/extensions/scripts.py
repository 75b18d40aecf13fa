"""Runs a file until it launches a kernel of a string, or only until it has passed that string on."""

from __future__ import annotations

import ast
import contextlib
import random

import torch

from ..launches import Target
from ..loading.names import bound_by
from ..loading.slicing import Outline, outline_of
from ..loading.workspace import Workspace
from ..wire import Json
from .stopping import Reached, stopping


def run_until_launch(workspace: Workspace, source: Json) -> Reached | None:
    """Gives the call that launches the target, if the script makes one."""
    workspace.forget_all()
    # Every process that runs the script should give the kernel the same inputs.
    torch.manual_seed(0)
    random.seed(0)
    with stopping.at_target():
        loaded = workspace.load(source, ())
        # The script changes its module, and so the next benchmark has to load that anew.
        workspace.invalidate()
        variables, name = loaded.module.__dict__, loaded.module.__name__
        variables["__name__"] = "__main__"
        try:
            with workspace.importer.noting_imports(), contextlib.suppress(SystemExit):
                loaded.run(loaded.outline.tree.body)
        except Reached as reached:
            return reached
        finally:
            variables["__name__"] = name
    return None


def holds(statement: ast.stmt, target: Target) -> bool:
    return statement.lineno <= target.line <= (statement.end_lineno or statement.lineno)


def names_using_string(outline: Outline, target: Target) -> list[str]:
    """The top-level variables that are made from the target's string, in the file's order."""
    assigned = (name for statement in outline.statements for name in sorted(bound_by(statement)))
    names = [name for name in dict.fromkeys(assigned) if name in outline.variables]
    return [name for name in names if any(holds(each, target) for each in outline.needed_for([name]))]


def may_launch(source: Json, target: Target) -> bool:
    """Whether the script goes on to use what it makes of the string."""
    outline = outline_of(source["text"], source["file"])
    passive = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
    calling = [
        statement
        for statement in outline.tree.body
        if not isinstance(statement, passive)
        and any(isinstance(node, ast.Call) for node in ast.walk(statement))
    ]
    return any(
        any(holds(each, target) for each in outline.needed_for(_names_in(statement)))
        and not _only_loads(statement)
        for statement in calling
    )


def _names_in(statement: ast.stmt) -> set[str]:
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def _only_loads(statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    called = ast.unparse(value.func).split(".")[-1] if isinstance(value, ast.Call) else ""
    return called in ("load_inline", "_compile_kernel", "RawKernel", "RawModule", "get_function")


def pass_string_on(workspace: Workspace, source: Json, target: Target) -> None:
    """Without a GPU: runs the statements that use the string, as far as they go."""
    workspace.forget_all()
    outline = outline_of(source["text"], source["file"])
    with contextlib.suppress(Exception):
        workspace.load(source, names_using_string(outline, target))
    workspace.invalidate()
