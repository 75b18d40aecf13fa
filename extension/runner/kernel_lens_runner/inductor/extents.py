"""How far a generated kernel reaches through each pointer, from the ranges of its indices."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Union

from ..problems import Problem


@dataclass(frozen=True)
class _Range:
    low: int
    high: int


@dataclass(frozen=True)
class _Loaded:
    """A value as it was read through a pointer."""

    pointer: str


_Value = Union[_Range, _Loaded, None]


@dataclass
class Access:
    length: int = 1
    is_read: bool = False
    # If the kernel uses the values as indices, the bound that it asserts for them.
    index_bound: int | None = None


def _remainder(left: _Range, right: _Range) -> _Range | None:
    if right.low <= 0:
        return None
    # In Triton, a remainder has its dividend's sign.
    return _Range(min(0, max(left.low, 1 - right.high)), max(0, min(left.high, right.high - 1)))


def _at_corners(function: Callable[[int, int], int], left: _Range, right: _Range) -> _Range | None:
    if function is operator.floordiv and right.low <= 0:
        return None
    values = [function(a, b) for a in (left.low, left.high) for b in (right.low, right.high)]
    return _Range(min(values), max(values))


_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "minimum": min,
    "maximum": max,
    "div_floor_integer": operator.floordiv,
}


def _name_of(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


class _Reader(ast.NodeVisitor):
    """Goes through the statements once, in order. Masks other than the sizes' own are ignored."""

    def __init__(self, pointers: Iterable[str], numbers: Mapping[str, object]) -> None:
        self.accesses = {name: Access() for name in pointers}
        self._values: dict[str, _Value] = {
            name: _Range(value, value) for name, value in numbers.items() if isinstance(value, int)
        }

    def _combined(self, function: Callable[[int, int], int] | None, *nodes: ast.expr) -> _Value:
        left, right = map(self._value, nodes)
        if not isinstance(left, _Range) or not isinstance(right, _Range):
            return None
        return _at_corners(function, left, right) if function else _remainder(left, right)

    def _value_of_call(self, call: ast.Call) -> _Value:
        name, args = _name_of(call), call.args
        if name == "to" and isinstance(call.func, ast.Attribute):
            return self._value(call.func.value)
        if name == "broadcast_to" and args:
            return self._value(args[0])
        if name == "full" and len(args) > 1:
            return self._value(args[1])
        if name in _FUNCTIONS and len(args) == 2:
            return self._combined(_FUNCTIONS[name], *args)
        if name == "load" and args:
            pointer, _ = self._address(args[0])
            return _Loaded(pointer) if pointer else None
        if name == "where" and len(args) == 3:
            first, second = map(self._value, args[1:])
            if isinstance(first, _Range) and isinstance(second, _Range):
                return _Range(min(first.low, second.low), max(first.high, second.high))
            # A loaded index is wrapped around if it is negative, and otherwise stays as it is.
            return second if isinstance(second, _Loaded) else None
        return None

    def _value(self, node: ast.expr) -> _Value:
        if isinstance(node, ast.Constant):
            return _Range(node.value, node.value) if isinstance(node.value, int) else None
        if isinstance(node, ast.Name):
            return self._values.get(node.id)
        if isinstance(node, ast.Subscript):
            return self._value(node.value)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return self._combined(operator.sub, ast.Constant(0), node.operand)
        if isinstance(node, ast.BinOp) and (isinstance(node.op, ast.Mod) or type(node.op) in _OPERATORS):
            return self._combined(_OPERATORS.get(type(node.op)), node.left, node.right)
        return self._value_of_call(node) if isinstance(node, ast.Call) else None

    def _address(self, node: ast.expr) -> tuple[str | None, ast.expr]:
        """Splits `pointer + offset`."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            pointer, offset = self._address(node.left)
            return pointer, ast.BinOp(offset, ast.Add(), node.right)
        is_pointer = isinstance(node, ast.Name) and node.id in self.accesses
        return (ast.unparse(node) if is_pointer else None), ast.Constant(0)

    def _unknown(self, pointer: str) -> Problem:
        cause = f"Its indices do not show how much memory `{pointer}` needs."
        return Problem("needs-launch", cause, "Benchmark it in the wrapper module that launches it.")

    def visit_Name(self, node: ast.Name) -> None:
        # Each use of a pointer that is understood is taken by `visit_Call`.
        if node.id in self.accesses:
            raise self._unknown(node.id)

    def _note_bounds(self, condition: ast.expr) -> None:
        for node in ast.walk(condition):
            if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.Lt):
                continue
            index = node.left.args[0] if isinstance(node.left, ast.Call) and node.left.args else node.left
            bound = self._value(node.comparators[0])
            if isinstance(index, ast.Name) and isinstance(bound, _Range):
                if isinstance(value := self._values.get(index.id), _Loaded):
                    access = self.accesses[value.pointer]
                    access.index_bound = min(access.index_bound or bound.low, bound.low)
                self._values[index.id] = _Range(0, bound.high - 1)

    def visit_Call(self, node: ast.Call) -> None:
        name = _name_of(node)
        if name == "device_assert" and node.args:
            self._note_bounds(node.args[0])
        is_access = name in ("load", "store") or name.startswith("atomic_")
        pointer, offset = self._address(node.args[0]) if is_access and node.args else (None, node)
        if pointer is None:
            self.generic_visit(node)
            return
        reach = self._value(offset)
        if not isinstance(reach, _Range):
            raise self._unknown(pointer)
        access = self.accesses[pointer]
        access.length = max(access.length, reach.high + 1)
        access.is_read |= name == "load"
        for each in (offset, *node.args[1:], *node.keywords):
            self.visit(each)

    def _assign(self, target: ast.expr, value: ast.expr | None) -> None:
        if value:
            self.visit(value)
        for node in ast.walk(target):
            if not isinstance(node, ast.Name):
                continue
            # Each dimension has an index and a size, such as `xindex` and `xnumel`.
            dimension = re.fullmatch(r"([xyz]|r\d_|r)index", node.id)
            size = self._values.get(f"{dimension[1]}numel") if dimension else None
            if isinstance(size, _Range):
                self._values[node.id] = _Range(0, size.high - 1)
            else:
                self._values[node.id] = self._value(value) if value and node is target else None

    def visit_Assign(self, node: ast.Assign) -> None:
        for target in node.targets:
            self._assign(target, node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._assign(node.target, node.value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        self._assign(node.target, None)


def accesses_of(
    kernel: ast.FunctionDef, pointers: Iterable[str], numbers: Mapping[str, object]
) -> dict[str, Access]:
    """`numbers` are the kernel's integer arguments. Raises a `Problem` if an address has no known bound."""
    reader = _Reader(pointers, numbers)
    for statement in kernel.body:
        reader.visit(statement)
    return reader.accesses
