"""What a kernel does with the values that it loads through each parameter, which limits their type."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from typing import Literal

# `bytes` and `words` are packed bits. `offsets` say where segments start, and `counts` bound a loop.
# `wide` values go to a function that Triton has only for float32 and float64.
Use = Literal["offsets", "counts", "indices", "words", "bytes", "flags", "wide"]
_STRONGEST_FIRST: tuple[Use, ...] = ("offsets", "counts", "indices", "words", "bytes", "flags", "wide")

_WIDE = r"exp2?|log2?|r?sqrt|sigmoid|sin|cos|erf"
_KEEPING = r"reshape|view|trans|permute|broadcast_to|expand_dims|multiple_of|max_contiguous|minimum|maximum"


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    named = (each.value for each in call.keywords if each.arg == name)
    return call.args[position] if position < len(call.args) else next(named, None)


def _whole_number(node: ast.expr) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


class _Flow(ast.NodeVisitor):
    def __init__(self, parameters: list[str]) -> None:
        # By variable: the parameters that it may point into, and those whose values it holds unconverted.
        self._points = {name: {name} for name in parameters}
        self._holds: dict[str, set[str]] = {}
        self.addresses: dict[str, set[str]] = defaultdict(set)
        self.uses: dict[str, set[Use]] = defaultdict(set)

    def _bases(self, node: ast.expr | None) -> set[str]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub)):
            return self._bases(node.left) | self._bases(node.right)
        if isinstance(node, ast.Subscript):
            return self._bases(node.value)
        if isinstance(node, ast.Call) and _called(node) in ("make_block_ptr", "advance"):
            return self._bases(_argument(node, 0, "base"))
        return self._points.get(node.id, set()) if isinstance(node, ast.Name) else set()

    def _sources(self, node: ast.expr | None) -> set[str]:
        if isinstance(node, ast.BinOp):
            return self._sources(node.left) | self._sources(node.right)
        if isinstance(node, ast.Subscript):
            return self._sources(node.value)
        if isinstance(node, ast.UnaryOp):
            return self._sources(node.operand)
        if isinstance(node, ast.Tuple):
            return set().union(*map(self._sources, node.elts))
        if not isinstance(node, ast.Call):
            return self._holds.get(node.id, set()) if isinstance(node, ast.Name) else set()
        name = _called(node)
        if name == "load":
            return self._bases(_argument(node, 0, "pointer"))
        if name == "to" and isinstance(node.func, ast.Attribute):
            # An integer is widened as it is loaded. A float is scaled or reinterpreted to become one.
            is_widened = len(node.args) == 1 and not node.keywords and "int" in ast.unparse(node.args[0])
            is_plain = not isinstance(node.func.value, ast.BinOp)
            return self._sources(node.func.value) if is_widened and is_plain else set()
        if name == "cdiv" or name == "where" or re.fullmatch(_KEEPING, name):
            return set().union(*map(self._sources, node.args[name == "where" :]))
        return set()

    def _note(self, node: ast.expr | None, use: Use) -> None:
        for parameter in self._sources(node):
            self.uses[parameter].add(use)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self._points[target.id], self._holds[target.id] = self._bases(value), self._sources(value)
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts):
                self._assign(*pair)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        self._assign(node.targets[0], node.value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(value := ast.BinOp(node.target, node.op, node.value))
        self._assign(node.target, value)

    def visit_While(self, node: ast.While) -> None:
        for bound in (node.test.left, *node.test.comparators) if isinstance(node.test, ast.Compare) else ():
            self._note(bound, "counts")
        self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> None:
        self.generic_visit(node)
        number = _whole_number(node.right)
        if isinstance(node.op, (ast.RShift, ast.LShift)):
            self._note(node.left, "bytes" if number is not None and number < 8 else "words")
            self._note(node.right, "bytes")
        elif isinstance(node.op, (ast.BitAnd, ast.BitOr, ast.BitXor)) and number is not None:
            self._note(node.left, "bytes" if number < 256 else "words")

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        name = _called(node)
        if name in ("load", "store") or name.startswith("atomic_"):
            address = _argument(node, 0, "pointer")
            self._note(address, "indices")
            self._note(_argument(node, 1 if name == "load" else 2, "mask"), "flags")
            for parameter in self._bases(address) if address else ():
                self.addresses[parameter].add(re.sub("[()]", "", ast.unparse(address or node)))
                if name in ("atomic_and", "atomic_or", "atomic_xor"):
                    self.uses[parameter].add("words")
        elif name == "make_block_ptr":
            self._note(_argument(node, 0, "base"), "indices")
            self._note(_argument(node, 3, "offsets"), "indices")
        elif name == "range":
            for bound in node.args:
                self._note(bound, "counts")
        elif name == "where":
            self._note(_argument(node, 0, "condition"), "flags")
        elif re.fullmatch(_WIDE, name):
            self._note(_argument(node, 0, "x"), "wide")


def pointer_uses(kernel: ast.FunctionDef) -> dict[str, Use]:
    """Numbers that are added to a pointer may be listed too, since only a launch tells them apart."""
    flow = _Flow([each.arg for each in kernel.args.args])
    for statement in kernel.body:
        flow.visit(statement)
    for parameter, uses in flow.uses.items():
        addresses = flow.addresses[parameter]
        if uses & {"counts", "indices"} and any(f"{each} + 1" in addresses for each in addresses):
            uses.add("offsets")
    return {name: min(uses, key=_STRONGEST_FIRST.index) for name, uses in sorted(flow.uses.items())}
