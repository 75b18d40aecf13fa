"""The grids of Inductor's launches, as functions that Triton can call and a capture can save."""

from __future__ import annotations

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..launches import LAUNCH_OPTIONS, hooks
from ..problems import Problem

_Size = tuple[int, ...]


class CompiledGrid(ABC):
    @abstractmethod
    def __call__(self, meta: Mapping[str, Any]) -> _Size:
        """The grid for a launch's arguments and constexprs."""


@dataclass
class _FunctionGrid(CompiledGrid):
    """A generated kernel's grid up to PyTorch 2.6."""

    function: Callable[[Mapping[str, Any]], _Size]

    def __call__(self, meta: Mapping[str, Any]) -> _Size:
        if not meta:
            raise KeyError("The grid depends on the kernel's arguments.")
        return self.function(meta)


@dataclass
class _FormulaGrid(CompiledGrid):
    """A generated kernel's grid, which Inductor computes from the sizes and the blocks."""

    inductor_meta: Any
    sizes: dict[str, int]
    _known: dict[object, _Size] = field(default_factory=dict)

    def __call__(self, meta: Mapping[str, Any]) -> _Size:
        if not meta:
            raise KeyError("The grid depends on the kernel's arguments.")
        numbers = tuple((name, value) for name, value in meta.items() if isinstance(value, int))
        if numbers not in self._known:
            from torch._inductor.runtime.triton_heuristics import GridExpr

            formula = GridExpr.from_meta(self.inductor_meta, dict(numbers))
            self._known[numbers] = formula.eval_slow({**self.sizes, **dict(numbers)})
        return self._known[numbers]


@dataclass
class _SettledGrid(CompiledGrid):
    """A grid of which only the values are left, because `torch.compile` has evaluated its formula.

    Each is given with the constexprs that it holds for. Up to PyTorch 2.6, a function looks them up.
    """

    choices: list[tuple[dict[str, Any], Any]]

    def __call__(self, meta: Mapping[str, Any]) -> _Size:
        overridden = hooks.meta.values.keys() - LAUNCH_OPTIONS if hooks.meta else set()
        for values, grid in self.choices:
            if overridden <= values.keys() and all(
                meta.get(name, each) == each for name, each in values.items()
            ):
                size = grid(meta) if callable(grid) else grid
                if size is not None:
                    return tuple(size)
        changed = ", ".join(f"`meta.{name}`" for name in sorted(overridden)) or "this configuration"
        raise Problem(
            "input",
            f"`torch.compile` has turned the kernel's grid into numbers, which cannot follow {changed}.",
            "Write the launch in a `@bench` comment, or capture a command that sets TORCH_COMPILE_DISABLE=1.",
        )


def grid_for(inductor_meta: dict[str, Any], sizes: dict[str, int], given: Any) -> CompiledGrid:
    """`sizes` are the launcher's integer arguments. Up to PyTorch 2.6, it is also `given` a grid."""

    def evaluated(formulas: list[object]) -> _Size:
        return tuple(int(eval(str(each), {"math": math, **sizes})) for each in formulas)

    if given is not None:
        is_formula = getattr(given, "__module__", "").endswith(".triton_heuristics")
        return _FunctionGrid(given) if is_formula else _SettledGrid([({}, given)])
    if "fixed_grid" in inductor_meta:
        return _SettledGrid([({}, evaluated(inductor_meta["fixed_grid"]))])
    if "precomputed_grids" in inductor_meta:
        candidates = inductor_meta["precomputed_grids"]
        return _SettledGrid([(each["config"], evaluated(each["python"])) for each in candidates])
    if "grid_type" not in inductor_meta:
        # Up to PyTorch 2.6, a kernel's own file does not name its grid.
        heuristics: Any = importlib.import_module("torch._inductor.runtime.triton_heuristics")
        numbers = [sizes[name] for name in ("znumel", "ynumel", "xnumel") if name in sizes]
        return _FunctionGrid(heuristics.grid(*numbers))
    return _FormulaGrid(inductor_meta, sizes)
