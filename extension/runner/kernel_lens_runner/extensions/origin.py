"""Where a string of CUDA comes from, so that the engine can place its lines in the user's files."""

from __future__ import annotations

import builtins
import contextlib
import io
import os
import pathlib
import sys
import traceback
from collections.abc import Callable
from typing import Any

from ..loading.importing import Importer
from ..patching import wrap
from ..problems import is_own, own_places
from ..wire import Json

_SOURCE_ENDINGS = (".cu", ".cuh", ".cpp", ".cc", ".h", ".hpp")


class Origins:
    """Follows the source files that the user's code reads into strings, and gives it their unsaved texts."""

    def __init__(self, importer: Importer) -> None:
        self._importer = importer
        self._source: Json = {"file": "", "unsaved": {}}
        # By path, the text that was read.
        self._read: dict[str, str | None] = {}

    def install(self) -> None:
        wrap(builtins, "open", self._open)
        wrap(pathlib.Path, "open", self._open)

    def begin(self, source: Json) -> bool:
        """Whether the modules must load anew, since what they read has changed or is for another file."""
        is_other, self._source = source["file"] != self._source["file"], source
        is_stale = any(is_other or self._text_of(path) != text for path, text in self._read.items())
        if is_stale:
            self._read.clear()
        return is_stale

    def _text_of(self, path: str) -> str | None:
        if path in self._source["unsaved"]:
            return str(self._source["unsaved"][path])
        with contextlib.suppress(OSError), io.FileIO(path) as file:
            return file.read().decode(errors="replace").replace("\r\n", "\n")
        return None

    def _open(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        file = original(*args, **kwargs)
        name = getattr(file, "name", None)
        is_source = isinstance(name, (str, os.PathLike)) and str(name).endswith(_SOURCE_ENDINGS)
        if not is_source or file.mode not in ("r", "rt"):
            return file
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("pathlib"):
            frame = frame.f_back
        path = os.path.abspath(file.name)
        if not is_own(frame.f_code.co_filename) or not is_own(path):
            return file
        self._read[path] = self._text_of(path)
        if path not in self._source["unsaved"]:
            return file
        file.close()
        return io.StringIO(self._read[path])

    def of_call(self) -> Json | None:
        """The running line of the user's code, if there is one, and the files that may hold the string."""
        subject = self._importer.subject[1] if self._importer.subject else ""
        places = own_places(traceback.extract_stack(), subject)
        if not places:
            return None
        running = {place["file"] for place in places}
        modules = {
            path: text
            for path, text in self._importer.loaded.values()
            if path in running or "__global__" in text or "__device__" in text
        }
        return {
            "site": places[0],
            "modules": modules | {path: text for path, text in self._read.items() if text},
        }
