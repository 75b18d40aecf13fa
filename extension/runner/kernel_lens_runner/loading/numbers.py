"""Finds the numbers of a call that are 0 or 1, and gives the call and its reference other values for them.

extension/core/reference/neutralNumbers.ts says what follows from those.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..launches import Launch
from .annotation import Annotation


@dataclass
class NeutralNumber:
    value: float
    # `certain`, `likely` or `none`: whether the reference gets the same number.
    sharing: str
    # The names under which the two sides' expressions read it, and the parameters of a launch that get it.
    variables: list[str]
    parameters: list[str]


def _is_neutral(value: object) -> bool:
    return type(value) in (int, float) and value in (0, 1)


def _arguments_of(written: ast.expr | None, names: list[str]) -> dict[str, ast.expr]:
    """The expressions of a call's arguments by their parameters. Those after a `*` have no known position."""
    if not isinstance(written, ast.Call):
        return {}
    placed = itertools.takewhile(lambda each: not isinstance(each, ast.Starred), written.args)
    return {**dict(zip(names, placed)), **{each.arg: each.value for each in written.keywords if each.arg}}


class Numbers:
    def __init__(
        self, annotation: Annotation, namespace: dict[str, Any], launch: Launch | None, is_direct: bool
    ) -> None:
        """`is_direct` says that the annotation's call is itself the launch."""
        self._annotation, self._namespace = annotation, namespace
        self._launch, self._is_direct = launch, is_direct
        self._written = annotation.launch.value if annotation.launch else None

    def _sharing_of(self, variables: list[str], has_copies: bool) -> str:
        annotation = self._annotation
        if not annotation.reserved["reference"].reads.intersection(variables):
            return "none"
        makers = [*annotation.setup, *(v for k, v in annotation.reserved.items() if k.startswith("meta."))]
        return "likely" if has_copies or any(e.reads.intersection(variables) for e in makers) else "certain"

    def _is_assigned(self, name: str) -> bool:
        return any(name in each.binds for each in self._annotation.setup)

    def _of_call(self) -> dict[str, NeutralNumber]:
        statement, namespace = self._annotation.launch, self._namespace
        # A constant of the module may have been copied as the module was loaded.
        found = {
            name: NeutralNumber(value, self._sharing_of([name], not self._is_assigned(name)), [name], [])
            for name in sorted(statement.reads if statement else ())
            if name in namespace and _is_neutral(value := namespace[name])
        }
        count = len(self._written.args) if isinstance(self._written, ast.Call) else 0
        for name, node in _arguments_of(self._written, [f"argument{i + 1}" for i in range(count)]).items():
            if isinstance(node, ast.Constant) and isinstance(node.value, float) and _is_neutral(node.value):
                found.setdefault(name, NeutralNumber(node.value, "none", [], []))
        return found

    def _of_launch(self, launch: Launch) -> dict[str, NeutralNumber]:
        statement = self._annotation.launch
        written = _arguments_of(self._written if self._is_direct else None, launch.kernel.arg_names)
        nodes = ast.walk(self._written) if self._written else ()
        reads = [each.id for each in nodes if isinstance(each, ast.Name)]
        found: dict[str, NeutralNumber] = {}
        for parameter, value in launch.arguments.items():
            if not _is_neutral(value):
                continue
            node = written.get(parameter)
            variables = [node.id] if isinstance(node, ast.Name) else []
            number = found.setdefault([*variables, parameter][0], NeutralNumber(value, "", variables, []))
            number.parameters.append(parameter)
            # The annotation can name a launch's argument by its parameter.
            is_hidden = statement and (parameter in statement.reads or self._is_assigned(parameter))
            if not is_hidden or (not self._is_direct and self._namespace.get(parameter) is value):
                number.variables.append(parameter)
        for name, number in found.items():
            is_copied = reads.count(name) > len(number.parameters) or not self._is_direct
            number.sharing = self._sharing_of(number.variables, is_copied)
        return found

    def neutral(self) -> dict[str, NeutralNumber]:
        """An integer is left out unless the reference reads it too, since most are sizes or settings."""
        found = self._of_launch(self._launch) if self._launch else self._of_call()
        return {k: v for k, v in found.items() if isinstance(v.value, float) or v.sharing != "none"}

    @contextmanager
    def replaced(self, values: Mapping[str, float]) -> Iterator[None]:
        """Inside this block, both sides get these values for the `neutral` numbers."""
        found, launch, namespace = self.neutral() if values else {}, self._launch, self._namespace
        variables = {each: value for name, value in values.items() for each in found[name].variables}
        given = {each: value for name, value in values.items() for each in found[name].parameters}
        earlier = {name: namespace[name] for name in variables}
        arguments = (launch.args, launch.kwargs) if launch else ((), {})
        namespace.update(variables)
        if launch and given:
            launch.args = tuple(map(given.get, launch.kernel.arg_names, launch.args))
            launch.kwargs = {name: given.get(name, each) for name, each in launch.kwargs.items()}
        try:
            yield
        finally:
            namespace.update(earlier)
            if launch:
                launch.args, launch.kwargs = arguments
