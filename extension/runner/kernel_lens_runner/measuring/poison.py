"""Sets every bit of memory that holds no value, which is NaN in each floating-point type.

PyTorch hands out freed memory again, and the right answer of an earlier call may still be in it.
"""

from __future__ import annotations

import torch

from ..libraries.arrays import library_of, views
from ..native import Gpu, Region
from ..tensors import region_of, tensors_in


def poison_tensors(gpu: Gpu, value: object) -> None:
    gpu.synchronize()
    for tensor in tensors_in(views.tensor_of(value) if library_of(value) else value):
        gpu.poison(region_of(tensor.untyped_storage()))
    gpu.synchronize()


def poison_free_memory(gpu: Gpu) -> None:
    gpu.synchronize()
    try:
        segments = torch.cuda.memory_snapshot()
    except RuntimeError:
        # The allocator is not PyTorch's own, and gives no snapshot.
        return
    for segment in segments:
        # A graph's pool is skipped, since the graph uses its blocks even when they are listed as free.
        if segment["device"] != gpu.ordinal or any(segment.get("segment_pool_id", ())):
            continue
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                gpu.poison(Region(address, block["size"]))
            address += block["size"]
    gpu.synchronize()
