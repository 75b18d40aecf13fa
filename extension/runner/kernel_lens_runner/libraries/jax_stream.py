"""Finds the stream on which JAX runs its computations."""

from __future__ import annotations

import functools
import importlib
import sys
from typing import Any


@functools.cache
def _stream_on(device: object) -> int | None:
    """JAX names its stream only to a callback, so a computation is run that consists of one."""
    jax, streams = sys.modules["jax"], []

    def note(context: Any, _output: object) -> None:
        streams.append(int(context.stream))

    try:
        wrap = importlib.import_module("jax.experimental.buffer_callback").buffer_callback
        with jax.default_device(device):
            jax.block_until_ready(wrap(note, jax.ShapeDtypeStruct((1,), "uint8"))())
    except Exception:
        return None
    return streams[0] if streams else None


def compute_stream_of(array: Any) -> int | None:
    """The handle of the stream for an array's GPU. None if this version of JAX does not tell it."""
    return _stream_on(next(iter(array.devices())))
