"""Answers the engine's requests. Those that need no PyTorch are answered before it is imported."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from .ahead.background import yield_processor
from .files.guard import FileGuard, stamp_of
from .files.libraries import Libraries, is_driver_or_ours
from .files.lookups import note_lookups
from .finding.pointers import pointer_uses
from .gpu_lock import Turns
from .loading.names import find_definition
from .loading.slicing import outline_of
from .native import Gpu, Use
from .problems import NativeError, Problem, explain
from .versions import refusal_of
from .wire import Json

if TYPE_CHECKING:
    from .runtime import Runtime

# These requests load, build and compile, which mostly needs no GPU. Other requests hold the GPU until they
# end.
_SETTING_UP = (
    "infer",
    "findInScript",
    "prepare",
    "prepareAnew",
    "reference",
    "warm",
    "runOnce",
    "prepareCounted",
)
_WITHOUT_GPU = ("open", "begin", "isScript", "pointerUses", "acquire", "health", "usedFiles", "release")


def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


class Session:
    def __init__(self, notify: Callable[[str, Json], None]) -> None:
        self._notify = notify
        self._gpu: Gpu | None = None
        self._turns: Turns | None = None
        self._runtime: Runtime | None = None
        self._file = ""
        self._guard, self._libraries = FileGuard(), Libraries()
        self._is_under_tool = False

    def answer(self, method: str, params: Json) -> object:
        server = self if hasattr(self, _snake(method)) else self._runtime
        if plan := params.get("plan"):
            self._file = plan["source"]["file"]
            # Files are not guarded under a tool, which writes its own from inside the process. The same code
            # has just run with the guard on.
            if server is self._runtime and not self._is_under_tool:
                self._guard.watch(plan["project"], protects=not plan["isApproved"])
        use = Use.SETTING_UP if method in _SETTING_UP else Use.MEASURING
        turns = None if method in _WITHOUT_GPU else self._turns
        try:
            with turns.using(use) if turns else contextlib.nullcontext():
                reply = getattr(server, _snake(method))(
                    **{_snake(name): value for name, value in params.items()}
                )
        except Exception as error:
            raise self._runtime.explained(error) if self._runtime else error  # noqa: B904
        finally:
            # A refusal replaces any later error, which it probably caused. Code that continued did not run as
            # written.
            if refusal := self._guard.refusal("The code around the kernel"):
                if self._runtime:
                    self._runtime.forget_modules()
                raise refusal
            if self._runtime:
                self._runtime.check_launches()
        return {} if reply is None else reply

    def used_files(self) -> Json:
        libraries = self._libraries.newly_loaded()
        for library in libraries:
            if not is_driver_or_ours(library["file"]):
                self._guard.note(library["file"], library["stamp"])
        dependencies = self._guard.dependencies(self._file)
        # An extension is a dependency even if an earlier call loaded it, or it lies in a cache or among
        # packages.
        unlisted = set(self._libraries.own(self._guard.project)) - {each["file"] for each in dependencies}
        extensions = [{"file": path, "stamp": self._libraries.stamp_of(path)} for path in sorted(unlisted)]
        paths = self._runtime.module_files() if self._runtime else []
        modules = [{"file": path, "stamp": stamp_of(path)} for path in paths]
        return {
            "dependencies": [*extensions, *dependencies],
            "libraries": libraries,
            "modules": modules,
            "extensions": self._runtime.extension_revisions() if self._runtime else [],
        }

    def explain(self, error: BaseException) -> Json:
        # Words an error. PyTorch and Triton each report a fault in their own way, so the driver is asked.
        if self._gpu and self._runtime and not isinstance(error, (NativeError, Problem)):
            try:
                self._gpu.synchronize()
            except NativeError as fault:
                error = fault
        return explain(error, self._file)

    def open(self, ordinal: int) -> Json:
        self._gpu = Gpu(ordinal)
        self._turns = Turns(self._gpu, lambda holder: self._notify("waiting", {"holder": holder}))
        return self._gpu.describe()

    def begin(self, limits: Json, role: str) -> Json:
        if self._runtime is None:
            if role == "ahead":
                yield_processor()
            try:
                import torch

                if refusal := refusal_of("PyTorch", torch.__version__):
                    raise refusal
                from .runtime import Runtime
            except ModuleNotFoundError as error:
                cause = f"{sys.executable} has no `{error.name}`."
                raise Problem(
                    "machine", cause, "Choose the Python interpreter that has PyTorch and Triton."
                ) from None
            if role == "offline":
                self._gpu = None
            self._runtime = Runtime(self._gpu, limits, role, self._guard)
            self._is_under_tool = role == "check"
            note_lookups(self._guard)
        return self._runtime.versions()

    def is_script(self, plan: Json) -> bool:
        outline = outline_of(plan["source"]["text"], plan["source"]["file"])
        return outline.may_launch(plan["kernel"]["qualifiedName"].split(".")[0])

    def pointer_uses(self, plan: Json) -> Json:
        tree = outline_of(plan["source"]["text"], plan["source"]["file"]).tree
        found = find_definition(tree, plan["kernel"]["line"])
        return pointer_uses(found[1]) if found else {}

    def run_once(self, plan: Json) -> list[Json]:
        from .measuring.checking import watching

        assert self._gpu and self._runtime
        with watching(self._gpu):
            return self._runtime.run_once(plan)

    def acquire(self, clock_mhz: int) -> Json:
        assert self._gpu
        return self._gpu.acquire_lock(clock_mhz)

    def health(self) -> Json:
        assert self._gpu
        return self._gpu.health()

    def copies(self, size_bytes: int, count: int) -> list[float]:
        assert self._gpu
        return self._gpu.time_copies(size_bytes, count)

    def release(self) -> None:
        try:
            if self._runtime:
                self._runtime.release()
        finally:
            if self._gpu:
                self._gpu.release_lock()
