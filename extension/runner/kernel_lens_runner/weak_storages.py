"""Collections of storages that do not keep their memory alive.

Python's own weak collections do not serve. In PyTorch 2.9 and earlier, the garbage collector clears the weak
references to a storage that it finds in a cycle, although a tensor still has that storage.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from torch import UntypedStorage
from torch.multiprocessing.reductions import StorageWeakRef

_Value = TypeVar("_Value")


def _storage_at(key: int) -> UntypedStorage | None:
    storage: UntypedStorage | None = UntypedStorage._new_with_weak_ptr(key)
    return storage


class StorageMap(Generic[_Value]):
    """The value of a freed storage is dropped when the map is next changed or listed."""

    def __init__(self) -> None:
        # Keyed by the address of the native object, which its `StorageWeakRef` keeps from being reused.
        self._entries: dict[int, tuple[StorageWeakRef, _Value]] = {}
        # Python's weak references are only a hint about which entries may have been freed.
        self._watchers: dict[int, weakref.ref[UntypedStorage]] = {}
        self._maybe_freed: list[int] = []

    def _watch(self, storage: UntypedStorage) -> None:
        key, maybe_freed = storage._cdata, self._maybe_freed
        self._watchers[key] = weakref.ref(storage, lambda _: maybe_freed.append(key))

    def _drop_freed(self) -> None:
        while self._maybe_freed:
            key = self._maybe_freed.pop()
            if (storage := _storage_at(key)) is None:
                del self._entries[key], self._watchers[key]
            else:
                self._watch(storage)

    def __setitem__(self, storage: UntypedStorage, value: _Value) -> None:
        self._drop_freed()
        if storage not in self:
            self._watch(storage)
        self._entries[storage._cdata] = (StorageWeakRef(storage), value)

    def __getitem__(self, storage: UntypedStorage) -> _Value:
        return self._entries[storage._cdata][1]

    def __contains__(self, storage: UntypedStorage) -> bool:
        return storage._cdata in self._entries

    def items(self) -> list[tuple[UntypedStorage, _Value]]:
        self._drop_freed()
        found = [(_storage_at(key), value) for key, (_, value) in self._entries.items()]
        return [(storage, value) for storage, value in found if storage is not None]

    def values(self) -> list[_Value]:
        return [value for _, value in self.items()]

    def __iter__(self) -> Iterator[UntypedStorage]:
        return (storage for storage, _ in self.items())


class StorageSet(StorageMap[None]):
    def __init__(self, storages: Iterable[UntypedStorage] = ()) -> None:
        super().__init__()
        for storage in storages:
            self.add(storage)

    def add(self, storage: UntypedStorage) -> None:
        self[storage] = None
