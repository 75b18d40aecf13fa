"""Runs code that was written for a GPU on a machine that has none."""

from __future__ import annotations

from ..wire import Json
from .compiled import pretend_compiler
from .device import pretend_device
from .streams import pretend_graphs, pretend_streams


def pretend(limits: Json) -> None:
    """Fakes a GPU with these `limits`, for the rest of the process."""
    pretend_device(limits)
    pretend_streams()
    pretend_graphs()
    pretend_compiler()
