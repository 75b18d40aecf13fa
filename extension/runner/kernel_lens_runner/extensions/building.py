"""Has PyTorch build an extension into the engine's cache, unless the engine knows a build that serves."""

from __future__ import annotations

import inspect
import os
import re
import shlex
import sys
from functools import cache

import torch

from ..asking import engine
from ..wire import Json

_VARIABLES = (
    "CC",
    "CXX",
    "CUDA_HOME",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
)


def capability_of(gpu: Json) -> int:
    return int(10 * gpu["major"] + gpu["minor"])


def can_swap(gpu: Json) -> bool:
    """The driver names a kernel and gives its parameters from CUDA 12.4 on."""
    return bool(gpu["driverCudaVersion"] >= 12040)


@cache
def default_standard() -> str:
    """The flag for the standard of C++ that this PyTorch builds with."""
    from torch.utils import cpp_extension

    source = inspect.getsource(cpp_extension._write_ninja_file_to_build_library)
    return str(max(re.findall(r"-std=c\+\+\d\d", source)))


def _build(name: str, order: Json) -> None:
    from torch.utils import cpp_extension

    build = cpp_extension._write_ninja_file_and_build_library
    arguments = {
        "name": name,
        "sources": order["sources"],
        # PyTorch hands the flags to a shell.
        "extra_cflags": [shlex.quote(flag) for flag in order["cxxFlags"]],
        "extra_cuda_cflags": [shlex.quote(flag) for flag in order["cudaFlags"]],
        "extra_ldflags": [shlex.quote(flag) for flag in order["linkFlags"]],
        "extra_include_paths": [],
        "build_directory": order["folder"],
        "verbose": False,
        "with_cuda": True,
    }
    if "with_sycl" in inspect.signature(build).parameters:
        arguments |= {"with_sycl": False, "extra_sycl_cflags": []}
    build(**arguments)


def find_build(recipe: Json, unsaved: Json, gpu: Json) -> Json:
    """The engine's answer. It has the source's revision and files, and perhaps a `library` already."""
    from torch.utils import cpp_extension

    tools = [sys.version, torch.__version__, cpp_extension.CUDA_HOME, *map(os.environ.get, _VARIABLES)]
    found: Json = engine.ask(
        "findBuild",
        **recipe,
        addedFlags=[shlex.split(os.environ.get(f"NVCC_{end}_FLAGS", "")) for end in ("PREPEND", "APPEND")],
        python=sys.executable,
        tools=repr(tools),
        capability=capability_of(gpu),
        canSwap=can_swap(gpu),
        unsaved=unsaved,
    )
    return found


def library_of(recipe: Json, found: Json) -> str:
    if "library" in found:
        return str(found["library"])
    log = None
    try:
        _build(recipe["name"], found["order"])
    except RuntimeError as error:
        log = str(error)
    return str(
        engine.ask("finishBuild", revision=found["revision"], folder=found["order"]["folder"], log=log)
    )
