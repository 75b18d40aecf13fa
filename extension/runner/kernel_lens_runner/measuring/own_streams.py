"""How a sample waits for a library that does not work on the default stream.

JAX queues each computation on a stream of its own, and then a callback to the host on yet another. A sample
that waited for every stream would include the wake-up of the callback's thread, and one that passed from the
default stream to JAX's and back would include both passages. So JAX's own stream carries the sample.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from ..libraries.arrays import DEFAULT_STREAM, export, interface_of, library_of
from ..libraries.jax_stream import JaxStream, compute_stream_of
from ..native import Gpu, Joining
from ..observing.watch import Watch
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

    def __init__(self, gpu: Gpu, given: Mapping[str, object], result: object) -> None:
        arrays = list(arrays_in({"": [given, result]}).values())
        returned = _of_jax(result) if arrays else []
        self.libraries = sorted({library for each in arrays if (library := library_of(each))})
        self.jax_result_bytes = [int(each.nbytes) for each in returned]
        named = {interface_of(each).get("stream") for each in arrays if library_of(each) != "jax"}
        # The stream that carries a sample, if it is not the default one.
        self.stream: JaxStream | None = None
        # An input that is returned was ready before the call, so it does not show that JAX did the work.
        has_new = bool(returned) and not set(map(id, returned)) <= set(map(id, _of_jax(given)))
        if self.libraries == ["jax"] and has_new and all(map(_can_export, returned)):
            self.stream = compute_stream_of(gpu, returned[0])
        self._has_side_stream = "jax" in self.libraries or bool(named - {None, DEFAULT_STREAM})
        self._added_us: list[float] = []

    @property
    def joining(self) -> Joining:
        return Joining.BY_WORK if self.stream else Joining.ALL if self._has_side_stream else Joining.NONE

    @property
    def waits_for_callback(self) -> bool:
        return self.joining == Joining.ALL and "jax" in self.libraries

    def join_all(self) -> None:
        """For work that is seen on a stream which a sample would not cover."""
        self.stream, self._has_side_stream = None, True

    def note_work(self, watch: Watch) -> None:
        """PyTorch's work is not on JAX's stream."""
        if watch.side_streams or (
            self.stream and (watch.work_count or watch.launches_string or watch.variant)
        ):
            self.join_all()

    def handing_back(self, run: Callable[[], object]) -> Callable[[], object]:
        """The function to time in place of `run`.

        The sample's stream waits for the arrays that it returns, since JAX makes copies on further streams.
        """
        stream = self.stream
        if not stream:
            return run

        def run_and_hand_back() -> object:
            result = run()
            start = time.perf_counter()
            for array in _of_jax(result):
                export(array, stream.handle)
            self._added_us.append(1e6 * (time.perf_counter() - start))
            return result

        return run_and_hand_back

    def take_added_us(self) -> float:
        """The usual host time that handing back has added to a call, since this was last asked."""
        added, self._added_us = sorted(self._added_us), []
        return added[len(added) // 2] if added else 0
