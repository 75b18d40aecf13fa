"""Stops code at the call from Python that launches a kernel of a string, so that the call can be repeated."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import BuiltinFunctionType, ModuleType
from typing import Any

from ..problems import Stop
from ..tensors import bytes_of, named_tensors
from .swaps import swaps
from .variants import Variant, variants


@dataclass
class NativeCall:
    name: str
    callee: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> object:
        return self.callee(*self.args, **self.kwargs)

    @property
    def arguments(self) -> dict[str, Any]:
        return {**{f"argument{index + 1}": value for index, value in enumerate(self.args)}, **self.kwargs}


class Reached(Stop):
    """Its traceback keeps the frames alive, and so the memory that the arguments may point to."""

    def __init__(self, call: NativeCall) -> None:
        self.call, self.frames = call, traceback.extract_stack()


class WatchedKernel:
    """Stands for the target where a library gives it to Python as an object."""

    def __init__(self, variant: Variant, kernel: Any) -> None:
        vars(self).update(_variant=variant, _kernel=kernel)

    def __getattribute__(self, name: str) -> Any:
        # With the kernel's `__class__`, this also passes `isinstance`.
        is_own = name in ("__dict__", "__call__", "_variant", "_kernel")
        return object.__getattribute__(self, name) if is_own else getattr(self._kernel, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._kernel, name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if stopping.is_on:
            raise Reached(NativeCall(self._variant.name, self, args, kwargs))
        variants.note_launch(self._variant)
        return self._kernel(*args, **kwargs)


def _watched_function(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Only running a function shows what it launches, so its arguments are put back afterwards."""

    def watched(*args: Any, **kwargs: Any) -> Any:
        call = NativeCall(name, function, args, kwargs)
        if not stopping.is_on:
            return call.run()
        memory = [bytes_of(each.untyped_storage()) for each in named_tensors(call.arguments).values()]
        copies = [each.clone() for each in memory]
        swaps.take_launches()
        result = call.run()
        swaps.check()
        if not swaps.take_launches()[0]:
            return result
        for own, copy in zip(memory, copies):
            own.copy_(copy)
        raise Reached(call)

    return watched


class Stopping:
    def __init__(self) -> None:
        self.is_on = False

    @contextmanager
    def at_target(self) -> Iterator[None]:
        """Only the extensions that are made inside this are watched."""
        self.is_on = True
        try:
            yield
        finally:
            self.is_on = False

    def module(self, module: Any) -> Any:
        if not self.is_on or not isinstance(module, ModuleType):
            return module
        watched = ModuleType(module.__name__)
        for name, value in vars(module).items():
            is_function = isinstance(value, BuiltinFunctionType)
            setattr(watched, name, _watched_function(name, value) if is_function else value)
        return watched


stopping = Stopping()
