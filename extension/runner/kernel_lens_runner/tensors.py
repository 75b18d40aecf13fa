"""Finds and describes the GPU's tensors."""

from __future__ import annotations

import functools
import gc
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

from .libraries.arrays import library_of, views
from .native import Region
from .wire import Json

_MAX_DEPTH = 8
_MAX_ITEMS = 100_000
_MAX_TABLE_LENGTH = 1 << 16
# No size or index is this large, and no address of a 64-bit process's heap is smaller.
_LEAST_ADDRESS = 1 << 40

# The engine's name for each type, and the core's number.
_SCALARS = {
    "bool": ("bool", 0),
    "int8": ("i8", 0),
    "uint8": ("u8", 0),
    "int16": ("i16", 1),
    "uint16": ("u16", 1),
    "int32": ("i32", 2),
    "uint32": ("u32", 2),
    "int64": ("i64", 3),
    "uint64": ("u64", 3),
    "float8_e4m3fn": ("e4m3", 4),
    "float8_e5m2": ("e5m2", 5),
    "float16": ("f16", 6),
    "bfloat16": ("bf16", 7),
    "float32": ("f32", 8),
    "float64": ("f64", 9),
}


def type_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def scalar_of(tensor: torch.Tensor) -> tuple[str, int] | None:
    return _SCALARS.get(type_name(tensor))


def is_on_gpu(value: object) -> bool:
    """Whether a value is a tensor with GPU memory of its own."""
    if not isinstance(value, torch.Tensor) or not value.is_cuda or value.layout != torch.strided:
        return False
    try:
        return value.untyped_storage().data_ptr() != 0 and not value.is_nested
    except RuntimeError:
        return False


def keyed_parts(items: Iterable[tuple[object, object]]) -> Iterable[tuple[str, object]]:
    """A key that is a tensor, as in an optimizer's state, is named by its place."""
    for index, (key, part) in enumerate(items):
        yield f"[{index if isinstance(key, torch.Tensor) else repr(key)}]", part


def parts_of(value: object) -> Iterable[tuple[str, object]]:
    if isinstance(value, Mapping):
        return keyed_parts(value.items())
    if isinstance(value, (list, tuple)):
        return ((f"[{index}]", part) for index, part in enumerate(value[:_MAX_ITEMS]))
    if isinstance(value, torch.nn.Module):
        return ((f".{name}", part) for name, part in (*value.named_parameters(), *value.named_buffers()))
    if isinstance(value, MethodType):
        return [("", value.__self__)]
    if isinstance(value, functools.partial):
        return [(".args", value.args), (".keywords", value.keywords)]
    if isinstance(value, FunctionType):
        return ((f".{name}", part) for name, part in closure_of(value).items())
    if (
        isinstance(value, (ModuleType, type))
        # A kernel of Triton or Numba leads only to its compiler.
        or type(value).__module__.startswith(("triton.runtime.a", "numba."))
        or hasattr(type(value), "cache_key")
    ):
        return []
    return ((f".{name}", part) for name, part in getattr(value, "__dict__", {}).items())


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            continue
    return values


def _search(
    values: Mapping[str, object],
    parts_in: Callable[[object], Iterable[tuple[str, object]]],
    is_wanted: Callable[[torch.Tensor], bool],
) -> dict[str, object]:
    """The wanted tensors, and other libraries' arrays."""
    found: dict[str, object] = {}
    seen: dict[int, object] = {}
    level = list(values.items())
    for _ in range(_MAX_DEPTH):
        deeper: list[tuple[str, object]] = []
        for name, value in level[:_MAX_ITEMS]:
            if isinstance(value, (str, bytes, int, float)) or id(value) in seen:
                continue
            seen[id(value)] = value
            if is_wanted(value) if isinstance(value, torch.Tensor) else library_of(value):
                found[name] = value
            else:
                deeper += [(name + suffix, part) for suffix, part in parts_in(value)]
        level = deeper
    return found


def named_tensors(
    values: Mapping[str, object],
    parts_in: Callable[[object], Iterable[tuple[str, object]]] = parts_of,
    is_wanted: Callable[[torch.Tensor], bool] = is_on_gpu,
) -> dict[str, torch.Tensor]:
    """The tensors in the values, and in their containers, modules, closures and attributes.

    Another library's GPU array counts as a tensor over its memory.
    """
    found: dict[str, torch.Tensor] = {}
    for name, value in _search(values, parts_in, is_wanted).items():
        if isinstance(value, torch.Tensor):
            found[name] = value
        elif (tensor := views.tensor_of(value)) is not None and is_wanted(tensor):
            found[name] = tensor
    return found


def arrays_in(values: Mapping[str, object]) -> dict[str, object]:
    """Other libraries' GPU arrays, from the same places."""
    found = _search(values, parts_of, lambda _: True)
    return {name: each for name, each in found.items() if not isinstance(each, torch.Tensor)}


def pin_arrays(values: Mapping[str, object]) -> None:
    """Makes every later search give the same tensor for each of the arrays in the values."""
    found = _search(values, parts_of, is_on_gpu).values()
    tensors = [each for each in found if isinstance(each, torch.Tensor)]
    views.pin([each for each in found if not isinstance(each, torch.Tensor)], tensors)


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    """The GPU tensors in an operator's arguments or results."""
    if isinstance(value, (list, tuple, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(part)
    elif isinstance(value, torch.Tensor) and is_on_gpu(value):
        yield value


def bytes_of(storage: torch.UntypedStorage) -> torch.Tensor:
    """A byte view of a storage. Writing through it does not change its tensors' version counters."""
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def region_of(storage: torch.UntypedStorage) -> Region:
    return Region(storage.data_ptr(), storage.nbytes())


def distinct_bytes(tensor: torch.Tensor) -> int:
    """The bytes of a tensor's elements, counting a broadcast dimension once."""
    sizes = (size for size, stride in zip(tensor.shape, tensor.stride()) if stride != 0 or size == 0)
    return math.prod(sizes) * tensor.element_size()


def span_bytes(tensor: torch.Tensor) -> int:
    """The bytes from a tensor's first element to the end of its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return (last + 1) * tensor.element_size() if tensor.numel() else 0


def overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Whether two tensors share an element. Chunks of a last dimension interleave, but share none."""
    ends = [each.data_ptr() + span_bytes(each) for each in (one, other)]
    if other.data_ptr() >= ends[0] or one.data_ptr() >= ends[1]:
        return False
    size, start = one.element_size(), min(one.data_ptr(), other.data_ptr())
    is_dense = all(span_bytes(each) == distinct_bytes(each) for each in (one, other))
    if is_dense or one.data_ptr() == other.data_ptr() or other.element_size() != size:
        return True
    marks = torch.zeros((max(ends) - start) // size, dtype=torch.bool, device=one.device)
    ours, theirs = (
        marks.as_strided(each.shape, each.stride(), (each.data_ptr() - start) // size)
        for each in (one, other)
    )
    ours.fill_(True)
    return bool(theirs.any())


def addresses_in(value: object) -> list[int]:
    """The numbers in an argument, which may be addresses."""
    if isinstance(value, torch.Tensor):
        is_table = type_name(value) in ("int64", "uint64") and value.numel() <= _MAX_TABLE_LENGTH
        numbers = value.flatten().tolist() if is_table else []
    else:
        numbers = [value] if isinstance(value, int) else []
    return [number for number in numbers if number >= _LEAST_ADDRESS]


def addresses_among(arguments: Mapping[str, object]) -> dict[str, int]:
    return {
        f"{name}[{index}]": address
        for name, value in {**arguments, **named_tensors(arguments)}.items()
        for index, address in enumerate(addresses_in(value))
    }


def pointees(arguments: Mapping[str, object]) -> dict[str, torch.Tensor]:
    """The tensors that a kernel reaches through addresses in its arguments, such as a table of pointers."""
    addresses = addresses_among(arguments)
    if not addresses:
        return {}
    # `isinstance` is avoided, since it would make lazy objects load.
    live = [each for each in gc.get_objects() if issubclass(type(each), torch.Tensor) and is_on_gpu(each)]
    return {
        name: tensor
        for tensor in live
        for storage in [tensor.untyped_storage()]
        for name, address in addresses.items()
        if 0 <= address - storage.data_ptr() < storage.nbytes()
    }


def shape_text(tensor: torch.Tensor) -> str:
    return f"{type_name(tensor)}[{', '.join(map(str, tensor.shape))}]"


def placed(name: str, tensor: torch.Tensor) -> Json:
    """Where a tensor lies, so that the sanitizer's addresses can be given its name."""
    return {
        "name": name,
        "address": str(tensor.data_ptr()),
        "sizeBytes": span_bytes(tensor),
        "elementBytes": tensor.element_size(),
        "scalar": type_name(tensor),
    }
