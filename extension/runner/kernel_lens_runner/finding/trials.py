"""Calls a wrapper with a draft's arguments, and reports how far it got. No Triton kernel runs."""

from __future__ import annotations

import contextlib
import io
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch

from ..launches import Found, Launch, Target, hooks, layers_of
from ..patching import replacing, wrapping
from ..problems import Problem, Stop, is_own, own_places
from ..wire import Json
from .drafts import Draft


@dataclass
class Trial:
    # How many lines of the user's files ran.
    progress: int
    site: Json | None = None
    # The launch's integer arguments, and the bytes of its tensors.
    numbers: dict[str, int] = field(default_factory=dict)
    size_bytes: int = 0
    # By the kernel's parameter: the wrapper's parameter whose memory it got.
    origins: dict[str, str] = field(default_factory=dict)
    compiles: bool = False
    error: str = "It does not get to the launch."


def _has_valid_types(launch: Launch) -> bool:
    """Runs only Triton's front end, which checks the types and takes a small part of a compile's time."""
    from triton.compiler import ASTSource

    def stop_after(original: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        raise Stop

    with contextlib.ExitStack() as stack:
        stack.enter_context(replacing(hooks, compiles_only=True, is_hasty=True))
        stack.enter_context(wrapping(ASTSource, "make_ir", stop_after))
        # An autotuner must not remember a choice that it never timed.
        for tuner in (each for each in layers_of(launch.kernel) if hasattr(each, "configs")):
            stack.enter_context(replacing(tuner, cache={}, cache_results=False))
        try:
            launch.run()
        except Stop:
            pass
        except Exception:
            return False
    return True


def _storages_in(values: dict[str, Any]) -> dict[str, torch.UntypedStorage]:
    return {
        name: value.untyped_storage()
        for name, value in values.items()
        if isinstance(value, torch.Tensor) and value.layout == torch.strided
    }


def _describe(trial: Trial, launch: Launch, guessed: dict[str, Any]) -> None:
    storages = _storages_in(launch.arguments)
    owners = {storage.data_ptr(): name for name, storage in _storages_in(guessed).items()}
    trial.numbers = {name: value for name, value in launch.arguments.items() if type(value) is int}
    trial.size_bytes = sum(storage.nbytes() for storage in storages.values())
    trial.origins = {
        name: owners[storage.data_ptr()] for name, storage in storages.items() if storage.data_ptr() in owners
    }


def run_trial(draft: Draft, target: Target, namespace: dict[str, Any], checks_types: bool) -> Trial:
    lines: set[tuple[str, int]] = set()
    functions = {each.name for each in draft.wrapper.path}

    def trace(frame: FrameType, event: str, _: object) -> Any:
        file, name = frame.f_code.co_filename, frame.f_code.co_name
        if event == "line":
            lines.add((file, frame.f_lineno))
        return (
            trace
            if name != "<module>" and (file == target.file or (name in functions and is_own(file)))
            else None
        )

    trial, earlier = Trial(0), sys.gettrace()
    code, scope = compile("\n".join(draft.statements()), "<trial>", "exec"), {"torch": torch, **namespace}
    try:
        with (
            hooks.stopping_at(target, runs_others=False),
            contextlib.redirect_stdout(io.StringIO()),
            torch.autograd.set_multithreading_enabled(False),
        ):
            try:
                sys.settrace(trace)
                exec(code, scope)
            finally:
                sys.settrace(earlier)
    except Found as found:
        places = own_places(traceback.extract_tb(found.__traceback__), target.file)
        trial.site = places[0] if places else {}
        _describe(trial, found.launch, {name: scope.get(draft.variable_for(name)) for name in draft.chosen()})
        trial.compiles = checks_types and _has_valid_types(found.launch)
    except Problem:
        raise
    except Exception as error:
        trial.error = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}".rstrip(": .") + "."
    trial.progress = len(lines)
    return trial
