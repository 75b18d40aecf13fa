"""Changes the defaults of CuPy, Numba and JAX that would spoil a benchmark or its checks."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from ..after_import import after_import
from ..patching import answer_with, wrap
from ..problems import Problem

# CuPy's allocator without a pool, in a process that is checked.
_raw_allocators: list[object] = []


def is_any_loaded() -> bool:
    return any(name in sys.modules for name in ("cupy", "numba.cuda", "jax"))


def _with_lines(original: Callable[..., None], kernel: object, *args: Any, **kwargs: Any) -> None:
    options = kwargs.get("targetoptions", {})
    if not options.get("debug"):
        options["lineinfo"] = True
    original(kernel, *args, **kwargs)


def _adapt_numba(is_checked: bool) -> None:
    dispatcher = sys.modules["numba.cuda.dispatcher"].CUDADispatcher
    # The key of Numba's cache has the saved file's time and the bytecode without its constants. After an
    # unsaved edit to a number, `cache=True` would load the old kernel.
    answer_with(dispatcher, {"enable_caching": None})
    if is_checked:
        wrap(dispatcher, "__init__", _with_lines)


def _stop_cupy_pool() -> None:
    cuda = sys.modules["cupy"].cuda
    cuda.set_allocator(None)
    _raw_allocators.append(cuda.get_allocator())


def install(is_checked: bool) -> None:
    """`is_checked` is for a process under a tool. Memcheck sees no overrun that stays inside a pool."""
    # JAX would take three quarters of the GPU, and the profiler and memcheck each run in a further process.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # With this on, another thread would queue JAX's kernels after the call has returned.
    os.environ.pop("PJRT_GPU_ENABLE_ASYNC_DISPATCH", None)
    after_import("numba.cuda.dispatcher", lambda: _adapt_numba(is_checked))
    if is_checked:
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
        after_import("cupy", _stop_cupy_pool)


def pool_in_use() -> Problem | None:
    """Why a clean check proves nothing, if the code has given CuPy a pool again."""
    cupy = sys.modules.get("cupy")
    if cupy is None or cupy.cuda.get_allocator() in _raw_allocators:
        return None
    cause = "The code sets CuPy's allocator, and an overrun inside a pool cannot be seen."
    return Problem("input", cause, "Leave out `set_allocator` while you check it.")


def seed(number: int) -> None:
    """Seeds the global generators of NumPy and CuPy."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(number)
    if generator := sys.modules.get("cupy.random._generator"):
        # A generator needs cuRAND, so none is made here. One that is made later reads the variable.
        os.environ["CUPY_SEED"] = str(number)
        for state in getattr(generator, "_random_states", {}).values():
            state.seed(number)


def trim_pools(kept_bytes: int) -> None:
    """Gives CuPy's unused memory back to the driver, if there is more than `kept_bytes`."""
    cupy = sys.modules.get("cupy")
    if cupy and cupy.get_default_memory_pool().free_bytes() > kept_bytes:
        cupy.get_default_memory_pool().free_all_blocks()
