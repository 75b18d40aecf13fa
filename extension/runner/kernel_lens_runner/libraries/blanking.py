"""Poisons the memory that other libraries hand out next, which may still hold an earlier right answer."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from ..native import Gpu, Region
from ..patching import wrapping

# CuPy rounds every allocation up to a multiple of this.
_CUPY_UNIT_BYTES = 512
# One for the result, and one for a temporary of its size.
_JAX_COPIES = 2


class _NoFreeBlockError(Exception):
    pass


def _refuse_growth(*_: object, **__: object) -> None:
    raise _NoFreeBlockError


def _poison_cupy_pool(gpu: Gpu, cupy: Any) -> None:
    """The pool does not list its free blocks, so they are all taken, with the pool kept from growing."""
    pool = getattr(cupy.cuda.get_allocator(), "__self__", None)
    if not isinstance(pool, cupy.cuda.MemoryPool):
        pool = cupy.get_default_memory_pool()
    members = {"name": "KernelLens", "alloc_preprocess": _refuse_growth}
    taken, size_bytes = [], 1 << pool.free_bytes().bit_length()
    with type("WithoutGrowth", (cupy.cuda.MemoryHook,), members)():
        while size_bytes >= _CUPY_UNIT_BYTES:
            try:
                if size_bytes > pool.free_bytes():
                    raise _NoFreeBlockError
                taken.append(pool.malloc(size_bytes))
                gpu.poison(Region(taken[-1].ptr, size_bytes))
            except (_NoFreeBlockError, MemoryError):
                size_bytes //= 2
    gpu.synchronize()


def _poison_jax_blocks(jax: Any, result_bytes: Sequence[int]) -> None:
    """JAX's allocator takes the best fit, so the results get the blocks that these arrays had."""
    jax.block_until_ready([jax.numpy.full((size,), 0xFF, "uint8") for size in _JAX_COPIES * [*result_bytes]])


@contextmanager
def blank_allocations(gpu: Gpu, jax_result_bytes: Sequence[int]) -> Iterator[None]:
    """Encloses one run of a call. `jax_result_bytes` has the size of each JAX array that it returns."""

    def allocate(original: Callable[..., Any], context: object, bytesize: int) -> Any:
        memory = original(context, bytesize)
        # Numba's streams wait for the default stream, on which this is queued.
        gpu.poison(Region(driver.device_pointer(memory), bytesize))
        return memory

    if cupy := sys.modules.get("cupy"):
        _poison_cupy_pool(gpu, cupy)
    if jax_result_bytes:
        _poison_jax_blocks(sys.modules["jax"], jax_result_bytes)
    driver: Any = sys.modules.get("numba.cuda.cudadrv.driver")
    with wrapping(driver.Context, "memalloc", allocate) if driver else nullcontext():
        yield
