"""The native libraries that this process has loaded, which it cannot load again when they are rebuilt."""

from __future__ import annotations

import ctypes
import glob
import itertools
import json
import os
import re
from collections.abc import Sequence
from functools import cache
from urllib.parse import unquote

from ..problems import RUNNER_FOLDER
from ..wire import Json
from .guard import stamp_of
from .zones import cache_starts, is_input

# A driver or a toolkit may lie anywhere, as in /opt or on a cluster's shared disk.
_NVIDIA = re.compile(
    r"lib(?:cuda|cudart|cublas(?:Lt)?|cudnn\w*|cufft|cufile|cupti|curand|cusolver|cusparse(?:Lt)?|nccl"
    r"|nvidia-[\w-]+|nvJitLink|nvrtc(?:-builtins)?|nvToolsExt)\.so"
)
_INSTALLED = ("/opt/", "/nix/store/")


def _loaded() -> set[str]:
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        return set(re.findall(r" r-xp [^/\n]*(/.*\.so[\d.]*)(?: \(deleted\))?$", maps.read(), re.MULTILINE))


@cache
def _installed_from(packages: str, project: tuple[str, ...]) -> frozenset[str]:
    """The files that pip has put in a folder of packages from the project, as `pip install .` does."""
    folders = [os.path.join(os.path.realpath(folder), "") for folder in project]
    files: set[str] = set()
    for origin in glob.glob(f"{glob.escape(packages)}/*.dist-info/direct_url.json"):
        try:
            with open(origin, encoding="utf-8") as file:
                url = json.load(file)["url"]
            source = os.path.join(os.path.realpath(unquote(url.removeprefix("file://"))), "")
            is_related = any(source.startswith(each) or each.startswith(source) for each in folders)
            if url.startswith("file://") and is_related:
                with open(os.path.join(os.path.dirname(origin), "RECORD"), encoding="utf-8") as file:
                    files |= {os.path.join(packages, line.rsplit(",", 2)[0]) for line in file}
        except (OSError, ValueError, KeyError):
            continue
    return frozenset(files)


def is_driver_or_ours(path: str) -> bool:
    is_ours = os.path.dirname(path) == os.path.dirname(os.path.realpath(RUNNER_FOLDER))
    return is_ours or bool(_NVIDIA.match(os.path.basename(path)))


@cache
def is_own_library(path: str, project: tuple[str, ...]) -> bool:
    if is_driver_or_ours(path):
        return False
    if packages := re.match(r".*/(?:site|dist)-packages(?=/)", path):
        return path in _installed_from(packages[0], project)
    # PyTorch's `load` and `load_inline` build the user's code in a cache.
    chosen = os.environ.get("TORCH_EXTENSIONS_DIR")
    built = os.path.join(os.path.realpath(chosen), "") if chosen else "/torch_extensions/"
    is_in_project = any(path.startswith(os.path.join(os.path.realpath(folder), "")) for folder in project)
    return built in path or (is_input(path, project) and (is_in_project or not path.startswith(_INSTALLED)))


class Libraries:
    def __init__(self) -> None:
        self._stamps: dict[str, str] = {}
        self._loaded: set[str] = set()
        self._count_loads = getattr(ctypes.CDLL(None), "kl_library_loads", itertools.count().__next__)
        self._load_count = -1

    def newly_loaded(self) -> list[Json]:
        earlier, self._load_count = self._load_count, self._count_loads()
        if self._load_count == earlier:
            return []
        self._loaded = _loaded()
        paths = [path for path in self._loaded - self._stamps.keys() if not path.startswith(cache_starts())]
        self._stamps |= {path: stamp_of(path) for path in paths}
        return [{"file": path, "stamp": self._stamps[path]} for path in paths]

    def own(self, project: Sequence[str]) -> list[str]:
        """The libraries that are built from the user's code, among those that `newly_loaded` last saw."""
        return sorted(path for path in self._loaded if is_own_library(path, tuple(project)))

    def stamp_of(self, path: str) -> str:
        """A library's stamp when it was loaded.

        One in a cache may be rebuilt at any time, so it only has to exist.
        """
        return self._stamps.get(path, "present" if os.path.exists(path) else "absent")
