"""Saves a launch's grid and arguments with their memory, and loads them in another process."""

from __future__ import annotations

import builtins
import importlib
import marshal
import os
import pickle
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import IO, Any

import torch

from ..inductor.grids import CompiledGrid
from ..launches import Launch, layers_of
from ..problems import Problem, is_own
from ..tensors import addresses_in, bytes_of, closure_of, is_on_gpu, named_tensors, pointees

MAX_BYTES = 16 << 30
_LAUNCH, _MEMORY = "launch.pickle", "memory.pt"


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _needed_part(value: Any, names: set[str], depth: int = 0) -> Any:
    """Reduces an object such as `ctx` or `self` to the attributes that a grid's function uses."""
    is_context = isinstance(value, (torch.autograd.function.FunctionCtx, torch.nn.Module))
    if not is_context or depth > 3:
        return value
    return SimpleNamespace(
        **{
            name: _needed_part(getattr(value, name), names, depth + 1)
            for name in names
            if hasattr(value, name)
        }
    )


def _make_function(code: bytes, cell_count: int) -> FunctionType:
    return FunctionType(
        marshal.loads(code), {"__builtins__": builtins}, closure=tuple(CellType() for _ in range(cell_count))
    )


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any], Any, Any]) -> None:
    variables, closure, function.__defaults__, function.__kwdefaults__ = state
    function.__globals__.update(variables)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if name in closure:
            cell.cell_contents = closure[name]


class _Saver(pickle.Pickler):
    def __init__(self, file: IO[bytes], subject: str) -> None:
        super().__init__(file)
        self._subject = os.path.realpath(subject)
        self.storages: dict[int, torch.UntypedStorage] = {}

    def index_of(self, tensor: torch.Tensor) -> int:
        self.storages.setdefault(tensor.untyped_storage().data_ptr(), tensor.untyped_storage())
        return list(self.storages).index(tensor.untyped_storage().data_ptr())

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, torch.Tensor) and is_on_gpu(value):
            return (
                "tensor",
                self.index_of(value),
                value.dtype,
                value.storage_offset(),
                tuple(value.shape),
                value.stride(),
            )
        if isinstance(value, ModuleType):
            return ("module", value.__name__)
        is_jitted = hasattr(type(value), "cache_key")
        if isinstance(value, type) or is_jitted:
            file = getattr(importlib.import_module(value.__module__), "__file__", None) or ""
            # The value is saved by name, so that loading takes it from the edited file.
            is_here = os.path.realpath(file) == self._subject
            return (
                ("name", None if is_here else value.__module__, value.__name__)
                if is_here or is_jitted
                else None
            )
        return None

    def reducer_override(self, value: Any) -> Any:
        """A grid's function is saved as its code, with the values that it names."""
        if not isinstance(value, FunctionType):
            return NotImplemented
        if "<" not in value.__qualname__ and not is_own(value.__code__.co_filename):
            return NotImplemented
        names = set(_names_in(value.__code__))
        variables = {name: value.__globals__[name] for name in names if name in value.__globals__}
        closure = {name: _needed_part(each, names) for name, each in closure_of(value).items()}
        state = (variables, closure, value.__defaults__, value.__kwdefaults__)
        return (
            _make_function,
            (marshal.dumps(value.__code__), len(value.__code__.co_freevars)),
            state,
            None,
            None,
            _fill_function,
        )


class _Loader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storages: list[torch.UntypedStorage], module: ModuleType) -> None:
        super().__init__(file)
        self._storages, self._module = storages, module

    def persistent_load(self, saved: Any) -> object:
        kind, source, *rest = saved
        if kind == "tensor":
            dtype, *layout = rest
            return torch.empty(0, dtype=dtype, device="cuda").set_(self._storages[source], *layout)
        module = importlib.import_module(source) if source else self._module
        return module if kind == "module" else getattr(module, rest[0])


def save_launch(folder: str, launch: Launch, file_of_kernel: str) -> None:
    torch.cuda.synchronize()
    with open(os.path.join(folder, _LAUNCH), "wb") as file:
        saver = _Saver(file, file_of_kernel)
        try:
            saver.dump((launch.grid, launch.args, launch.kwargs, pointees(launch.arguments)))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            cause = f"Its grid or an argument cannot be saved ({error})."
            raise Problem("needs-launch", cause, "Write its launch in a `@bench` comment above it.") from None
    size_bytes = sum(storage.nbytes() for storage in saver.storages.values())
    if size_bytes > MAX_BYTES:
        cause = f"Its arguments hold {size_bytes / 2**30:.1f} GiB, and the limit is {MAX_BYTES >> 30} GiB."
        raise Problem("needs-launch", cause, "Capture a smaller problem.")
    memory = {address: bytes_of(storage).cpu() for address, storage in saver.storages.items()}
    torch.save(memory, os.path.join(folder, _MEMORY))


def zeroed_integers(launch: Launch) -> str | None:
    """The name of an input of a generated kernel that may hold indices, and has only zeros."""
    for name, tensor in named_tensors(launch.arguments).items():
        is_integers = tensor.dtype in (torch.int32, torch.int64) and tensor.numel() > 1
        if is_integers and not name.startswith("out_ptr") and not tensor.any():
            return name
    return None


def _tuned_names(kernel: Any) -> set[str]:
    """The values that a kernel's autotuner sets, and so refuses from its caller."""
    configs = (config for layer in layers_of(kernel) for config in getattr(layer, "configs", ()))
    return {name for config in configs for name in config.all_kwargs()}


def load_launch(folder: str, kernel: Any, module: ModuleType) -> tuple[Launch, object]:
    """Returns the launch and the objects that must be kept alive for it.

    Each storage gets an allocation of its own, of its exact size.
    """
    memory = torch.load(os.path.join(folder, _MEMORY), weights_only=True, mmap=True)
    storages = [each.to("cuda", copy=True).untyped_storage() for each in memory.values()]
    with open(os.path.join(folder, _LAUNCH), "rb") as file:
        grid, args, kwargs, pointed_to = _Loader(file, storages, module).load()

    def moved(value: Any) -> Any:
        for address, storage in zip(memory, storages) if addresses_in(value) else ():
            if 0 <= value - address < storage.nbytes():
                return storage.data_ptr() + value - address
        return value

    # A launch by Inductor is saved with its configuration, which serves a kernel that has no autotuner.
    tuned = _tuned_names(kernel) if isinstance(grid, CompiledGrid) else set()
    kwargs = {name: value for name, value in kwargs.items() if name not in tuned}
    launch = Launch(kernel, grid, args, kwargs)
    if pointed_to:
        for table in filter(addresses_in, named_tensors(launch.arguments).values()):
            table.copy_(
                torch.tensor([moved(each) for each in table.flatten().tolist()], dtype=table.dtype).view(
                    table.shape
                )
            )
        launch.args = tuple(moved(each) if isinstance(each, int) else each for each in args)
        launch.kwargs = {
            name: moved(each) if isinstance(each, int) else each for name, each in kwargs.items()
        }
    return launch, pointed_to
