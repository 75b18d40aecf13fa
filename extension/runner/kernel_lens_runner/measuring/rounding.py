"""Moves the result of each of a reference's operators by a rounding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..dispatch_mode import CompileSafeMode
from ..native import Gpu
from ..observing import costs
from ..tensors import tensors_in
from . import varying

# By element size. Float and double move by two steps, and the native core limits other types to one.
_MANTISSA_BITS = {2: 10, 4: 22, 8: 51}


class MovingResults(CompileSafeMode):
    """Dithers operators' results, for errors that dithered inputs miss, as in an angle from a position."""

    def __init__(self, gpu: Gpu, seed: int, least_bytes: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._gpu, self._seed, self._least_bytes = gpu, seed << 32, least_bytes

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if any(each is not torch.Tensor for each in types):
            return NotImplemented
        result = func(*args, **(kwargs or {}))
        given = {each.untyped_storage().data_ptr() for each in tensors_in((args, kwargs))}
        # An operator without inputs makes constants or random numbers, which are exactly equal on both sides.
        for tensor in tensors_in(result) if given and costs.queues_work(func) else ():
            floats, storage = varying.floats_of(tensor), tensor.untyped_storage()
            if floats and floats[1] >= self._least_bytes and storage.data_ptr() not in given:
                self._seed += 1
                varying.dither(self._gpu, storage, floats, self._seed, _MANTISSA_BITS[floats[1]])
        return result
