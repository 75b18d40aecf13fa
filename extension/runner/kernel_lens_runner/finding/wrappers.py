"""The functions through which a kernel is launched, in its own file and in those that use it."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..loading.names import names_in


@dataclass
class Module:
    tree: ast.Module
    # The name to import it by. The kernel's own module has none.
    name: str | None = None


@dataclass
class Wrapper:
    # What is called, and the function whose parameters it takes.
    callee: str
    function: ast.FunctionDef
    # The functions on the way to the launch.
    path: list[ast.FunctionDef]
    module: Module
    is_autograd: bool = False
    needs_backward: bool = False

    @property
    def takes_context(self) -> bool:
        first = [each.arg for each in self.function.args.args[:1]]
        return self.is_autograd and first in (["ctx"], ["self"], ["context"])

    @property
    def required_count(self) -> int:
        return len(self.function.args.args) - len(self.function.args.defaults) - self.takes_context


def _is_decorated(function: ast.FunctionDef, pattern: str) -> bool:
    return any(re.search(pattern, ast.unparse(each)) for each in function.decorator_list)


def _passes_of(node: ast.stmt) -> dict[str, ast.FunctionDef]:
    """The methods of an autograd function. Any other statement has none."""
    body = node.body if isinstance(node, ast.ClassDef) else []
    methods = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
    return methods if {"forward", "backward"} <= methods.keys() else {}


class _Calls:
    """Which functions name which. Namesakes may be confused, which costs only a trial that fails."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.functions: dict[ast.FunctionDef, Module] = {}
        self.classes: dict[ast.ClassDef, Module] = {}
        self._names: dict[ast.FunctionDef, set[str]] = {}
        self._homes: dict[ast.FunctionDef, Module] = {}
        for module in modules:
            imports = (node for node in ast.walk(module.tree) if isinstance(node, ast.alias))
            originals = {node.asname or node.name.split(".")[0]: node.name for node in imports}
            for node in module.tree.body:
                members = list(_passes_of(node).values())
                if isinstance(node, ast.ClassDef) and members:
                    self.classes[node] = module
                elif isinstance(node, ast.FunctionDef) and not _is_decorated(node, r"\bjit\b|perf_report"):
                    self.functions[node], members = module, [node]
                for member in members:
                    self._homes[member] = module
                    self._names[member] = {originals.get(name, name) for name in names_in(member)} | {
                        each.attr
                        for each in ast.walk(member)
                        if isinstance(each, ast.Attribute) and getattr(each.value, "id", "") in originals
                    }

    def names(self, function: ast.FunctionDef) -> set[str]:
        return self._names[function]

    def reached_from(self, function: ast.FunctionDef, method: str) -> list[ast.FunctionDef]:
        """`method` is the pass of autograd functions that is followed, besides `forward`."""
        path = [function]
        for caller in path:
            names = self._names[caller]
            called = [each for each in self.functions if each.name in names]
            local = {each.name for each in called if self._homes[each] is self._homes[caller]}
            called = [
                each for each in called if each.name not in local or self._homes[each] is self._homes[caller]
            ]
            for passes in (_passes_of(each) for each in self.classes if each.name in names):
                called += [passes["forward"], passes[method]]
            path += [each for each in dict.fromkeys(called) if each not in path]
        return path


def wrappers_of(modules: Sequence[Module], kernel: str) -> list[Wrapper]:
    """The kernel's wrappers, best first. `modules` begin with its own.

    A backward pass is reached through the forward pass that makes its inputs.
    """
    calls = _Calls(modules)

    def launches(path: list[ast.FunctionDef]) -> bool:
        return any(kernel in calls.names(each) for each in path)

    def wrapper(
        callee: str, entry: ast.FunctionDef, module: Module, *others: ast.FunctionDef
    ) -> list[Wrapper]:
        forward = calls.reached_from(entry, "forward")
        whole = [each for start in (entry, *others) for each in calls.reached_from(start, "backward")]
        found = Wrapper(
            callee, entry, list(dict.fromkeys(whole)), module, bool(others), not launches(forward)
        )
        return [found] if launches(whole) else []

    plain = [each for node, module in calls.functions.items() for each in wrapper(node.name, node, module)]
    plain.sort(key=lambda each: (kernel not in calls.names(each.function), len(each.path)))
    autograd = [
        each
        for node, module in calls.classes.items()
        for passes in [_passes_of(node)]
        for each in wrapper(f"{node.name}.apply", passes["forward"], module, passes["backward"])
    ]

    def is_front(each: Wrapper) -> bool:
        """Whether it calls an autograd function with its author's defaults, which beat any guess."""
        return not each.is_autograd and any(
            inner.callee.split(".")[0] in calls.names(each.function)
            and 0 < each.required_count <= inner.required_count
            and not each.callee.startswith(("test", "bench"))
            for inner in autograd
        )

    return sorted(
        [*plain, *autograd],
        key=lambda each: (
            each.module.name is not None,
            not is_front(each),
            not (each.is_autograd and each.needs_backward),
            not each.is_autograd or len(each.function.args.defaults) == 0,
        ),
    )
