"""Sets every bit of memory that holds no value, which is NaN in each floating-point type.

PyTorch hands out freed memory again, and the right answer of an earlier call may still be in it.
"""

from __future__ import annotations

import torch

from ..native import Gpu, Region
from ..tensors import region_of, tensors_in


def poison_tensors(gpu: Gpu, value: object) -> None:
    gpu.synchronize()
    for tensor in tensors_in(value):
        gpu.poison(region_of(tensor.untyped_storage()))
    gpu.synchronize()


def poison_free_memory(gpu: Gpu) -> None:
    gpu.synchronize()
    try:
        segments = torch.cuda.memory_snapshot()
    except RuntimeError:
        # Another allocator than PyTorch's own.
        return
    for segment in segments:
        # A graph's pool is in use although it is free.
        if segment["device"] != gpu.ordinal or any(segment.get("segment_pool_id", ())):
            continue
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                gpu.poison(Region(address, block["size"]))
            address += block["size"]
    gpu.synchronize()
