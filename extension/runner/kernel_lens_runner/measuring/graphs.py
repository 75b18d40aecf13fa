"""Lets CUDA graphs run under the sanitizer, where each tensor is an allocation of its own.

A graph replays fixed addresses, which PyTorch keeps valid with a pool of its caching allocator. A pool has no
bounds inside it, so here a capture allocates as eager code does, and what it allocates is never freed.
"""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..after_import import after_import
from ..dispatch_mode import CompileSafeMode
from ..patching import wrap
from ..problems import Problem
from ..tensors import is_on_gpu, tensors_in

_TREES = "torch._inductor.cudagraph_trees"
_FREES_SCRATCH = (
    "An operator in a CUDA graph frees scratch memory of its own, "
    "so the graph cannot be replayed with each tensor's bounds."
)
_WITHOUT_GRAPH = "Benchmark the same code without the graph, to check it."


class _NoManager:
    """Stands in for the graph manager that a backward pass expects its forward pass to have made."""

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, _name: str) -> Callable[[], None]:
        return lambda: None


def _run_trees_eagerly() -> None:
    """The graphs of `torch.compile` inspect their pool, so their compiled kernels are launched one by one."""

    def without_graph(_original: object, model: Any, inputs: Any, *_: object, **__: object) -> Any:
        return model, model(inputs)

    wrap(sys.modules[_TREES], "cudagraphify", without_graph)
    wrap(sys.modules[_TREES], "get_manager", lambda *_, **__: _NoManager())


class _Results(CompileSafeMode):
    """Sees the tensors that C++ makes through operators, and that never reach Python."""

    def __init__(self, note: Callable[[torch.Tensor], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._note = note

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in tensors_in(result):
            self._note(tensor)
        return result


@dataclass
class _GraphRecording:
    has_freed_memory: bool = False


class Graphs:
    def __init__(self, synchronize: Callable[[], None]) -> None:
        self._synchronize = synchronize
        # Why a graph could not be checked. The user's code may have caught it.
        self.problem: Problem | None = None
        self._current: _GraphRecording | None = None
        self._captures: weakref.WeakKeyDictionary[Any, _GraphRecording] = weakref.WeakKeyDictionary()
        # By address, the graph capture that made each allocation, and the storages that are kept alive for
        # it.
        self._owners: dict[int, _GraphRecording] = {}
        self._kept: dict[int, torch.UntypedStorage] = {}
        self._during_capture = contextlib.ExitStack()
        self._follows_memory = False

    @property
    def is_capturing(self) -> bool:
        return self._current is not None

    def install(self) -> None:
        """Patches PyTorch's graph methods for the rest of the process."""
        after_import(_TREES, _run_trees_eagerly)
        wrap(torch.cuda.CUDAGraph, "capture_begin", self._begin)
        wrap(torch.cuda.CUDAGraph, "capture_end", self._end)
        wrap(torch.cuda.CUDAGraph, "replay", self._replay)

    def _refuse(self, cause: str) -> Problem:
        self.problem = Problem("input", cause, _WITHOUT_GRAPH)
        return self.problem

    def _note_allocation(self, address: int) -> None:
        if self._current and address:
            self._owners[address] = self._current

    def _note_freeing(self, address: int) -> None:
        if capture := self._owners.pop(address, None):
            capture.has_freed_memory = True

    def _keep(self, tensor: torch.Tensor) -> None:
        """During a capture older memory is kept too, since freeing it would wait for the GPU."""
        if is_on_gpu(tensor):
            storage = tensor.untyped_storage()
            if self._current or storage.data_ptr() in self._owners:
                self._kept[storage.data_ptr()] = storage

    def _follow_memory(self) -> None:
        from torch.cuda import _gpu_trace

        torch._C._activate_gpu_trace()
        _gpu_trace.register_callback_for_memory_allocation(self._note_allocation)
        _gpu_trace.register_callback_for_memory_deallocation(self._note_freeing)
        # Check that PyTorch reports frees. Otherwise a graph could replay freed memory, which would look like
        # a kernel's error.
        self._current = trial = _GraphRecording()
        torch.empty(1, device="cuda")
        self._current = None
        if not trial.has_freed_memory:
            raise self._refuse(f"PyTorch {torch.__version__} does not say what a CUDA graph allocates.")
        # This also sees the buffers of compiled code, which no operator makes.
        keep = torch.compiler.disable(lambda tensor: self._keep(tensor))
        torch.Tensor.__del__ = keep  # type: ignore[attr-defined]
        self._follows_memory = True

    def _begin(self, original: Callable[..., Any], graph: Any, *args: Any, **options: Any) -> None:
        if not self._follows_memory:
            self._follow_memory()
        # In the stricter modes, cudaMalloc ends a capture.
        original(graph, *args[:1], **{**options, "capture_error_mode": "relaxed"})
        self._current = self._captures[graph] = _GraphRecording()
        # Under a dispatch mode a compiled function may run as eager operators, which are not what was timed.
        if not getattr(sys.modules.get("torch._dynamo.utils"), "counters", {}).get("stats"):
            self._during_capture.enter_context(_Results(self._keep))

    def _end(self, original: Callable[..., Any], graph: Any) -> None:
        self._during_capture.close()
        recording = self._current
        try:
            original(graph)
        finally:
            self._current = None
            self._kept = {address: each for address, each in self._kept.items() if address in self._owners}
            # The driver rejects a graph that sets or copies freed memory, with an error that names no cause.
            if recording and recording.has_freed_memory and isinstance(sys.exc_info()[1], RuntimeError):
                raise self._refuse(_FREES_SCRATCH)

    def _replay(self, original: Callable[..., Any], graph: Any) -> None:
        if self._captures[graph].has_freed_memory:
            raise self._refuse(_FREES_SCRATCH)
        original(graph)
        if not self.is_capturing:
            self._synchronize()
