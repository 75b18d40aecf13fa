"""Infers a launch by calling a kernel's wrapper with guessed arguments until it gets to the kernel.

The trials are small, and no Triton kernel runs in them. The outcome is annotation text.
"""

from __future__ import annotations

import ast
import contextlib
import io
import re
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

import torch

from ..launches import Found, Target, hooks
from ..loading.names import find_definition
from ..loading.slicing import outline_of
from ..loading.workspace import Workspace
from ..problems import Problem, own_places
from ..wire import Json, present
from .guesses import SIZE_FOR_RANK, Guess, Usage, guesses_for
from .signature import infer_from_signature
from .wrappers import Wrapper, wrappers_of

_TRIAL_SIZE = 64
_MAX_SECONDS = 20
_MAX_WRAPPERS = 4
_MAX_TILE_SIDE = 128
_DTYPES = ("", ", dtype=torch.float16", ", dtype=torch.bfloat16")


@dataclass(frozen=True)
class _Draft:
    wrapper: Wrapper
    guesses: Sequence[Guess]
    shape: Sequence[str]
    # The index of the chosen option for each guess, and last for the element type.
    choices: tuple[int, ...]
    size: int = _TRIAL_SIZE

    def _values(self) -> dict[str, str]:
        parts = {
            "shape": ", ".join(self.shape),
            "rows": ", ".join(self.shape[:-1] or self.shape),
            "dtype": _DTYPES[self.choices[-1]],
            "grad": ", requires_grad=True" if self.wrapper.needs_backward else "",
        }
        return {
            guess.name: guess.options[choice].format(**parts)
            for guess, choice in zip(self.guesses, self.choices)
        }

    def statements(self, taken: set[str]) -> list[str]:
        """`taken` are the module's names, which the set-up must not replace."""
        values = self._values()
        names = {name: f"{name}_" if name in taken or name == "n" else name for name in values}
        size = "n_" if "n" in taken else "n"
        arguments = ", ".join(
            f"{guess.name}={names[guess.name]}" if guess.is_keyword else names[guess.name]
            for guess in self.guesses
        )
        call = f"{self.wrapper.callee}({arguments})"
        setup = [f"{names[name]} = " + re.sub(r"\bn\b", size, value) for name, value in values.items()]
        if not self.wrapper.needs_backward:
            return [f"{size} = {self.size}", *setup, call]
        forward = [f"y_ = {call}", "y_ = y_[0] if isinstance(y_, tuple) else y_"]
        return [f"{size} = {self.size}", *setup, *forward, "y_.backward(torch.randn_like(y_))"]

    def neighbours(self) -> Iterator[_Draft]:
        counts = [*(len(guess.options) for guess in self.guesses), len(_DTYPES)]
        for index, count in enumerate(counts):
            for choice in range(count):
                if choice != self.choices[index]:
                    yield replace(self, choices=(*self.choices[:index], choice, *self.choices[index + 1 :]))


@dataclass
class _Trial:
    # How many of the file's lines ran.
    progress: int
    site: Json | None = None
    blocks: dict[str, int] = field(default_factory=dict)
    error: str = "It does not get to the launch."


class _Search:
    def __init__(self, target: Target, namespace: dict[str, Any], taken: set[str]) -> None:
        self._target, self._namespace, self._taken = target, namespace, taken
        self._deadline = time.monotonic() + _MAX_SECONDS
        self.furthest = _Trial(-1)

    def attempt(self, draft: _Draft) -> _Trial:
        lines: set[int] = set()

        def trace(frame: FrameType, event: str, _: object) -> Any:
            lines.add(frame.f_lineno if event == "line" else 0)
            return trace if frame.f_code.co_filename == self._target.file else None

        trial, earlier = _Trial(0), sys.gettrace()
        code = compile("\n".join(draft.statements(self._taken)), "<trial>", "exec")
        try:
            sys.settrace(trace)
            with (
                hooks.stopping_at(self._target, runs_others=False),
                contextlib.redirect_stdout(io.StringIO()),
                torch.autograd.set_multithreading_enabled(False),
            ):
                exec(code, {"torch": torch, **self._namespace})
        except Found as found:
            places = own_places(traceback.extract_tb(found.__traceback__), self._target.file)
            trial.site = places[0] if places else {}
            arguments = found.launch.arguments.items()
            trial.blocks = {
                name: value
                for name, value in arguments
                if isinstance(value, int) and re.search("BLOCK|TILE", name.upper())
            }
        except Problem:
            raise
        except Exception as error:
            trial.error = (
                f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}".rstrip(": .") + "."
            )
        finally:
            sys.settrace(earlier)
        trial.progress = len(lines)
        self.furthest = max(self.furthest, trial, key=lambda each: each.progress)
        return trial

    def climb(self, draft: _Draft) -> _Draft | None:
        """Changes one guess at a time, for as long as that gets the wrapper closer to the launch."""
        trial = self.attempt(draft)
        while trial.site is None:
            for other in draft.neighbours():
                if time.monotonic() > self._deadline:
                    return None
                tried = self.attempt(other)
                if tried.site is not None or tried.progress > trial.progress:
                    draft, trial = other, tried
                    break
            else:
                return None
        return draft

    def grown(self, draft: _Draft, has_tiles: bool) -> tuple[_Draft, _Trial]:
        """The draft at the largest size that the wrapper accepts.

        A two-dimensional tile must not grow with the size.
        """
        blocks = self.attempt(draft).blocks

        def fits(trial: _Trial) -> bool:
            grown = [value for name, value in trial.blocks.items() if value != blocks.get(name)]
            return trial.site is not None and not (has_tiles and max(grown, default=0) > _MAX_TILE_SIDE)

        largest = size = SIZE_FOR_RANK[len(draft.shape)]
        while not fits(trial := self.attempt(replace(draft, size=size))) and size > _TRIAL_SIZE:
            size //= 2
        # If only a small size works, add a batch dimension to make up the work.
        batch = (largest // size) ** draft.shape.count("n")
        batched = replace(draft, size=size, shape=[str(batch), *draft.shape])
        if batch > 1 and fits(other := self.attempt(batched)):
            return batched, other
        return replace(draft, size=size), trial


def _assumptions(draft: _Draft) -> list[str]:
    how = "through the backward pass of" if draft.wrapper.needs_backward else "by calling"
    return [
        f"The launch is reached {how} `{draft.wrapper.callee}`, and only the kernel is timed.",
        "Shapes, types and values are guessed from the parameters' names, at sizes that fill the GPU.",
        "A tensor may be larger than the kernel needs, which would raise the estimated bytes.",
        "Parameters that have a default keep it.",
    ]


def infer(workspace: Workspace, source: Json, target: Target) -> Json:
    outline = outline_of(source["text"], source["file"])
    wrappers = wrappers_of(outline.tree, target.name)[:_MAX_WRAPPERS]
    _, kernel = find_definition(outline.tree, target.line) or (None, None)
    code = ast.unparse(kernel) if kernel else ""
    unaided = infer_from_signature(kernel) if kernel else None
    if not wrappers:
        return unaided or {
            "reason": "No function beside it launches it, and its indices and masks do not settle its shape."
        }
    module = workspace.load(source, {each.callee.split(".")[0] for each in wrappers}).module
    reserved = {
        "flops",
        "bytes",
        "output",
        "reference",
        "peak",
        "where",
        "atol",
        "rtol",
        "isolate",
        "meta",
        "metric",
        "result",
    }
    search = _Search(target, module.__dict__, taken := {*module.__dict__, *reserved, "torch"})
    for wrapper in wrappers:
        usage = Usage(wrapper.path, outline.tree)
        takes_context = wrapper.is_autograd and [each.arg for each in wrapper.function.args.args[:1]] in (
            ["ctx"],
            ["self"],
            ["context"],
        )
        guesses = guesses_for(wrapper.function, usage, int(takes_context))
        # Tensor cores are mostly given 16-bit numbers.
        choices = (*[0] * len(guesses), int(".dot(" in code))
        for rank in usage.ranks():
            if draft := search.climb(_Draft(wrapper, guesses, usage.shape(rank), choices)):
                draft, trial = search.grown(draft, has_tiles="None]" in code)
                lines = [*draft.statements(taken), "isolate = True"]
                text = "\n".join(f"# @bench {line}" for line in lines)
                return present(annotation=text, site=trial.site or None, assumptions=_assumptions(draft))
    return unaided or {
        "reason": f"No guessed arguments take `{wrappers[0].callee}` to the launch. {search.furthest.error}"
    }
