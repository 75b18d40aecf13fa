"""Describes a launch's arguments so fully that two launches with one description do the same."""

from __future__ import annotations

from collections.abc import Mapping

import torch

from ..native import Gpu
from ..tensors import is_on_gpu, parts_of, region_of

_MAX_DEPTH = 8


def describe_fully(gpu: Gpu, arguments: Mapping[str, object]) -> object:
    """Describes each tensor's layout, contents and shared memory, and every other argument's value."""
    gpu.synchronize()
    storages: dict[int, tuple[int, int, int]] = {}

    def describe(value: object, depth: int) -> object:
        if isinstance(value, torch.Tensor) and is_on_gpu(value):
            storage = value.untyped_storage()
            if storage.data_ptr() not in storages:
                digest = gpu.survey(region_of(storage), 0).digest
                storages[storage.data_ptr()] = (len(storages), storage.nbytes(), digest)
            layout = (str(value.dtype), tuple(value.shape), value.stride(), value.storage_offset())
            return (*layout, storages[storage.data_ptr()])
        parts = list(parts_of(value)) if depth < _MAX_DEPTH else []
        return [(name, describe(part, depth + 1)) for name, part in parts] or repr(value)

    return describe(arguments, 0)
