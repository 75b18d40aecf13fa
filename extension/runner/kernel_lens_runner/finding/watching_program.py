"""Inside a user's script or command: saves one launch of a kernel, and ends the process.

The engine names a folder in KERNEL_LENS_CAPTURE, which has its request and gets the outcome.
Nothing heavy is imported here, since every Python process of a command loads it.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..after_import import after_import
from ..files.guard import VARIABLE, FileGuard
from ..files.libraries import Libraries
from ..files.lookups import note_lookups, note_variables
from ..inductor.grids import CompiledGrid
from ..inductor.rewriting import is_generated
from ..inductor.watching import CompiledLaunch, is_inductors, watch_compiled
from ..launches import Launch, Target, code_of, hooks
from ..problems import Problem, explain, is_own, own_places
from ..wire import Json, present

_PATIENCE_SECONDS = 30


def _path(name: str) -> str:
    return os.path.join(os.environ["KERNEL_LENS_CAPTURE"], name)


def _request() -> Json:
    with open(_path("request.json"), encoding="utf-8") as file:
        request: Json = json.load(file)
    return request


def _finish(outcome: Json) -> None:
    with open(_path("outcome.part"), "w", encoding="utf-8") as file:
        json.dump(outcome, file)
    os.replace(_path("outcome.part"), _path("outcome.json"))
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    # Wait for the engine to end this process. If it exited, a shell would go on to its next command.
    time.sleep(_PATIENCE_SECONDS)
    os._exit(1)


def _own_files() -> list[str]:
    """The user's loaded .py files. Triton's launchers are modules too, but are binaries in its cache."""
    modules = [module for name, module in list(sys.modules.items()) if not is_inductors(name)]
    paths = {getattr(module, "__dict__", {}).get("__file__") for module in modules}
    return sorted(path for path in paths if isinstance(path, str) and path.endswith(".py") and is_own(path))


class _ProgramWatcher:
    """Protects the user's files from the program, and notes what it uses, to know when to run it again."""

    def __init__(self, request: Json) -> None:
        self.request, self._file = request, request["source"]["file"]
        self._guard = FileGuard(None if request["isScript"] else os.environ[VARIABLE].split("\n")[0])
        self._guard.project = request["project"]
        if request["isScript"]:
            self._guard.watch(request["project"], protects=not request["isApproved"])
        note_lookups(self._guard)
        self._variables = note_variables()

    def finish(self, outcome: Json, error: Exception | None = None) -> None:
        problem = self._guard.refusal("The script") or error
        libraries = Libraries()
        for library in libraries.newly_loaded():
            self._guard.note(library["file"], library["stamp"])
        if libraries.own(self._guard.project):
            # Native code can read any environment variable without being seen.
            self._variables.add("*")
        used = {
            "files": _own_files(),
            "dependencies": self._guard.dependencies(self._file),
            "variables": sorted(self._variables),
        }
        _finish({**({"problem": explain(problem, self._file)} if problem else outcome), **used})


def _site(target: Target) -> Json | None:
    """The innermost line of the user's that leads to the launch. Generated code is not theirs."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if frame.f_code.co_filename == target.file or not is_inductors(frame.f_globals.get("__name__"))
    ]
    return next(iter(own_places(traceback.StackSummary.extract(reversed(frames)), target.file)), None)


def _save(program: _ProgramWatcher, make_launch: Callable[[], Launch], target: Target) -> None:
    from .saving import save_launch, zeroed_integers

    try:
        os.close(os.open(_path("claimed"), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        # Another process of the command was first.
        return
    try:
        launch = make_launch()
        save_launch(_path(""), launch, target.file)
    except Exception as error:
        program.finish({}, error)
    version, is_compiled = "{}.{}".format(*sys.version_info), isinstance(launch.grid, CompiledGrid)
    # A generated file makes up its inputs when it is run by itself.
    is_made_up = program.request["isScript"] and is_generated(program.request["source"]["text"])
    zeros = zeroed_integers(launch) if is_made_up else None
    program.finish(present(site=_site(target), python=version, isCompiled=is_compiled, zeros=zeros))


def _watch(program: _ProgramWatcher) -> None:
    request = program.request
    kernel = request["kernel"]
    target = Target(request["source"]["file"], kernel["name"], kernel["firstLine"], kernel["line"])
    # A command reads the file from disk, where the line numbers may differ from the editor's.
    is_target = target.matches if request["isScript"] else target.is_named_like
    text, variable = request["source"]["text"], kernel["qualifiedName"].split(".")[0]
    is_of_generated_file = is_generated(text)
    seen: set[tuple[str, ...]] = set()
    remaining = request["launch"]

    def count(make_launch: Callable[[], Launch]) -> None:
        nonlocal remaining
        if (remaining := remaining - 1) == 0:
            _save(program, make_launch, target)

    def note(*columns: str) -> None:
        if columns not in seen:
            seen.add(columns)
            with open(_path("launched.txt"), "a", encoding="utf-8") as file:
                file.write("\t".join(columns) + "\n")

    def handle(launch: Launch, proceed: Callable[[], Any]) -> Any:
        if is_target(launch.kernel):
            count(lambda: launch)
        note(launch.name, code_of(launch.kernel).co_filename)
        return None if hooks.compiles_only else proceed()

    def handle_compiled(launch: CompiledLaunch) -> None:
        if is_of_generated_file and launch.is_of_generated(target.file, text, variable):
            count(lambda: launch.as_launch(is_generated=True))
        elif launch.original and is_target(launch.original):
            count(lambda: launch.as_launch(is_generated=False))
        if launch.original:
            note(code_of(launch.original).co_name, code_of(launch.original).co_filename)
        else:
            note(launch.name, launch.file, "generated")

    if "offline" in request:
        from ..offline import pretend

        pretend(request["offline"])
    hooks.install()
    watch_compiled(handle_compiled)
    hooks.handler, hooks.is_hasty, hooks.compiles_only = handle, True, "offline" in request


def _offer_package(file: str) -> None:
    """Lets a test import the kernel's package even if it is not installed. Any other copy comes first."""
    folder = os.path.dirname(file)
    while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    sys.path.append(folder)


def watch_once_imported() -> None:
    # A process may outlive the capture that started it.
    with contextlib.suppress(KeyError, OSError):
        program = _ProgramWatcher(_request())
        _offer_package(program.request["source"]["file"])
        after_import("triton", lambda: _watch(program))


def run_script() -> None:
    """Runs the file as `python file.py` would, or `python -m` in a package, but from the editor's buffers."""
    import ast

    from ..loading.importing import Importer, show_as_source
    from ..loading.packages import locate
    from ..loading.slicing import outline_of

    request = _request()
    source = request["source"]
    file, text = source["file"], source["text"]
    try:
        program = _ProgramWatcher(request)
    except Problem as problem:
        _finish({"problem": explain(problem, file)})
    succeeded = True
    # Finish at exit, after Python has waited for the script's threads, which may still reach the launch.
    atexit.register(lambda: program.finish({"succeeded": succeeded}))
    try:
        if "offline" in request:
            _watch(program)
        else:
            after_import("triton", lambda: _watch(program))
        Importer().unsaved = {**source["unsaved"], file: text}
        show_as_source(file, text)
        tree = outline_of(text, file).as_script() if is_generated(text) else ast.parse(text, file)
        root, name = locate(file, tree)
        sys.path[:] = [root, *sys.path, os.path.dirname(file), source["folder"]]
        sys.argv[:] = [file]
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__, main.__package__ = file, name.rpartition(".")[0] or None
        exec(compile(tree, file, "exec", dont_inherit=True), main.__dict__)
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
        succeeded = not ending.code
    except Exception as error:
        program.finish({}, error)
