"""Infers the call that launches a kernel of a string, by trying the file's functions on guesses."""

from __future__ import annotations

import ast
import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from ..finding.drafts import TRIAL_SIZE, Draft
from ..finding.guesses import SIZE_FOR_RANK
from ..finding.inference import RESERVED, first_drafts
from ..finding.wrappers import Module, wrappers_of
from ..launches import Target
from ..loading.slicing import outline_of
from ..loading.workspace import Workspace
from ..problems import NativeError, Problem, own_places
from ..tensors import named_tensors
from ..wire import Json
from .scripts import holds, names_using_string
from .stopping import Reached, stopping

_MAX_WRAPPERS = 4


@dataclass(frozen=True)
class _Arrival:
    """Where a draft calls the kernel or its extension, and the bytes of the tensors involved."""

    site: Json
    size_bytes: int


def _arrival_of(draft: Draft, target: Target, namespace: dict[str, Any]) -> _Arrival | None:
    scope = {"torch": torch, **namespace}
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec("\n".join(draft.statements()), scope)
    except Reached as reached:
        guessed = {name: scope.get(draft.variable_for(name)) for name in draft.chosen()}
        tensors = named_tensors({**guessed, **reached.call.arguments}).values()
        return _Arrival(own_places(reached.frames, target.file)[0], sum(each.nbytes for each in tensors))
    except (Problem, NativeError):
        raise
    except Exception:
        return None
    return None


def _grown(
    draft: Draft, small: _Arrival, attempt: Callable[[Draft], _Arrival | None]
) -> tuple[Draft, _Arrival]:
    """The draft at the largest size that still gets to the launch."""
    if not draft.has_shape:
        larger = attempt(replace(draft, size=4 * draft.size))
        if larger and 0 < larger.size_bytes <= 4 * small.size_bytes:
            # The memory grows no faster than the size, as that of a vector does.
            draft = replace(draft, shape=["n"])
    size = SIZE_FOR_RANK[len(draft.shape)]
    while size > TRIAL_SIZE:
        if arrival := attempt(replace(draft, size=size)):
            return replace(draft, size=size), arrival
        size //= 2
    return draft, small


def infer_call(workspace: Workspace, source: Json, target: Target) -> Json:
    outline = outline_of(source["text"], source["file"])
    tree = outline.tree
    makers = [each.name for each in tree.body if isinstance(each, ast.FunctionDef) and holds(each, target)]
    found = (
        each
        for name in [*names_using_string(outline, target), *makers]
        for each in wrappers_of([Module(tree)], name)
    )
    wrappers = list({each.callee: each for each in found}.values())[:_MAX_WRAPPERS]
    if not wrappers:
        return {"reason": "No function of its file uses it."}
    workspace.forget_all()
    with stopping.at_target():
        namespace = workspace.load(source, {each.callee.split(".")[0] for each in wrappers}).module.__dict__
        workspace.invalidate()
        firsts = (
            draft for each in wrappers for draft in first_drafts(each, tree, {*namespace, *RESERVED}, False)
        )
        attempt = partial(_arrival_of, target=target, namespace=namespace)
        for tried in (each for first in firsts for each in (first, *first.neighbours())):
            if not (small := attempt(tried)):
                continue
            draft, arrival = _grown(tried, small, attempt)
            assumptions = [
                f"The launch is reached by calling `{draft.wrapper.callee}`, and that whole call is timed.",
                "Shapes, types and values are guessed from the parameters' names, to fill the GPU.",
            ]
            text = "\n".join(f"# @bench {line}" for line in draft.statements())
            return {"annotation": text, "site": arrival.site, "assumptions": assumptions, "compiles": True}
    return {"reason": f"No guessed arguments take `{wrappers[0].callee}` to the launch."}
