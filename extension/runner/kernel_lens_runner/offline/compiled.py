"""`torch.compile` without a GPU, where Inductor cannot make its kernels. The code runs as it is written."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from ..patching import wrap
from ..tensors import tensors_in

Observer = Callable[[str], AbstractContextManager[object]]

_observers: list[Observer] = [nullcontext]


@contextmanager
def observing_compiled(observer: Observer) -> Iterator[None]:
    """`observer` gets a name, and returns a context to enclose the work that a GPU would run compiled."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.pop()


def _note_backward(_gradients: object) -> None:
    with _observers[-1]("torch.compile, backward"):
        pass


def _run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _observers[-1]("torch.compile"):
        result = function(*args, **kwargs)
    for node in {each.grad_fn for each in tensors_in(result) if each.grad_fn}:
        node.register_prehook(_note_backward)
    return result


class _CompiledModule(torch.nn.Module):
    """Like PyTorch's compiled module, this exposes the module as `_orig_mod`, and its attributes."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self._orig_mod = module

    def __getattr__(self, name: str) -> Any:
        module = super().__getattr__("_orig_mod")
        return module if name == "_orig_mod" else getattr(module, name)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _run(self._orig_mod, *args, **kwargs)


def _compile(original: object, model: Any = None, **options: Any) -> Any:
    if model is None:
        return functools.partial(_compile, original, **options)
    if options.get("disable"):
        return model
    if isinstance(model, torch.nn.Module):
        return _CompiledModule(model)
    return functools.wraps(model)(lambda *args, **kwargs: _run(model, *args, **kwargs))


def pretend_compiler() -> None:
    wrap(torch, "compile", _compile)
