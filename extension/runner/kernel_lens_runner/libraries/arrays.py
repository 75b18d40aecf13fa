"""Shows other libraries' GPU arrays as tensors over the same memory.

An array describes itself through the CUDA array interface or DLPack.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

from ..problems import Problem, is_own

# Both protocols give the legacy default stream this number.
DEFAULT_STREAM = 1
# DLPack's kDLCUDA and kDLCUDAManaged.
_GPU_DEVICES = (2, 13)
# A storage starts at a multiple of this, so that an array of any type has a whole offset in it.
_ALIGNMENT_BYTES = 16
_TYPES = {
    "b1": torch.bool,
    **{f"i{size}": getattr(torch, f"int{8 * size}") for size in (1, 2, 4, 8)},
    **{f"u{size}": getattr(torch, f"uint{8 * size}") for size in (1, 2, 4, 8)},
    **{f"f{size}": getattr(torch, f"float{8 * size}") for size in (2, 4, 8)},
    **{f"c{size}": getattr(torch, f"complex{8 * size}") for size in (8, 16)},
}


def _is_of_library(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    path = getattr(module, "__file__", None) or ""
    return module is not None and not (path.endswith(".py") and is_own(path))


def _owner_of(kind: type, name: str) -> type | None:
    """The library's class that defines a member. The user's own might compute what a call left undone."""
    return next((each for each in kind.__mro__ if name in vars(each) and _is_of_library(each)), None)


def _member(array: object, name: str) -> Any:
    owner = _owner_of(type(array), name)
    if owner is None:
        raise AttributeError(name)
    return vars(owner)[name].__get__(array, type(array))


def library_of(value: object) -> str | None:
    """The package that a GPU array belongs to. None for a tensor, and for anything else."""
    kind = type(value)
    has_protocol = hasattr(kind, "__cuda_array_interface__") or hasattr(kind, "__dlpack_device__")
    if not has_protocol or issubclass(kind, torch.Tensor):
        return None
    owner = _owner_of(kind, "__cuda_array_interface__") or _owner_of(kind, "__dlpack_device__")
    with suppress(Exception):
        if _member(value, "__dlpack_device__")()[0] not in _GPU_DEVICES:
            return None
    return owner.__module__.partition(".")[0].replace("jaxlib", "jax") if owner else None


def interface_of(array: object) -> dict[str, Any]:
    """An array's CUDA array interface. It is empty if there is none, as for a type that NumPy lacks."""
    try:
        return dict(_member(array, "__cuda_array_interface__"))
    except Exception:
        return {}


def export(array: object, stream: int = DEFAULT_STREAM) -> object:
    """An array's DLPack capsule. Exporting makes the stream wait for the work that fills it."""
    return _member(array, "__dlpack__")(stream=stream)


@dataclass
class _Layout:
    # What keeps the memory alive.
    owner: object
    dtype: torch.dtype
    # The lowest address of any element. The strides count elements from there, and are not negative.
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    reversed_dims: tuple[int, ...] = ()

    @property
    def end(self) -> int:
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        return self.start + (last + 1) * self.dtype.itemsize

    def lies_in(self, storage: torch.UntypedStorage) -> bool:
        offset = self.start - storage.data_ptr()
        is_inside = offset >= 0 and self.end <= storage.data_ptr() + storage.nbytes()
        return is_inside and offset % self.dtype.itemsize == 0


def _layout_by_interface(array: object, interface: dict[str, Any]) -> _Layout:
    shape, code = tuple(map(int, interface["shape"])), interface["typestr"][1:]
    size = int("".join(filter(str.isdigit, code.partition("[")[0])))
    dense = [size * math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    steps = tuple(map(int, interface.get("strides") or dense))
    backward = tuple(dim for dim, step in enumerate(steps) if step < 0 and shape[dim] > 1)
    start = interface["data"][0] + sum((shape[dim] - 1) * steps[dim] for dim in backward)
    if code in _TYPES and not any(each % size for each in (start, *steps)):
        return _Layout(array, _TYPES[code], start, shape, tuple(abs(e) // size for e in steps), backward)
    # A record, or any other element that PyTorch cannot address, is a row of bytes.
    return _Layout(array, torch.uint8, start, (*shape, size), (*map(abs, steps), 1), backward)


def _layout_of(array: object) -> _Layout | None:
    interface = interface_of(array)
    if interface.get("stream") not in (None, DEFAULT_STREAM):
        torch.cuda.synchronize()
    # PyTorch cannot take a negative stride from DLPack, and some versions end the process for one.
    is_reversed = any(step < 0 for step in interface.get("strides") or ())
    is_complete = "stream" in interface and interface["typestr"][1:] in _TYPES
    if not is_complete and not is_reversed:
        with suppress(Exception):
            tensor = torch.utils.dlpack.from_dlpack(export(array))
            return _Layout(tensor, tensor.dtype, tensor.data_ptr(), tuple(tensor.shape), tensor.stride())
    return _layout_by_interface(array, interface) if interface else None


class _Bytes:
    """A range of memory. PyTorch keeps this object, and so the owners, for as long as the storage lives."""

    def __init__(self, start: int, end: int, owners: list[object]) -> None:
        self._owners = owners
        self.__cuda_array_interface__ = {
            "shape": (end - start,),
            "typestr": "|u1",
            "data": (start, False),
            "strides": None,
            "version": 2,
        }


def _aligned(layout: _Layout) -> int:
    return layout.start - layout.start % _ALIGNMENT_BYTES


def _storage_over(layouts: list[_Layout]) -> torch.UntypedStorage:
    start, end = min(map(_aligned, layouts)), max(each.end for each in layouts)
    storage = torch.as_tensor(_Bytes(start, end, [e.owner for e in layouts]), device="cuda").untyped_storage()
    # PyTorch has copied the bytes if they lay on another device.
    if storage.data_ptr() != start:
        cause = "An array of the call is on another GPU than the one that is timed."
        raise Problem("input", cause, "Make the timed GPU the only one in CUDA_VISIBLE_DEVICES.")
    return storage


def _view(layout: _Layout, storage: torch.UntypedStorage) -> torch.Tensor:
    offset = (layout.start - storage.data_ptr()) // layout.dtype.itemsize
    empty = torch.empty(0, dtype=layout.dtype, device=storage.device)
    tensor = empty.set_(storage, offset, layout.shape, layout.strides)
    vars(tensor)["reversed_dims"] = layout.reversed_dims
    return tensor


def stands_for_array(tensor: torch.Tensor) -> bool:
    return "reversed_dims" in vars(tensor)


def reversed_dims_of(tensor: torch.Tensor) -> tuple[int, ...]:
    """The dimensions in which a tensor runs against its array, since a tensor has no negative strides."""
    dims: tuple[int, ...] = vars(tensor).get("reversed_dims", ())
    return dims


class _Views:
    """The runner tells inputs apart by their tensors and storages, so each input keeps the same ones."""

    def __init__(self) -> None:
        self._pinned: dict[int, tuple[object, torch.Tensor]] = {}
        self._storages: list[torch.UntypedStorage] = []

    def pin(self, arrays: Iterable[object], tensors: Iterable[torch.Tensor]) -> None:
        """Fixes each array's tensor until `clear`. Overlapping arrays and tensors share a storage."""
        found = [(each, _layout_of(each)) for each in arrays]
        placed = [(array, layout) for array, layout in found if layout and all(layout.shape)]
        if not placed:
            return
        self._storages += [each.untyped_storage() for each in tensors]
        groups: list[list[_Layout]] = []
        end = 0
        for layout in sorted((each for _, each in placed if self._storage_of(each) is None), key=_aligned):
            if _aligned(layout) >= end:
                groups.append([])
            groups[-1].append(layout)
            end = max(end, layout.end)
        self._storages += map(_storage_over, groups)
        self._pinned |= {id(array): (array, self._tensor_over(layout)) for array, layout in placed}

    def _storage_of(self, layout: _Layout) -> torch.UntypedStorage | None:
        return next(filter(layout.lies_in, self._storages), None)

    def _tensor_over(self, layout: _Layout) -> torch.Tensor:
        if not all(layout.shape):
            return torch.empty(layout.shape, dtype=layout.dtype, device="cuda")
        storage = self._storage_of(layout)
        return _view(layout, _storage_over([layout]) if storage is None else storage)

    def tensor_of(self, array: object) -> torch.Tensor | None:
        """None if neither protocol describes the array. A tensor that is not pinned keeps its array alive."""
        if id(array) in self._pinned:
            return self._pinned[id(array)][1]
        layout = _layout_of(array)
        return self._tensor_over(layout) if layout else None

    @property
    def has_host_copy(self) -> bool:
        """Whether JAX keeps an input's values on the host, where a change to its memory would not show."""
        return any(getattr(array, "_npy_value", None) is not None for array, _ in self._pinned.values())

    def clear(self) -> None:
        self._pinned, self._storages = {}, []


views = _Views()
