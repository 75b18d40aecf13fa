"""The scopes and operators of a call, in order, with their metrics."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from ..native import Gpu, Region
from ..problems import Problem
from ..tensors import is_on_gpu, span_bytes
from ..wire import Json, present

CAPACITY_BYTES = 1 << 20
_ALIGNMENT = 16


@dataclass(frozen=True)
class Slot:
    """Where a tensor's bytes were copied to, and how to read them."""

    offset: int
    size_bytes: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass
class Part:
    # `scope`, `operator`, or `own` for work that only the observing causes.
    kind: str
    parent: int | None
    facts: Json
    # A metric is None if there was no room to copy its tensor.
    metrics: dict[str, list[float] | Slot | None] = field(default_factory=dict)


def _numbers(name: str, value: object) -> list[float]:
    values = value.flatten().tolist() if isinstance(value, torch.Tensor) else value
    listed: list[Any] = list(values) if isinstance(values, (list, tuple)) else [values]
    if not all(isinstance(each, numbers.Real) for each in listed):
        cause = f"The metric `{name}` is a `{type(value).__name__}`."
        raise Problem("input", cause, "Give a number, a list of numbers or a tensor.")
    return [float(each) for each in listed]


class Regions:
    """Collects regions. A tensor metric is copied in stream order, so nothing waits and later writes miss it.

    With `is_marked`, an empty kernel at each start and end shows the regions in a profiler's records.
    """

    def __init__(self, gpu: Gpu | None, is_marked: bool) -> None:
        self._gpu, self._is_marked = gpu, is_marked
        self._buffer = torch.empty(CAPACITY_BYTES if gpu else 0, dtype=torch.uint8, device="cuda")
        self._used_bytes = 0
        self._open: list[int] = []
        self.parts: list[Part] = []
        # Each part's index, at its start and again at its end.
        self.marks: list[int] = []

    def _mark(self, index: int) -> None:
        if self._is_marked and self._gpu:
            self.marks.append(index)
            self._gpu.enqueue_mark(torch.cuda.current_stream().cuda_stream)

    def enter(self, kind: str, facts: Json) -> Part:
        self.parts.append(Part(kind, self._open[-1] if self._open else None, facts))
        self._open.append(len(self.parts) - 1)
        self._mark(self._open[-1])
        return self.parts[-1]

    @property
    def current(self) -> Part | None:
        return self.parts[self._open[-1]] if self._open else None

    def exit(self) -> None:
        if self._open:
            self._mark(self._open.pop())

    @contextmanager
    def inside(self, kind: str, facts: Json) -> Iterator[Part]:
        try:
            yield self.enter(kind, facts)
        finally:
            self.exit()

    def _copy(self, source: Region) -> int | None:
        offset = self._used_bytes
        if self._gpu is None or offset + source.size_bytes > CAPACITY_BYTES:
            return None
        self._used_bytes += -(-source.size_bytes // _ALIGNMENT) * _ALIGNMENT
        self._gpu.enqueue_copy(
            source, self._buffer.data_ptr() + offset, torch.cuda.current_stream().cuda_stream
        )
        return offset

    def attach(self, part: Part, metrics: Mapping[str, object]) -> None:
        for name, value in metrics.items():
            if not isinstance(value, torch.Tensor) or not is_on_gpu(value):
                # Proton also takes text, as a property of a scope.
                if not isinstance(value, str):
                    part.metrics[name] = _numbers(name, value)
            elif self._gpu:
                size_bytes = span_bytes(value)
                offset = self._copy(Region(value.data_ptr(), size_bytes))
                layout = (size_bytes, value.dtype, tuple(value.shape), value.stride())
                part.metrics[name] = None if offset is None else Slot(offset, *layout)

    def replay(self, graph: Regions) -> None:
        """Adds the regions of a CUDA graph that has just been replayed."""
        base = self._copy(Region(graph._buffer.data_ptr(), graph._used_bytes)) if graph._used_bytes else 0
        first, outer = len(self.parts), self._open[-1] if self._open else None
        for part in graph.parts:
            metrics = {
                name: value
                if not isinstance(value, Slot)
                else None
                if base is None
                else replace(value, offset=base + value.offset)
                for name, value in part.metrics.items()
            }
            self.parts.append(
                replace(part, parent=outer if part.parent is None else first + part.parent, metrics=metrics)
            )
        self.marks += [first + index for index in graph.marks]

    def read(self) -> list[Json]:
        """Returns the regions with their metrics. This waits for the GPU."""
        if self._gpu and self._used_bytes:
            self._gpu.synchronize()
        host = self._buffer[: self._used_bytes].cpu()

        def metric(name: str, value: list[float] | Slot | None) -> Json:
            if isinstance(value, Slot):
                flat = host[value.offset : value.offset + value.size_bytes].clone().view(value.dtype)
                value = _numbers(name, flat.as_strided(value.shape, value.strides))
            if value is None:
                return {"name": name, "lost": "overflow"}
            return {
                "name": name,
                **({"values": value} if all(map(math.isfinite, value)) else {"lost": "not finite"}),
            }

        return [
            present(
                **part.facts,
                kind=part.kind,
                parent=part.parent,
                metrics=[metric(*each) for each in part.metrics.items()],
            )
            for part in self.parts
        ]
