"""Reads how setuptools built an extension, from the ninja file that it left in the project."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ..wire import Json

_RULE = re.compile(r"^build ((?:\$.|[^$:])+): (?:cuda_)?compile (.+)$", re.MULTILINE)


def _unescaped(text: str) -> str:
    return re.sub(r"\$(.)", r"\1", text)


def _ninja_files(library: str, project: Sequence[str]) -> Iterator[str]:
    above = [library]
    while (folder := os.path.dirname(above[-1])) != above[-1] and len(above) < 6:
        above.append(folder)
    for folder in dict.fromkeys([*above[1:], *project]):
        yield from glob.glob(f"{glob.escape(folder)}/build/temp.*/build.ninja")


def _flags_in(text: str, *names: str) -> list[str]:
    values = (re.search(rf"^{name} = (.*)$", text, re.MULTILINE) for name in names)
    return [flag for value in values if value for flag in shlex.split(value[1])]


def recipe_of_installed(library: str, project: Sequence[str]) -> Json | None:
    """None if no ninja file of the project describes a CUDA extension of this name."""
    name = os.path.basename(library).partition(".")[0]
    for path in sorted(_ninja_files(library, project), key=os.path.getmtime, reverse=True):
        with open(path, encoding="utf-8") as file:
            text = file.read()
        cuda = _flags_in(text, "cuda_cflags", "cuda_post_cflags")
        rules = [(_unescaped(built), _unescaped(source)) for built, source in _RULE.findall(text)]
        if f"-DTORCH_EXTENSION_NAME={name}" not in cuda or not all(os.path.isfile(each) for _, each in rules):
            continue
        return {
            "name": name,
            "sources": [{"path": source, "object": built} for built, source in rules],
            "cxxFlags": _flags_in(text, "cflags", "post_cflags"),
            "cudaFlags": cuda,
            "linkFlags": [],
            "installed": library,
        }
    return None
