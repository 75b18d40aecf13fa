"""What a rewritten file calls in place of Inductor: kernels are compiled alike, but launched by Triton."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import torch

from ..launches import hooks
from ..loading.importing import show_as_source
from ..problems import Problem
from .extents import accesses_of
from .launcher import Launcher, configs_of
from .rewriting import parse

_SCALAR_TYPES = {"i32": "int32", "i64": "int64", "u32": "uint32", "u64": "uint64", "fp64": "float64"}

on_current_device = contextlib.nullcontext


def empty_strided(size: Sequence[int], stride: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def refuse_multi_kernel() -> NoReturn:
    cause = "The file chooses between several kernels while it runs, with `multi_kernel`."
    raise Problem("needs-launch", cause, "Generate it again with TORCHINDUCTOR_MULTI_KERNEL=0.")


def _divisible(attributes: Any) -> set[int]:
    """The indices of the arguments that Inductor promises to be multiples of 16."""
    if isinstance(attributes, dict):
        return {path[0] for path, each in attributes.items() if ["tt.divisibility", 16] in map(list, each)}
    # Triton 3.1 and 3.2 each have their own name for them.
    return {
        index for name in ("divisible_by_16", "divisibility_16") for index in getattr(attributes, name, ())
    }


class GeneratedKernel:
    """A kernel with the interface of Inductor's launcher. Its source is run when it is first used."""

    def __init__(self, make_autotuner: Callable[[], Any]) -> None:
        self._make_autotuner = make_autotuner

    @functools.cached_property
    def launcher(self) -> Launcher:
        return Launcher(self._make_autotuner())

    @functools.cached_property
    def signature(self) -> dict[str, str]:
        """The types of the parameters that are passed at run time, in Triton's spelling."""
        autotuner, constants = self.launcher.autotuner, self.launcher.constants
        types = autotuner.triton_meta["signature"]
        found = {each.name: types.get(each.name, types.get(each.num)) for each in autotuner.fn.params}
        return {
            name: kind
            for name, kind in found.items()
            if kind not in (None, "constexpr") and name not in constants
        }

    @functools.cached_property
    def jitted(self) -> Any:
        """The function, specialised as its signature says.

        Triton would specialise it on the arguments' values, and so time faster code than Inductor runs.
        """
        import triton

        autotuner = self.launcher.autotuner
        function = autotuner.fn.fn
        divisible = _divisible(autotuner.triton_meta["configs"][0])
        plain = [name for name in self.signature if autotuner.fn.arg_names.index(name) not in divisible]
        function.__annotations__ |= {
            name: _SCALAR_TYPES[kind] for name, kind in self.signature.items() if kind in _SCALAR_TYPES
        }
        options = {
            "do_not_specialize": plain,
            "do_not_specialize_on_alignment": plain,
            "debug": autotuner.inductor_meta.get("assert_indirect_indexing", True),
        }
        known = inspect.signature(triton.jit).parameters
        return triton.jit(function, **{name: value for name, value in options.items() if name in known})

    @functools.cached_property
    def tuned(self) -> Any:
        import triton

        configs = [
            triton.Config(dict(each.kwargs), num_warps=each.num_warps, num_stages=each.num_stages)
            for each in configs_of(self.launcher.autotuner)
        ]
        return triton.autotune(configs, key=[])(self.jitted)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        grid, arguments = self.launcher.translate(args, kwargs)
        arguments |= self.launcher.options
        if hooks.sought and not hooks.sought.matches(self.jitted):
            # A kernel that only makes another's inputs is not worth tuning.
            return self.jitted[grid](**arguments, **self.tuned.configs[0].all_kwargs())
        return self.tuned[grid](**arguments)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """Launches the kernel with a grid and a configuration of the caller's own."""
        return functools.partial(self.jitted[grid], **self.launcher.options)

    def lengths(self, **numbers: int) -> dict[str, int]:
        """How many elements the kernel reaches through each pointer, with these integer arguments."""
        pointers = [name for name, kind in self.signature.items() if kind.startswith("*")]
        accesses = accesses_of(self.jitted.parse().body[0], pointers, self.launcher.constants | numbers)
        return {name: each.length for name, each in accesses.items()}


def decorator(heuristic: Callable[..., Any], *args: Any, **kwargs: Any) -> Callable[[Any], GeneratedKernel]:
    """Inductor's own decorator lists the configurations, or gives the one that its cache has as the best."""

    def make_autotuner(function: Any) -> Any:
        kwargs["inductor_meta"] = {**kwargs.get("inductor_meta", {}), "autotune_remote_cache": False}
        had_cache = "TRITON_CACHE_DIR" in os.environ
        try:
            return heuristic(*args, **kwargs)(function)
        finally:
            # Inductor would move Triton's cache for the whole process.
            if not had_cache:
                os.environ.pop("TRITON_CACHE_DIR", None)

    return lambda function: GeneratedKernel(functools.partial(make_autotuner, function))


class _KernelInString(GeneratedKernel):
    def __init__(self, text: str, file: str, namespace: dict[str, Any]) -> None:
        super().__init__(self._run_source)
        self._text, self._file, self._namespace = text, file, namespace

    @contextlib.contextmanager
    def _as_source(self) -> Iterator[None]:
        """Triton must read the string's value, which differs from the file's lines at an escape."""
        shown = linecache.cache.get(self._file)
        show_as_source(self._file, self._text)
        try:
            yield
        finally:
            if shown:
                linecache.cache[self._file] = shown

    def _run_source(self) -> Any:
        with self._as_source():
            exec(
                compile(parse(self._text, self._file), self._file, "exec", dont_inherit=True), self._namespace
            )
        for value in self._namespace.values():
            if isinstance(value, GeneratedKernel):
                return value.launcher.autotuner
        cause = "The string has no kernel under a decorator of `triton_heuristics`."
        raise Problem("input", cause, "Restore the decorator.")

    @functools.cached_property
    def jitted(self) -> Any:
        with self._as_source():
            return super().jitted


def in_string(source: str, line: int, file: str, module: str, kernel_path: str | None) -> GeneratedKernel:
    """Each string has a namespace of its own. Inductor finds its best configuration by `__file__`."""
    namespace = {"__name__": module, "__file__": kernel_path or file}
    return _KernelInString("\n" * (line - 1) + source, file, namespace)
