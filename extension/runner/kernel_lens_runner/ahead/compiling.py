"""Compiles the Triton kernels that a call would launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..calls import Case
from ..launches import hooks
from ..patching import replacing, wrapping
from .blank_tensors import BlankTensors
from .constants import digest_of_constants


def compile_call(open_case: Callable[[], Case], known: Mapping[str, str]) -> None:
    """`known` has the digest of each kernel's constants in the runner that times. Others are skipped."""
    from triton.runtime.jit import JITFunction

    def run_if_known(original: Callable[..., Any], kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        digest = digest_of_constants(kernel)
        # The digest does not cover a function that is given as an argument.
        takes_function = any(isinstance(each, JITFunction) for each in (*args, *kwargs.values()))
        is_known = digest is not None and known.get(kernel.cache_key) == digest and not takes_function
        return original(kernel, *args, **kwargs) if is_known else None

    blank = BlankTensors()  # type: ignore[no-untyped-call]
    with wrapping(JITFunction, "run", run_if_known), replacing(hooks, tries_all=True), blank:
        open_case().call(lambda _: None).run()
