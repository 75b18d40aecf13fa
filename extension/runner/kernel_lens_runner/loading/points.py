"""The combinations of an annotation's axes. They are found without making its tensors."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..wire import Json
from .annotation import Annotation, Statement
from .names import read_by

MAX_POINTS = 10_000
_MAX_COMBINATIONS = 100_000


class Values(list[Any]):
    """A list of several values for an axis. A plain list would count as one value."""


def _limited(count: float) -> int:
    if not 0 < count <= MAX_POINTS:
        raise ValueError(f"an axis has from 1 to {MAX_POINTS} values")
    return int(count)


def pow2(low: int, high: int) -> Values:
    return Values(2 ** (low + i) for i in range(_limited(high - low + 1)))


def steps(low: float, high: float, step: float) -> Values:
    return Values(low + i * step for i in range(_limited(math.floor((high - low) / step + 1e-9) + 1)))


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def shown(value: object) -> object:
    """A value in the form that a result's variables have."""
    is_plain = isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(getattr(value, "__name__", value))[:80]


class Points:
    def __init__(self, annotation: Annotation, namespace: dict[str, Any]) -> None:
        self._annotation, self._namespace = annotation, namespace
        self._plans: dict[ast.expr, tuple[list[Statement], Any]] = {}
        self._tried = 0

    def _evaluate(self, node: ast.expr, statement: Statement, chosen: Sequence[object]) -> Any:
        annotation = self._annotation
        if node not in self._plans:
            needed = annotation.setup_for(read_by(node, annotation.file), statement)
            self._plans[node] = (needed, annotation.compiled(node))
        needed, code = self._plans[node]
        namespace = {**self._namespace, "sweep": chosen.__getitem__}
        for each in needed:
            annotation.run(each, namespace)
        return eval(code, namespace)

    def _values(self, chosen: Sequence[object]) -> list[object]:
        axis = self._annotation.axes[len(chosen)]
        given = self._evaluate(axis.values, axis.statement, chosen)
        if not given:
            raise axis.statement.error("An axis has no value.", "Give `sweep` at least one.")
        return [value for part in given for value in (part if isinstance(part, Values) else [part])]

    def _kept(self, point: list[int], chosen: list[object]) -> Iterator[tuple[list[int], list[object]]]:
        annotation = self._annotation
        if len(chosen) < len(annotation.axes):
            for index, value in enumerate(self._values(chosen)):
                yield from self._kept([*point, index], [*chosen, value])
            return
        self._tried += 1
        if self._tried > _MAX_COMBINATIONS:
            cause = f"A sweep may have {_MAX_COMBINATIONS} combinations at most."
            raise annotation.axes[0].statement.error(cause, "Use fewer values.")
        if all(self._evaluate(each.value, each, chosen) for each in annotation.conditions):
            yield point, chosen

    def _all_dropped(self) -> Exception:
        return self._annotation.conditions[0].error("`where` drops every combination.", "Loosen it.")

    def values_at(self, point: Sequence[int] | None) -> list[object]:
        """The axes' values at a point, or without one, at the first point that `where` keeps."""
        if point is None:
            for _, first in self._kept([], []):
                return first
            raise self._all_dropped()
        chosen: list[object] = []
        for index in point:
            chosen.append(self._values(chosen)[index])
        return chosen

    def at(self, indices: Sequence[int]) -> Json:
        """A missing index is 0. One past an axis's end stands for its last value, and is not kept."""
        axes, conditions = self._annotation.axes, self._annotation.conditions
        wanted = [*indices, *[0] * len(axes)]
        counts: list[int] = []
        chosen: list[object] = []
        for index in wanted[: len(axes)]:
            values = self._values(chosen)
            counts.append(len(values))
            chosen.append(values[min(index, len(values) - 1)])
        point = [min(index, count - 1) for index, count in zip(wanted, counts)]
        fits = point == wanted[: len(axes)]
        return {
            "point": point,
            "at": {axis.name: shown(value) for axis, value in zip(axes, chosen)},
            "counts": counts,
            "isKept": fits and all(self._evaluate(each.value, each, chosen) for each in conditions),
        }

    def all(self) -> list[Json]:
        axes = self._annotation.axes
        points = []
        for point, chosen in self._kept([], []):
            points.append(
                {"point": point, "at": {axis.name: shown(value) for axis, value in zip(axes, chosen)}}
            )
            if len(points) > MAX_POINTS:
                raise axes[0].statement.error(
                    f"A sweep may have {MAX_POINTS} points at most.", "Use fewer values."
                )
        if not points:
            raise self._all_dropped()
        return points
