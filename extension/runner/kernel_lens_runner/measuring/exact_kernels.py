"""Compiles Triton's kernels anew without TF32, so that its error does not hide one in the code around it."""

from __future__ import annotations

import copy
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..observing.watch import product_peaks_of
from ..patching import wrapping

# A conversion of a float to a narrower type, or the mask that cuts one to TF32.
_NARROWING = re.compile(r"cvt\S*\.(?:b?f16|tf32|e\dm\d)\S*\.f32|and\.b32[^;]*-8192;")


def _rounds(ptx: str) -> bool:
    return bool(product_peaks_of(ptx) or _NARROWING.search(ptx))


def _without_tf32(original: Callable[..., Any], *args: Any) -> Any:
    return original(*("ieee" if isinstance(each, str) and each.lower() == "tf32" else each for each in args))


class ExactKernels:
    def __init__(self) -> None:
        self._twins: dict[int, tuple[Any, Any]] = {}
        # Whether a kernel has rounded floats all the same, as for a product in half.
        self.has_narrow = False

    def _twin_of(self, kernel: Any) -> Any:
        """A copy of a kernel with its own binaries, in memory and on disk, so that none is ever timed."""
        if id(kernel) not in self._twins:
            twin = copy.copy(kernel)
            twin.hash = hashlib.sha256(f"{kernel.cache_key} without TF32".encode()).hexdigest()
            if hasattr(kernel, "device_caches"):
                twin.device_caches = defaultdict(twin.create_binder)
            else:
                twin.cache = defaultdict(dict)
            self._twins[id(kernel)] = (kernel, twin)
        return self._twins[id(kernel)][1]

    def _run(self, original: Callable[..., Any], kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Stages only hide latency, and the exact product may need their shared memory.
        fewer = {} if "num_stages" in kernel.arg_names else {"num_stages": 1}
        compiled = original(self._twin_of(kernel), *args, **{**kwargs, **fewer})
        self.has_narrow |= compiled is None or _rounds(compiled.asm["ptx"])
        return compiled

    @contextmanager
    def in_use(self) -> Iterator[None]:
        from triton.language import semantic
        from triton.runtime import jit

        # In newer versions of Triton, the module's functions are methods of a class.
        owner = getattr(semantic, "TritonSemantic", semantic)
        with (
            wrapping(owner, "_str_to_dot_input_precision", _without_tf32),
            wrapping(jit.JITFunction, "run", self._run),
        ):
            yield
