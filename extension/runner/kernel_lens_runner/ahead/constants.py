"""The values that a Triton kernel takes from outside its arguments.

The key of Triton's cache leaves out some of them. A process without a GPU may have other values than the one
that times, and would then store a different kernel under the same key.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
from collections.abc import Iterator
from typing import Any


def _dotted_names(kernel: Any) -> list[list[str]]:
    nodes = (node for statement in kernel.parse().body[0].body for node in ast.walk(statement))
    names = {ast.unparse(node) for node in nodes if isinstance(node, (ast.Name, ast.Attribute))}
    return [name.split(".") for name in sorted(names)]


def _constants_of(kernel: Any, seen: set[int]) -> Iterator[str]:
    function = kernel.fn
    if id(kernel) in seen or function.__module__.startswith("triton."):
        return
    seen.add(id(kernel))
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or ())
    scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    yield repr(function.__defaults__)
    for root, *path in _dotted_names(kernel):
        if root not in scope or root in (*code.co_varnames, *code.co_cellvars):
            continue
        value = functools.reduce(lambda owner, name: getattr(owner, name, None), path, scope[root])
        if inspect.isfunction(getattr(value, "fn", None)) and hasattr(value, "parse"):
            yield from _constants_of(value, seen)
        elif not (inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value)):
            yield f"{root}.{path}={value!r}"


def digest_of_constants(kernel: Any) -> str | None:
    """Covers the functions that the kernel calls too. None if a value cannot be read."""
    try:
        return hashlib.sha256("\n".join(_constants_of(kernel, set())).encode()).hexdigest()
    except Exception:
        return None
