"""Failures, with a cause, a remedy and their places in the user's code."""

from __future__ import annotations

import errno
import linecache
import os
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache

from .wire import Json, present

RUNNER_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_MAX_MESSAGE_CHARACTERS = 600


class Problem(Exception):
    def __init__(
        self, kind: str, cause: str, remedy: str, place: Json | None = None, code: str | None = None
    ) -> None:
        super().__init__(f"{cause} {remedy}")
        self.kind, self.cause, self.remedy, self.place, self.code = kind, cause, remedy, place, code


class NativeError(Exception):
    """An error of the native core, which the engine words."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Stop(BaseException):
    """Leaves the user's code once the goal is reached. `except Exception` does not catch it."""


@cache
def is_own(path: str) -> bool:
    """Whether a file is the user's, and not Python's, an installed package's or the runner's."""
    real = os.path.realpath(path)
    foreign = [RUNNER_FOLDER, sysconfig.get_path("stdlib"), site.getusersitepackages()]
    if not os.path.isabs(path) or any(
        real.startswith(os.path.realpath(folder) + os.sep) for folder in foreign
    ):
        return False
    return not {"site-packages", "dist-packages"} & set(path.split(os.sep))


def own_places(frames: Iterable[traceback.FrameSummary], subject: str = "") -> list[Json]:
    """The frames' places in the user's files, innermost first."""
    return [
        {"file": frame.filename, "line": frame.lineno or 1}
        for frame in reversed(list(frames))
        if is_own(frame.filename) or frame.filename == subject
    ]


def _place_in_kernel(error: BaseException) -> Json | None:
    """Finds a Triton error's place. Triton counts lines from a kernel's `def`, and names no file."""
    source, node = getattr(error, "src", None), getattr(error, "node", None)
    if not isinstance(source, str) or not hasattr(node, "lineno"):
        return None
    wanted = [line.strip() for line in source.splitlines()]
    for path in filter(is_own, list(linecache.cache)):
        lines = [line.strip() for line in linecache.getlines(path)]
        for start, line in enumerate(lines):
            if line == wanted[0] and lines[start : start + len(wanted)] == wanted:
                return {"file": path, "line": start + getattr(node, "lineno", 1)}
    return None


def _causes(error: BaseException) -> list[BaseException]:
    return [error, *(_causes(error.__cause__) if error.__cause__ else [])]


def _sentence(error: BaseException) -> str:
    text = getattr(error, "error_message", None) or getattr(error, "msg", None) or str(error)
    first = " ".join(str(text).strip().split("\n\n")[0].split())[:_MAX_MESSAGE_CHARACTERS]
    name = type(error).__name__
    said = first if hasattr(error, "error_message") else f"{name}: {first}" if first else name
    # Triton quotes the error that it met as its repr.
    return re.sub(r"""^(\w+)\((['"])(.*)\2\)$""", r"\1: \3", said).rstrip(".") + "."


def _classify(error: BaseException) -> tuple[str, str, str | None]:
    """The problem's kind, remedy and code."""
    name = type(error).__name__
    if isinstance(error, ImportError):
        return "machine", "Choose the Python interpreter that has it, or install it there.", None
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "machine", "Free some space on the disk.", None
    if isinstance(error, SyntaxError) or name in ("CompilationError", "PTXASError"):
        return "compile", "Correct it and run again.", None
    # Outside its allocator, PyTorch reports a full GPU only in the driver's words.
    if name == "OutOfMemoryError" or "out of memory" in str(error):
        return "launch", "Use smaller tensors. Copies of the inputs are kept, to restore them.", "gpu-full"
    if "backward through the graph a second time" in str(error):
        return "launch", "Pass `retain_graph=True`, since the call is repeated.", None
    return "launch", "The log has the traceback.", "see-log"


def _log(error: BaseException) -> None:
    """The runner's own frames are left out, unless the error arose in one."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:-1] = [
        frame for frame in report.stack[:-1] if RUNNER_FOLDER not in os.path.abspath(frame.filename)
    ]
    sys.stderr.write("".join(report.format()))


def explain(error: BaseException, subject: str) -> Json:
    """The data of a JSON-RPC error. `subject` is the file that is being benchmarked."""
    places = own_places(traceback.extract_tb(error.__traceback__), subject)
    if isinstance(error, NativeError):
        return {"kind": "launch", "cause": str(error), "remedy": "", "nativeCode": error.code}
    if isinstance(error, Problem):
        places = [error.place] if error.place else places
        return present(
            kind=error.kind, cause=error.cause, remedy=error.remedy, places=places, code=error.code
        )

    _log(error)
    chain = _causes(error)
    in_kernels = [place for place in map(_place_in_kernel, reversed(chain)) if place]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.insert(0, present(file=error.filename, line=error.lineno, column=error.offset or None))
    kind, remedy, code = _classify(error)
    return {
        "kind": "compile" if in_kernels else kind,
        "cause": _sentence(chain[-1] if in_kernels else error),
        "remedy": "Correct it and run again." if in_kernels else remedy,
        "places": in_kernels + places,
        **present(code=None if in_kernels else code),
    }
