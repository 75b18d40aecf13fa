"""The points of a `triton.testing.perf_report` function, and the call that it would time at each."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from ..launches import hooks
from ..loading.points import shown
from ..patching import wrap
from ..problems import Problem
from ..wire import Json

_TIMERS = ("do_bench", "do_bench_cudagraph")
# The fake time that the function is given. The rate that it computes from this reveals its work.
_TOLD_MS = 0.125
_RATES = (
    (r"\bGi?B/s|\bGBps", "bytes", 1e9),
    (r"\bTi?B/s|\bTBps", "bytes", 1e12),
    (r"\bTFLOP", "flops", 1e12),
    (r"\bGFLOP", "flops", 1e9),
)

_asked: list[list[Callable[[], object]]] = []


def _timer(original: Callable[..., Any], fn: Callable[[], object], *args: Any, **kwargs: Any) -> Any:
    # An autotuner uses the same timer, and must get real times.
    if not _asked or hooks.depth > 0:
        return original(fn, *args, **kwargs)
    _asked[-1].append(fn)
    quantiles = kwargs.get("quantiles")
    if quantiles is not None and len(quantiles) > 1:
        return [_TOLD_MS] * len(quantiles)
    return [_TOLD_MS] if kwargs.get("return_mode") == "all" else _TOLD_MS


def install() -> None:
    """Wraps Triton's timers. This must run before the user's code imports them by name."""
    with contextlib.suppress(ImportError):
        import triton.testing

        for name in _TIMERS:
            wrap(triton.testing, name, _timer)


def _work_from(label: str, answer: Any) -> dict[str, float]:
    rate = answer[0] if isinstance(answer, (list, tuple)) and answer else answer
    # The label may say GB/s although the function returns a time.
    if (
        not isinstance(rate, (int, float))
        or rate in (_TOLD_MS, _TOLD_MS * 1e3, _TOLD_MS / 1e3)
        or "iB" in label
    ):
        return {}
    return {
        name: round(rate * unit * _TOLD_MS / 1e3)
        for pattern, name, unit in _RATES
        if re.search(pattern, label, re.I)
    }


class Report:
    def __init__(self, mark: Any) -> None:
        if not hasattr(mark, "benchmarks"):
            raise Problem(
                "input", "`perf_report` is not the outermost decorator.", "Put it above the others."
            )
        self._function = mark.fn
        self._benchmarks = (
            mark.benchmarks if isinstance(mark.benchmarks, (list, tuple)) else [mark.benchmarks]
        )

    def _arguments(self, point: Sequence[int]) -> tuple[Json, Json]:
        """A point's arguments: those that the report varies, and those that it fixes."""
        benchmark = self._benchmarks[point[0]]
        x = benchmark.x_vals[point[1]]
        values = x if isinstance(x, (list, tuple)) else [x] * len(benchmark.x_names)
        varied = {**dict(zip(benchmark.x_names, values)), benchmark.line_arg: benchmark.line_vals[point[2]]}
        return varied, dict(benchmark.args)

    def points(self) -> list[Json]:
        points: list[Json] = []
        for index, benchmark in enumerate(self._benchmarks):
            # Names that always share a value are one axis.
            is_shared = not any(isinstance(x, (list, tuple)) for x in benchmark.x_vals)
            hidden = benchmark.x_names[1:] if is_shared else []
            plot: Json = {"plot": benchmark.plot_name or str(index + 1)} if len(self._benchmarks) > 1 else {}
            for x in range(len(benchmark.x_vals)):
                for line in range(len(benchmark.line_vals)):
                    varied, _ = self._arguments([index, x, line])
                    at = {name: shown(value) for name, value in varied.items() if name not in hidden}
                    points.append({"point": [index, x, line], "at": {**plot, **at}})
        return points

    def call_at(self, point: Sequence[int]) -> tuple[Callable[[], object], Json, dict[str, float]]:
        """The call, the function's arguments, and the work that its rate stands for."""
        varied, fixed = self._arguments(point)
        _asked.append([])
        try:
            answer = self._function(**varied, **fixed)
        finally:
            calls = _asked.pop()
        if len(calls) != 1:
            cause = (
                f"The function calls `do_bench` or `do_bench_cudagraph` {len(calls)} times for this point."
            )
            raise Problem("input", cause, "Have it time one call, or write that call in a `@bench` comment.")
        return calls[0], {**varied, **fixed}, _work_from(self._benchmarks[point[0]].ylabel, answer)
