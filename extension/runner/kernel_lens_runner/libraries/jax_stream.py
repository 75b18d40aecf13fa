"""The stream on which JAX runs its computations, and an empty kernel launched as one of them."""

from __future__ import annotations

import functools
import importlib
import sys
from typing import Any

from ..native import Gpu


class JaxStream:
    """JAX names its stream only to a callback, so this runs a computation that consists of one."""

    def __init__(self, gpu: Gpu, device: object) -> None:
        jax = sys.modules["jax"]
        wrap = importlib.import_module("jax.experimental.buffer_callback").buffer_callback
        self.handle = 0

        def launch(context: Any, _output: object, _given: object) -> None:
            self.handle = int(context.stream)
            gpu.enqueue_mark(self.handle)

        # A computation runs on the device of its input.
        self._given = jax.device_put(jax.numpy.full((1,), 0, "uint8"), device)
        self._computation = jax.jit(wrap(launch, jax.ShapeDtypeStruct((1,), "uint8")))
        jax.block_until_ready(self.launch_empty())

    def launch_empty(self) -> object:
        """JAX ends each computation with an event that takes about 1 µs, so the floor needs it too."""
        return self._computation(self._given)


@functools.cache
def _stream_on(gpu: Gpu, device: object) -> JaxStream | None:
    try:
        found = JaxStream(gpu, device)
    except Exception:
        return None
    return found if found.handle else None


def compute_stream_of(gpu: Gpu, array: Any) -> JaxStream | None:
    """The stream for an array's GPU. None if this version of JAX does not tell it."""
    return _stream_on(gpu, next(iter(array.devices())))
