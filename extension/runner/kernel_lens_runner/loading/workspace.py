"""Loads as much of a file as a launch needs, as the module that it is in its package."""

from __future__ import annotations
import __future__

import ast
import importlib
import os
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ..files.guard import FileGuard, has_changed
from ..inductor.rewriting import kernel_at
from ..problems import Problem
from ..wire import Json
from .importing import Importer
from .names import bound_by, find_definition, read_by
from .packages import is_taken, locate
from .slicing import Outline, outline_of
from .state import ProcessState, Stores


class Slice:
    """A module of which only some statements have run. Asking it for another name runs more."""

    def __init__(self, outline: Outline, module: ModuleType, stores: Stores) -> None:
        self.outline, self.module, self._stores = outline, module, stores
        self._done: set[ast.stmt] = set()
        futures = [
            node
            for node in outline.statements
            if isinstance(node, ast.ImportFrom) and node.module == "__future__"
        ]
        self._flags = sum(
            getattr(__future__, name.name).compiler_flag for node in futures for name in node.names
        )
        module.__dict__["__getattr__"] = self._on_demand

    def run(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if statement not in self._done:
                self._done.add(statement)
                self._stores.note(statement, self.module.__dict__)
                tree = ast.Module([statement], [])
                exec(compile(tree, self.outline.file, "exec", self._flags, True), self.module.__dict__)

    def _on_demand(self, name: str) -> object:
        if name == "__all__" and not self.outline.provides(name):
            public = {each for statement in self.outline.statements for each in bound_by(statement)}
            self.run(self.outline.needed_for(each for each in public if not each.startswith("_")))
        elif self.outline.provides(name):
            self.run(self.outline.needed_for([name]))
        if name not in self.module.__dict__:
            raise AttributeError(f"module '{self.module.__name__}' has no attribute '{name}'")
        return self.module.__dict__[name]

    def definition_at(self, line: int) -> Any:
        """The object that a `def` makes, with its decorators.

        A nested function is defined without its outer one.
        """
        if generated := kernel_at(self.outline.tree, line):
            return getattr(self.module, generated).tuned
        found = find_definition(self.outline.tree, line)
        if not found:
            raise Problem("input", f"No function is defined on line {line}.", "Correct the file.")
        holder, node = found
        if isinstance(holder, ast.ClassDef) and node in holder.body:
            return getattr(getattr(self.module, holder.name), node.name)
        if holder is node and self.module.__dict__.get(node.name) is not None and self._is_last(node):
            return self.module.__dict__[node.name]
        self.run([*self.outline.needed_for(read_by(node, self.outline.file) - {node.name})])
        self._done.discard(node)
        self.run([node])
        return self.module.__dict__[node.name]

    def _is_last(self, node: ast.FunctionDef) -> bool:
        definitions = [each for each in self.outline.statements if getattr(each, "name", None) == node.name]
        return definitions[-1:] == [node]


class Workspace:
    """Keeps a module loaded while its text stays the same, which also keeps Triton's tuning results."""

    def __init__(self, guard: FileGuard) -> None:
        self.importer = Importer()
        self._guard = guard
        self._pristine = ProcessState()
        self._stores = Stores()
        self._folders: list[str] = []
        self._slice: Slice | None = None
        self._wanted: list[ast.stmt] = []
        self._after_loading: tuple[ProcessState, dict[str, Any]] | None = None

    @property
    def loaded(self) -> Slice:
        assert self._slice, "`load` must come first."
        return self._slice

    def invalidate(self) -> None:
        """The module's objects may have been changed, so the next benchmark makes them anew."""
        self._after_loading = None

    def forget_all(self) -> None:
        self.invalidate()
        self.importer.forget(self.importer.loaded)

    def _forget_if_data_changed(self, file: str) -> None:
        """Unloads all modules if a data file changed or another file is run, as any may hold the data."""
        previous = self.importer.subject[1] if self.importer.subject else file
        dependencies = self._guard.dependencies(previous)
        if dependencies and (previous != file or any(map(has_changed, dependencies))):
            self._guard.forget()
            self.forget_all()

    def load(self, source: Json, names: Iterable[str], uses_operators: bool = False) -> Slice:
        file, text = source["file"], source["text"]
        outline = outline_of(text, file)
        wanted = outline.needed_for(set(names), uses_operators)
        importer = self.importer
        importer.unsaved = {**source["unsaved"], file: text}
        self._forget_if_data_changed(file)
        changed = importer.changed()
        if (
            self._slice
            and self._after_loading
            and not changed
            and wanted == self._wanted
            and outline is self._slice.outline
        ):
            state, variables = self._after_loading
            state.restore()
            # Names that were loaded on demand since then are kept.
            self._slice.module.__dict__.update(variables)
            return self._slice

        self._slice = self._after_loading = None
        self._stores.undo()
        self._pristine.restore()
        root, name = locate(file, outline.tree)
        folders = list(dict.fromkeys([root, os.path.dirname(file), source["folder"]]))
        previous = [importer.subject[0]] if importer.subject else []
        importer.forget([*changed, *previous, name] if folders == self._folders else importer.loaded)
        importer.subject = None
        importlib.invalidate_caches()
        if "." not in name and is_taken(name):
            name += "_benchmarked"
        # A package's own folder comes last, so that its modules do not hide others of the same name.
        sys.path[:] = [root, *sys.path, *folders[1:]]
        self._folders, self._wanted = folders, wanted
        if os.path.isdir(source["folder"]):
            os.chdir(source["folder"])

        def run(module: ModuleType) -> None:
            self._slice = Slice(outline, module, self._stores)
            self._slice.run(wanted)

        importer.subject = (name, file, run)
        sys.modules.pop(name, None)
        sys.argv[:] = [file]
        with importer.noting_imports():
            module = importlib.import_module(name)
        assert self._slice
        self._after_loading = (ProcessState(), dict(module.__dict__))
        return self._slice
