"""Assembles a Triton kernel's PTX again as Triton did, for the resources that `ptxas` reports."""

from __future__ import annotations

import inspect
import os
import re
import subprocess
import tempfile
from functools import lru_cache
from typing import Any


def _find_ptxas(arch: int) -> str:
    """Triton is asked, since some versions have a second `ptxas` for sm_100 and later."""
    from triton.backends.nvidia import compiler

    if not hasattr(compiler, "get_ptxas"):
        return str(compiler._path_to_binary("ptxas")[0])
    takes_arch = bool(inspect.signature(compiler.get_ptxas).parameters)
    tool = compiler.get_ptxas(arch) if takes_arch else compiler.get_ptxas()
    return str(tool[0] if isinstance(tool, tuple) else tool.path)


@lru_cache(maxsize=64)
def _log_of(ptx: str, command: tuple[str, ...]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        words = [*command, file.name, "-o", os.devnull]
        return subprocess.run(words, capture_output=True, text=True, check=False).stderr


def assembler_log(compiled: Any) -> str | None:
    """Runs `ptxas` for its report. Triton keeps only the size of local memory, and only on a GPU."""
    ptx, metadata = compiled.asm["ptx"], compiled.metadata
    target = re.search(r"^\.target\s+(\w+)", ptx, re.MULTILINE)
    if not target:
        return None
    options = [
        *([] if metadata.enable_fp_fusion else ["--fmad=false"]),
        *(getattr(metadata, "ptx_options", None) or "").split(),
    ]
    return _log_of(
        ptx, (_find_ptxas(metadata.target.arch), "-v", "-lineinfo", *options, f"--gpu-name={target[1]}")
    )
