"""Infers the call that launches a kernel of a string, by trying the file's functions on guesses."""

from __future__ import annotations

import ast
import contextlib
import io
from dataclasses import replace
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
from ..wire import Json
from .scripts import holds, names_using_string
from .stopping import Reached, stopping

_MAX_WRAPPERS = 4


def _site_reached(draft: Draft, target: Target, namespace: dict[str, Any]) -> Json | None:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec("\n".join(draft.statements()), {"torch": torch, **namespace})
    except Reached as reached:
        return own_places(reached.frames, target.file)[0]
    except (Problem, NativeError):
        raise
    except Exception:
        return None
    return None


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
        for draft in (each for first in firsts for each in (first, *first.neighbours())):
            if not _site_reached(draft, target, namespace):
                continue
            size = SIZE_FOR_RANK[len(draft.shape)]
            while (
                not (site := _site_reached(replace(draft, size=size), target, namespace))
                and size > TRIAL_SIZE
            ):
                size //= 2
            assumptions = [
                f"The launch is reached by calling `{draft.wrapper.callee}`, and that whole call is timed.",
                "Shapes, types and values are guessed from the parameters' names, to fill the GPU.",
            ]
            text = "\n".join(f"# @bench {line}" for line in replace(draft, size=size).statements())
            if site:
                return {"annotation": text, "site": site, "assumptions": assumptions, "compiles": True}
    return {"reason": f"No guessed arguments take `{wrappers[0].callee}` to the launch."}
