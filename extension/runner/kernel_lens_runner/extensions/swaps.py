"""Lets the engine choose, at each kernel's first launch, the code that an extension runs for it."""

from __future__ import annotations

import ctypes as c
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..asking import engine
from ..launches import Target
from ..native import Gpu
from ..problems import NativeError, Problem
from ..wire import Json, present


class _FirstLaunch(c.Structure):
    _fields_ = (
        *((name, c.c_char_p) for name in ("library", "symbol", "signature", "name")),
        ("is_queried", c.c_int),
    )


class _Replacement(c.Structure):
    _fields_ = (("binary", c.c_char_p), ("symbol", c.c_char_p))


_Choose = c.CFUNCTYPE(c.c_int, c.POINTER(_FirstLaunch), c.POINTER(_Replacement))

OUTDATED = Problem(
    "machine", "The runner has loaded another build of the extension.", "Run it again.", code="needs-restart"
)


class Swaps:
    def __init__(self) -> None:
        self.gpu: Gpu | None = None
        self._target: Target | None = None
        # By the real path of each watched library: the engine's name for the source that it stands for.
        self.revisions: dict[str, str | None] = {}
        self._answers: dict[tuple[str, str], Json] = {}
        self._refusal: BaseException | None = None
        self._load_failure: Problem | None = None
        self._given: tuple[bytes, bytes] | None = None
        self._choose = _Choose(self._on_first_launch)

    def watch(self, library: str, revision: str) -> None:
        assert self.gpu
        path = os.path.realpath(library)
        if path not in self.revisions:
            self.gpu.call("swap_watch", os.fsencode(library), self._choose)
        self.revisions[path] = revision

    @contextmanager
    def loading(self) -> Iterator[None]:
        """`check` raises a load's problem again, since code that catches it would have its fallback timed.

        A later load that works, as with other flags, makes up for a failed build.
        """
        try:
            yield
        except Problem as problem:
            self._load_failure = OUTDATED if self._load_failure is OUTDATED else problem
            raise
        if self._load_failure is not OUTDATED:
            self._load_failure = None

    def live_revisions(self) -> list[str]:
        return sorted(filter(None, self.revisions.values()))

    def begin(self, target: Target) -> bool:
        """Whether the choices were made for another kernel, which the engine treats differently."""
        earlier, self._target = self._target, target
        return earlier != target

    def reset(self) -> None:
        if self.gpu and self.revisions:
            self.gpu.call("swap_reset")
        self._answers.clear()

    def _answer_for(self, launch: _FirstLaunch) -> Json:
        assert self._target
        library, symbol = os.path.realpath(os.fsdecode(launch.library)), launch.symbol.decode()
        if not (revision := self.revisions.get(library)):
            raise OUTDATED
        answer: Json = engine.ask(
            "chooseKernel",
            revision=revision,
            library=library,
            symbol=symbol,
            signature=launch.signature.decode(),
            name=launch.name.decode(),
            isQueried=bool(launch.is_queried),
            target={"file": self._target.file, "line": self._target.line},
        )
        if answer["action"] == "rebuild":
            raise OUTDATED
        self._answers[library, symbol] = answer
        return answer

    def _on_first_launch(self, launch: Any, replacement: Any) -> int:
        try:
            answer = self._answer_for(launch.contents)
            if answer["action"] == "swap":
                with open(answer["code"]["binaryPath"], "rb") as file:
                    self._given = (file.read(), answer["code"]["symbol"].encode())
                replacement.contents.binary, replacement.contents.symbol = self._given
        except BaseException as error:
            # An exception cannot pass through the extension, so `check` raises it afterwards.
            self._refusal = error
            return 1
        return 0

    def check(self) -> None:
        """Raises what made a launch or a load fail since the last call."""
        failure, self._load_failure = self._load_failure, None
        try:
            if self.gpu and self.revisions:
                self.gpu.call("swap_check")
        except NativeError as error:
            refusal, self._refusal = self._refusal, None
            raise refusal or error from None
        if failure:
            raise failure

    def take_launches(self) -> tuple[bool, Json | None]:
        """Whether the target was launched since the last call, and its first launch if its code is known."""
        if not self.gpu or not self.revisions:
            return False, None
        self.gpu.call("swap_take_launches", c.byref(text := c.c_char_p()))
        for launch in json.loads(text.value or b"[]"):
            answer = self._answers.get((os.path.realpath(launch["library"]), launch["symbol"]), {})
            if answer.get("isTarget"):
                x, y, z = launch["block"]
                shape = {name: launch[name] for name in ("grid", "block", "sharedBytes")}
                unknown = {"arguments": [], "configuration": {}, "localBytes": 0}
                code = answer.get("code")
                return True, code and present(**code, **shape, **unknown, threads=x * y * z)
        return False, None


swaps = Swaps()
