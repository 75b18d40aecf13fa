"""Has the engine give Python's lines to the strings that CuPy and PyTorch compile with NVRTC."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ..after_import import after_import
from ..asking import engine
from ..launches import Target
from ..patching import wrap
from ..problems import Problem, is_own
from .origin import Origins
from .stopping import WatchedKernel
from .variants import Variant

# CuPy compiles all code with this.
_CUPY_FLAGS = ("-ftz=true",)


def explained(error: BaseException) -> BaseException:
    """Turns NVRTC's failure into a problem at its first error. CuPy compiles as late as the first launch."""
    if type(error).__name__ != "CompileException" and not str(error).startswith("Kernel compilation failed"):
        return error
    try:
        engine.ask("explainLog", log=str(error))
    except Problem as problem:
        return problem
    return error


def _plain_name(name: str) -> str:
    return re.sub(r"<.*|.*::", "", name, flags=re.DOTALL).strip()


class Strings:
    def __init__(self, origins: Origins, capability: int) -> None:
        self._origins, self._capability = origins, capability
        self.target: Target | None = None

    def install(self, is_offline: bool) -> None:
        if hasattr(torch.cuda, "_compile_kernel"):
            wrap(torch.cuda, "_compile_kernel", self._skip_kernel if is_offline else self._compile_kernel)
        after_import("cupy", self._watch_cupy)

    def place(self, text: str, flags: Iterable[str], names: Iterable[str]) -> tuple[str, str | None]:
        """Gives the text with its lines' places, and the engine's name for it if it defines the target."""
        origin = self._origins.of_call()
        if not origin or not self.target:
            return text, None
        placed = engine.ask(
            "placeString",
            text=text,
            origin=origin,
            target={"file": self.target.file, "line": self.target.line},
            flags=list(flags),
            names=list(names),
            python=sys.executable,
            capability=self._capability,
        )
        return placed["text"], placed.get("string")

    def _watched(self, kernel: Any, name: str, string: str | None) -> Any:
        if string and self.target and _plain_name(name) == self.target.name:
            return WatchedKernel(Variant(string, name), kernel)
        return kernel

    def _placed_for_torch(self, given: dict[str, Any]) -> str | None:
        from torch.utils.cpp_extension import COMMON_NVCC_FLAGS

        options = given.get("nvcc_options") or ()
        flags = [
            *COMMON_NVCC_FLAGS,
            *(f"-I{each}" for each in given.get("cuda_include_dirs") or ()),
            *options,
        ]
        given["kernel_source"], string = self.place(given["kernel_source"], flags, [given["kernel_name"]])
        given["nvcc_options"] = [*options, "-lineinfo"]
        return string

    def _compile_kernel(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        string = self._placed_for_torch(bound.arguments)
        return self._watched(original(*bound.args, **bound.kwargs), bound.arguments["kernel_name"], string)

    def _skip_kernel(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self._placed_for_torch(inspect.signature(original).bind(*args, **kwargs).arguments)

    def _placed_for_cupy(
        self, code: str, options: tuple[str, ...], names: Iterable[str]
    ) -> tuple[str, Any, str | None]:
        """CuPy's own packages make such kernels too, and theirs are left as they are."""
        caller = sys._getframe(2).f_code.co_filename
        if not is_own(caller) and not (self.target and caller == self.target.file):
            return code, options, None
        placed, string = self.place(code, (*options, *_CUPY_FLAGS), names)
        return placed, (*options, "-lineinfo"), string

    def _watch_cupy(self) -> None:
        cupy: Any = sys.modules["cupy"]
        strings = self

        class RawKernel(cupy.RawKernel):  # type: ignore[misc]
            _string: str | None = None

            def __init__(
                self, code: str, name: str, options: tuple[str, ...] = (), *args: Any, **kwargs: Any
            ) -> None:
                code, options, self._string = strings._placed_for_cupy(code, options, [name])
                super().__init__(code, name, options, *args, **kwargs)

            def __call__(self, *args: Any, **kwargs: Any) -> Any:
                return strings._watched(super().__call__, self.name, self._string)(*args, **kwargs)

        class RawModule(cupy.RawModule):  # type: ignore[misc]
            _string: str | None = None

            def __init__(
                self, *, code: str | None = None, options: tuple[str, ...] = (), **kwargs: Any
            ) -> None:
                if code is not None:
                    names = kwargs.get("name_expressions") or ()
                    code, options, self._string = strings._placed_for_cupy(code, options, names)
                super().__init__(code=code, options=options, **kwargs)

            def get_function(self, name: str) -> Any:
                return strings._watched(super().get_function(name), name, self._string)

        cupy.RawKernel, cupy.RawModule = RawKernel, RawModule
