"""One measurement at a time on a GPU. It is the lock of extension/worker/gpuLock.ts."""

from __future__ import annotations

import contextlib
import fcntl
import os

from .native import Gpu
from .problems import NativeError, Problem


class GpuLock:
    def __init__(self, gpu: Gpu, uuid: str) -> None:
        self._gpu, self._uuid = gpu, uuid
        self._descriptor: int | None = None
        self._is_held = False

    def try_acquire(self, clock_mhz: int) -> bool:
        if self._descriptor is None:
            self._descriptor = self._open()
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._is_held = True
            self._gpu.hold_clock(clock_mhz, self._descriptor)
        except BlockingIOError:
            return False
        except NativeError:
            self.release()
            raise
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            if self._is_held:
                self._gpu.hold_clock(0, self._descriptor)
            # A process that the user's code forked shares the descriptor.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
        self._descriptor, self._is_held = None, False

    def _open(self) -> int:
        for folder in ("/tmp", "/dev/shm"):
            path = f"{folder}/kernel-lens-{self._uuid}.lock"
            with contextlib.suppress(OSError):
                created = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
                os.fchmod(created, 0o444)
                return created
            with contextlib.suppress(OSError):
                return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        raise Problem("machine", "The GPU's lock file cannot be opened.", "Make /tmp writable.")
