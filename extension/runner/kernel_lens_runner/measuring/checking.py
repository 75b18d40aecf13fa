"""Runs a call once for compute-sanitizer, and says where its tensors lay."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..calls import Call
from ..launches import Launch, hooks
from ..libraries.adapting import pool_in_use
from ..native import Gpu
from ..problems import Problem
from ..tensors import addresses_among, named_tensors, pin_arrays, pointees
from ..wire import Json
from .bounds import bounded
from .graphs import Graphs
from .placements import Placements


class _Check:
    """The state of one sanitizer run. A process serves only one, so its patches are never removed."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self.graphs, self.placements = Graphs(gpu.synchronize), Placements()
        self.graphs.install()
        self.placements.install()
        self.oversized: list[Json] = []
        # Why the check proves nothing, although it ran to its end.
        self.doubt: Problem | None = None
        # Keeps tensors alive. After a fault, freeing one would end the process before it reports their
        # addresses.
        self.held: list[object] = []

    def _may_point_to_tensors(self, launch: Launch) -> bool:
        addresses = addresses_among(launch.arguments)
        if addresses:
            # Triton's compiler leaves the arguments in a reference cycle, which keeps them alive longer than
            # later calls do.
            gc.collect()
        live = pointees(launch.arguments) if addresses else {}
        for name in self.placements.note_dangling(addresses):
            if name in live:
                cause = f"`{launch.name}` is given `{name}`, the address of a tensor that has been freed. "
                cause += "Another tensor lies there now, so a use after free cannot be seen."
                self.doubt = Problem("input", cause, "Keep the tensor for as long as its address is used.")
        return bool(live)

    def around_launch(self, launch: Launch, proceed: Callable[[], Any]) -> Any:
        tensors = named_tensors(launch.arguments)
        # During a graph capture, the GPU cannot be waited for, so a table of pointers cannot be read.
        can_wait = not self.graphs.is_capturing
        # A tensor whose address may be among the arguments cannot be moved, since that address would be
        # stale.
        if can_wait:
            movable = [] if self._may_point_to_tensors(launch) else list(tensors.values())
        else:
            movable = [each for each in tensors.values() if not self.placements.has_given_address(each)]
        with bounded(launch.arguments, movable, self.oversized, can_wait):
            self.placements.add(tensors, are_first=True)
            compiled = proceed()
            if can_wait:
                self._gpu.synchronize()
        if compiled is not None and "tensormap.replace" in compiled.asm["ptx"]:
            cause = f"`{launch.name}` makes a tensor descriptor itself, and the sanitizer does not see what "
            cause += "that reaches. Its other accesses are in bounds."
            self.doubt = Problem(
                "input", cause, "Give it a `TensorDescriptor` from the host, which is checked."
            )
        # This reference would keep the arguments alive, and so hide a later use after free.
        hooks.innermost = None
        return compiled


_checks: list[_Check] = []


@contextmanager
def watching(gpu: Gpu) -> Iterator[None]:
    """Must enclose both `run_once` and the loading of the file, whose top level may capture a graph."""
    _checks.append(check := _Check(gpu))
    try:
        with hooks.handling(check.around_launch):
            yield
    except BaseException as error:
        check.held.append(error)
        raise


def run_once(gpu: Gpu, make_call: Callable[[], Call], buffers: list[Json]) -> list[Json]:
    """Runs the call, and returns the tensor descriptors that claim more memory than their tensors have.

    `buffers` is filled even if a fault ends the call. A kernel's own names for its tensors come first.
    """
    check = _checks[-1]
    try:
        check.held.append(call := make_call())
        pin_arrays(call.inputs)
        check.placements.add(named_tensors(call.inputs), are_first=False)
        check.held.append(call.run())
        gpu.synchronize()
    finally:
        buffers[:] = check.placements.buffers()
    problem = check.graphs.problem or check.doubt or pool_in_use()
    if problem and not any(each["isWritten"] for each in check.oversized):
        raise problem
    return check.oversized
