"""Controls the preloaded native/files, and reads its log of what this process and its children did."""

from __future__ import annotations

import ctypes
import os
import sys
import tempfile
from collections.abc import Sequence
from functools import cache

from ..problems import Problem
from ..wire import Json
from .zones import cache_starts, is_input, rules_for, temporary_folder

VARIABLE = "KERNEL_LENS_FILES"


def stamp_of(path: str) -> str:
    """As `stampOf` in extension/engine/system/files.ts."""
    try:
        found = _stat(path)
    except (OSError, ValueError):
        return "absent"
    return f"{found.st_size} {found.st_ctime_ns} {found.st_ino}"


# The original `os.stat`, before lookups.py wraps it.
_stat = os.stat


def _module_files() -> dict[str, list[str]]:
    """The paths of the imported modules, by their files' names."""
    found: dict[str, list[str]] = {}
    for module in list(sys.modules.values()):
        if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
            found.setdefault(os.path.basename(path), []).append(path)
    return found


class FileGuard:
    def __init__(self, log_path: str | None = None) -> None:
        """A command's processes share the log that the engine has made.

        Without one, the guard makes its own.
        """
        if log_path:
            self._log = open(log_path, "rb", 0)  # noqa: SIM115
        else:
            # The file has no name, so it disappears with the process, however that ends.
            self._log = tempfile.TemporaryFile(buffering=0, dir=temporary_folder())  # noqa: SIM115
        self._log_path = log_path or f"/proc/{os.getpid()}/fd/{self._log.fileno()}"
        cache_starts()
        self._read_bytes = 0
        self._written: set[str] = set()
        self._refusals: list[tuple[str, str]] = []
        self.project: Sequence[str] = ()
        # By path: the stamp at the first look, or `present` for a folder that was only asked about.
        self._stamps: dict[str, str] = {}
        self._is_input: dict[str, bool] = {}

    def watch(self, project: Sequence[str], protects: bool) -> None:
        """With `protects`, no existing file may be changed or deleted, and none made in `project`."""
        self.project = project
        settings = "\n".join([self._log_path, *rules_for(project if protects else ())])
        watch_files = getattr(ctypes.CDLL(None), "kl_watch_files", None)
        if watch_files:
            watch_files(os.fsencode(settings))
            os.environ[VARIABLE] = settings
        elif protects:
            cause = "Code that you have not named is run only under the library that protects your files, "
            cause += "and that is not loaded."
            raise Problem("machine", cause, "Install the Linux package, or build it with `npm run build`.")

    def note(self, path: str, stamp: str) -> None:
        path = os.path.normpath(path) if ".." not in path else path
        if path not in self._is_input:
            self._is_input[path] = is_input(path, self.project)
        if self._is_input[path] and self._stamps.get(path, "present") == "present":
            self._stamps[path] = stamp

    def _read_log(self) -> None:
        size_bytes = os.fstat(self._log.fileno()).st_size
        data = os.pread(self._log.fileno(), size_bytes - self._read_bytes, self._read_bytes)
        # The last record is empty, or still being written.
        for record in data.split(b"\0")[:-1]:
            self._read_bytes += len(record) + 1
            head, _, path = os.fsdecode(record).partition("\t")
            if head[0] == "r":
                self.note(path, head[1:])
            elif head[0] == "x":
                self._refusals.append((head[1:], path))
                # The refused path is a dependency, since the code may get further once it appears or
                # disappears.
                self.note(path, "present" if os.path.lexists(path) else "absent")
            else:
                self._written.add(path)

    def refusal(self, who: str) -> Problem | None:
        """The first refusal since the last call. Code that continued after it did not run as written."""
        self._read_log()
        refusals, self._refusals = self._refusals, []
        if not refusals:
            return None
        verb, path = refusals[0]
        cause = f"{who} was stopped, because it would {verb} {path}."
        remedy = "To let it, use Capture, or write the launch in a `@bench` comment."
        return Problem("needs-launch", cause, remedy, code="protected-file")

    def dependencies(self, subject: str) -> list[Json]:
        """The user's files that were looked at. Modules are left out, since their texts are compared."""
        self._read_log()
        # Listing thousands of modules takes milliseconds, which most edits need not wait for.
        module_files = cache(_module_files)
        for path in list(self._stamps):
            real = os.path.realpath(path) if self._written or path.endswith(".py") else path
            is_source = path.endswith(".py") and (
                real == os.path.realpath(subject)
                or real in map(os.path.realpath, module_files().get(os.path.basename(path), ()))
            )
            if is_source or (real in self._written and not os.path.lexists(path)):
                del self._stamps[path]
            elif real in self._written and self._stamps[path] != "present":
                # The program's own change is no reason to run it again.
                self._stamps[path] = stamp_of(path)
        self._written.clear()
        return [{"file": path, "stamp": stamp} for path, stamp in self._stamps.items()]

    def forget(self) -> None:
        self._read_log()
        self._stamps.clear()


def has_changed(dependency: Json) -> bool:
    stamp = stamp_of(dependency["file"])
    return stamp == "absent" if dependency["stamp"] == "present" else bool(stamp != dependency["stamp"])
