"""Takes over the loading of PyTorch's CUDA extensions, so that an edit to a kernel needs no new build."""

from __future__ import annotations

import importlib.machinery
import inspect
import itertools
import os
import shlex
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import torch

from ..after_import import after_import
from ..files.guard import has_changed
from ..files.libraries import is_own_library
from ..launches import Target
from ..loading.workspace import Workspace
from ..native import Gpu
from ..patching import wrap
from ..problems import is_own
from ..wire import Json
from .building import can_swap, capability_of, default_standard, find_build, library_of
from .installed import recipe_of_installed
from .origin import Origins
from .stopping import stopping
from .strings import Strings
from .swaps import OUTDATED, swaps
from .variants import variants


@dataclass
class _Extension:
    """One name under which an extension is loaded. A process cannot load a second build of it."""

    recipe: Json
    # The engine's answer. It is None once the modules that used the extension are unloaded.
    found: Json | None = None
    unsaved: Json = field(default_factory=dict)
    library: str | None = None
    module: Any = None


def _words(flags: Iterable[str] | None) -> list[str]:
    return [word for flag in flags or () for word in shlex.split(flag)]


class Extensions:
    def __init__(self, gpu: Gpu | None, limits: Json, workspace: Workspace) -> None:
        self._workspace = workspace
        self._gpu = gpu.describe() if gpu else limits
        self._origins = Origins(workspace.importer)
        self._strings = Strings(self._origins, capability_of(self._gpu))
        self._by_name: dict[str, _Extension] = {}
        self._source: Json = {}
        self._project: Sequence[str] = ()
        # While `load_inline` runs: the folder that it writes to, and the one that the engine is told.
        self._inline: tuple[str, str] | None = None
        swaps.gpu = gpu

    def install(self) -> None:
        self._origins.install()
        self._strings.install(is_offline=swaps.gpu is None)
        after_import("torch.utils.cpp_extension", self._watch_builder)
        if swaps.gpu:
            wrap(importlib.machinery.ExtensionFileLoader, "create_module", self._create_module)
            wrap(type(torch.ops), "load_library", self._load_library)

    def _watch_builder(self) -> None:
        from torch.utils import cpp_extension

        wrap(cpp_extension, "load_inline", self._load_inline)
        wrap(cpp_extension, "_jit_compile", self._jit_compile)

    def revisions(self) -> list[str]:
        return [each.found["revision"] for each in self._by_name.values() if each.found]

    def _unsaved_of(self, found: Json) -> Json:
        return {each["file"]: self._source["unsaved"].get(each["file"]) for each in found["files"]}

    def _has_changed(self, extension: _Extension) -> bool:
        found = extension.found
        return found is not None and (
            any(map(has_changed, found["files"])) or extension.unsaved != self._unsaved_of(found)
        )

    def begin(self, plan: Json, target: Target) -> None:
        """Unloads every module if an extension may have changed, since any may hold its old kernels."""
        earlier, self._source, self._project = self._source, plan["source"], plan["project"]
        is_other_target = swaps.begin(target)
        self._strings.target = target
        variants.begin()
        has_other_strings = self._origins.begin(self._source)
        if has_other_strings or (is_other_target and plan["kernel"]["language"] == "cuda"):
            # A string is handed to the engine only while its module loads.
            self._workspace.forget_all()
        live = [each for each in self._by_name.values() if each.found]
        changed = [each for each in live if self._has_changed(each)]
        loaded = [each for each in live if "installed" not in each.recipe]
        is_edited = (
            has_other_strings or earlier != self._source or (loaded and self._workspace.importer.changed())
        )
        if not changed and not (loaded and (is_edited or is_other_target)):
            return
        self._workspace.forget_all()
        swaps.reset()
        for extension in loaded:
            extension.found = None
            if extension.library:
                swaps.revisions[os.path.realpath(extension.library)] = None
        # Python does not import an installed extension again.
        for extension in changed:
            if not extension.library:
                extension.found = None
            elif "installed" in extension.recipe:
                is_there = all(os.path.isfile(each["path"]) for each in extension.recipe["sources"])
                found = self._find({**extension.recipe, "isLoaded": True}) if is_there else {}
                # The next runner builds it, and only if its call imports it.
                if "library" not in found:
                    raise OUTDATED
                self._settle(extension, found)
                self._watch(extension)

    def _find(self, recipe: Json) -> Json:
        unsaved = {path: text for path, text in self._source["unsaved"].items() if not path.endswith(".py")}
        return find_build(recipe, unsaved, self._gpu)

    def _settle(self, extension: _Extension, found: Json) -> str:
        # After a failure, `begin` must find the extension changed.
        extension.found, extension.unsaved = found, {"": None}
        with swaps.loading():
            library = library_of(extension.recipe, found)
            if extension.library not in (None, library):
                raise OUTDATED
        extension.unsaved = self._unsaved_of(found)
        return library

    def _watch(self, extension: _Extension) -> None:
        assert extension.library and extension.found
        if can_swap(self._gpu):
            swaps.watch(extension.library, extension.found["revision"])

    def _load_inline(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        given = bound.arguments
        if not given.get("cuda_sources"):
            return original(*args, **kwargs)
        with tempfile.TemporaryDirectory() as folder:
            self._inline = (folder, os.path.abspath(given.get("build_directory") or "/load_inline"))
            given["build_directory"] = folder
            try:
                return original(*bound.args, **bound.kwargs)
            finally:
                self._inline = None

    def _source_at(self, path: str) -> Json:
        if not self._inline:
            return {"path": os.path.abspath(path)}
        with open(path, encoding="utf-8") as file:
            return {"path": os.path.join(self._inline[1], os.path.basename(path)), "text": file.read()}

    def _recipe_of(self, given: Json) -> Json:
        from torch.utils import cpp_extension

        folders = [f"-I{os.path.abspath(folder)}" for folder in given["extra_include_paths"] or ()]
        cuda = _words(given["extra_cuda_cflags"])
        common = [*cpp_extension.COMMON_NVCC_FLAGS, *cpp_extension._get_cuda_arch_flags(cuda)]
        if not any(flag.startswith(("-std", "--std")) for flag in cuda):
            common.append(default_standard())
        return {
            "sources": [self._source_at(os.fspath(path)) for path in given["sources"]],
            "cxxFlags": [*folders, *_words(given["extra_cflags"])],
            "cudaFlags": [*folders, *common, *cuda],
            "linkFlags": _words(given["extra_ldflags"]),
            "origin": self._origins.of_call() if self._inline else None,
        }

    def _only_read(self, given: Json) -> ModuleType | None:
        """Without a GPU, the target's string goes to the engine, and nothing is built for it."""
        from torch.utils.cpp_extension import COMMON_NVCC_FLAGS

        flags = [*COMMON_NVCC_FLAGS, default_standard(), *_words(given["extra_cuda_cflags"])]
        flags += [f"-I{os.path.abspath(folder)}" for folder in given["extra_include_paths"] or ()]
        text = self._source_at(os.fspath(given["sources"][-1])).get("text")
        return ModuleType(given["name"]) if text and self._strings.place(text, flags, ())[1] else None

    def _jit_compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        from torch.utils import cpp_extension

        given = inspect.signature(original).bind(*args, **kwargs).arguments
        paths = [os.path.abspath(path) for path in given["sources"]]
        # An installed package keeps its module through an edit, and PyTorch has its build already.
        is_editable = self._inline or any(map(is_own, paths))
        if given["is_standalone"] or not is_editable or not any(path.endswith(".cu") for path in paths):
            return original(*args, **kwargs)
        if not swaps.gpu:
            return self._only_read(given) or original(*args, **kwargs)
        recipe = self._recipe_of(given)
        # As in PyTorch, another source under a name that is in use gets a numbered name.
        for version in itertools.count():
            name = f"{given['name']}_v{version}" if version else given["name"]
            named = {**recipe, "name": name}
            extension = self._by_name.setdefault(name, _Extension(named))
            if not extension.found or {**extension.recipe, "origin": None} == {**named, "origin": None}:
                break
        if extension.found and extension.library and not self._has_changed(extension):
            return stopping.module(extension.module)
        extension.recipe = named
        library = self._settle(extension, self._find(named))
        if not extension.library:
            folder, is_module = os.path.dirname(library), given["is_python_module"]
            extension.module = cpp_extension._import_module_from_library(name, folder, is_module)
            extension.library = library
        self._watch(extension)
        return stopping.module(extension.module)

    def _load_installed(self, path: str, load: Callable[[str], Any]) -> Any:
        is_editable = self._project and is_own_library(os.path.realpath(path), tuple(self._project))
        recipe = recipe_of_installed(path, self._project) if is_editable else None
        if not recipe:
            return load(path)
        extension = self._by_name.setdefault(path, _Extension(recipe))
        library = self._settle(extension, self._find(recipe))
        loaded = load(library)
        extension.library = library
        self._watch(extension)
        return loaded

    def _create_module(self, original: Callable[..., Any], loader: object, spec: Any) -> Any:
        def create(library: str) -> Any:
            spec.origin = library
            return original(loader, spec)

        return self._load_installed(spec.origin, create)

    def _load_library(self, original: Callable[..., None], operators: object, path: str) -> None:
        self._load_installed(os.path.abspath(path), lambda library: original(operators, library))
