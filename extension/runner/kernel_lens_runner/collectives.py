"""Refuses communication between ranks, which one process can neither finish nor time."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import torch.distributed as distributed

from .patching import wrap
from .problems import Problem

_NAMESPACES = ("c10d", "_c10d_functional", "c10d_functional", "symm_mem")
_FUNCTIONS = (
    "all_gather all_gather_into_tensor all_gather_object all_reduce all_to_all all_to_all_single barrier "
    "batch_isend_irecv broadcast gather irecv isend recv reduce reduce_scatter "
    "reduce_scatter_tensor scatter send"
)


def _refusal(name: str) -> Problem:
    return Problem(
        "input",
        f"`{name}` needs several ranks, and a benchmark is one process on one GPU.",
        "Benchmark the local work alone, or record the job with torch.profiler and open its trace.",
    )


def refuse_operator(operator: Any) -> None:
    if getattr(operator, "namespace", None) in _NAMESPACES:
        raise _refusal(str(operator))


def install() -> None:
    def collective(name: str, *_: Any, **__: Any) -> None:
        raise _refusal(f"torch.distributed.{name}")

    def initialise(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # With more than one rank, the call would wait for the other processes.
        if int(kwargs.get("world_size", args[3] if len(args) > 3 else os.environ.get("WORLD_SIZE", 2))) != 1:
            raise _refusal("torch.distributed.init_process_group")
        return None if distributed.is_initialized() else original(*args, **kwargs)

    if distributed.is_available():
        for name in _FUNCTIONS.split():
            if hasattr(distributed, name):
                wrap(distributed, name, functools.partial(collective, name))
        wrap(distributed, "init_process_group", initialise)
