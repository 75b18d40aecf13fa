"""Notes what Python code finds out without opening a file: what exists, a folder's list, the environment."""

from __future__ import annotations

import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ..patching import wrap
from ..problems import is_own
from .guard import FileGuard, stamp_of

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_WRAPPERS = (__name__, wrap.__module__)


def _callers() -> Iterator[str]:
    """The callers' files, innermost first, without the standard library and this package's wrappers."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        file = frame.f_code.co_filename
        is_standard = file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file
        if not is_standard and frame.f_globals.get("__name__") not in _WRAPPERS:
            yield file
        frame = frame.f_back


class _NotingWrapper:
    """A wrapper that is not bound as a method when a class stores it, like the built-in that it replaces."""

    def __init__(self, original: Callable[..., Any], note: Callable[[str], None]) -> None:
        self._original, self._note = original, note
        self.__name__ = original.__name__

    def __call__(self, path: Any = ".", **options: Any) -> Any:
        if isinstance(path, (str, os.PathLike)) and options.get("dir_fd") is None:
            self._note(os.fsdecode(path))
        return self._original(path, **options)


def note_lookups(guard: FileGuard) -> None:
    """Wraps the lookup functions for the rest of the process. A library's own searches are not noted."""

    def note_status(path: str) -> None:
        if is_own(next(_callers(), "")):
            # A folder's stamp would change with every file in it.
            is_folder = stamp_of(f"{path}/") != "absent"
            guard.note(os.path.abspath(path), "present" if is_folder else stamp_of(path))

    def note_listing(path: str) -> None:
        callers, folder = list(_callers()), os.path.abspath(path)
        # A dataset's class lists a folder for the user, so any caller counts. But libraries also list the
        # folders of `sys.path` to find plug-ins, so there only the direct caller counts.
        if any(map(is_own, callers[:1] if folder in sys.path or not path else callers)):
            guard.note(folder, stamp_of(folder))

    for name, note in (("stat", note_status), ("listdir", note_listing), ("scandir", note_listing)):
        original = getattr(os, name)
        setattr(os, name, noting := _NotingWrapper(original, note))
        for supporting in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if original in supporting:
                supporting.add(noting)


def note_variables() -> set[str]:
    """The names of the environment variables that are read from here on, whether or not they are set.

    The set gets `*` once the user's own code has iterated over all variables, or has started a program.
    """
    names: set[str] = set()
    # A library that copies the whole environment, as for a compiler, does not depend on all of it.
    being_copied: set[str] = set()

    def note_all() -> None:
        if is_own(next(_callers(), "")):
            names.add("*")

    def start(original: Callable[..., Any], *args: Any, **options: Any) -> Any:
        note_all()
        return original(*args, **options)

    def iterate(original: Callable[..., Iterator[str]], environment: Any) -> Iterator[str]:
        note_all()
        being_copied.update(original(environment))
        return original(environment)

    def read(original: Callable[..., str], environment: Any, name: str) -> str:
        if isinstance(name, str) and (name not in being_copied or is_own(next(_callers(), ""))):
            names.add(name)
        being_copied.discard(name)
        return original(environment, name)

    wrap(type(os.environ), "__iter__", iterate)
    wrap(type(os.environ), "__getitem__", read)
    wrap(subprocess.Popen, "__init__", start)
    wrap(os, "system", start)
    return names
