"""Finds a call's outputs, and reads them without running any of the user's code."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from inspect import ismemberdescriptor
from typing import Any, cast

import torch

from ..libraries.arrays import library_of, reversed_dims_of, views
from ..native import Gpu, Region, Survey
from ..problems import Problem
from ..tensors import is_on_gpu, keyed_parts, named_tensors, parts_of, scalar_of

Outputs = dict[str, torch.Tensor]

# A larger sparse tensor is compared by its stored values.
_MOST_DENSE_VALUES = 1 << 28
# Each number is compared separately, so a long list would be slow.
_MOST_NUMBERS = 16


@dataclass
class Pair:
    name: str
    actual: torch.Tensor
    expected: torch.Tensor


def _stored_parts(value: object) -> Iterable[tuple[str, object]]:
    """A container's items, read without its own methods, which could compute what the call left undone."""
    kind = type(value)
    if issubclass(kind, dict):
        return keyed_parts(dict.items(cast("dict[object, object]", value)))
    for sequence in (list, tuple):
        if issubclass(kind, sequence):
            return ((f"[{index}]", part) for index, part in enumerate(sequence.__iter__(cast(Any, value))))
    if not (issubclass(kind, (torch.Tensor, Mapping)) or is_dataclass(kind)):
        return parts_of(value)
    slots = {
        name: slot for each in kind.__mro__ for name, slot in vars(each).items() if ismemberdescriptor(slot)
    }
    fields = dict(object.__getattribute__(value, "__dict__")) if kind.__dictoffset__ else {}
    for name, slot in slots.items():
        with suppress(AttributeError):
            fields[name] = slot.__get__(value)
    return ((f".{name}", part) for name, part in fields.items())


def _plain(value: object) -> object:
    """Strips a tensor's subclass, which could otherwise compute lazily when the tensor is read."""
    kind = type(value)
    if library_of(value) and (tensor := views.tensor_of(value)) is not None:
        return tensor.flip(dims) if (dims := reversed_dims_of(tensor)) else tensor
    if not issubclass(kind, torch.Tensor) or kind in (torch.Tensor, torch.nn.Parameter):
        return value
    # A subclass that wraps other tensors has no memory of its own, so its attributes are searched instead.
    if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return dict(object.__getattribute__(value, "__dict__"))
    with torch._C.DisableTorchFunctionSubclass():
        return torch.Tensor.as_subclass(cast(torch.Tensor, value), torch.Tensor)


def _comparable(value: object) -> object:
    """Like `_plain`, but it also takes NumPy's values, and refuses to leave an array out."""
    plain, numpy = _plain(value), sys.modules.get("numpy")
    if library := library_of(plain):
        cause = f"The output has an array of `{library}` that cannot be read through DLPack."
        raise Problem("input", cause, "Convert it to a common type on one GPU, in `output`.")
    if numpy and (type(plain) is numpy.ndarray or issubclass(type(plain), numpy.generic)):
        with suppress(TypeError, ValueError):
            return torch.from_numpy(numpy.array(plain, order="C"))
    return plain


def _tensors_in(
    name: str, value: object, is_wanted: Callable[[torch.Tensor], bool], read: Callable[[object], object]
) -> Outputs:
    plain = read(value)
    kind = type(plain)
    if not (issubclass(kind, (torch.Tensor, Mapping, list, tuple)) or is_dataclass(kind)):
        return {}
    return named_tensors(
        {name: plain}, lambda each: ((key, read(part)) for key, part in _stored_parts(each)), is_wanted
    )


def _named(name: str, found: Outputs) -> Outputs:
    return found if len(found) != 1 else dict.fromkeys([name], *found.values())


def outputs_in(name: str, value: object) -> Outputs:
    """The tensors in a value that have GPU memory.

    Unless there is only one, each is named by key, field or index.
    """
    return _named(name, _tensors_in(name, value, is_on_gpu, _plain))


def _has_values(tensor: torch.Tensor) -> bool:
    return not (tensor.is_meta or tensor.is_nested or tensor.is_quantized)


def on_gpu(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor itself, or a dense copy of one that is sparse or on the host."""
    if is_on_gpu(tensor):
        return tensor
    if tensor.layout != torch.strided:
        is_small = tensor.numel() <= _MOST_DENSE_VALUES
        tensor = tensor.to_dense() if is_small else tensor.to_sparse().coalesce().values()
    return tensor.detach().to("cuda")


def values_in(name: str, value: object) -> Outputs:
    """The outputs, and also what has no memory on the GPU: numbers, and sparse, empty and host tensors."""
    found = _tensors_in(name, value, _has_values, _comparable)
    # Numbers that lie deeper are more likely an object's settings than its results.
    parts = _stored_parts(value) if issubclass(type(value), (dict, list, tuple)) else [("", value)]
    numbers = {
        name + key: part
        for key, part in parts
        if type(part) in (bool, float) or (type(part) is int and part.bit_length() < 64)
    }
    found |= {key: torch.tensor(each) for key, each in numbers.items() if len(numbers) <= _MOST_NUMBERS}
    return _named(name, {key: on_gpu(each) for key, each in found.items()})


def dense_of(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    dense = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).contiguous()
    # Types that the core does not know are compared as bytes.
    return dense if scalar_of(dense) else dense.reshape(-1).view(torch.uint8)


def region_in(dense: torch.Tensor) -> Region:
    return Region(dense.data_ptr(), dense.numel() * dense.element_size())


def scalar_in(dense: torch.Tensor) -> tuple[str, int]:
    scalar = scalar_of(dense)
    assert scalar
    return scalar


def without_repeats(tensor: torch.Tensor) -> torch.Tensor:
    """Takes each broadcast dimension once, since a dense copy of an expanded mask could fill the GPU."""
    return tensor[tuple(slice(0, 1) if stride == 0 else slice(None) for stride in tensor.stride())]


def survey(gpu: Gpu, tensor: torch.Tensor) -> Survey:
    dense = dense_of(without_repeats(tensor.detach()))
    return gpu.survey(region_in(dense), scalar_in(dense)[1])


def copies_of(outputs: Mapping[str, torch.Tensor]) -> Outputs:
    return {name: each.detach().clone() for name, each in outputs.items()}
