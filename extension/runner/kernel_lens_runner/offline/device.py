"""Without a GPU: "cuda" means the host's memory, and Triton compiles for a named architecture."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..patching import answer_with, wrap
from ..wire import Json

_HOST = torch.device("cpu")


def _is_gpu(value: object) -> bool:
    return (isinstance(value, str) and value.startswith("cuda")) or getattr(value, "type", None) == "cuda"


class _OnHost(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda or func is torch.Tensor.pin_memory:
            return args[0]
        if func is torch.Tensor.to:
            args = [_HOST if _is_gpu(arg) else arg for arg in args]
        if _is_gpu(kwargs.get("device")) or isinstance(kwargs.get("device"), int):
            kwargs["device"] = _HOST
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


def _autocast_on_host(
    original: Callable[..., None],
    context: object,
    device_type: str,
    dtype: object = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    """Redirects autocast to the CPU, or operators would keep their wide types and get the wrong peak."""
    if device_type == "cuda":
        device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
    original(context, device_type, dtype, *args, **kwargs)


def _pretend_torch(limits: Json) -> None:
    properties = SimpleNamespace(
        name="NVIDIA GPU",
        major=limits["major"],
        minor=limits["minor"],
        multi_processor_count=limits["smCount"],
        max_threads_per_multi_processor=limits["maxThreadsPerSm"],
        L2_cache_size=limits["l2Bytes"],
    )
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": 1,
        "current_device": 0,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
        **dict.fromkeys(["set_device", "set_rng_state", "reset_peak_memory_stats"]),
        "get_device_name": properties.name,
        "get_device_capability": (limits["major"], limits["minor"]),
        "get_device_properties": properties,
    }
    answer_with(torch.cuda, answers)
    answer_with(torch.cuda.nvtx, dict.fromkeys(["range_push", "range_pop", "mark"]))
    wrap(torch.autocast, "__init__", _autocast_on_host)
    for owner, name, value in [
        (torch.cuda, "device", contextlib.nullcontext),
        (torch.Tensor, "is_cuda", property(lambda tensor: not tensor.is_meta)),
    ]:
        setattr(owner, name, value)
    _OnHost().__enter__()  # type: ignore[no-untyped-call]


def _pretend_triton(limits: Json) -> None:
    try:
        from triton.backends.compiler import GPUTarget
        from triton.runtime import driver
    except ImportError:
        return
    target = GPUTarget("cuda", 10 * limits["major"] + limits["minor"], 32)
    properties = {
        "multiprocessor_count": limits["smCount"],
        "max_shared_mem": limits["maxSharedBytesPerBlock"],
        "max_num_regs": limits["registersPerSm"],
        "warpSize": 32,
    }
    driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _device: 0,
            get_current_target=lambda: target,
            get_active_torch_device=lambda: _HOST,
            get_device_interface=lambda: torch.cuda,
            get_empty_cache_for_benchmark=lambda: torch.empty(0),
            clear_cache=lambda _cache: None,
            # An autotuner may ask for it when it is defined. It is never called, since nothing is tuned.
            get_benchmarker=lambda: None,
            utils=SimpleNamespace(get_device_properties=lambda _device: properties),
        )
    )


def pretend_device(limits: Json) -> None:
    _pretend_torch(limits)
    _pretend_triton(limits)
