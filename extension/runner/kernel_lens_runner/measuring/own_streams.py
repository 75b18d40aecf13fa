"""How a sample waits for a library that does not work on the default stream.

JAX queues each computation on a stream of its own, and then a callback to the host on yet another. A sample
that waited for every stream would include the wake-up of the callback's thread. So the default stream waits
only for the arrays that the call returns, as it would for any consumer of DLPack.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from ..libraries.arrays import DEFAULT_STREAM, export, interface_of, library_of
from ..native import Joining
from ..tensors import arrays_in


def _of_jax(value: object) -> list[Any]:
    return [each for each in arrays_in({"": value}).values() if library_of(each) == "jax"]


def _can_export(array: object) -> bool:
    try:
        export(array)
    except Exception:
        return False
    return True


class OwnStreams:
    """What one run of a call or of its reference has shown of other libraries' streams."""

    def __init__(self, given: Mapping[str, object], result: object) -> None:
        arrays = list(arrays_in({"": [given, result]}).values())
        returned = _of_jax(result) if arrays else []
        self.libraries = sorted({library for each in arrays if (library := library_of(each))})
        self.jax_result_bytes = [int(each.nbytes) for each in returned]
        named = {interface_of(each).get("stream") for each in arrays if library_of(each) != "jax"}
        self.joining = Joining.NONE
        if named - {None, DEFAULT_STREAM}:
            self.joining = Joining.ALL
        elif "jax" in self.libraries:
            # An input that is returned was ready before the call, so it marks the end of no work.
            has_new = bool(set(map(id, returned)) - set(map(id, _of_jax(given))))
            self.joining = Joining.BY_WORK if has_new and all(map(_can_export, returned)) else Joining.ALL
        self._added_us: list[float] = []

    def handing_back(self, run: Callable[[], object]) -> Callable[[], object]:
        """The function to time in place of `run`."""

        def run_and_hand_back() -> object:
            result = run()
            start = time.perf_counter()
            for array in _of_jax(result):
                export(array)
            self._added_us.append(1e6 * (time.perf_counter() - start))
            return result

        return run_and_hand_back if self.joining == Joining.BY_WORK else run

    def take_added_us(self) -> float:
        """The usual host time that handing back has added to a call, since this was last asked."""
        added, self._added_us = sorted(self._added_us), []
        return added[len(added) // 2] if added else 0
