"""Routes the Proton and PyTorch scopes in the user's code to the current observer."""

from __future__ import annotations

import contextlib
import importlib
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from ..launches import Launch, hooks, layers_of
from ..native import Gpu
from ..patching import wrap
from .kernels import bound_arguments, grid_of
from .regions import Regions


class Scopes:
    """Without an observer, as during timing, a scope does nothing and adds no work to the GPU."""

    def __init__(self) -> None:
        self.regions: Regions | None = None
        # If set, graphs that are captured carry their scopes. Only a process that does no timing sets it.
        self.gpu_for_graphs: Gpu | None = None
        self.on_replay: Callable[[], None] | None = None
        self._graphs: weakref.WeakKeyDictionary[Any, Regions] = weakref.WeakKeyDictionary()
        self._capture = contextlib.ExitStack()

    @contextlib.contextmanager
    def into(self, regions: Regions | None) -> Iterator[None]:
        earlier, self.regions = self.regions, regions
        try:
            yield
        finally:
            self.regions = earlier

    def enter(self, name: str, metrics: Mapping[str, object] | None = None) -> None:
        if self.regions:
            self.regions.attach(self.regions.enter("scope", {"name": str(name)}), metrics or {})

    def exit(self, metrics: Mapping[str, object] | None = None) -> None:
        if self.regions and self.regions.current:
            self.regions.attach(self.regions.current, metrics or {})
            self.regions.exit()

    def around_launch(self, launch: Launch, proceed: Callable[[], Any]) -> Any:
        """Gives a kernel that has `launch_metadata` a scope with what that returns."""
        regions = self.regions
        if regions is None or not getattr(_jitted(launch), "launch_metadata", None):
            return proceed()
        with regions.inside("scope", {"name": launch.name}) as part:
            compiled = proceed()
            if hooks.innermost and compiled is not None:
                inner = hooks.innermost
                with regions.inside("own", {"name": "launch_metadata"}):
                    metrics = dict(
                        inner.kernel.launch_metadata(
                            grid_of(inner), compiled.metadata, bound_arguments(inner)
                        )
                    )
                part.facts["name"] = str(metrics.pop("name", launch.name))
                regions.attach(part, metrics)
            return compiled

    def _begin_capture(self, original: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> Any:
        regions = None
        if self.gpu_for_graphs:
            self._graphs[graph] = regions = Regions(self.gpu_for_graphs, is_marked=True)
            self._capture.enter_context(hooks.handling(self.around_launch))
        self._capture.enter_context(self.into(regions))
        return original(graph, *args, **kwargs)

    def _end_capture(self, original: Callable[..., Any], graph: Any) -> Any:
        with self._capture:
            return original(graph)

    def _replay(self, original: Callable[..., Any], graph: Any) -> None:
        original(graph)
        if self.on_replay:
            self.on_replay()
        if self.regions and graph in self._graphs:
            self.regions.replay(self._graphs[graph])

    def install(self) -> None:
        graph = torch.cuda.CUDAGraph
        wrap(graph, "capture_begin", self._begin_capture)
        wrap(graph, "capture_end", self._end_capture)
        wrap(graph, "replay", self._replay)

        def enter_range(original: Callable[..., Any], function: Any) -> Any:
            if self.regions and not torch.compiler.is_compiling():
                self.enter(function.name)
            return original(function)

        def exit_range(original: Callable[..., Any], function: Any, *exception: Any) -> Any:
            if self.regions and not torch.compiler.is_compiling():
                self.exit()
            return original(function, *exception)

        wrap(torch.profiler.record_function, "__enter__", enter_range)
        wrap(torch.profiler.record_function, "__exit__", exit_range)
        # Some builds of Triton have no Proton.
        with contextlib.suppress(ImportError, OSError, AttributeError):
            self._install_proton()

    def _install_proton(self) -> None:
        package, module = map(importlib.import_module, ("triton.profiler", "triton.profiler.scope"))

        def enter(_original: object, scope: Any) -> Any:
            # Triton 3.1 has them as `_name` and `_metrics`.
            fields = {name.lstrip("_"): value for name, value in vars(scope).items()}
            self.enter(fields["name"], fields["metrics"])
            return scope

        wrap(module.scope, "__enter__", enter)
        wrap(module.scope, "__exit__", lambda *_: self.exit())
        for owner in (package, module):
            wrap(owner, "enter_scope", lambda _, name, *, metrics=None, **__: self.enter(name, metrics))
            wrap(owner, "exit_scope", lambda _, name=None, *, metrics=None, **__: self.exit(metrics))

        def decorate(_original: object, scope: Any, function: Callable[..., Any]) -> Any:
            return contextlib.contextmanager(lambda: _within(scope))()(function)

        wrap(module.scope, "__call__", decorate)
        # Proton's profiler would load CUPTI, which slows a process permanently.
        for name in ("start", "activate", "deactivate", "finalize"):
            wrap(package, name, lambda *_, **__: None)


def _within(scope: Any) -> Iterator[None]:
    with scope:
        yield


def _jitted(launch: Launch) -> Any:
    *_, jitted = layers_of(launch.kernel)
    return jitted


scopes = Scopes()
