"""Where a call's tensors lay, and which have been freed, so that the sanitizer's addresses can be named."""

from __future__ import annotations

import bisect
import sys
from collections.abc import Mapping
from types import FrameType

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..after_import import after_import
from ..tensors import is_on_gpu, placed
from ..wire import Json

# These packages ask for the address of every argument that they pass on, but keep none.
_PASSING_ON = ("torch", "triton", __name__.partition(".")[0])


def _is_called_by_user(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    if module == "torch._dynamo.eval_frame" and frame.f_back:
        return _is_called_by_user(frame.f_back)
    return module.partition(".")[0] not in _PASSING_ON


class _Memory:
    """A storage's memory. It is not kept alive, since that would hide a use after free."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self._storage = StorageWeakRef(storage)
        self.start, self.end = storage.data_ptr(), storage.data_ptr() + storage.nbytes()

    @property
    def is_freed(self) -> bool:
        storage = torch.UntypedStorage._new_with_weak_ptr(self._storage.cdata)
        # Resizing a storage also frees its old memory.
        return storage is None or bool(storage.data_ptr() != self.start)

    def as_freed(self, name: str, how: str) -> Json:
        where = {"address": str(self.start), "sizeBytes": self.end - self.start}
        return {"name": name, **where, "elementBytes": 1, "scalar": "uint8", "freed": how}


class Placements:
    def __init__(self) -> None:
        # The latest first.
        self._named: list[tuple[Json, _Memory]] = []
        # By address, the memory whose address the code has asked for. The latest is last.
        self._asked: dict[int, _Memory] = {}
        self._dangling: dict[str, _Memory] = {}

    def install(self) -> None:
        """Patches `Tensor.data_ptr` for the rest of the process."""
        original = torch.Tensor.data_ptr

        def data_ptr(tensor: torch.Tensor) -> int:
            if _is_called_by_user(sys._getframe(1)) and is_on_gpu(tensor):
                memory = _Memory(tensor.untyped_storage())
                self._asked.pop(memory.start, None)
                self._asked[memory.start] = memory
            return original(tensor)

        def replace_with(method: object) -> None:
            torch.Tensor.data_ptr = method  # type: ignore[assignment]

        replace_with(data_ptr)
        # Keep `torch.compile` from compiling the patch. Dynamo is slow to import, so wait until the user
        # imports it.
        after_import("torch._dynamo", lambda: replace_with(sys.modules["torch._dynamo"].disable(data_ptr)))

    def has_given_address(self, tensor: torch.Tensor) -> bool:
        """Whether the code has asked for an address in the tensor's storage."""
        memory = self._asked.get(tensor.untyped_storage().data_ptr())
        return memory is not None and not memory.is_freed

    def add(self, tensors: Mapping[str, torch.Tensor], are_first: bool) -> None:
        at = 0 if are_first else len(self._named)
        self._named[at:at] = [
            (placed(name, each), _Memory(each.untyped_storage())) for name, each in tensors.items()
        ]

    def note_dangling(self, addresses: Mapping[str, int]) -> list[str]:
        """Returns the names of the launch's addresses that point to freed tensors."""
        self._dangling = {}
        rest = sorted((address, name) for name, address in addresses.items())
        for memory in reversed(self._asked.values()) if rest else ():
            first, last = (bisect.bisect_left(rest, (bound,)) for bound in (memory.start, memory.end))
            if first < last and memory.is_freed:
                self._dangling[rest[first][1]] = memory
            del rest[first:last]
        return list(self._dangling)

    def buffers(self) -> list[Json]:
        return [
            *(
                {**buffer, "freed": "earlier"} if memory.is_freed else buffer
                for buffer, memory in self._named
            ),
            *(memory.as_freed(name, "given") for name, memory in self._dangling.items()),
            *(memory.as_freed("", "earlier") for memory in self._asked.values() if memory.is_freed),
        ]
