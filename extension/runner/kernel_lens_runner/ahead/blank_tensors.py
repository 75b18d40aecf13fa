"""Runs a set-up without the memory or the work of its large tensors.

Triton compiles for a tensor's type and alignment, and never for its values. Small tensors keep theirs, since
a wrapper may read a size from one.
"""

from __future__ import annotations

import mmap
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..dispatch_mode import CompileSafeMode

_MOST_COMPUTED_VALUES = 1 << 16
# Python names this flag only from 3.13 on.
_MAP_NORESERVE = 0x4000
_META = torch.device("meta")


def _has_large(value: object) -> bool:
    tensors = (each for each in tree_leaves(value) if isinstance(each, torch.Tensor))
    return any(each.numel() > _MOST_COMPUTED_VALUES for each in tensors)


def _layout_of(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)


def _blank_like(layout: torch.Tensor) -> torch.Tensor:
    """A tensor of zeros, whose pages take no memory until they are written."""
    size_bytes = max(layout.untyped_storage().nbytes(), 1)
    pages = mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    tensor = torch.empty(0, dtype=layout.dtype, device="cpu")
    return tensor.set_(storage, layout.storage_offset(), layout.shape, layout.stride())


class BlankTensors(CompileSafeMode):
    """An operator with a large input or result is not computed, and gives zeros."""

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if any(each is not torch.Tensor for each in types):
            return NotImplemented
        # A custom operator is run, because it may launch Triton's kernels.
        if func.namespace != "aten" or func.is_view or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        has_large_input = _has_large((args, kwargs))
        if func.overloadpacket.__name__.endswith("_"):
            return args[0] if has_large_input else func(*args, **kwargs)
        try:
            layouts, options = tree_map_only(torch.Tensor, _layout_of, (args, dict(kwargs)))
            result = func(*layouts, **(options | ({"device": _META} if "device" in options else {})))
        except (NotImplementedError, RuntimeError):
            # The result's shape depends on the values.
            if has_large_input:
                raise
            return func(*args, **kwargs)
        if has_large_input or _has_large(result):
            return tree_map_only(torch.Tensor, _blank_like, result)
        return func(*args, **kwargs)
