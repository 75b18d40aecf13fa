"""Gives bounds that the sanitizer can check to tensors that are only a part of their allocation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from ..tensors import bytes_of, is_on_gpu, span_bytes
from ..wire import Json

# A copy keeps its address modulo this, so that the same kernel is compiled and misalignment still shows.
_ALIGNMENT_BYTES = 128
_MARK = 0xA5
_MAX_MARKED_BYTES = 1 << 30


def _start_of(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size()


def _overlapping(tensors: Iterable[torch.Tensor]) -> Iterator[tuple[list[torch.Tensor], int, int]]:
    """Groups of tensors that share memory, each with its first and its last byte in their storage."""
    group: list[torch.Tensor] = []
    start = end = 0
    for tensor in sorted(tensors, key=lambda each: (each.untyped_storage().data_ptr(), _start_of(each))):
        if group and not (tensor.untyped_storage() is group[0].untyped_storage() and _start_of(tensor) < end):
            yield group, start, end
            group = []
        if not group:
            start = end = _start_of(tensor)
        group.append(tensor)
        end = max(end, _start_of(tensor) + span_bytes(tensor))
    if group:
        yield group, start, end


def _claims(arguments: Mapping[str, Any]) -> dict[int, tuple[str, int]]:
    """By tensor id, the name of a descriptor that claims more than the tensor has, and the bytes claimed."""
    claims = {}
    for name, value in arguments.items():
        if hasattr(value, "block_shape") and is_on_gpu(getattr(value, "base", None)):
            last = sum((size - 1) * stride for size, stride in zip(value.shape, value.strides))
            claimed_bytes = (last + 1) * value.base.element_size() if math.prod(value.shape) else 0
            if claimed_bytes > span_bytes(value.base):
                claims[id(value.base)] = (name, claimed_bytes)
    return claims


@contextmanager
def bounded(
    arguments: Mapping[str, Any], tensors: Iterable[torch.Tensor], oversized: list[Json], can_wait: bool
) -> Iterator[None]:
    """Moves each view of a larger tensor into an allocation of its own, for the time of one launch.

    The sanitizer does not see what a tensor descriptor reaches. So the memory that a descriptor claims beyond
    its tensor is marked, and an entry in `oversized` says whether it was written. That needs a wait for the
    GPU.
    """
    claims = _claims(arguments)
    moves = []
    for group, start, end in list(_overlapping(each for each in tensors if each.numel())):
        storage = group[0].untyped_storage()
        claimed = [(*claims[id(each)], each) for each in group if id(each) in claims]
        if not claimed and end - start == storage.nbytes():
            continue
        reach = max([end, *(_start_of(each) + size for _, size, each in claimed)])
        lead = (storage.data_ptr() + start) % _ALIGNMENT_BYTES
        own = bytes_of(storage)[start:end]
        copy = own.new_full((lead + len(own) + min(reach - end, _MAX_MARKED_BYTES),), _MARK)
        copy[lead : lead + len(own)] = own
        moves.append((own, copy[lead:], claimed, [(each, each.data) for each in group]))
        for each in group:
            offset = (_start_of(each) - start + lead) // each.element_size()
            each.data = each.data.new_empty(0).set_(copy.untyped_storage(), offset, each.shape, each.stride())
    yield
    for own, copy, claimed, originals in moves:
        own.copy_(copy[: len(own)])
        is_written = can_wait and bool(claimed) and bool((copy[len(own) :] != _MARK).any())
        oversized += [
            {"name": name, "extraBytes": size - span_bytes(each), "isWritten": is_written}
            for name, size, each in claimed
        ]
        for each, data in originals:
            each.data = data
