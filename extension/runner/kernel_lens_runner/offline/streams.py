"""Streams, events and CUDA graphs without a GPU. All work runs as soon as it is queued."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from ..patching import answer_with

# The fake time is long, so that a user's timing loop chooses few repeats.
_ELAPSED_MS = 1000.0


def _do_nothing(*_: object, **__: object) -> None:
    return None


class _Event:
    record = wait = synchronize = _do_nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, _end: object) -> float:
        return _ELAPSED_MS


class _Stream:
    cuda_stream = 0
    device = torch.device("cuda", 0)
    wait_event = wait_stream = synchronize = __exit__ = _do_nothing

    def __enter__(self) -> _Stream:
        return self

    def query(self) -> bool:
        return True

    def record_event(self, event: _Event | None = None) -> _Event:
        return event or _Event()


def pretend_streams() -> None:
    stream = _Stream()
    # The classes themselves stay, since Dynamo checks their bases when it is imported.
    answer_with(torch.cuda.Stream, {"__new__": stream})
    answer_with(torch.cuda.Event, {"__new__": _Event()})
    answer_with(torch.cuda, dict.fromkeys(["current_stream", "default_stream", "stream"], stream))
    answer_with(torch.cuda, {"set_stream": None, "synchronize": None, "is_current_stream_capturing": False})
    answer_with(torch.cuda, {"_sleep": None})
    answer_with(torch.Tensor, {"record_stream": None})


def pretend_graphs() -> None:
    """A graph's work runs as it is captured, and a replay does nothing."""

    class Graph:
        __init__ = capture_begin = capture_end = replay = reset = pool = _do_nothing
        instantiate = register_generator_state = _do_nothing

    @contextlib.contextmanager
    def graph(cuda_graph: Graph, *_: object, **__: object) -> Iterator[None]:
        cuda_graph.capture_begin()
        try:
            yield
        finally:
            cuda_graph.capture_end()

    for owner in (torch.cuda, torch.cuda.graphs):
        vars(owner).update(CUDAGraph=Graph, graph=graph, graph_pool_handle=_do_nothing)
