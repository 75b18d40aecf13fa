"""Waits for this process's turn on the GPU. The lock itself is native/core/gpu_lock.h."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .native import Gpu, Use

_POLL_SECONDS = 0.025


class Turns:
    def __init__(self, gpu: Gpu, on_wait: Callable[[str], None]) -> None:
        """`on_wait` is called repeatedly with the lock's holder, for as long as a wait lasts."""
        self._gpu, self._on_wait = gpu, on_wait
        self._use = Use.RESTING
        self._is_waiting = False
        signal.signal(signal.SIGURG, self._pause)
        # Restart a library's system calls after the signal, so that they do not fail.
        signal.siginterrupt(signal.SIGURG, False)

    @contextmanager
    def using(self, use: Use) -> Iterator[None]:
        """A set-up is paused whenever another benchmark wants to measure, and goes on after it."""
        self._use = use
        try:
            self._wait()
            yield
        finally:
            self._use = Use.RESTING
            self._gpu.rest_lock()

    def _pause(self, *_: object) -> None:
        if self._use is Use.SETTING_UP and not self._is_waiting:
            self._wait()

    def _wait(self) -> None:
        self._is_waiting = True
        try:
            while not (turn := self._gpu.resume_lock(self._use))["isOurs"]:
                self._on_wait(turn["holder"])
                time.sleep(_POLL_SECONDS)
        finally:
            self._is_waiting = False
