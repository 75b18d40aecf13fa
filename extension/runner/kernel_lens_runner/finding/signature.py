"""A launch for a kernel that nothing launches, where its own indices and mask settle the shape."""

from __future__ import annotations

import ast
import re

from ..wire import Json
from .guesses import options_for_use
from .pointers import pointer_uses

_BLOCK = 1024
_PROGRAM = r"[\w.]*program_id\((?:axis=)?0\)(?:\.to\([\w.]+\))?"
_RANGE = r"[\w.]*arange\(0, (\w+)\)"


class _Inliner(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)


def _accesses(kernel: ast.FunctionDef) -> list[tuple[str, str, str]] | None:
    """Each load's and store's kind, address and mask, in terms of the parameters.

    None if there are branches.
    """
    values: dict[str, ast.expr] = {}
    found = []

    def inlined(node: ast.expr) -> ast.expr:
        result: ast.expr = _Inliner(values).visit(ast.parse(ast.unparse(node), mode="eval").body)
        return result

    for statement in kernel.body:
        if not isinstance(statement, (ast.Assign, ast.Expr)):
            return None
        for node in ast.walk(statement):
            kind = (
                node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""
            )
            if (
                isinstance(node, ast.Call)
                and node.args
                and (kind in ("load", "store") or kind.startswith("atomic"))
            ):
                masks = [
                    *(each.value for each in node.keywords if each.arg == "mask"),
                    *node.args[1 if kind == "load" else 2 :],
                ]
                found.append(
                    (
                        kind,
                        ast.unparse(inlined(node.args[0])),
                        ast.unparse(inlined(masks[0])) if masks else "",
                    )
                )
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            # A loaded value becomes `data`, so that an address which depends on it is not accepted.
            values[target.id] = (
                ast.Name("data") if ".load(" in ast.unparse(statement) else inlined(statement.value)
            )
    return found


def infer_from_signature(kernel: ast.FunctionDef) -> Json | None:
    """Every access must be `pointer + offsets` under `offsets < size`, with one block to a program."""
    accesses = _accesses(kernel) or []
    masks = {mask for _, _, mask in accesses}
    guard = re.fullmatch(r"(.*) < (\w+)", masks.pop()) if len(masks) == 1 else None
    if guard is None:
        return None
    offsets, size = guard[1], guard[2]
    block = next(iter(re.findall(_RANGE, offsets)), "")
    start = rf"(?:{_PROGRAM} \* {block}|{block} \* {_PROGRAM})"
    pointers = {address.partition(" + ")[0] for _, address, _ in accesses}
    constexprs = {
        each.arg
        for each in kernel.args.args
        if each.annotation and "constexpr" in ast.unparse(each.annotation)
    }
    names = [each.arg for each in kernel.args.args]
    is_tuned = any("autotune" in ast.unparse(each) for each in kernel.decorator_list)
    if (
        not re.fullmatch(rf"{start} \+ {_RANGE}|{_RANGE} \+ {start}", offsets)
        or any(address.partition(" + ")[2] not in (offsets, f"({offsets})") for _, address, _ in accesses)
        or not {size, block, *pointers} <= set(names)
        or not constexprs <= {block, size}
    ):
        return None

    read = {address.partition(" + ")[0] for kind, address, _ in accesses if kind != "store"}
    scalars = [name for name in names if name not in (*pointers, size, block)]
    arguments = [f"{name}={'n' if name == size else name}" for name in names if name != block]
    arguments += [] if is_tuned else [f"{block}={_BLOCK}"]
    tensors = {
        name: f'torch.{"rand" if name in read else "empty"}(n, device="cuda")'
        for name in names
        if name in pointers
    }
    typed = {
        name: options_for_use(use)[0].format(shape="n")
        for name, use in pointer_uses(kernel).items()
        if name in pointers and use in ("bytes", "words", "flags")
    }
    lines = [
        "n = 2**24",
        *(f"{name} = {value}" for name, value in (tensors | typed).items()),
        *(f"{name} = 2.0" for name in scalars),
        f'{kernel.name}[lambda meta: (cdiv(n, meta["{block}"]),)]({", ".join(arguments)})',
    ]
    assumptions = [
        "No wrapper was found to call. Its indices and mask show one element to a lane.",
        "The tensors are float32 unless the kernel needs another type, at a size that fills the GPU.",
        *(
            [f"The other numbers are made up: {', '.join(f'`{name}`' for name in scalars)}."]
            if scalars
            else []
        ),
    ]
    return {"annotation": "\n".join(f"# @bench {line}" for line in lines), "assumptions": assumptions}
