"""Runs a call once for compute-sanitizer, and says where its tensors lay."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..calls import Call
from ..launches import Launch, hooks
from ..native import Gpu
from ..tensors import named_tensors, placed
from ..wire import Json


def run_once(gpu: Gpu, make_call: Callable[[], Call], buffers: list[Json]) -> None:
    """`buffers` is filled as it goes, since a fault ends it. A kernel's own names come first."""
    held: list[object] = []

    def note(launch: Launch, proceed: Callable[[], Any]) -> Any:
        tensors = named_tensors(launch.arguments)
        # Freed memory would be handed out again, under another name.
        held.append(tensors)
        buffers[:0] = [placed(name, each) for name, each in tensors.items()]
        compiled = proceed()
        gpu.synchronize()
        return compiled

    with hooks.handling(note):
        call = make_call()
        buffers += [placed(name, each) for name, each in named_tensors(call.inputs).items()]
        held.append(call.run())
    gpu.synchronize()
