"""A watched call, as the engine gets it."""

from __future__ import annotations

import torch

from ..calls import Call
from ..extensions.swaps import swaps
from ..launches import hooks
from ..problems import Problem
from ..tensors import named_tensors
from ..wire import Json, present
from .kernels import describe_argument
from .watch import Watch

_MAX_ARGUMENTS = 64


def _arguments(call: Call) -> list[Json]:
    if call.options.get("isReport"):
        return []
    scalars = {
        name: value
        for name, value in call.inputs.items()
        if isinstance(value, (int, float, str, torch.dtype))
    }
    given = {**named_tensors(call.inputs), **scalars}
    return [describe_argument(name, value) for name, value in list(given.items())[:_MAX_ARGUMENTS]]


def report_of(watch: Watch, call: Call, result: object) -> Json:
    watch.wait()
    with watch.regions.inside("benchmark", {"name": "the annotation"}) as part:
        watch.regions.attach(part, call.metrics(result))
    meta = hooks.meta
    for name in meta.values.keys() - meta.used if meta else ():
        cause = f"`meta.{name}` is no launch option, and no parameter of a kernel that the call launches."
        raise Problem("input", cause, "Check the name.")
    sole = next(iter(watch.launches.values())) if len(watch.launches) == 1 else None
    return present(
        regions=watch.regions.read(),
        kernel=watch.target_launch or watch.string_launch or sole,
        launchesTarget=watch.target_launch is not None or watch.launches_string,
        variant=watch.variant,
        extensions=swaps.live_revisions(),
        arguments=_arguments(call),
        choices=watch.choices,
        waits=watch.waits[:1],
        replays=watch.replays,
        fixedGrid=sorted(meta.ignored_by_grid) if meta else [],
    )
