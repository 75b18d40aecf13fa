"""Keeps a process that compiles ahead from taking the time or the memory that a measurement needs."""

from __future__ import annotations

import mmap
import os
import threading
import time

_LOWEST_PRIORITY = 19
_POLL_SECONDS = 0.05


def yield_processor() -> None:
    os.nice(_LOWEST_PRIORITY)


def _own_bytes() -> int:
    """The resident memory, without that of mapped files."""
    with open("/proc/self/statm", "rb") as file:
        _, resident, shared, *_ = map(int, file.read().split())
    return (resident - shared) * mmap.PAGESIZE


def limit_growth(most_bytes: int) -> None:
    """Ends the process once it has grown by this much, as it may by NumPy's arrays or a loaded model."""
    limit_bytes = _own_bytes() + most_bytes

    def watch() -> None:
        while _own_bytes() <= limit_bytes:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
