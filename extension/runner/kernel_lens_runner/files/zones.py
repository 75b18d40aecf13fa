"""Tells the user's files from caches and from the system's. native/files/guard.h has the rules' format."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import cache

from ..problems import RUNNER_FOLDER

_CACHE_VARIABLES = (
    "KERNEL_LENS_HOME KERNEL_LENS_CAPTURE TRITON_CACHE_DIR TRITON_DUMP_DIR CUDA_CACHE_PATH CUPY_CACHE_DIR "
    "TORCHINDUCTOR_CACHE_DIR TORCH_EXTENSIONS_DIR NUMBA_CACHE_DIR MPLCONFIGDIR CCACHE_DIR "
    "PYTHONPYCACHEPREFIX HF_HUB_CACHE HF_DATASETS_CACHE"
).split()
_CACHES_AT_HOME = (".triton", ".nv", ".cupy", ".ccache")
# People keep their own data in ~/.cache and in HF_HOME too, so only these subfolders count as tools' caches.
_SHARED_CACHES = (
    "kernel-lens torch torch_extensions triton nvidia matplotlib fontconfig ccache flashinfer vllm pip uv"
).split()
_HUGGING_FACE_CACHES = ("hub", "modules", "datasets", "xet")
_SYSTEM_FOLDERS = ("/usr", "/lib", "/lib64", "/etc", "/bin", "/sbin", "/run", "/var/cache", "/dev", "/proc")


def _inside(folder: str) -> str:
    return os.path.join(os.path.realpath(folder), "")


@cache
def _shared_cache() -> str:
    return os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")


@cache
def temporary_folder() -> str:
    folder = os.path.realpath(tempfile.gettempdir())
    # The user's code may still choose another through TMPDIR.
    tempfile.tempdir = None
    return folder


@cache
def cache_starts() -> tuple[str, ...]:
    """The path prefixes of caches. They are computed once, before the user's code can name other folders."""
    hugging_face = os.environ.get("HF_HOME") or f"{_shared_cache()}/huggingface"
    folders = [
        *(os.environ.get(name, "") for name in _CACHE_VARIABLES),
        *(os.path.expanduser(f"~/{name}") for name in _CACHES_AT_HOME),
        *(f"{_shared_cache()}/{name}" for name in _SHARED_CACHES),
        *(f"{hugging_face}/{name}" for name in _HUGGING_FACE_CACHES),
        *([f"{os.environ['TRITON_HOME']}/.triton"] if "TRITON_HOME" in os.environ else []),
        *([f"{os.environ['TORCH_HOME']}/hub"] if "TORCH_HOME" in os.environ else []),
    ]
    inductor = f"{_inside(temporary_folder())}torchinductor_"
    return (*(_inside(folder) for folder in folders if folder), inductor, "/dev/shm/kernel-lens-")


def rules_for(protected: Sequence[str]) -> list[str]:
    """With no folder to protect, files are only watched."""
    return [
        *(f"c{start}" for start in cache_starts()),
        *(f"p{_inside(folder)}" for folder in protected if folder != os.sep),
        # Libraries keep their settings in these places, even if the home folder counts as a project.
        f"o{_inside(os.path.expanduser('~'))}.",
        f"o{_inside(_shared_cache())}",
        f"t{temporary_folder()}",
    ]


@cache
def _program_folders() -> tuple[str, ...]:
    """The folders of Python and of the runner, either of which may be reached through a link."""
    return tuple(map(os.path.realpath, (sys.prefix, sys.base_prefix, os.path.dirname(RUNNER_FOLDER))))


def is_input(path: str, project: Sequence[str]) -> bool:
    """Whether a file may hold the user's data or code, unlike those of a cache, a library or the system."""
    if {"site-packages", "dist-packages", "__pycache__", ".git"} & set(path.split(os.sep)):
        return False
    real = os.path.realpath(path) + os.sep
    foreign = (*_SYSTEM_FOLDERS, *_program_folders())
    owners = {
        **{f"{folder}/": False for folder in foreign},
        "/dev/shm/": True,
        **{_inside(folder): True for folder in project if folder != os.sep},
        **dict.fromkeys(cache_starts(), False),
    }
    return owners.get(max((start for start in owners if real.startswith(start)), key=len, default=""), True)
