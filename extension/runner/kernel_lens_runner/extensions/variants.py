"""Which variant of the target a call launches, where a library compiles its string or template many times."""

from __future__ import annotations

from typing import NamedTuple

from ..wire import Json


class Variant(NamedTuple):
    # The engine's name for the string and its flags.
    string: str
    # With any template arguments.
    name: str


class Variants:
    def __init__(self) -> None:
        self._first: Variant | None = None
        self._launched: set[Variant] = set()

    def begin(self) -> None:
        self._first, self._launched = None, set()

    def note_launch(self, variant: Variant) -> None:
        self._first = self._first or variant
        self._launched.add(variant)

    def take_first(self, has_replayed: bool = False) -> Json | None:
        """The first launch since the last call. A graph is taken to hold the variant if there is only one."""
        first, self._first = self._first, None
        if not first and has_replayed and len(self._launched) == 1:
            (first,) = self._launched
        return first._asdict() if first else None


variants = Variants()
