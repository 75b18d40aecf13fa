"""Notes what Triton compiles, from which the engine decides whether to compile ahead."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

from ..patching import wrap
from ..wire import Json
from .constants import digest_of_constants


class Compilations:
    def __init__(self) -> None:
        self._kernels: dict[str, str] = {}
        self._seconds = 0.0
        self._start: float | None = None

    def install(self) -> None:
        """A launch reaches these functions only when its kernel is new to the process."""
        compiler = sys.modules.get("triton.compiler")
        if compiler and hasattr(getattr(compiler, "ASTSource", None), "make_ir"):
            wrap(compiler, "compile", self._compile)
            wrap(compiler.ASTSource, "make_ir", self._make_ir)

    def _make_ir(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Triton calls this only if its cache on disk lacks the kernel."""
        self._start = time.perf_counter()
        return original(*args, **kwargs)

    def _compile(self, original: Callable[..., Any], /, src: Any, *args: Any, **kwargs: Any) -> Any:
        self._start = None
        try:
            compiled = original(src, *args, **kwargs)
        finally:
            self._seconds += time.perf_counter() - self._start if self._start else 0
        if digest := digest_of_constants(getattr(src, "fn", None)):
            self._kernels.setdefault(src.fn.cache_key, digest)
        return compiled

    def take(self) -> Json:
        """What was compiled or read from the cache since the last call."""
        taken = {"compileMs": 1000 * self._seconds, "kernels": self._kernels}
        self._kernels, self._seconds = {}, 0.0
        return taken


compilations = Compilations()
