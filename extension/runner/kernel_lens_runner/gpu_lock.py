"""One measurement at a time on a GPU. It is the lock of extension/worker/gpuLock.ts."""

from __future__ import annotations

import contextlib
import fcntl
import os

from .problems import Problem


class GpuLock:
    def __init__(self, uuid: str) -> None:
        self._uuid = uuid
        self._descriptor: int | None = None

    def try_acquire(self) -> bool:
        if self._descriptor is None:
            self._descriptor = self._open()
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            # A process that the user's code forked shares the descriptor.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
        self._descriptor = None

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
