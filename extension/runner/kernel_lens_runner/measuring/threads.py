"""Finds work that another thread queues after the call has returned, which no sample includes."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterable

import torch

from ..native import Gpu
from ..tensors import region_of
from .outputs import outputs_in

# The runner's own threads: the main one, and the one that ends the process with its parent.
_OWN_THREAD_COUNT = 2
_PATIENCE_SECONDS = 0.05
# A thread of a pool never ends, so it gets only this short pause.
_PAUSE_SECONDS = 0.002


class Threads:
    """Tracks the threads that start after this object is made."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._known = set(threading.enumerate())

    def let_finish(self) -> None:
        if threading.active_count() <= _OWN_THREAD_COUNT:
            return
        end = time.monotonic() + _PATIENCE_SECONDS
        for thread in set(threading.enumerate()) - self._known:
            # A thread that Python did not start, such as autograd's, cannot be joined.
            if not isinstance(thread, threading._DummyThread):
                thread.join(max(end - time.monotonic(), 0))
        self._known = set(threading.enumerate())
        time.sleep(_PAUSE_SECONDS)
        self._gpu.synchronize()

    def run_and_watch(self, run: Callable[[], object], given: Iterable[torch.Tensor]) -> tuple[object, bool]:
        """Gives the call's result, and whether a tensor changed after the call's own work was done."""
        usual = sys.getswitchinterval()
        # With a long switch interval, other threads run only while this one blocks.
        sys.setswitchinterval(1)
        try:
            result = run()
            if threading.active_count() <= _OWN_THREAD_COUNT:
                return result, False
            tensors = [*given, *outputs_in("result", result).values()]
            regions = [region_of(each.untyped_storage()) for each in tensors]
            early = self._gpu.digests_at_once(regions)
        finally:
            sys.setswitchinterval(usual)
        self.let_finish()
        return result, self._gpu.digests_at_once(regions) != early
