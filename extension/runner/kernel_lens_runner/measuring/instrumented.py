"""Runs a call as it is, and then with an instrumented copy in place of one of its Triton kernels."""

from __future__ import annotations

import array
import ctypes as c
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from ..launches import Launch, hooks
from ..native import Gpu, Region
from ..patching import replacing
from ..wire import Json
from .drift import sample_of
from .outputs import dense_of, scalar_in, survey
from .prepared import Prepared


@contextmanager
def _loaded(gpu: Gpu, path: str, symbol: str) -> Iterator[c.c_void_p]:
    gpu.call(
        "kernel_load", gpu.handle, Path(path).read_bytes(), symbol.encode(), c.byref(kernel := c.c_void_p())
    )
    try:
        yield kernel
    finally:
        gpu.unload_kernel(kernel)


def _read_sums(gpu: Gpu, kernel: c.c_void_p, sums: Json) -> list[int]:
    gpu.call("kernel_variable", kernel, sums["symbol"].encode(), c.byref(region := Region()))
    counters = array.array("Q", bytes(region.size_bytes))
    gpu.call("memory_read", gpu.handle, region, c.c_void_p(counters.buffer_info()[0]))
    length = len(counters) // sums["rowCount"]
    return [sum(counters[column::length]) for column in range(length)]


def _described(gpu: Gpu, output: torch.Tensor) -> Json:
    sample = sample_of(output)
    values = sample.double().tolist() if sample.is_floating_point() else []
    return {
        "digest": str(survey(gpu, output).digest),
        "scalar": scalar_in(dense_of(sample))[0],
        "values": [each if math.isfinite(each) else None for each in values],
    }


def count(prepared: Prepared, kernel_hash: str, copy: Json) -> Json:
    gpu = prepared.gpu
    launched: dict[int, Any] = {}

    def note(_: Launch, proceed: Callable[[], Any]) -> Any:
        compiled = proceed()
        if getattr(compiled, "hash", None) == kernel_hash:
            launched[id(compiled)] = compiled
        return compiled

    def sampled_run() -> list[Json]:
        return [_described(gpu, each) for each in prepared.fresh_outputs().values()]

    with hooks.handling(note):
        real = sampled_run()
    if not launched:
        return {"real": real, "copy": [], "sums": []}
    metadata = next(iter(launched.values())).metadata
    with ExitStack() as stack:
        kernel = stack.enter_context(_loaded(gpu, copy["path"], metadata.name))
        gpu.call("kernel_function", kernel, c.c_uint32(metadata.shared), c.byref(function := c.c_void_p()))
        for compiled in launched.values():
            stack.enter_context(replacing(compiled, function=function.value))
        return {"real": real, "copy": sampled_run(), "sums": _read_sums(gpu, kernel, copy["sums"])}
