"""Intercepts and changes Triton's launches. It does nothing if Triton is not installed."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from .patching import replacing, wrap
from .problems import Stop
from .versions import refusal_of

LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion")


def layers_of(kernel: Any) -> Iterator[Any]:
    """Yields a kernel's autotuner and heuristics, and last the function that is compiled."""
    while not inspect.isfunction(kernel):
        yield kernel
        kernel = kernel.fn


def code_of(kernel: Any) -> CodeType:
    *_, jitted = layers_of(kernel)
    code: CodeType = jitted.fn.__code__
    return code


@dataclass(frozen=True)
class Target:
    """The kernel or function that is being benchmarked. Its lines run from its decorators to its `def`."""

    file: str
    name: str
    first_line: int
    line: int

    def is_named_like(self, kernel: Any) -> bool:
        code = code_of(kernel)
        return code.co_name == self.name and os.path.realpath(code.co_filename) == os.path.realpath(self.file)

    def matches(self, kernel: Any) -> bool:
        return self.first_line <= code_of(kernel).co_firstlineno <= self.line and self.is_named_like(kernel)


@dataclass
class Launch:
    """A launch as the user's code makes it, before any autotuner changes it."""

    kernel: Any
    grid: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return code_of(self.kernel).co_name

    @property
    def arguments(self) -> dict[str, Any]:
        return {**dict(zip(self.kernel.arg_names, self.args)), **self.kwargs}

    def run(self) -> Any:
        return self.kernel.run(*self.args, grid=self.grid, warmup=False, **self.kwargs)


class Found(Stop):
    """Stops the code at a launch.

    The traceback keeps the frames alive, and so the memory that arguments point to.
    """

    def __init__(self, launch: Launch) -> None:
        self.launch = launch


def _follows_meta(grid: Any) -> bool:
    """Whether the grid depends on `meta`. A grid function that reads its argument fails on an empty one."""
    try:
        if callable(grid):
            grid({})
    except Exception:
        return True
    return False


@dataclass
class Meta:
    """Launch options and constexprs to override, in the target or else in every kernel that has them."""

    values: Mapping[str, object]
    target: Target | None
    used: set[str] = field(default_factory=set)
    # The names that were overridden although the grid is fixed and cannot adapt to them.
    ignored_by_grid: set[str] = field(default_factory=set)
    _tuned: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    def of(self, kernel: Any) -> dict[str, object]:
        if self.target and self.target.name != code_of(kernel).co_name:
            return {}
        return {
            name: value
            for name, value in self.values.items()
            if name in LAUNCH_OPTIONS or name in kernel.arg_names
        }

    def apply(self, launch: Launch, is_innermost: bool) -> Launch:
        """Overrides the launch's values.

        In an outer layer only given values are replaced, since an autotuner refuses a value that it sets
        itself.
        """
        given = launch.arguments
        values = {
            name: value for name, value in self.of(launch.kernel).items() if is_innermost or name in given
        }
        self.used |= values.keys()
        changed = {
            name
            for name, value in values.items()
            if name not in LAUNCH_OPTIONS and given.get(name, value) != value
        }
        if changed and not _follows_meta(launch.grid):
            self.ignored_by_grid |= changed
        args = tuple(values.get(name, arg) for name, arg in zip(launch.kernel.arg_names, launch.args))
        positional = launch.kernel.arg_names[: len(args)]
        kwargs = {
            **launch.kwargs,
            **{name: value for name, value in values.items() if name not in positional},
        }
        return Launch(launch.kernel, launch.grid, args, kwargs)

    def tuner_for(self, tuner: Any) -> Any:
        """A copy of the autotuner with the overrides in its configurations, where their hooks see them."""
        if id(tuner) not in self._tuned:
            values, narrowed = self.of(tuner), copy.copy(tuner)
            configs = [copy.copy(config) for config in tuner.configs]
            for config in configs:
                config.kwargs = {name: values.get(name, value) for name, value in config.kwargs.items()}
                vars(config).update({name: values[name] for name in values if name in vars(config)})
            narrowed.configs = list({str(config): config for config in configs}.values())
            narrowed.cache, narrowed.cache_results = {}, False
            self._tuned[id(tuner)] = (tuner, narrowed)
        return self._tuned[id(tuner)][1]


@contextmanager
def _timing_with(tuner: Any, timer: Callable[..., list[float]]) -> Iterator[None]:
    """Replaces an autotuner's timer.

    Each has its own, except in Triton 3.1, where the module has two to choose from.
    """
    from triton.runtime import autotuner

    with replacing(tuner, do_bench=timer, use_cuda_graph=False), replacing(autotuner, do_bench=timer):
        yield


Handler = Callable[[Launch, Callable[[], Any]], Any]


class Hooks:
    def __init__(self) -> None:
        # Is called with each of the user's launches, and a function that carries the launch out.
        self.handler: Handler | None = None
        self.meta: Meta | None = None
        # Whether kernels are only compiled, and not launched.
        self.compiles_only = False
        # Whether an autotuner takes the first configuration that works, or the one in `choices`, without
        # timing.
        self.is_hasty = False
        self.choices: Mapping[str, str] = {}
        # Whether a hasty autotuner still runs each of its configurations once.
        self.tries_all = False
        # If set, the autotuners of all other kernels are hasty.
        self.only_tuned: Target | None = None
        # The last launch that reached the compiled function, and how it was tuned.
        self.innermost: Launch | None = None
        self.tuned: tuple[str, int] | None = None
        # The kernel at whose launch the running code will be stopped.
        self.sought: Target | None = None
        self.depth = 0
        self._has_choice = False

    def install(self) -> None:
        try:
            import triton
            from triton.runtime import autotuner, jit
        except ImportError:
            return
        # An unsupported Triton is refused only at a launch, since PyTorch's operators do not need it.
        if refusal := refusal_of("Triton", triton.__version__):

            def refuse(*_: object) -> None:
                raise refusal

            wrap(jit.KernelInterface, "__getitem__", refuse)
            return
        wrap(autotuner.Autotuner, "run", self._layer(self._run_tuner))
        wrap(autotuner.Heuristics, "run", self._layer(self._run_plainly))
        wrap(jit.JITFunction, "run", self._layer(self._run_compiled))
        wrap(autotuner.Autotuner, "_bench", self._try_configuration)

    def _layer(self, carry_out: Callable[[Any, Launch], Any]) -> Callable[..., Any]:
        def run(
            original: Any, kernel: Any, /, *args: Any, grid: Any = None, warmup: bool = False, **kwargs: Any
        ) -> Any:
            if warmup:
                return original(kernel, *args, grid=grid, warmup=True, **kwargs)
            launch = Launch(kernel, grid, args, kwargs)
            steered = self.meta.apply(launch, carry_out == self._run_compiled) if self.meta else launch
            self.depth += 1
            try:
                if self.depth > 1 or self.handler is None:
                    return carry_out(original, steered)
                self.tuned = None
                return self.handler(launch, lambda: carry_out(original, steered))
            finally:
                self.depth -= 1

        return run

    def _run_plainly(self, original: Any, launch: Launch) -> Any:
        return original(launch.kernel, *launch.args, grid=launch.grid, warmup=False, **launch.kwargs)

    def _run_untuned(self, original: Any, launch: Launch) -> Any:
        """Runs a copy of the autotuner, so that a later benchmark of this kernel does not find its choice."""
        tuner = copy.copy(launch.kernel)
        tuner.cache = dict(tuner.cache)
        with replacing(self, is_hasty=True, tries_all=False, only_tuned=None):
            compiled = self._run_tuner(original, Launch(tuner, launch.grid, launch.args, launch.kwargs))
        launch.kernel.best_config = tuner.best_config
        return compiled

    def _run_tuner(self, original: Any, launch: Launch) -> Any:
        if self.only_tuned and not self.only_tuned.matches(launch.kernel):
            return self._run_untuned(original, launch)
        tuner = (
            self.meta.tuner_for(launch.kernel) if self.meta and self.meta.of(launch.kernel) else launch.kernel
        )
        self._has_choice = False
        if self.is_hasty:
            # An untimed choice must not be cached on disk as the best one.
            tuner.cache_results = False
        compiled = original(tuner, *launch.args, grid=launch.grid, warmup=False, **launch.kwargs)
        if self.handler:
            self.tuned = (str(tuner.best_config), len(tuner.configs))
        return compiled

    def _run_compiled(self, original: Any, launch: Launch) -> Any:
        if self.handler:
            self.innermost = launch
        return original(
            launch.kernel, *launch.args, grid=launch.grid, warmup=self.compiles_only, **launch.kwargs
        )

    def _try_configuration(self, original: Any, tuner: Any, /, *args: Any, config: Any, **meta: Any) -> Any:
        if not self.is_hasty:
            return original(tuner, *args, config=config, **meta)
        wanted = self.choices.get(code_of(tuner).co_name, str(config))
        if self._has_choice or (wanted != str(config) and wanted in map(str, tuner.configs)):
            return [float("inf")] * 3

        def once(call: Callable[[], object], **_: object) -> list[float]:
            call()
            self._has_choice = not self.tries_all
            return [0.0] * 3

        with _timing_with(tuner, once):
            return original(tuner, *args, config=config, **meta)

    def run_without_meta(self, run: Callable[[], object]) -> object:
        earlier, self.meta = self.meta, None
        try:
            return run()
        finally:
            self.meta = earlier

    @contextmanager
    def handling(self, handler: Handler) -> Iterator[None]:
        earlier, self.handler = self.handler, handler
        try:
            yield
        finally:
            self.handler, self.innermost = earlier, None

    @contextmanager
    def stopping_at(self, target: Target, runs_others: bool = True) -> Iterator[None]:
        def stop(launch: Launch, proceed: Callable[[], Any]) -> Any:
            if target.matches(launch.kernel):
                raise Found(launch)
            return proceed() if runs_others else None

        with self.handling(stop), replacing(self, sought=target):
            yield


hooks = Hooks()
