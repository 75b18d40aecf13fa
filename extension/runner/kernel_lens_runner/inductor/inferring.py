"""A launch for a generated kernel that no wrapper launches, from its signature, size hints and indices."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable

from ..problems import Problem
from ..wire import Json
from .extents import Access, accesses_of
from .kernels import GeneratedKernel

_FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
_SMALL_FLOATS = {"fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"}
_INTEGERS = {
    "i1": "bool",
    "u1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_DTYPES = _FLOATS | _SMALL_FLOATS | _INTEGERS
_SEE_WRAPPER = "The wrapper module that launches it has the real ones."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _written_sizes(kernel: ast.FunctionDef) -> dict[str, int]:
    """The sizes that are static. Inductor assigns them at the top of the kernel, as in `xnumel = 4096`."""
    return {
        name: each.value.value
        for each in kernel.body
        if isinstance(each, ast.Assign)
        and (name := ast.unparse(each.targets[0])).endswith("numel")
        and isinstance(each.value, ast.Constant)
        and isinstance(each.value.value, int)
    }


def _hinted_sizes(kernel: GeneratedKernel) -> dict[str, int]:
    """Up to PyTorch 2.5, the hints are a list in the order of the parameters."""
    autotuner = kernel.launcher.autotuner
    if isinstance(hints := autotuner.size_hints, dict):
        return {f"{prefix}numel": size for prefix, size in hints.items()}
    return dict(zip((name for name in autotuner.fn.arg_names if name.endswith("numel")), hints or ()))


def _dense_value(kernel: GeneratedKernel, sizes: dict[str, int], names: list[str]) -> int:
    """A value for the dynamic dimensions, at which the largest tensor has about one element per index."""
    total = max(1, math.prod(sizes.values()))

    def misfit(exponent: int) -> tuple[int, float]:
        lengths = kernel.lengths(**sizes, **dict.fromkeys(names, 1 << exponent))
        return round(abs(math.log2(max(lengths.values()) / total)) * 8), abs(exponent - math.log2(total) / 2)

    return 1 << min(range(1, total.bit_length() + 1), key=misfit)


def _tensor(kind: str, length: str, access: Access) -> str:
    options = f'device="cuda", dtype=torch.{_DTYPES[kind]}'
    if access.is_read and kind in _SMALL_FLOATS:
        return f'torch.rand({length}, device="cuda").to(torch.{_DTYPES[kind]})'
    if access.is_read and kind in _FLOATS:
        return f"torch.rand({length}, {options})"
    if access.is_read and (access.index_bound or _DTYPES[kind] == "bool"):
        return f"torch.randint({access.index_bound or 2}, ({length},), {options})"
    return f"torch.zeros({length}, {options})"


def _launch_of(name: str, kernel: GeneratedKernel) -> Json:
    definition, hints = kernel.jitted.parse().body[0], _hinted_sizes(kernel)
    pointers = {each: kind[1:] for each, kind in kernel.signature.items() if kind.startswith("*")}
    others = [each for each in kernel.signature if each not in pointers and each not in hints]
    unknown = [
        *(each for each in others if not each.startswith("ks")),
        *(each for each, kind in pointers.items() if kind not in _DTYPES),
    ]
    if not hints or unknown:
        what = f"the values of {_listed(unknown)}" if hints else "its sizes"
        return {"reason": f"Its file does not give {what}. {_SEE_WRAPPER}"}

    exact = _written_sizes(definition) | kernel.launcher.constants
    sizes = {each: exact.get(each, hint) for each, hint in hints.items()}
    rounded = [each for each in hints if each not in exact]
    numbers = sizes | dict.fromkeys(others, _dense_value(kernel, sizes, others) if others else 0)
    accesses = accesses_of(definition, pointers, kernel.launcher.constants | numbers)
    variables = [*rounded, *others]

    lines = [f"{each} = {numbers[each]}" for each in variables]
    if variables:
        # The tensors follow the variables, which the user may change.
        lines.append(f"lengths_ = {name}.lengths({', '.join(f'{each}={each}' for each in variables)})")
    for pointer, kind in pointers.items():
        length = f'lengths_["{pointer}"]' if variables else str(accesses[pointer].length)
        lines.append(f"{pointer} = {_tensor(kind, length, accesses[pointer])}")
    arguments = [
        f"{each}={each if each in pointers or each in variables else numbers[each]}"
        for each in kernel.signature
    ]
    lines += [f"{name}.run({', '.join(arguments)})", "isolate = True"]

    assumptions = [
        "The types are those of Inductor's signature.",
        f"Inductor's hints give {_listed(rounded)}, rounded up to a power of two. {_SEE_WRAPPER}"
        if rounded
        else "The numbers of elements are exact, since the kernel's body sets them.",
        *([f"The dynamic dimensions are made up: {_listed(others)}."] if others else []),
        "Each tensor is as long as the kernel's indices reach, which may overstate the bytes.",
        "Floats, masks and indices are random, and other integers are 0.",
    ]
    return {"annotation": "\n".join(f"# @bench {line}" for line in lines), "assumptions": assumptions}


def infer_generated(name: str, kernel: GeneratedKernel) -> Json:
    """`name` is the kernel's name in its module."""
    try:
        return _launch_of(name, kernel)
    except Problem as problem:
        if problem.kind != "needs-launch":
            raise
        return {"reason": f"{problem.cause} {problem.remedy}"}
