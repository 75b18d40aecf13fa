"""Refuses a PyTorch or a Triton that is older than the runner supports."""

from __future__ import annotations

import re
import sys

from .problems import Problem

# As in extension/engine/backends/python/interpreter.ts.
_OLDEST = {"PyTorch": (2, 4), "Triton": (3, 1)}


def refusal_of(name: str, version: str) -> Problem | None:
    """None if the version is supported."""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST[name]:
        return None
    needed = "{} {}.{}".format(name, *_OLDEST[name])
    cause = f"Kernel Lens needs {needed} or later, and {sys.executable} has {name} {version}."
    return Problem("machine", cause, f"Upgrade {name}, or choose another interpreter.")
