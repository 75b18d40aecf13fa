"""Turns a plan into a call that can be repeated: it loads the module and runs the set-up."""

from __future__ import annotations

import ast
import functools
import importlib
import itertools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from .extensions.scripts import run_until_launch
from .extensions.stopping import Reached
from .finding.reports import Report
from .finding.saving import load_launch
from .launches import Found, Launch, Meta, Target, hooks
from .loading.annotation import WORK_NAMES, Annotation, Statement
from .loading.names import changes_by_method, find_definition
from .loading.numbers import Numbers
from .loading.points import Points, cdiv, pow2, shown, steps
from .loading.slicing import calls_operator, outline_of
from .loading.state import Stores
from .loading.workspace import Workspace
from .patching import replacing
from .problems import Problem
from .seeding import seed_torch
from .tensors import pointees
from .wire import Json

_MODULES = {"torch": "torch", "triton": "triton", "tl": "triton.language"}


@dataclass
class Call:
    run: Callable[[], object]
    text: str
    # The values that the call is given, by name.
    inputs: dict[str, Any]
    variables: Json = field(default_factory=dict)
    # Present when the call is one launch and nothing else. Its owner keeps the launch's memory alive.
    launch: Launch | None = None
    owner: object = None
    reference: Callable[[], object] | None = None
    reference_inputs: dict[str, Any] = field(default_factory=dict)
    # Present with a reference.
    numbers: Numbers | None = None
    # `output` and `metrics` are called with the call's result.
    output: Callable[[object], object] | None = None
    metrics: Callable[[object], dict[str, object]] = lambda _: {}
    options: Json = field(default_factory=dict)


def target_of(plan: Json) -> Target:
    kernel = plan["kernel"]
    return Target(plan["source"]["file"], kernel["name"], kernel["firstLine"], kernel["line"])


def _parameters_of(plan: Json) -> set[str]:
    tree = outline_of(plan["source"]["text"], plan["source"]["file"]).tree
    found = find_definition(tree, plan["kernel"]["line"])
    return {each.arg for each in found[1].args.args} if found else set()


def _allocate_scratch(size: int, _alignment: int, _stream: object) -> torch.Tensor:
    return torch.empty(size, dtype=torch.int8, device="cuda")


def _call_of_launch(launch: Launch, owner: object = None) -> Call:
    import triton

    # The user's code that would have set Triton's allocator does not run again.
    if hasattr(triton, "set_allocator"):
        triton.set_allocator(_allocate_scratch)
    arguments = launch.arguments
    return Call(launch.run, launch.name, {**arguments, **pointees(arguments)}, launch=launch, owner=owner)


def _is_uninitialised(value: ast.AST) -> bool:
    called = value.func if isinstance(value, ast.Call) else None
    name = called.attr if isinstance(called, ast.Attribute) else ""
    return "empty" in name.split("_") or name in ("device_array", "device_array_like")


def _uninitialised_arguments(written: ast.Call, launch: Launch) -> list[object]:
    # Arguments after a `*` have no known position.
    placed = itertools.takewhile(lambda each: not isinstance(each, ast.Starred), written.args)
    named = [(each.value, launch.kwargs.get(each.arg or "")) for each in written.keywords]
    return [value for node, value in (*zip(placed, launch.args), *named) if _is_uninitialised(node)]


class Case:
    """A plan's module and annotation, before any of its set-up has run."""

    def __init__(self, workspace: Workspace, plan: Json, limits: Json) -> None:
        self._plan, self._workspace = plan, workspace
        self._stores = Stores()
        self.target = target_of(plan)
        self.annotation = annotation = Annotation(plan["statements"], self.target.file)
        names = annotation.global_names()
        if "capture" in plan:
            names -= _parameters_of(plan) - annotation.names_for_points()
        uses_operators = any(calls_operator(each.node) for each in annotation.statements)
        owner = plan["kernel"]["qualifiedName"].split(".")[0]
        is_nested = owner != self.target.name
        self._reached: Reached | None = None
        if plan.get("isOfScript"):
            self._reached = run_until_launch(workspace, plan["source"])
        self._slice = (
            workspace.loaded
            if self._reached
            else workspace.load(plan["source"], names if is_nested else {*names, owner}, uses_operators)
        )
        if os.environ.get("TRITON_INTERPRET", "0") not in ("0", ""):
            cause = "The code sets TRITON_INTERPRET, so its kernels would not run on the GPU."
            raise Problem("input", cause, "Remove that line.")

        self.namespace: dict[str, Any] = self._slice.module.__dict__
        given = {
            "pow2": pow2,
            "steps": steps,
            "cdiv": cdiv,
            "SM_COUNT": limits["smCount"],
            "L2_BYTES": limits["l2Bytes"],
        }
        given["MAX_THREADS_PER_SM"] = limits["maxThreadsPerSm"]
        given |= {name: importlib.import_module(_MODULES[name]) for name in names & _MODULES.keys()}
        self._added = [name for name in (*given, "sweep") if name not in self.namespace]
        self._added += [
            name for each in annotation.setup for name in each.binds if name not in self.namespace
        ]
        for name, value in given.items():
            self.namespace.setdefault(name, value)
        is_report = plan["kernel"]["isReport"] and not annotation.launch
        self._report = Report(self._slice.definition_at(self.target.line)) if is_report else None

    def release(self) -> None:
        self._stores.undo()
        for name in self._added:
            self._slice.module.__dict__.pop(name, None)
        hooks.meta = None

    def points(self) -> list[Json]:
        own = Points(self.annotation, self.namespace).all()
        if not self._report:
            return own
        return [
            {"point": [*outer["point"], *inner["point"]], "at": {**outer["at"], **inner["at"]}}
            for outer in self._report.points()
            for inner in own
        ]

    def points_at(self, combinations: list[list[int]]) -> list[Json]:
        if self._report:
            raise Problem("input", "A `perf_report` cannot be tuned.", "Tune the kernel that it calls.")
        points = Points(self.annotation, self.namespace)
        return [points.at(combination) for combination in combinations]

    def _evaluator(self, statement: Statement) -> Callable[[], Any]:
        code, namespace = self.annotation.compiled(statement.value), self.namespace
        return lambda: eval(code, namespace)

    def _with_result(self, statement: Statement, result: object) -> Any:
        return eval(self.annotation.compiled(statement.value), {"result": result, **self.namespace})

    def _share(self, arguments: dict[str, Any]) -> None:
        """Lets the annotation name a launch's arguments.

        They hide the module's names only from the annotation.
        """
        launch = self.annotation.launch
        own = launch.reads.union(*(each.binds for each in self.annotation.setup)) if launch else set()
        self.namespace = self.namespace | {name: arguments[name] for name in arguments.keys() - own}

    def _set_up(self, statements: Iterable[Statement], poison: Callable[[object], None]) -> None:
        for statement in statements:
            self._stores.note(statement.node, self.namespace)
            if changes_by_method(statement.node) & self._slice.outline.variables:
                self._workspace.invalidate()
            self.annotation.run(statement, self.namespace)
            assigned = statement.binds & self.namespace.keys()
            self._slice.module.__dict__.update({name: self.namespace[name] for name in assigned})
            if statement.name and _is_uninitialised(statement.value):
                poison(self.namespace.get(statement.name))

    def _inputs_of(self, statement: Statement) -> dict[str, Any]:
        names = sorted(statement.reads & self.namespace.keys() - {"sweep"})
        return {name: self.namespace[name] for name in names}

    def _is_direct(self, launch: Statement | None) -> bool:
        """Whether a statement is itself a launch of the kernel."""
        called = launch.value.func if launch and isinstance(launch.value, ast.Call) else None
        return (
            self._plan["kernel"]["language"] == "triton"
            and isinstance(called, ast.Subscript)
            and ast.unparse(called.value).split(".")[-1] == self.target.name
        )

    def _written_call(self, launch: Statement, poison: Callable[[object], None]) -> Call:
        run, reserved, is_direct = self._evaluator(launch), self.annotation.reserved, self._is_direct(launch)
        if not is_direct and not ("isolate" in reserved and self._evaluator(reserved["isolate"])()):
            return Call(run, launch.text, self._inputs_of(launch))
        if self._plan["kernel"]["language"] != "triton":
            raise reserved["isolate"].error("Only a Triton kernel can be isolated.", "Remove `isolate`.")
        try:
            with hooks.stopping_at(self.target):
                run()
        except Found as found:
            if is_direct and isinstance(launch.value, ast.Call):
                poison(_uninitialised_arguments(launch.value, found.launch))
            return _call_of_launch(found.launch, found)
        raise launch.error(f"`{launch.text}` does not launch `{self.target.name}`.", "Check its arguments.")

    def _found_call(self, point: list[int] | None) -> Call:
        if self._report:
            run, inputs, work = self._report.call_at(point[:3] if point else [0, 0, 0])
            variables = {name: shown(value) for name, value in inputs.items()}
            text = (
                f"{self.target.name}({', '.join(f'{name}={value!r}' for name, value in variables.items())})"
            )
            return Call(
                run, text, {"call": run}, variables, metrics=lambda _: dict(work), options={"isReport": True}
            )
        if self._plan.get("isOfScript"):
            if not self._reached:
                cause = f"The script no longer launches `{self.target.name}`."
                raise Problem("needs-launch", cause, "Write the call in a `@bench` comment above its string.")
            made = self._reached.call
            return Call(made.run, f"{made.name}(...)", made.arguments, owner=self._reached)
        kernel = self._slice.definition_at(self.target.line)
        launch, owner = load_launch(self._plan["capture"], kernel, self._slice.module)
        return _call_of_launch(launch, owner)

    def call(self, poison: Callable[[object], None]) -> Call:
        """`poison` is called on what the annotation makes with `empty`, so that writes are detected."""
        annotation, point = self.annotation, self._plan.get("point")
        own_point = point[3:] if point and self._report else point
        self.namespace["sweep"] = Points(annotation, self.namespace).values_at(own_point).__getitem__
        seed_torch(0)
        # The kernels before an isolated one only make its inputs, and tuning them all can take minutes.
        isolate = annotation.reserved.get("isolate")
        only_tuned = self.target if isolate and ast.unparse(isolate.value) == "True" else None
        with self._workspace.importer.noting_imports(), replacing(hooks, only_tuned=only_tuned):
            call = None if annotation.launch else self._found_call(point)
            if call and call.launch:
                self._share(call.inputs)
            self._set_up(annotation.setup, poison)
            meta = {
                name[5:]: self._evaluator(each)()
                for name, each in annotation.reserved.items()
                if name.startswith("meta.")
            }
            is_kernel = self._plan["kernel"]["language"] == "triton"
            hooks.meta = Meta(meta, self.target if is_kernel else None) if meta else None
            if annotation.launch:
                call = self._written_call(annotation.launch, poison)
                if call.launch:
                    self._share(call.inputs)
        assert call
        assigned = {
            name: self.namespace.get(name) for each in annotation.setup for name in sorted(each.binds)
        }
        plain = {
            name: value
            for name, value in assigned.items()
            if isinstance(value, (int, float, str, torch.dtype))
        }
        call.variables |= {name: shown(value) for name, value in plain.items() if name != "_"}
        call.variables |= {f"meta.{name}": shown(value) for name, value in meta.items()}
        return self._with_reserved(call)

    def _with_reserved(self, call: Call) -> Call:
        reserved = self.annotation.reserved
        if "reference" in reserved:
            call.reference = functools.partial(hooks.run_without_meta, self._evaluator(reserved["reference"]))
            call.reference_inputs = self._inputs_of(reserved["reference"])
            is_direct = self._is_direct(self.annotation.launch)
            call.numbers = Numbers(self.annotation, self.namespace, call.launch, is_direct)
            call.options["reference"] = reserved["reference"].text
        if "output" in reserved:
            call.output = lambda result: self._with_result(reserved["output"], result)
        for name in reserved.keys() & {"atol", "rtol"}:
            value = self._evaluator(reserved[name])()
            if not isinstance(value, (int, float)) or not 0 <= value < float("inf"):
                raise reserved[name].error(f"`{name}` must be a number that is not negative.", "Correct it.")
            call.options[name] = value
        if "peak" in reserved:
            call.options["peak"] = reserved["peak"].text.strip("'\"")
        given = call.metrics
        metrics = {
            name.removeprefix("metric."): each
            for name, each in reserved.items()
            if name in WORK_NAMES or name.startswith("metric.")
        }
        call.metrics = lambda result: (
            given(result) | {name: self._with_result(each, result) for name, each in metrics.items()}
        )
        return call
