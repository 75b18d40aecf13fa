"""Settings of the whole process, which one file's code must not leave behind for the next."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from .names import own_nodes

_Setting = tuple[Callable[[], Any], Callable[[Any], object]]


def _attributes(owner: object, *names: str) -> list[_Setting]:
    def setting(name: str) -> _Setting:
        return lambda: getattr(owner, name), lambda value: setattr(owner, name, value)

    return [setting(name) for name in names if hasattr(owner, name)]


def _set_environment(wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted)


def _settings() -> list[_Setting]:
    backends = torch.backends
    cuda, cudnn = backends.cuda, backends.cudnn
    attention = ("flash", "mem_efficient", "math", "cudnn")
    reductions = [f"allow_{kind}_reduced_precision_reduction" for kind in ("fp16", "bf16")]
    return [
        (lambda: dict(os.environ), _set_environment),
        (lambda: list(sys.path), lambda paths: sys.path.__setitem__(slice(None), paths)),
        (os.getcwd, os.chdir),
        (torch.get_default_dtype, torch.set_default_dtype),
        # Setting the default device, even to "cpu", would leave a mode behind that slows every call.
        (
            lambda: torch.empty(0).device.type,
            lambda kind: torch.set_default_device(None if kind == "cpu" else kind),
        ),
        (torch.is_grad_enabled, torch.set_grad_enabled),
        (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
        # PyTorch has two interfaces to tf32, and the older fails to answer once they disagree.
        (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
        *_attributes(cudnn, "allow_tf32", "benchmark", "deterministic", "enabled"),
        *(
            setting
            for owner in (backends, cuda.matmul, getattr(cudnn, "conv", None))
            for setting in _attributes(owner, "fp32_precision")
        ),
        *_attributes(cuda.matmul, *reductions, "allow_fp16_accumulation"),
        *(
            (getattr(cuda, f"{kind}_sdp_enabled"), getattr(cuda, f"enable_{kind}_sdp"))
            for kind in attention
            if hasattr(cuda, f"{kind}_sdp_enabled")
        ),
    ]


_SETTINGS = _settings()
_UNKNOWN = object()


def _read(get: Callable[[], Any]) -> object:
    try:
        return get()
    except (RuntimeError, OSError):
        return _UNKNOWN


class ProcessState:
    def __init__(self) -> None:
        self._values = [_read(get) for get, _ in _SETTINGS]

    def restore(self) -> None:
        for (get, put), value in zip(_SETTINGS, self._values):
            if value is not _UNKNOWN and _read(get) != value:
                put(value)


class Stores:
    """Undoes assignments to attributes, such as `config.fast = True`, whose owners outlive a benchmark."""

    def __init__(self) -> None:
        self._earlier: list[tuple[object, str, object]] = []

    def note(self, statement: ast.stmt, namespace: dict[str, Any]) -> None:
        """Records the attributes that a statement will assign. Call this before the statement runs."""
        for node in own_nodes(statement):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                root, *path = ast.unparse(node.value).split(".")
                with contextlib.suppress(KeyError, AttributeError, RuntimeError):
                    owner = functools.reduce(getattr, path, namespace[root])
                    self._earlier.append((owner, node.attr, getattr(owner, node.attr, _UNKNOWN)))

    def undo(self) -> None:
        while self._earlier:
            owner, name, value = self._earlier.pop()
            with contextlib.suppress(AttributeError, RuntimeError, TypeError):
                delattr(owner, name) if value is _UNKNOWN else setattr(owner, name, value)
