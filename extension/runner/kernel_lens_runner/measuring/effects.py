"""All that one run of a call or of its reference does."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from ..calls import Call
from ..libraries.arrays import reversed_dims_of
from ..problems import Problem
from .inputs import Inputs
from .outputs import Outputs, copies_of, on_gpu, values_in


@dataclass
class Effects:
    """The effects of one run. The values are copies, so they survive the restoring of the inputs."""

    # The return value and the gradients, or else what `output` names.
    results: Outputs
    # Each tensor that the run changed, with its name and a copy of its new contents.
    written: list[tuple[str, torch.Tensor, torch.Tensor]]
    # The original tensors of `results`, by name.
    returned: Outputs
    # The input tensors that the run was seen to use.
    used: list[torch.Tensor]

    def name_of(self, copy: torch.Tensor) -> str | None:
        """The name of the result that `copy` was made from."""
        return next((name for name, each in self.results.items() if each is copy), None)

    def label_of(self, copy: torch.Tensor) -> str | None:
        """The name of the result or of the written tensor that `copy` was made from."""
        return next((name for name, _, each in self.written if each is copy), self.name_of(copy))

    def tensor_of(self, copy: torch.Tensor) -> torch.Tensor | None:
        """The tensor that `copy` was made from, or None if it is not one of these copies."""
        written = (tensor for _, tensor, each in self.written if each is copy)
        return next(written, self.returned.get(self.name_of(copy) or ""))


def results_of(call: Call, inputs: Inputs, result: object, is_reference: bool) -> Outputs:
    returned = values_in("result", result)
    if not call.output:
        return {**returned, **{name: on_gpu(each) for name, each in inputs.gradients().items()}}
    return returned if is_reference and returned else values_in("output", call.output(result))


def _written_by(call: Call, inputs: Inputs, is_reference: bool) -> Outputs:
    given = {} if call.output else {**inputs.of_module(), **inputs.of_both} if is_reference else inputs.named
    # `num_batches_tracked` is ignored, since batch normalisation's module form updates it and its function
    # form does not.
    given = {name: each for name, each in given.items() if not name.endswith(".num_batches_tracked")}
    written = inputs.written_of(given)
    for name in (name for name, each in written.items() if reversed_dims_of(each)):
        cause = f"`{name}` is written and has a negative stride, so it cannot be compared in place."
        raise Problem("input", cause, "Name it in `output`.")
    return written


def outputs_of_reference(call: Call, inputs: Inputs, result: object) -> Outputs:
    """The tensors of the reference's effects by their labels, without copies."""
    return {**results_of(call, inputs, result, is_reference=True), **_written_by(call, inputs, True)}


def effects_of(call: Call, inputs: Inputs, result: object, is_reference: bool = False) -> Effects:
    """Collects a run's effects. Call this right after the run that gave `result`."""
    returned = results_of(call, inputs, result, is_reference)
    changed = _written_by(call, inputs, is_reference)
    written = [(name, each, each.detach().clone()) for name, each in changed.items()]
    return Effects(copies_of(returned), written, returned, [])
