"""Imports the user's own modules from the editor's buffers, and forgets those that have changed."""

from __future__ import annotations

import builtins
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

from ..patching import wrapping
from ..problems import is_own


def show_as_source(path: str, text: str) -> None:
    """Puts a text in linecache, where Triton reads source.

    An entry without a time is never checked against the disk.
    """
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports without writing bytecode, whose time stamp would miss two edits within a second."""

    def __init__(self) -> None:
        self.unsaved: Mapping[str, str] = {}
        # By module name: the file and the text that it was run from.
        self.loaded: dict[str, tuple[str, str]] = {}
        # The benchmarked module's name, its file, and the function that runs it. It is found without a
        # search.
        self.subject: tuple[str, str, Callable[[ModuleType], None]] | None = None
        self._importers: dict[str, set[str]] = defaultdict(set)
        sys.meta_path.insert(0, self)

    def text_of(self, path: str) -> str | None:
        if path in self.unsaved:
            return self.unsaved[path]
        try:
            with open(path, "rb") as file:
                data = file.read()
        except OSError:
            return None
        return importlib.util.decode_source(data)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if self.subject and name == self.subject[0]:
            return importlib.util.spec_from_file_location(name, self.subject[1], loader=self)
        spec = (
            None if name in sys.builtin_module_names else importlib.machinery.PathFinder.find_spec(name, path)
        )
        spec = spec or self._find_unsaved(name, path)
        if spec is None or not (spec.origin or "").endswith(".py") or not is_own(spec.origin or ""):
            return None
        spec.loader = self
        return spec

    def _find_unsaved(self, name: str, path: Sequence[str] | None) -> importlib.machinery.ModuleSpec | None:
        """Finds a module among the unsaved texts.

        An earlier version of the code may import one that is no longer on disk.
        """
        for folder in sys.path if path is None else path:
            stem = f"{folder}/{name.rpartition('.')[2]}"
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if file in self.unsaved:
                    return importlib.util.spec_from_file_location(name, file)
        return None

    def is_package(self, name: str) -> bool:
        return (
            self.subject is not None and self.subject[0] == name and self.subject[1].endswith("/__init__.py")
        )

    def exec_module(self, module: ModuleType) -> None:
        name, path = module.__name__, module.__file__ or ""
        text = self.text_of(path) or ""
        self.loaded[name] = (path, text)
        show_as_source(path, text)
        # When a package is run again, reattach the submodules that are still loaded.
        for other, child in list(sys.modules.items()):
            if other.rpartition(".")[0] == name:
                setattr(module, other.rpartition(".")[2], child)
        if self.subject and name == self.subject[0]:
            self.subject[2](module)
        else:
            exec(compile(text, path, "exec", dont_inherit=True), module.__dict__)

    def noting_imports(self) -> AbstractContextManager[None]:
        def note(
            original: Callable[..., ModuleType],
            name: str,
            globals: Mapping[str, Any] | None = None,
            locals: object = None,
            fromlist: Sequence[str] | None = (),
            level: int = 0,
        ) -> ModuleType:
            module = original(name, globals, locals, fromlist, level)
            importer = (globals or {}).get("__name__")
            if importer in self.loaded:
                base = getattr(module, "__name__", name)
                for imported in (name, base, *(f"{base}.{part}" for part in fromlist or ())):
                    self._importers[imported].add(importer)
            return module

        return wrapping(builtins, "__import__", note)

    def changed(self) -> list[str]:
        def differs(path: str, text: str) -> bool:
            try:
                return self.text_of(path) != text
            except (SyntaxError, UnicodeError):
                # The file counts as changed. Its error is reported only if some code still imports it.
                return True

        return [name for name, loaded in self.loaded.items() if differs(*loaded)]

    def forget(self, names: Iterable[str]) -> None:
        """Unloads the modules and all that import them, since those hold the old definitions."""
        for name in list(names):
            if self.loaded.pop(name, None):
                module = sys.modules.pop(name, None)
                parent, _, child = name.rpartition(".")
                if parent in sys.modules and vars(sys.modules[parent]).get(child, self) is module:
                    delattr(sys.modules[parent], child)
                self.forget(self._importers.pop(name, ()))
