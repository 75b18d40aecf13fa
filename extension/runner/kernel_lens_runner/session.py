"""Answers the engine's requests. Those that need no PyTorch are answered before it is imported."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

from .gpu_lock import GpuLock
from .loading.slicing import outline_of
from .native import Gpu
from .problems import NativeError, Problem, explain
from .wire import Json

if TYPE_CHECKING:
    from .runtime import Runtime


def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


class Session:
    def __init__(self) -> None:
        self._gpu: Gpu | None = None
        self._lock: GpuLock | None = None
        self._runtime: Runtime | None = None
        self._file = ""

    def answer(self, method: str, params: Json) -> object:
        self._file = params.get("plan", {}).get("source", {}).get("file", self._file)
        server = self if hasattr(self, _snake(method)) else self._runtime
        reply = getattr(server, _snake(method))(**{_snake(name): value for name, value in params.items()})
        return {} if reply is None else reply

    def explain(self, error: BaseException) -> Json:
        # PyTorch and Triton each word a fault in their own way, and the driver remembers it.
        if self._gpu and self._runtime and not isinstance(error, (NativeError, Problem)):
            try:
                self._gpu.synchronize()
            except NativeError as fault:
                error = fault
        return explain(error, self._file)

    def open(self, ordinal: int) -> Json:
        self._gpu = Gpu(ordinal)
        description = self._gpu.describe()
        self._lock = GpuLock(self._gpu, description["uuid"])
        return description

    def begin(self, limits: Json, role: str) -> Json:
        if self._runtime is None:
            try:
                from .runtime import Runtime
            except ModuleNotFoundError as error:
                cause = f"{sys.executable} has no `{error.name}`."
                raise Problem(
                    "machine", cause, "Choose the Python interpreter that has PyTorch and Triton."
                ) from None
            if role == "offline":
                self._gpu = None
            self._runtime = Runtime(self._gpu, limits, role)
        return self._runtime.versions()

    def is_script(self, plan: Json) -> bool:
        outline = outline_of(plan["source"]["text"], plan["source"]["file"])
        return outline.may_launch(plan["kernel"]["qualifiedName"].split(".")[0])

    def acquire(self, clock_mhz: int) -> Json:
        assert self._lock
        return {"acquired": self._lock.try_acquire(clock_mhz)}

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
            if self._lock:
                self._lock.release()
