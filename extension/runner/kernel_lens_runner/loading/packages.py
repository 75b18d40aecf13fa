"""Under which name a file is imported."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
import sys

from ..problems import is_own


def locate(file: str, tree: ast.Module) -> tuple[str, str]:
    """The folder that a file is imported from, and its dotted name there."""
    levels = max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)
    folder, stem = os.path.split(os.path.splitext(file)[0])
    parts = [re.sub(r"\W", "_", stem)]
    while len(parts) <= levels or os.path.isfile(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        if not package or "." in package:
            folder = os.path.join(folder, package)
            break
        parts.insert(0, package)
    return folder, ".".join(part for part in parts if part != "__init__" or len(parts) == 1)


def is_taken(name: str) -> bool:
    """Whether a file such as `random.py` or `triton.py` has the name of a module that is not the user's."""
    spec = importlib.util.find_spec(name) if name not in sys.modules else None
    origin = spec.origin if spec else getattr(sys.modules.get(name), "__file__", None)
    return (spec is not None or name in sys.modules) and not is_own(origin or "")
