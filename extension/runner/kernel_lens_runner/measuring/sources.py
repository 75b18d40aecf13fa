"""Finds where a repeated call gets its values from, which decides how to judge its output on other inputs."""

from __future__ import annotations

from collections.abc import Iterable

import torch

from ..libraries.arrays import stands_for_array
from ..observing.watch import Watch, made_by_calls
from ..wire import Json
from .inputs import Inputs
from .outputs import Outputs, outputs_in


def _addresses_of(tensors: Iterable[torch.Tensor]) -> set[int]:
    return {each.untyped_storage().data_ptr() for each in tensors}


def sources_of(watch: Watch, result: object, inputs: Inputs, used_by_reference: set[int]) -> Json:
    """`watch` has observed the call that gave `result`. `used_by_reference` holds addresses of storages."""
    returned = [each for each in outputs_in("result", result).values() if not watch.made(each)]
    used = [*watch.used, *(each.untyped_storage() for each in (*inputs.named.values(), *returned))]
    ours, theirs = inputs.named, inputs.of_reference
    twins = _addresses_of(
        [*(ours[name] for name in inputs.twins), *(theirs[name] for name in inputs.twins.values())]
    )
    given, seen = _addresses_of(ours.values()), {each.data_ptr() for each in watch.used}
    # Other libraries' kernels cannot be watched, so an array that the call is given counts as read.
    seen |= _addresses_of(filter(stands_for_array, ours.values()))
    shared = used_by_reference | _addresses_of(theirs.values()) | twins

    def data_of(side: Outputs) -> set[int]:
        """Weights are not made from the inputs, and a tensor that is only written is no input."""
        return _addresses_of(
            each
            for each in side.values()
            if not isinstance(each, torch.nn.Parameter) and inputs.has_values(each)
        )

    is_hidden = any(inputs.is_input(each) and each.data_ptr() not in given | shared for each in watch.used)
    return {
        "remembers": any(each in made_by_calls for each in used),
        "hasOwnInputs": bool(data_of(inputs.unchanged()) - shared),
        "referenceHasOwnInputs": bool(data_of(theirs) - twins - given - seen),
        "hasHiddenInputs": is_hidden,
        "skipsInputs": bool((data_of(ours) & used_by_reference) - seen),
    }
