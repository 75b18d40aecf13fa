"""Turns a call of Inductor's launcher into the same launch by Triton."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..problems import Problem
from .grids import grid_for


def configs_of(autotuner: Any) -> list[Any]:
    """The configurations of one of Inductor's autotuners. Once compiled, they are its launchers'."""
    compiled = autotuner.launchers or getattr(autotuner, "compile_results", [])
    return [each.config for each in compiled] or list(autotuner.configs)


@dataclass
class Launcher:
    """What Inductor's autotuner knows about a kernel."""

    autotuner: Any

    @cached_property
    def constants(self) -> dict[str, Any]:
        """The parameters whose values are compiled in. Older versions name them by their index."""
        names = self.autotuner.fn.arg_names
        given = self.autotuner.triton_meta["constants"]
        return {names[key] if isinstance(key, int) else key: value for key, value in given.items()}

    @cached_property
    def options(self) -> dict[str, Any]:
        """The options that Inductor compiles with, as far as this Triton has them."""
        from triton.backends.nvidia.compiler import CUDAOptions

        meta = self.autotuner.triton_meta
        copied = ("enable_fp_fusion", "launch_cooperative_grid", "launch_pdl")
        options = {
            "sanitize_overflow": False,
            **{name: meta[name] for name in copied if name in meta},
            **({"enable_reflect_ftz": False} if meta.get("disable_ftz") else {}),
            **meta.get("backend_options", {}),
        }
        return {name: value for name, value in options.items() if name in CUDAOptions.__dataclass_fields__}

    def _passed_names(self, count: int) -> list[str]:
        """The parameters that `count` arguments stand for.

        Up to PyTorch 2.7, they include the constexprs that no configuration sets. With an older Triton, they
        leave out a None.
        """
        parameters, constants = self.autotuner.fn.params, self.constants
        signature, tuned = self.autotuner.triton_meta["signature"], configs_of(self.autotuner)[0].kwargs

        def was_passed(each: Any) -> bool:
            if each.is_constexpr:
                return each.name in constants and each.name not in tuned
            return each.name in signature or each.num in signature or constants.get(each.name, 0) is not None

        older = [each.name for each in parameters if was_passed(each)]
        return older if len(older) == count else [each.name for each in parameters if not each.is_constexpr]

    def translate(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The grid, and the kernel's arguments by name, without those that a configuration sets."""
        kernel, inductor_meta = self.autotuner.fn, self.autotuner.inductor_meta
        named = {name: value for name, value in kwargs.items() if name in kernel.arg_names}
        extra_names = inductor_meta.get("extra_launcher_args", [])
        passed = self._passed_names(len(args) + len(named) - len(extra_names)) if args else []
        names = [name for name in passed if name not in named]
        if len(args) != len(names) + len(extra_names) or inductor_meta.get("host_tma_descriptor_args"):
            cause = f"The {len(args)} arguments that `{kernel.__name__}` is run with do not fit "
            cause += f"its parameters: {', '.join([*names, *extra_names])}."
            raise Problem("input", cause, "Make them agree, or write the launch in a `@bench` comment.")
        extras = dict(zip(extra_names, args[len(names) :]))
        # The launcher is given -1 in place of None, so the constants come last.
        arguments = {**dict(zip(names, args)), **named, **self.constants}
        sizes = {name: value for name, value in (arguments | extras).items() if isinstance(value, int)}
        return grid_for(inductor_meta, sizes, kwargs.get("grid")), arguments
