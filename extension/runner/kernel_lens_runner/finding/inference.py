"""Infers a launch by calling a kernel's wrapper with guessed arguments until it gets to the kernel.

The trials are small, and no Triton kernel runs in them. The outcome is annotation text.
"""

from __future__ import annotations

import ast
import contextlib
import itertools
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..inductor.inferring import infer_generated
from ..inductor.rewriting import kernel_at
from ..launches import Target
from ..loading.names import find_definition, own_nodes, root_of
from ..loading.packages import locate
from ..loading.slicing import outline_of
from ..loading.workspace import Workspace
from ..wire import Json, present
from .drafts import DTYPES, TRIAL_SIZE, Draft
from .guesses import SEGMENT_LENGTH, SIZE_FOR_RANK, Usage, guesses_for
from .layouts import absurdity_of
from .pointers import Use, pointer_uses
from .signature import infer_from_signature
from .trials import Trial, run_trial
from .wrappers import Module, Wrapper, wrappers_of

_MAX_SECONDS = 20
# In the kernel's file, and again in the others.
_MAX_WRAPPERS = 4
_MAX_TILE_SIDE = 128
_MAX_REPAIRS = 8
RESERVED = "flops bytes output reference peak where atol rtol isolate meta metric result torch".split()
_MEANINGS: dict[Use, str] = {
    "offsets": f"the offsets of segments, which are all made {SEGMENT_LENGTH} long",
    "indices": "indices, which are random",
    "words": "bits, which are random and in 32-bit words",
    "bytes": "bits, which are random and in bytes",
    "flags": "a mask, which is all true",
    "wide": "float32",
}


class _Search:
    def __init__(self, target: Target, kernel: ast.FunctionDef | None, namespace: dict[str, Any]) -> None:
        self._target, self._namespace = target, namespace
        self._uses = pointer_uses(kernel) if kernel else {}
        self._has_tiles = kernel is not None and "None]" in ast.unparse(kernel)
        # This clock stands still while the runner is paused for another process to measure.
        self._deadline = time.thread_time() + _MAX_SECONDS
        self.furthest = Trial(-1)
        # Why a draft that got to the launch was not taken.
        self.refusal: str | None = None

    @property
    def is_over(self) -> bool:
        return time.thread_time() > self._deadline

    def attempt(self, draft: Draft, checks_types: bool = False) -> Trial:
        trial = run_trial(draft, self._target, self._namespace, checks_types)
        self.furthest = max(self.furthest, trial, key=lambda each: each.progress)
        return trial

    def _climb(self, draft: Draft) -> tuple[Draft, Trial] | None:
        """Changes one guess at a time, for as long as that gets the wrapper closer to the launch."""
        trial = self.attempt(draft)
        while trial.site is None:
            for other in draft.neighbours():
                if self.is_over:
                    return None
                tried = self.attempt(other)
                if tried.site is not None or tried.progress > trial.progress:
                    draft, trial = other, tried
                    break
            else:
                return None
        return draft, trial

    def _uses_of_guesses(self, trial: Trial) -> dict[str, Use]:
        return {origin: self._uses[name] for name, origin in trial.origins.items() if name in self._uses}

    def _typed(self, draft: Draft, trial: Trial) -> tuple[Draft, Trial] | None:
        """Gives each guessed tensor that reaches the kernel a type that the kernel can use."""
        uses = {name: use for name, use in self._uses_of_guesses(trial).items() if use != "wide"}
        if counts := [name for name, use in uses.items() if use == "counts"]:
            self.refusal = (
                f"The contents of `{counts[0]}` decide how long a loop runs, and cannot be guessed."
            )
            return None
        return self._climb(draft.retyped(uses)) if uses else (draft, trial)

    def _repairs(self, draft: Draft, trial: Trial) -> Iterator[Draft]:
        if wide := {name: use for name, use in self._uses_of_guesses(trial).items() if use == "wide"}:
            yield draft.retyped(wide)
        for other in draft.neighbours():
            changed = other.chosen().items() - draft.chosen().items()
            if all("None" in (option, draft.chosen()[name]) for name, option in changed):
                yield other

    def _compiling(self, draft: Draft) -> Draft:
        """The draft, or else one with other types or optional arguments that the kernel compiles with."""
        if (trial := self.attempt(draft, checks_types=True)).compiles:
            return draft
        repairs = (
            each for each in itertools.islice(self._repairs(draft, trial), _MAX_REPAIRS) if not self.is_over
        )
        return next((each for each in repairs if self.attempt(each, checks_types=True).compiles), draft)

    def _grown(self, draft: Draft, small: Trial) -> tuple[Draft, Trial]:
        """The draft at the largest size that the wrapper accepts.

        A two-dimensional tile must not grow with the size.
        """

        def fits(trial: Trial) -> bool:
            tiles = [
                value
                for name, value in trial.numbers.items()
                if re.search("BLOCK|TILE", name.upper()) and value != small.numbers.get(name)
            ]
            return trial.site is not None and not (self._has_tiles and max(tiles, default=0) > _MAX_TILE_SIDE)

        if (
            not draft.has_shape
            and self.attempt(replace(draft, size=4 * draft.size)).size_bytes <= 4 * small.size_bytes
        ):
            # The memory grows no faster than the size, as that of a vector does.
            draft = replace(draft, shape=["n"])
        largest = size = SIZE_FOR_RANK[len(draft.shape)]
        while not fits(trial := self.attempt(replace(draft, size=size))) and size > TRIAL_SIZE:
            size //= 2
        # If only a small size works, add a batch dimension to make up the work.
        batch = (largest // size) ** draft.shape.count("n")
        batched = replace(draft, size=size, shape=[str(batch), *draft.shape])
        if batch > 1 and fits(other := self.attempt(batched)):
            return batched, other
        return replace(draft, size=size), trial

    def _finish(self, first: Draft) -> tuple[Draft, Trial] | None:
        """Takes a first draft to one that is worth timing, if it can."""
        reached = self._climb(first)
        typed = reached and self._typed(*reached)
        if not typed:
            return None
        draft, trial = self._grown(*typed)
        if absurdity := absurdity_of(trial.numbers):
            self.refusal = f"The guessed shapes give it {absurdity}, which no real input would."
            return None
        draft = self._compiling(draft)
        trial = self.attempt(draft, checks_types=True)
        return None if trial.site is None else (draft, trial)

    def best_of(self, wrappers: Iterable[Iterable[Draft]]) -> tuple[Draft, Trial] | None:
        """Takes each wrapper's first drafts. If none compiles, the kernel itself may have the error."""
        first = None
        for drafts in wrappers:
            found = next(filter(None, (self._finish(each) for each in drafts if not self.is_over)), None)
            if found and found[1].compiles:
                return found
            first = first or found
        return first


def _assumptions(draft: Draft) -> list[str]:
    how = "through the backward pass of" if draft.wrapper.needs_backward else "by calling"
    return [
        f"The launch is reached {how} `{draft.wrapper.callee}`, and only the kernel is timed.",
        "Shapes, types and values are guessed from the parameters' names, at sizes that fill the GPU.",
        *(f"The kernel reads `{name}` as {_MEANINGS[use]}." for name, use in draft.typed.items()),
        "A tensor may be larger than the kernel needs, which would raise the estimated bytes.",
        "Parameters that have a default keep it.",
    ]


def _is_script(tree: ast.Module, wrappers: Sequence[Wrapper]) -> bool:
    """Whether importing a file calls a wrapper, or calls one of its own functions for the effect."""
    launching = {each.callee.split(".")[0] for each in wrappers}
    own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    return any(
        isinstance(node, ast.Call)
        and root_of(node) in (launching if isinstance(statement, ast.Assign) else own | launching)
        for statement in tree.body
        if isinstance(statement, (ast.Assign, ast.Expr, ast.For, ast.While, ast.With))
        for node in own_nodes(statement)
    )


def _modules_in(files: Sequence[str], workspace: Workspace, source: Json) -> Iterator[Module]:
    for file in files:
        with contextlib.suppress(SyntaxError, ValueError):
            tree = ast.parse(source["unsaved"].get(file) or workspace.importer.text_of(file) or "")
            yield Module(tree, locate(file, tree)[1])


def first_drafts(wrapper: Wrapper, tree: ast.Module, taken: set[str], has_dot: bool) -> Iterator[Draft]:
    usage = Usage(wrapper.path, tree)
    guesses = guesses_for(wrapper.function, usage, int(wrapper.takes_context))
    # Tensor cores are mostly given 16-bit numbers.
    choices = (*[0] * len(guesses), DTYPES.index(", dtype=torch.float16") if has_dot else 0)
    return (Draft(wrapper, guesses, shape, choices, frozenset(taken)) for shape in usage.shapes())


def infer(workspace: Workspace, source: Json, target: Target, callers: Sequence[str]) -> Json:
    """`callers` are the other files whose functions lead to the kernel."""
    tree = outline_of(source["text"], source["file"]).tree
    if generated := kernel_at(tree, target.line):
        return infer_generated(generated, getattr(workspace.load(source, {generated}).module, generated))
    modules = [Module(tree), *_modules_in(callers, workspace, source)]
    wrappers = wrappers_of(modules, target.name)
    own = [each for each in wrappers if not each.module.name][:_MAX_WRAPPERS]
    others = [each for each in wrappers if each.module.name and not _is_script(each.module.tree, wrappers)]
    wrappers = [*own, *others[:_MAX_WRAPPERS]]
    _, kernel = find_definition(tree, target.line) or (None, None)
    unaided = infer_from_signature(kernel) if kernel else None
    if not wrappers:
        return unaided or {
            "reason": "No wrapper was found for it, and its indices and masks do not settle its shape."
        }
    namespace = workspace.load(source, {each.callee.split(".")[0] for each in own}).module.__dict__
    search = _Search(target, kernel, namespace)
    has_dot = kernel is not None and ".dot(" in ast.unparse(kernel)
    # Another file may load more of the module's names later.
    taken = {*namespace, *RESERVED, *(getattr(node, "name", "") for node in tree.body)}
    # An edit to the kernel must unload the wrapper's module too, or that would launch the old kernel.
    with workspace.importer.noting_imports():
        found = search.best_of(first_drafts(each, tree, taken, has_dot) for each in wrappers)
    if not found:
        missed = f"No guessed arguments take `{wrappers[0].callee}` to the launch. {search.furthest.error}"
        return unaided or {"reason": search.refusal or missed}
    draft, trial = found
    text = "\n".join(f"# @bench {line}" for line in [*draft.statements(), "isolate = True"])
    return present(
        annotation=text, site=trial.site or None, assumptions=_assumptions(draft), compiles=trial.compiles
    )
