"""Keeps the initial contents of a call's memory, in order to restore them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import torch

from ..calls import Call
from ..libraries.adapting import is_any_loaded
from ..libraries.arrays import library_of, views
from ..native import Buffer, Gpu
from ..observing.watch import made_by_calls
from ..tensors import arrays_in, bytes_of, is_on_gpu, named_tensors, parts_of, pin_arrays, region_of
from ..weak_storages import StorageMap, StorageSet
from . import varying
from .outputs import Outputs, survey
from .pairing import find_twins

_HEAD_BYTES = 64
# A host tensor up to this size may be state, as the step count of PyTorch's Adam is.
_MOST_HOST_VALUES = 64


@dataclass
class _Kept:
    name: str
    # The bytes that the storage is restored to.
    contents: torch.Tensor
    # The floating-point type and its size, or None unless every view of the storage has that type.
    floats: tuple[int, int] | None
    digest: int | None = None
    is_changed: bool = False
    # The true initial contents, while `contents` holds varied values.
    original: torch.Tensor | None = None
    # Whether it is kept only in case the call uses it.
    is_precaution: bool = False


def _alias(contents: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """A view of `contents`, a copy of the tensor's memory, with the tensor's offset, shape and strides."""
    place = (tensor.storage_offset(), tensor.shape, tensor.stride())
    alias: torch.Tensor = tensor.detach().new_empty(0).set_(contents.untyped_storage(), *place)
    return alias


def _leaves_behind(tensors: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """The leaf tensors in which `backward` on these tensors puts gradients."""
    leaves: dict[int, torch.Tensor] = {}
    waiting: list[Any] = []
    for tensor in tensors:
        waiting.append(tensor.grad_fn)
        if tensor.requires_grad and tensor.is_leaf:
            leaves[id(tensor)] = tensor
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [child for child, _ in node.next_functions]
            if hasattr(node, "variable"):
                leaves[id(node.variable)] = node.variable
    return list(leaves.values())


def _is_small_on_host(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) is torch.Tensor and tensor.is_cpu and tensor.layout == torch.strided
    return (
        is_plain and not tensor.is_cuda and not tensor.is_nested and 0 < tensor.numel() <= _MOST_HOST_VALUES
    )


def _data_parts(value: object) -> Iterable[tuple[str, object]]:
    """The parts of a plain container. Other objects may hold weights, which code may preprocess once."""
    is_plain = isinstance(value, (Mapping, list, tuple, SimpleNamespace)) or is_dataclass(value)
    return parts_of(value) if is_plain else []


def _writable_arrays(values: Mapping[str, object]) -> dict[str, object]:
    """Other libraries' arrays among the values. JAX's never change."""
    arrays = arrays_in(values) if is_any_loaded() else {}
    return {name: each for name, each in arrays.items() if library_of(each) != "jax"}


class Inputs:
    def __init__(self, gpu: Gpu, call: Call, known: Mapping[str, object]) -> None:
        """`known` gives names to the tensors that the call uses although they are not its arguments."""
        self._gpu = gpu
        self._kept: StorageMap[_Kept] = StorageMap()
        self._names = {id(value): name for name, value in known.items() if isinstance(value, torch.Tensor)}
        self._leaves: dict[int, tuple[str, torch.Tensor, torch.Tensor | None]] = {}
        # Other libraries' kernels cannot be watched, so the call may use any of the module's arrays.
        of_module = _writable_arrays(known)
        pin_arrays({"": [call.inputs, call.reference_inputs, of_module]})
        self.named = named_tensors(call.inputs)
        self.of_reference = named_tensors(call.reference_inputs)
        given = [*self.named.items(), *self.of_reference.items()]
        # A tensor that both sides are given has the call's name for it.
        self.of_both = dict(
            {
                id(each): (name, each) for name, each in (*self.of_reference.items(), *self.named.items())
            }.values()
        )
        self._names |= {id(tensor): name for name, tensor in reversed(given)}
        for name, tensor in given:
            self.keep(name, tensor)
        self._known = {name: each for name, each in known.items() if isinstance(each, torch.Tensor)}
        for name, tensor in named_tensors(of_module).items():
            if not self.has(tensor):
                self.keep(name, tensor)
                self._kept[tensor.untyped_storage()].is_precaution = True
                self._known[name] = tensor
        self._data = {id(each) for each in named_tensors(call.inputs, _data_parts).values()}
        plain = named_tensors({"": [call.inputs, call.reference_inputs]}, _data_parts).values()
        self._data_addresses = {each.untyped_storage().data_ptr() for each in plain}
        on_host = named_tensors({"": [call.inputs, call.reference_inputs]}, is_wanted=_is_small_on_host)
        self._on_host = [(each.data, each.detach().clone()) for each in on_host.values()]

    @cached_property
    def twins(self) -> dict[str, str]:
        """Maps the name of a call's tensor to the name of the reference's own copy of it."""
        ours, theirs = ({id(each) for each in side.values()} for side in (self.named, self.of_reference))
        return find_twins(
            {name: each for name, each in self.named.items() if id(each) not in theirs},
            {name: each for name, each in self.of_reference.items() if id(each) not in ours},
            lambda each: int(survey(self._gpu, self.first_of(each)).digest),
            self.has_values,
        )

    def of_module(self) -> Outputs:
        """The module's own tensors that were seen in use, apart from those that either side is given."""
        given = {each.untyped_storage().data_ptr() for each in self.of_both.values()}
        return {
            name: each
            for name, each in self._known.items()
            if is_on_gpu(each) and self.has(each) and each.untyped_storage().data_ptr() not in given
        }

    def keep(self, name: str, tensor: torch.Tensor) -> None:
        """Saves a tensor's contents. Call this before anything changes the tensor."""
        name, storage = self._names.get(id(tensor), name), tensor.untyped_storage()
        if storage not in self._kept:
            self._kept[storage] = _Kept(name, bytes_of(storage).clone(), varying.floats_of(tensor))
        elif self._kept[storage].floats != varying.floats_of(tensor):
            self._kept[storage].floats = None
        # Tensors that share their memory may each have a gradient.
        for leaf in _leaves_behind([tensor]):
            if id(leaf) not in self._leaves:
                leaf_name = self._names.get(id(leaf), f"parameter {len(self._leaves) + 1}")
                self._leaves[id(leaf)] = (leaf_name, leaf, leaf.grad)
                if leaf.grad is not None and is_on_gpu(leaf.grad):
                    self.keep(f"{leaf_name}.grad", leaf.grad)

    def storages(self) -> StorageSet:
        return StorageSet(self._kept)

    def clear_gradients(self) -> None:
        """Resets the gradients to those of the set-up, which an optimizer's step needs."""
        for _, leaf, initial in self._leaves.values():
            leaf.grad = initial

    def hold_gradients(self) -> Callable[[], None]:
        """Returns a function that restores the leaves' current gradients."""
        held = [(leaf, leaf.grad) for _, leaf, _ in self._leaves.values()]

        def put_back() -> None:
            for leaf, gradient in held:
                leaf.grad = gradient

        return put_back

    @property
    def has_gradients(self) -> bool:
        return bool(self._leaves)

    def gradients(self) -> dict[str, torch.Tensor]:
        return {
            f"{name}.grad": leaf.grad
            for name, leaf, initial in self._leaves.values()
            if leaf.grad is not None and initial is None
        }

    def _digest(self, storage: torch.UntypedStorage) -> int:
        return int(self._gpu.survey(region_of(storage), 0).digest)

    def digests(self) -> list[int]:
        self._gpu.synchronize()
        return [self._digest(storage) for storage, kept in self._kept.items() if kept.is_changed]

    def _first_digest_of(self, kept: _Kept) -> int:
        if kept.digest is None:
            kept.digest = self._digest(kept.contents.untyped_storage())
        return kept.digest

    def first_digest(self) -> str:
        """A digest of the initial contents of all memory that the set-up made, independent of its order."""
        self._gpu.synchronize()
        made = [kept for storage, kept in self._kept.items() if storage not in made_by_calls]
        return str(sorted(map(self._first_digest_of, made)))

    def changed(self) -> list[torch.UntypedStorage]:
        """The storages that now differ from their initial contents."""
        self._gpu.synchronize()
        found = []
        for storage, kept in self._kept.items():
            if kept.contents.numel() == storage.nbytes() and self._digest(storage) != self._first_digest_of(
                kept
            ):
                kept.is_changed = True
                found.append(storage)
        return found

    def written_of(self, given: Outputs) -> Outputs:
        """The tensors of `given` that now differ from their initial contents."""
        changed = {storage.data_ptr() for storage in self.changed()} if given else set()
        return {
            name: each
            for name, each in given.items()
            if each.untyped_storage().data_ptr() in changed
            # The change may be in another view of the same storage.
            and survey(self._gpu, each).digest != survey(self._gpu, self.first_of(each)).digest
        }

    def has(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage() in self._kept

    def first_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """The initial contents of one of the input tensors."""
        return _alias(self._kept[tensor.untyped_storage()].contents, tensor)

    def _put_back(self, storages: Iterable[torch.UntypedStorage]) -> None:
        for storage in storages:
            bytes_of(storage).copy_(self._kept[storage].contents)
        for tensor, first in self._on_host:
            if tensor.shape == first.shape and not torch.equal(tensor, first):
                with torch.inference_mode(tensor.is_inference()):
                    tensor.copy_(first)
        self.clear_gradients()
        self._gpu.synchronize()

    def restore(self) -> None:
        self._put_back(self.changed())

    def _is_data(self, storage: torch.UntypedStorage) -> bool:
        return storage.data_ptr() in self._data_addresses

    def restore_data(self) -> None:
        """Restores only the plain arguments of either side, not an object's or the module's tensors."""
        self._put_back(filter(self._is_data, self.changed()))

    def carried_names(self) -> list[str]:
        """Names the changed memory that `restore_data` leaves alone, which the next call inherits."""
        return [self._kept[each].name for each in self.changed() if not self._is_data(each)]

    def restore_as_timed(self) -> None:
        """Restores only what the timer restores. Any other state that the call keeps stays as it is."""
        self._put_back([storage for storage, kept in self._kept.items() if kept.is_changed])

    def dither(self, seed: int, mantissa_bits: int) -> None:
        """Dithers the floating-point inputs, until the next `restore`."""
        for index, (storage, kept) in enumerate(self._kept.items()):
            if kept.floats:
                varying.dither(self._gpu, storage, kept.floats, seed << 32 | index, mantissa_bits)

    def shorten(self, mantissa_bits: int) -> None:
        """Cuts the mantissas of all floats to this length, until the next `vary`."""
        # Code may view a tensor that it is given as integers, to round it by hand.
        given = {each.untyped_storage().data_ptr(): varying.floats_of(each) for each in self.of_both.values()}
        shortened = []
        for storage, kept in self._kept.items():
            floats = kept.floats or given.get(storage.data_ptr())
            if floats and storage not in made_by_calls:
                if kept.original is None:
                    kept.original, kept.contents = kept.contents, kept.contents.clone()
                kept.digest = None
                varying.shorten(self._gpu, kept.contents.untyped_storage(), floats, mantissa_bits)
                shortened.append(storage)
        self._put_back(shortened)

    def vary(self, seed: int) -> None:
        """Gives the inputs other values at the same addresses. Seed 0 brings back their own values.

        The memory is changed without PyTorch's knowledge. A module's weights are not varied, since code may
        legitimately preprocess those once.
        """
        earlier = [storage for storage, kept in self._kept.items() if kept.original is not None]
        for kept in map(self._kept.__getitem__, earlier):
            assert kept.original is not None
            kept.contents, kept.original, kept.digest = kept.original, None, None
        tensors = {
            name: each
            for name, each in (self.named if seed and not views.has_host_copy else {}).items()
            if not isinstance(each, torch.nn.Parameter) and varying.can_vary(self.first_of(each))
        }
        chosen = {name: each for name, each in tensors.items() if id(each) in self._data} or tensors
        # Of the reference's tensors, only copies of these are varied. Others may be derived data, or tables
        # that must stay valid.
        twins = [self.of_reference[other] for name, other in self.twins.items() if name in chosen]
        varied = []
        for tensor in (*chosen.values(), *twins):
            kept = self._kept[tensor.untyped_storage()]
            if kept.original is None and kept.floats == varying.floats_of(tensor):
                kept.original, kept.contents, kept.digest = kept.contents, kept.contents.clone(), None
                varied.append(tensor)
        varying.vary(self._gpu, [self.first_of(each) for each in varied], seed)
        if storages := [*earlier, *(each.untyped_storage() for each in varied)]:
            self._put_back({id(each): each for each in storages}.values())

    def replace(self, tensor: torch.Tensor, change: Callable[[torch.Tensor], None]) -> None:
        """Lets `change` write other initial contents for a tensor, which last until the next `vary`."""
        kept = self._kept[tensor.untyped_storage()]
        if kept.original is None:
            kept.original, kept.contents = kept.contents, kept.contents.clone()
        kept.digest = None
        change(self.first_of(tensor))
        self._put_back([tensor.untyped_storage()])

    @contextmanager
    def experimenting(self) -> Iterator[None]:
        """Changes inside this block are undone afterwards, and are not attributed to the call."""
        earlier = [(kept, kept.is_changed) for kept in self._kept.values()]
        try:
            yield
        finally:
            self.restore()
            for kept, is_changed in earlier:
                kept.is_changed = is_changed

    def unchanged(self) -> dict[str, torch.Tensor]:
        """The call's tensors that no run has changed."""
        return {
            name: each
            for name, each in self.named.items()
            if not self._kept[each.untyped_storage()].is_changed
        }

    def is_changed(self, tensor: torch.Tensor) -> bool:
        """Whether any run has changed a tensor's memory."""
        return self._kept[tensor.untyped_storage()].is_changed

    def blank_of(self, tensor: torch.Tensor) -> str | None:
        """`poison` or `zeros`, if a tensor's initial contents begin with those."""
        start = int(tensor.storage_offset()) * tensor.element_size()
        length = min(_HEAD_BYTES, tensor.numel() * tensor.element_size())
        head = set(self._kept[tensor.untyped_storage()].contents[start : start + length].tolist())
        return "poison" if head == {0xFF} else "zeros" if head == {0} else None

    def has_values(self, tensor: torch.Tensor) -> bool:
        """Whether a tensor's initial contents were something other than zeros or poison."""
        return len(set(self._kept[tensor.untyped_storage()].contents[:_HEAD_BYTES].tolist())) > 1

    def filled(self) -> list[torch.Tensor]:
        """The call's tensors, without those that it only writes."""
        unchanged = self.unchanged()
        return [each for name, each in self.named.items() if name in unchanged or self.has_values(each)]

    def is_input(self, storage: torch.UntypedStorage) -> bool:
        """Whether the set-up made the storage, and no run has changed it."""
        return storage in self._kept and storage not in made_by_calls and not self._kept[storage].is_changed

    def restored_names(self) -> list[str]:
        return list(dict.fromkeys(kept.name for kept in self._kept.values() if kept.is_changed))

    def buffers(self) -> tuple[list[Buffer], list[torch.UntypedStorage]]:
        """The buffers for the timer, and the storages that must outlive the timer."""
        items = [item for item in self._kept.items() if item[1].is_changed or not item[1].is_precaution]
        return [Buffer(region_of(storage), kept.is_changed) for storage, kept in items], [
            storage for storage, _ in items
        ]
