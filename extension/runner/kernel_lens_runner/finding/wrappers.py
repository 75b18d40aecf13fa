"""The functions of a file through which a kernel is launched."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from ..loading.names import names_in


@dataclass
class Wrapper:
    # What is called, and the function whose parameters it takes.
    callee: str
    function: ast.FunctionDef
    # The functions on the way to the launch.
    path: list[ast.FunctionDef]
    is_autograd: bool = False
    needs_backward: bool = False


def _is_decorated(function: ast.FunctionDef, pattern: str) -> bool:
    return any(re.search(pattern, ast.unparse(each)) for each in function.decorator_list)


def wrappers_of(tree: ast.Module, kernel: str) -> list[Wrapper]:
    """The kernel's wrappers, best first.

    A backward pass is reached through the forward pass that makes its inputs.
    """
    functions = {
        node.name: node
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and not _is_decorated(node, r"\bjit\b|perf_report")
    }

    def reached_from(function: ast.FunctionDef, seen: list[ast.FunctionDef]) -> list[ast.FunctionDef]:
        seen.append(function)
        for name in sorted(names_in(function) & functions.keys()):
            if functions[name] not in seen:
                reached_from(functions[name], seen)
        return seen

    def launches(path: list[ast.FunctionDef]) -> bool:
        return any(kernel in names_in(each) for each in path)

    plain = [
        Wrapper(name, node, path)
        for name, node in functions.items()
        if launches(path := reached_from(node, []))
    ]
    plain.sort(key=lambda wrapper: (kernel not in names_in(wrapper.function), len(wrapper.path)))
    passes = []
    for node in tree.body:
        methods = {each.name: each for each in getattr(node, "body", []) if isinstance(each, ast.FunctionDef)}
        if isinstance(node, ast.ClassDef) and {"forward", "backward"} <= methods.keys():
            forward, backward = reached_from(methods["forward"], []), reached_from(methods["backward"], [])
            if launches(forward) or launches(backward):
                passes.append(
                    Wrapper(
                        f"{node.name}.apply",
                        methods["forward"],
                        forward + backward,
                        True,
                        not launches(forward),
                    )
                )
    return sorted(
        [*plain, *passes],
        key=lambda wrapper: (
            not wrapper.needs_backward,
            not wrapper.is_autograd or len(wrapper.function.args.defaults) == 0,
        ),
    )
