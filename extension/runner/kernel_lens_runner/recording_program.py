"""Inside a user's program: records it with torch.profiler, so that its operators show.

It serves the same request as native/inject/tracing.cpp, which does not record such a process.
"""

from __future__ import annotations

import atexit
import json
import os
import signal
import time
from collections.abc import Callable
from typing import Any

from .after_import import after_import
from .patching import wrap


def _requested(name: str) -> str:
    return os.environ.get(f"KERNEL_LENS_{name}", "")


def _path(ending: str) -> str:
    return os.path.join(_requested("FOLDER"), f"{os.getpid()}{ending}")


class _Recorder:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._profile: Any = None
        self._process = 0
        self._earliest = float("inf")
        self._to_skip = int(_requested("SKIP") or 0)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        """Runs `action` from a signal handler, since one thread must both start and stop the profiler."""
        signal.signal(signal.SIGALRM, lambda *_: action())
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def on_cuda(self) -> None:
        delay = float(_requested("DELAY") or 0)
        self._earliest = time.monotonic() + delay
        if not _requested("SCOPE"):
            self._after(delay, self.start) if delay else self.start()

    def start(self) -> None:
        if self._process:
            return
        self._process = os.getpid()
        kinds = self._torch.profiler.ProfilerActivity
        open(_path(".part"), "w").close()
        self._profile = self._torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA], record_shapes=True)
        self._profile.start()
        if _requested("DURATION"):
            self._after(float(_requested("DURATION")), self.finish)

    def stop(self) -> None:
        profile, self._profile = self._profile, None
        if profile is None or self._process != os.getpid():
            return
        if wall_us := _requested("UNPROFILED_US"):
            profile.add_metadata_json(
                "kernelLens", json.dumps({"version": 1, "unprofiledWallUs": int(wall_us)})
            )
        profile.stop()
        profile.export_chrome_trace(_path(".exported"))
        os.replace(_path(".exported"), _path(".json"))
        os.remove(_path(".part"))

    def finish(self) -> None:
        """Stops recording, and tells the engine that it may end the program."""
        self.stop()
        open(os.path.join(_requested("FOLDER"), "over"), "w").close()

    def enter(self, name: object) -> bool:
        """Returns whether this is the scope to record, and starts recording if so."""
        if name != _requested("SCOPE") or (_requested("DELAY") and time.monotonic() < self._earliest):
            return False
        self._to_skip -= 1
        if self._to_skip == -1:
            self.start()
        return self._to_skip == -1


def _watch_scopes(torch: Any, recorder: _Recorder) -> None:
    chosen: list[object] = []
    ranges: list[Any] = []

    def enter(original: Callable[..., Any], scope: Any) -> Any:
        if recorder.enter(scope.name):
            chosen.append(scope)
        return original(scope)

    def leave(original: Callable[..., Any], scope: Any, *exception: Any) -> Any:
        result = original(scope, *exception)
        if scope in chosen:
            recorder.finish()
        return result

    # The profiler does not record NVTX ranges, so each range also opens a profiler scope.
    def push(original: Callable[..., Any], name: str) -> Any:
        ranges.append(torch.profiler.record_function(name).__enter__())
        return original(name)

    def pop(original: Callable[..., Any]) -> Any:
        if ranges:
            ranges.pop().__exit__(None, None, None)
        return original()

    wrap(torch.profiler.record_function, "__enter__", enter)
    wrap(torch.profiler.record_function, "__exit__", leave)
    wrap(torch.cuda.nvtx, "range_push", push)
    wrap(torch.cuda.nvtx, "range_pop", pop)


def _claim() -> None:
    os.environ["KERNEL_LENS_TORCH_PROCESS"] = str(os.getpid())


def _record() -> None:
    import torch

    _claim()
    os.register_at_fork(after_in_child=_claim)
    recorder = _Recorder(torch)
    _watch_scopes(torch, recorder)
    # Wait until the program starts CUDA itself. A launcher never does, and other programs first choose their
    # GPU.
    torch.cuda._lazy_call(recorder.on_cuda)
    atexit.register(recorder.stop)


def record_once_imported() -> None:
    # A process may outlive the recording that started it.
    if os.path.isdir(_requested("FOLDER")):
        after_import("torch", _record)
