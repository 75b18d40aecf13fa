"""Inside a user's program: sees the launches of Inductor's own launcher, which go past Triton's."""

from __future__ import annotations

import ast
import inspect
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ..after_import import after_import
from ..launches import Launch, code_of
from ..patching import wrap
from ..problems import is_own
from .launcher import Launcher, configs_of


def is_inductors(module_name: object) -> bool:
    """Whether a module is Inductor's own, or one that it has generated."""
    return str(module_name).startswith("torch._inductor.")


@dataclass
class CompiledLaunch:
    autotuner: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The frame of the wrapper module that makes the launch.
    caller: FrameType
    # The user's kernel, if this one is a copy of it.
    original: Any

    @property
    def name(self) -> str:
        name: str = self.autotuner.inductor_meta.get("kernel_name", self.autotuner.fn.__name__)
        return name

    @property
    def file(self) -> str:
        """The generated file in which the kernel is best benchmarked."""
        wrapper = self.caller.f_code.co_filename
        return wrapper if is_own(wrapper) else self.autotuner.filename or wrapper

    def is_of_generated(self, file: str, text: str, variable: str) -> bool:
        """Whether this is the kernel that a generated file, or a copy of that file, calls `variable`."""
        is_held = self.caller.f_globals.get(variable) is self.autotuner
        files = [self.autotuner.filename, self.caller.f_code.co_filename if is_held else None]
        is_copied = is_held and self.autotuner.fn.src.strip() in text
        return is_copied or os.path.realpath(file) in (os.path.realpath(each) for each in files if each)

    def as_launch(self, is_generated: bool) -> Launch:
        """The launch, with every value that the kernel needs if it has no autotuner of its own."""
        launcher = Launcher(self.autotuner)
        grid, arguments = launcher.translate(self.args, self.kwargs)
        config = configs_of(self.autotuner)[0]
        arguments |= {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        if is_generated:
            return Launch(self.autotuner.fn, grid, (), arguments | launcher.options)
        return Launch(
            self.original, grid, (), arguments | self.autotuner.triton_meta.get("backend_options", {})
        )


def _code_in(source: str) -> str:
    """A kernel's source without its name, its docstring and its layout, which a copy may change."""
    definition = ast.parse(source).body[0]
    assert isinstance(definition, ast.FunctionDef)
    body = definition.body[ast.get_docstring(definition) is not None :]
    return "\n".join(map(ast.dump, [definition.args, *body]))


class _Originals:
    """Finds the user's kernel that Inductor has copied.

    The copy is recognised by its code. A comment names the original's file, but Inductor's cache keeps that
    comment when the same code is compiled from another file.
    """

    def __init__(self) -> None:
        self._by_name: dict[str, list[Any]] = defaultdict(list)
        self._found: dict[tuple[str, str], Any] = {}

    def note(self, initialise: Callable[..., None], kernel: Any, /, *args: Any, **kwargs: Any) -> None:
        initialise(kernel, *args, **kwargs)
        if not is_inductors(kernel.fn.__module__):
            self._by_name[kernel.fn.__name__].append(kernel)
            self._found.clear()

    def of(self, copy: Any) -> Any:
        key = (copy.__name__, copy.src)
        if key not in self._found:
            # Inductor may add a number to the name.
            names = {copy.__name__, re.sub(r"_\d+$", "", copy.__name__)}
            alike = {
                (code_of(each).co_filename, code_of(each).co_firstlineno): each
                for name in names
                for each in self._by_name[name]
                if _code_in(each.src) == _code_in(copy.src)
            }
            self._found[key] = alike.popitem()[1] if len(alike) == 1 else None
        return self._found[key]


def _is_compiling() -> bool:
    """While it compiles a graph, Inductor may try out kernels on inputs of its own."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "torch._inductor.graph":
        frame = frame.f_back
    return frame is not None


def watch_compiled(on_launch: Callable[[CompiledLaunch], None]) -> None:
    """Calls `on_launch` before each launch, for the rest of the process. No kernel may be defined yet."""
    from triton.runtime.jit import JITFunction

    originals = _Originals()
    wrap(JITFunction, "__init__", originals.note)

    def run(proceed: Callable[..., Any], autotuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not kwargs.get("benchmark_run") and not _is_compiling():
            original = originals.of(autotuner.fn) if autotuner.custom_kernel else None
            on_launch(CompiledLaunch(autotuner, args, kwargs, sys._getframe(2), original))
        return proceed(autotuner, *args, **kwargs)

    module = "torch._inductor.runtime.triton_heuristics"
    after_import(module, lambda: wrap(sys.modules[module].CachingAutotuner, "run", run))
