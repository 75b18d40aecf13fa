"""Records a call with torch.profiler.

That loads CUPTI, so the process must not be used for timing afterwards.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from torch.profiler import ProfilerActivity, profile

from ..launches import hooks
from ..observing.regions import Regions
from ..observing.report import report_of
from ..observing.scopes import scopes
from ..observing.watch import Watch
from ..wire import Json
from .prepared import Prepared


@contextmanager
def _recording(prepared: Prepared, path: str | None, with_host: bool = False) -> Iterator[None]:
    activities = [ProfilerActivity.CUDA, *([ProfilerActivity.CPU] if with_host else [])]
    prepared.inputs.restore()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torch.profiler")
        with profile(activities=activities, record_shapes=with_host) as recording:
            yield
            prepared.gpu.synchronize()
    if path:
        recording.export_chrome_trace(path)


def warm_up(prepared: Prepared) -> None:
    """Profiles the call and discards the result, since the first pass starts CUPTI and may be empty."""
    with _recording(prepared, None):
        prepared.call.run()


def record_regions(prepared: Prepared, path: str) -> Json:
    """Records one call, with a mark at each operator and scope."""
    watch = Watch(prepared.gpu, prepared.target, is_marked=True)
    with _recording(prepared, path):
        result = watch.run(prepared.call.run, prepared.sees_operators)
    marks = list(watch.regions.marks)
    return {"regions": report_of(watch, prepared.call, result)["regions"], "marks": marks}


def record_samples(prepared: Prepared, path: str, request: Json) -> None:
    """Records calls as they are timed, with the inputs restored and the cache prepared for the mode."""
    prepared.inputs.restore()
    prepared.sample({**request, "sampleCount": 1})
    with _recording(prepared, path):
        prepared.sample(request)


def record_trace(prepared: Prepared, path: str, calls: int) -> Json:
    """Records calls back to back, with a mark at each scope."""
    run, regions = prepared.repeatable(prepared.call.run), Regions(prepared.gpu, is_marked=True)
    prepared.burst(calls)
    with (
        _recording(prepared, path, with_host=True),
        scopes.into(regions),
        hooks.handling(scopes.around_launch),
    ):
        for _ in range(calls):
            run()
    return {"regions": regions.read(), "marks": regions.marks}
