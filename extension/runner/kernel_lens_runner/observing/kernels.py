"""What one Triton launch was: its shape, configuration, resources and traffic."""

from __future__ import annotations

from typing import Any

import torch

from ..launches import Launch
from ..loading.points import shown
from ..tensors import distinct_bytes, is_on_gpu, shape_text, tensors_in
from ..wire import Json, present
from .assembler import assembler_log
from .traffic import accesses_in


def bound_arguments(launch: Launch) -> dict[str, Any]:
    """The arguments of a launch that reached the compiled function, in parameter order, with defaults."""
    given = launch.arguments
    return {name: given.get(name, each.default) for name, each in launch.kernel.signature.parameters.items()}


def grid_of(launch: Launch) -> tuple[int, ...]:
    return tuple(launch.grid(bound_arguments(launch)) if callable(launch.grid) else launch.grid)


def _tensor_behind(value: object) -> object:
    """The tensor behind a value. A descriptor or a reinterpreted tensor has it as `base`."""
    return value if isinstance(value, torch.Tensor) else getattr(value, "base", value)


def describe_argument(name: str, value: Any) -> Json:
    tensor = _tensor_behind(value)
    if not isinstance(tensor, torch.Tensor):
        return {"name": name, "type": type(value).__name__, "value": str(shown(value))}
    size_bytes = distinct_bytes(tensor) if is_on_gpu(tensor) else 0
    return {"name": name, "type": str(tensor.dtype), "value": shape_text(tensor), "sizeBytes": size_bytes}


def _flattened(value: object) -> list[object]:
    return (
        [leaf for part in value for leaf in _flattened(part)]
        if isinstance(value, tuple)
        else [_tensor_behind(value)]
    )


def traffic_of(launch: Launch, compiled: Any) -> Json:
    """A launch's bytes, counting each tensor once for each direction in which the kernel uses it."""
    tensors = [
        each for each in _flattened(tuple(bound_arguments(launch).values())) if isinstance(each, torch.Tensor)
    ]
    accesses = accesses_in(compiled.asm.get("ttir", ""))
    if accesses is None or len(accesses) != len(tensors):
        return {}
    totals = [
        {each.data_ptr(): distinct_bytes(each) for each, access in zip(tensors, accesses) if access[side]}
        for side in (0, 1)
    ]
    return {"readBytes": sum(totals[0].values()), "writtenBytes": sum(totals[1].values())}


def _binary_path(compiled: Any) -> str | None:
    from triton.runtime.cache import get_cache_manager

    if hasattr(compiled, "metadata_group"):
        return next((path for path in compiled.metadata_group.values() if path.endswith(".cubin")), None)
    path: str | None = get_cache_manager(compiled.hash).get_file(f"{compiled.src.name[:150]}.cubin")
    return path


def describe_launch(launch: Launch, compiled: Any, tuned: tuple[str, int] | None) -> Json:
    arguments = bound_arguments(launch)
    constexprs = {each.name for each in launch.kernel.params if each.is_constexpr}
    metadata = compiled.metadata
    options = {name: getattr(metadata, name, None) for name in ("num_warps", "num_stages", "maxnreg")}
    options["num_ctas"] = metadata.num_ctas if metadata.num_ctas > 1 else None
    registers, local_bytes = getattr(compiled, "n_regs", None), 4 * getattr(compiled, "n_spills", 0)
    return present(
        symbol=metadata.name,
        hash=compiled.hash,
        grid=[*map(int, grid_of(launch)), 1, 1][:3],
        threads=32 * metadata.num_warps,
        sharedBytes=metadata.shared,
        arguments=[
            describe_argument(name, value) for name, value in arguments.items() if name not in constexprs
        ],
        configuration={
            **{name: shown(arguments[name]) for name in arguments if name in constexprs},
            **present(**options),
        },
        tunedAmong=tuned[1] if tuned else None,
        registers=registers,
        localBytes=local_bytes,
        assemblerLog=assembler_log(compiled) if registers is None or local_bytes else None,
        ptx=compiled.asm["ptx"],
        binaryPath=_binary_path(compiled),
    )


def shapes_of(launch: Launch) -> str:
    return ", ".join(map(shape_text, list(tensors_in(_flattened(tuple(launch.arguments.values()))))[:6]))
