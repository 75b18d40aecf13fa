"""Makes the libraries that compile a string with NVRTC report the lines of the Python file."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable
from typing import Any

import torch

from ..after_import import after_import
from ..asking import engine
from ..loading.importing import Importer
from ..patching import wrap
from ..problems import Problem, is_own
from .origin import origin_of_call


def _called_by_user() -> bool:
    """CuPy compiles its own operators in the same way, but a string of the user's is handed to it directly."""
    callers = (frame.filename for frame in reversed(traceback.extract_stack()))
    return is_own(next(path for path in callers if "kernel_lens_runner" not in path))


class Strings:
    def __init__(self, importer: Importer) -> None:
        self._importer = importer

    def install(self) -> None:
        if hasattr(torch.cuda, "_compile_kernel"):
            wrap(torch.cuda, "_compile_kernel", self._compile_kernel)
        after_import("cupy", self._watch_cupy)

    def _placed(self, text: str) -> str:
        origin = origin_of_call(self._importer)
        return str(engine.ask("placeString", text=text, origin=origin)) if origin else text

    def _compile_kernel(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        given = bound.arguments
        given["kernel_source"] = self._placed(given["kernel_source"])
        given["nvcc_options"] = [*(given.get("nvcc_options") or ()), "-lineinfo"]
        try:
            return original(*bound.args, **bound.kwargs)
        except RuntimeError as error:
            raise _explained(error) from None

    def _watch_cupy(self) -> None:
        import cupy

        # These classes are compiled, and call this function through its module.
        wrap(cupy.cuda.compiler, "_compile_module_with_cache", self._compile_for_cupy)

    def _compile_for_cupy(
        self,
        original: Callable[..., Any],
        source: str,
        options: tuple[str, ...] = (),
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if "__global__" not in source or not _called_by_user() or "cupy/carray.cuh" in source:
            return original(source, options, *args, **kwargs)
        try:
            return original(self._placed(source), (*options, "-lineinfo"), *args, **kwargs)
        except Exception as error:
            raise _explained(error) from None


def _explained(error: Exception) -> Exception:
    """The engine reads a compiler's errors out of the message, and refuses with the first of them."""
    try:
        engine.ask("explainLog", log=str(error))
    except Problem as problem:
        return problem
    return error
